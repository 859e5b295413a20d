//! One login, on as many connections as sshd's `MaxSessions` makes necessary.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::connection::Connection;
use super::system::Master;
use super::{Dialer, Login, Tunnel, lock};
use crate::error::{Cause, Error, Result};
use crate::process::{Process, Terminal};

#[derive(Clone)]
pub(super) enum Link {
    Russh(Arc<Connection>),
    System(Arc<Master>),
}

impl Link {
    /// `None` when this connection takes no more sessions.
    async fn spawn(&self, command: &[u8], terminal: Option<&Terminal>) -> Result<Option<Process>> {
        match self {
            Self::Russh(connection) => connection.spawn(command, terminal).await,
            Self::System(master) => master.spawn(command, terminal),
        }
    }

    fn is_spent(&self) -> bool {
        matches!(self, Self::Russh(connection) if connection.is_spent())
    }

    fn is_closed(&self) -> bool {
        match self {
            Self::Russh(connection) => connection.is_closed(),
            Self::System(master) => master.is_closed(),
        }
    }
}

/// How `ssh` would treat the connection.
pub(super) struct Habits {
    pub persistence: Duration,
    pub silence: Option<Duration>,
}

/// One login. It ends once it and every process started through it are dropped.
pub struct Session {
    dialer: Arc<Dialer>,
    login: Login,
    through: Option<Arc<dyn Tunnel>>,
    habits: Habits,
    first: Link,
    further: Mutex<Vec<Link>>,
    /// Held while a further connection is dialled, so that those who wait share it.
    growing: tokio::sync::Mutex<()>,
    has_forbidden: AtomicBool,
}

impl Session {
    pub(super) fn new(
        dialer: Arc<Dialer>,
        login: Login,
        through: Option<Arc<dyn Tunnel>>,
        first: Link,
        habits: Habits,
    ) -> Self {
        let (further, growing, has_forbidden) = Default::default();
        Self { dialer, login, through, habits, first, further, growing, has_forbidden }
    }

    /// Runs `command` through the user's shell. The error is `NotStarted` if the connection had already gone.
    pub async fn spawn(&self, command: &[u8], terminal: Option<&Terminal>) -> Result<Process> {
        let first = self.first.spawn(command, terminal).await.inspect_err(|error| {
            if matches!(&self.first, Link::Russh(connection) if connection.was_turned_out()) {
                self.dialer.lessons.learn(&self.login, error);
            }
        });
        if let Some(process) = first? {
            return Ok(process);
        }
        // An appliance may take one command on each connection.
        lock(&self.further).retain(|link| !link.is_closed() && !link.is_spent());
        let mut tried = 0;
        loop {
            let next = lock(&self.further).get(tried).cloned();
            if let Some(link) = next {
                tried += 1;
                if let Ok(Some(process)) = link.spawn(command, terminal).await {
                    return Ok(process);
                }
                continue;
            }
            let _growing = self.growing.lock().await;
            if lock(&self.further).len() > tried {
                continue;
            }
            let (link, _) = self.dialer.link(&self.login, self.through.as_deref(), None).await?;
            let refused = || {
                Error::refused("the server refuses to open a session").with_advice("check MaxSessions in sshd_config")
            };
            let process = link.spawn(command, terminal).await?.ok_or_else(refused)?;
            lock(&self.further).push(link);
            return Ok(process);
        }
    }

    /// Opens a TCP connection from the far side. The error is `Refused` if the server forbids forwarding.
    pub async fn connect(&self, host: &str, port: u16) -> Result<Process> {
        let connected = match &self.first {
            Link::Russh(connection) => connection.connect(host, port).await,
            Link::System(master) => master.connect(host, port).await,
        };
        if connected.as_ref().is_err_and(|error| error.cause == Cause::ForwardingForbidden) {
            self.has_forbidden.store(true, Ordering::Relaxed);
        }
        connected
    }

    /// Whether the server has refused to forward a connection.
    pub fn has_forbidden_any(&self) -> bool {
        self.has_forbidden.load(Ordering::Relaxed)
    }

    pub fn is_closed(&self) -> bool {
        self.first.is_closed()
    }

    /// For how long `ssh` would keep this connection once it is idle (`ControlPersist`).
    pub fn persistence(&self) -> Duration {
        self.habits.persistence
    }

    /// How long `ssh` would wait for a server that does not answer. `None` is as long as TCP does.
    pub fn bearable_silence(&self) -> Option<Duration> {
        self.habits.silence
    }

    /// Whether the options ask for compression, which russh leaves to what is sent through it.
    pub fn wants_compression(&self) -> bool {
        matches!(&self.first, Link::Russh(connection) if connection.wants_compression())
    }

    /// Why the system's `ssh` was chosen, if it was.
    pub fn why_system(&self) -> Option<&str> {
        if let Link::System(master) = &self.first { Some(&master.reason) } else { None }
    }

    pub fn transport(&self) -> String {
        self.why_system().map_or("russh".into(), |reason| format!("ssh, because of {reason}"))
    }
}
