//! What a route is made of.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ssh::Login;

/// From the controller to the target. An empty route is the controller itself.
pub type Route = Vec<Step>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Step {
    pub hop: Hop,
    /// The inventory host that the hop leads to.
    pub host: String,
    /// The variable that put the hop in the route.
    pub decided_by: String,
    /// The variable that holds the address, the container's name or the user.
    pub named_by: String,
    /// The variable that holds the user who enters a container.
    pub user_named_by: String,
    /// Skipped where the hop before it turns out to be root already.
    pub unless_root: bool,
    pub when_refused: Refused,
}

/// What a task comes to when a hop's command ends before it has run ours. The plugin that hopstack replaces decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refused {
    Unreachable,
    /// The task fails with hopstack's message.
    Failed,
    /// That command's status and output are the task's own, since that plugin would have run the task inside it.
    Result,
}

/// Equal hops behind equal hops are one and the same process.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Hop {
    Ssh(Box<Login>),
    Attach(Box<Attach>),
    Become(Escalation),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Runtime {
    Lxc,
    Lxd,
    Incus,
    Docker,
    Podman,
    Machinectl,
    Chroot,
    Buildah,
    Kubectl,
}

impl Runtime {
    /// The kinds of the `setns` connection.
    pub const ALL: [Self; 6] = [Self::Lxc, Self::Lxd, Self::Incus, Self::Docker, Self::Podman, Self::Machinectl];

    pub fn name(self) -> &'static str {
        match self {
            Self::Lxc => "lxc",
            Self::Lxd => "lxd",
            Self::Incus => "incus",
            Self::Docker => "docker",
            Self::Podman => "podman",
            Self::Machinectl => "machinectl",
            Self::Chroot => "chroot",
            Self::Buildah => "buildah",
            Self::Kubectl => "kubectl",
        }
    }

    /// Nothing runs in an image between tasks, so a playbook may unmount it or commit it at any time.
    pub fn is_image(self) -> bool {
        matches!(self, Self::Chroot | Self::Buildah)
    }
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Attach {
    pub runtime: Runtime,
    pub name: String,
    /// Start from the environment that `su -` gives, and not from the runtime's.
    pub login: bool,
    pub options: AttachOptions,
}

/// The options of the container connections.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct AttachOptions {
    pub remote_user: Option<String>,
    /// The runtime's command.
    pub tool: Option<String>,
    pub extra_args: Option<String>,
    pub extra_env: Option<BTreeMap<String, String>>,
    pub working_dir: Option<String>,
    pub privileged: bool,
    pub remote: Option<String>,
    pub project: Option<String>,
    /// For `kubectl exec`, by their long names.
    pub flags: BTreeMap<String, String>,
}

/// A become hop. Its command and its password stay with the worker's become plugin, which `id` names.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Escalation {
    pub id: String,
    pub method: String,
    pub user: String,
    pub needs_terminal: bool,
    /// The `id` of a command that runs a script as the same user, with the rules of this hop in `HOPSTACK_RULES`.
    pub listing: Option<String>,
    /// Seconds to wait for a prompt, or for success.
    pub timeout: u32,
}

impl Hop {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Ssh(_) => "ssh",
            Self::Attach(attach) => attach.runtime.name(),
            Self::Become(_) => "become",
        }
    }

    pub fn escalation(&self) -> Option<&Escalation> {
        if let Self::Become(escalation) = self { Some(escalation) } else { None }
    }

    pub fn user(&self) -> Option<&str> {
        match self {
            Self::Ssh(login) => login.remote_user.as_deref(),
            Self::Attach(attach) => attach.options.remote_user.as_deref(),
            Self::Become(escalation) => Some(&escalation.user),
        }
    }
}

impl Step {
    /// The container, if this hop stands for the `lxc-attach` of OpenStack-Ansible's plugin.
    pub fn osa_container(&self) -> Option<&Attach> {
        match &self.hop {
            Hop::Attach(attach) if attach.login && self.when_refused == Refused::Result => Some(attach),
            _ => None,
        }
    }
}

impl fmt::Display for Hop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let user = self.user().map(|user| format!("{user}@")).unwrap_or_default();
        match self {
            Self::Ssh(login) => {
                write!(f, "ssh {user}{}", login.host)?;
                login.port.map_or(Ok(()), |port| write!(f, " port {port}"))
            }
            Self::Attach(attach) => write!(f, "{} {user}{}", self.kind(), attach.name),
            Self::Become(escalation) => write!(f, "{} to {}", escalation.method, escalation.user),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.host, self.hop)
    }
}
