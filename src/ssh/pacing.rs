//! Turns, so that neither sshd nor the controller is flooded by a thousand dials at once.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::lock;

/// A default sshd starts to drop connections when 10 have not yet logged in (`MaxStartups`).
const STARTUPS: usize = 8;

/// Where dials queue.
#[derive(PartialEq, Eq, Hash)]
pub enum Door {
    Address(SocketAddr),
    Tunnel(u64, String, u16),
    /// A host and port behind a `ProxyCommand`, or behind a `ProxyJump` chain that is already logged in.
    Jump(String, String, u16),
    /// A `ProxyCommand` before its tokens are replaced, or a jump host of the system's `ssh`.
    /// Each dial through either is a login of its own on the same bastion.
    Proxy(String),
    /// `ssh -G`.
    Resolver,
}

/// Held until the server has counted the login as complete.
pub type Turn = Option<OwnedSemaphorePermit>;

/// A place among the dials that are under way at one door, which need not wait for a turn.
pub struct Crowd(Arc<Semaphore>);

impl Crowd {
    pub fn is_large(&self) -> bool {
        Arc::strong_count(&self.0) > STARTUPS
    }

    pub async fn turn(&self) -> Turn {
        self.0.clone().acquire_owned().await.ok()
    }
}

#[derive(Default)]
pub struct Pacer(Mutex<HashMap<Door, Weak<Semaphore>>>);

impl Pacer {
    pub async fn turn(&self, door: Door) -> Turn {
        self.crowd(door).turn().await
    }

    pub fn crowd(&self, door: Door) -> Crowd {
        let mut queues = lock(&self.0);
        Crowd(queues.get(&door).and_then(Weak::upgrade).unwrap_or_else(|| {
            let queue = Arc::new(Semaphore::new(STARTUPS));
            queues.retain(|_, queue| queue.strong_count() > 0);
            queues.insert(door, Arc::downgrade(&queue));
            queue
        }))
    }
}
