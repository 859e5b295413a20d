//! What a worker and the broker say to each other, in the frames of [`crate::wire::frame`].
//!
//! A worker sends one `Open` with a [`Call`]. The broker sends output, any `Ask` or `Login` that needs an `Answer`, and
//! last an `Exit` with a `Result` of [`Outcome`]. Streamed input follows a `Started`.
//! A worker leaves a call by closing its socket. It sends a `Cancel` first if that is for the task's `timeout`.

use serde::{Deserialize, Serialize};

use crate::hop::Origin;
use crate::route::{Route, Step};
use crate::wire::message::{Command, FileStep, Hello};

/// The contents of the files in `steps` follow the document, and then the action's input.
#[derive(Serialize, Deserialize)]
pub struct Call {
    pub route: Route,
    /// Given if the route does not begin with SSH.
    pub origin: Option<Origin>,
    /// The task's own become, behind the route. `steps` and file transfers are the login user's.
    pub escalation: Option<Step>,
    pub steps: Vec<FileStep>,
    pub action: Action,
    pub limits: Limits,
    /// An `ssh` that the worker starts can ask the user.
    pub can_prompt: bool,
    /// Parts of the hops' labels that the log must not show.
    pub secrets: Vec<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Limits {
    /// Seconds. With none, a silence is borne for as long as SSH bears it.
    pub heartbeat_timeout: Option<u32>,
    pub idle_timeout: u32,
    /// MiB.
    pub max_output: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Dials the route. With `measure`, it also times a round trip.
    Describe {
        measure: bool,
    },
    /// With `stream`, input comes in further frames. With `once`, become runs anew for this command alone.
    Command {
        command: Command,
        stream: bool,
        once: bool,
    },
    /// The input is ansible-core's script. `command` would run it the slow way; its parts are shell text.
    Module {
        command: Command,
        /// The one that `command` names, unless that is `/bin/sh`.
        shell: Option<Vec<u8>>,
        interpreter: Vec<u8>,
        assignments: Vec<u8>,
        speedups: Speedups,
    },
    Put {
        local: Vec<u8>,
        remote: Vec<u8>,
    },
    Fetch {
        remote: Vec<u8>,
        local: Vec<u8>,
    },
    /// Removes a directory that an earlier step made, without waiting.
    Remove {
        path: String,
    },
    Reset,
    /// Ends the agents at the end of the route and waits until they have gone, unless another call holds them.
    Leave,
    /// For helper processes: a streamed command, or a TCP connection, at a node that a worker has dialled.
    CommandAt {
        node: u64,
        command: Vec<u8>,
    },
    ConnectFrom {
        node: u64,
        host: String,
        port: u16,
    },
}

impl Action {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Describe { .. } => "describe",
            Self::Command { .. } => "command",
            Self::Module { .. } => "module",
            Self::Put { .. } => "put",
            Self::Fetch { .. } => "fetch",
            Self::Remove { .. } => "remove",
            Self::Reset => "reset",
            Self::Leave => "leave",
            Self::CommandAt { .. } => "command_at",
            Self::ConnectFrom { .. } => "connect_from",
        }
    }
}

/// Those of `python/hopstack/_speedups/` that act on the target, and whether each is on.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Speedups {
    pub no_wrapper: bool,
    pub quick_commands: bool,
    pub warm_facts: bool,
    pub warm_libraries: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    pub code: i32,
    /// A module ran in a fork of a warm interpreter.
    pub fast: bool,
    /// Why it did not.
    pub reason: Option<String>,
    /// What the user can do about that.
    pub fix: Option<String>,
    /// The times that the call waited for the target, apart from dialling.
    pub round_trips: u32,
    pub connect_seconds: f64,
    pub remote_seconds: f64,
    pub place: Option<Description>,
    /// Where `code` and the output are those of a hop of the route that refused, the error that names it.
    pub refusal: Option<String>,
    /// They are those of the task's own become command, which ran nothing.
    pub is_become_refused: bool,
    /// Why a hop of the route uses the system's `ssh`, if one does.
    pub system_ssh: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Description {
    pub node: u64,
    /// Of the route's last SSH hop.
    pub transport: Option<String>,
    pub agent: Option<Hello>,
    pub round_trip_seconds: Option<f64>,
}
