//! A place where commands can run.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tracing::info;

use super::login::Description;
use crate::error::Error;
use crate::route::{Attach, Hop, Step};
use crate::ssh::Session;
use crate::wire::Link;
use crate::wire::message::{Environment, Stale};

pub struct Node {
    pub id: u64,
    pub way: Way,
    /// Names the hop in errors.
    pub label: String,
    /// Known once something has run there.
    pub uid: Option<u32>,
    /// When dialling began. The node has seen every change to the machine from before then.
    pub born: Instant,
    retired: AtomicBool,
    /// For a relay, what its login gave it.
    pub login: OnceLock<Description>,
    /// Lives at least as long as this node.
    pub parent: Option<Arc<Node>>,
}

/// What a process on the controller inherits from the worker that asks for it.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Origin {
    pub environment: Environment,
    pub directory: Option<Vec<u8>>,
    pub umask: u32,
}

/// How a command gets there.
pub enum Way {
    /// With no origin, a process starts from the broker's own state, which only SSH's helpers do.
    Local(Option<Origin>),
    Ssh(Box<Session>),
    /// Wrapped in an attach or become command, which runs on the parent.
    Wrapped {
        step: Step,
        needs_terminal: AtomicBool,
    },
    /// Through a resident agent.
    Agent(Arc<Link>),
    /// The parent itself, where there is no agent.
    Shell(Lack),
}

pub enum Lack {
    Python,
    /// A `sudo` on the way limits the time of each command.
    Time,
    /// The login runs Ansible's own commands at most. Ours end in this error.
    Shell(Error),
}

impl Node {
    pub fn new(way: Way, label: String, parent: Option<&Arc<Node>>, uid: Option<u32>, born: Instant) -> Arc<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let (id, parent) = (NEXT.fetch_add(1, Ordering::Relaxed), parent.cloned());
        Arc::new(Self { id, way, label, uid, born, retired: AtomicBool::new(false), login: OnceLock::new(), parent })
    }

    pub fn controller(origin: Option<Origin>) -> Arc<Self> {
        Self::new(
            Way::Local(origin),
            "the controller".into(),
            None,
            Some(nix::unistd::geteuid().as_raw()),
            Instant::now(),
        )
    }

    pub fn wrapped(parent: &Arc<Node>, step: &Step) -> Arc<Self> {
        let needs_terminal = step.hop.escalation().is_some_and(|escalation| escalation.needs_terminal).into();
        Self::new(
            Way::Wrapped { step: step.clone(), needs_terminal },
            step.to_string(),
            Some(parent),
            None,
            Instant::now(),
        )
    }

    /// This node, and those that it was reached through.
    pub fn chain(&self) -> impl Iterator<Item = &Node> {
        std::iter::successors(Some(self), |node| node.parent.as_deref())
    }

    /// Whether no agent may be kept here.
    pub fn is_timed(&self) -> bool {
        self.chain().any(|node| matches!(node.way, Way::Shell(Lack::Time)))
    }

    /// What this node enters, if it is an attach hop.
    pub fn attach(&self) -> Option<&Attach> {
        if let Way::Wrapped { step: Step { hop: Hop::Attach(attach), .. }, .. } = &self.way {
            Some(attach)
        } else {
            None
        }
    }

    /// For how long stock Ansible would keep it once it is idle. Only an SSH connection outlasts its task there.
    pub fn persistence(&self) -> Duration {
        if let Way::Ssh(session) = &self.way { session.persistence() } else { Duration::ZERO }
    }

    pub fn link(&self) -> Option<&Arc<Link>> {
        match &self.way {
            Way::Agent(link) => Some(link),
            _ => None,
        }
    }

    /// Keeps new requests from it. Those that are running finish there.
    pub fn retire(&self, reason: &'static str) {
        if !self.retired.swap(true, Ordering::Relaxed) {
            info!(hop = self.label, node = self.id, reason, "retired");
        }
    }

    pub fn is_retired(&self) -> bool {
        self.retired.load(Ordering::Relaxed)
    }

    /// Whether new requests may use it. An agent that has found itself stale is usable up to `tolerated`.
    pub fn is_usable(&self, tolerated: Option<Stale>) -> bool {
        !self.is_retired()
            && match &self.way {
                Way::Ssh(session) => !session.is_closed(),
                Way::Agent(link) => !link.is_lost() && link.stale() <= tolerated,
                Way::Local(_) | Way::Wrapped { .. } | Way::Shell(_) => true,
            }
    }
}
