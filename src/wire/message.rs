//! The documents that the broker and an agent exchange. Text that need not be UTF-8 travels as bytes.

use serde::{Deserialize, Serialize};

use crate::process::Terminal;

pub type Environment = Vec<(Vec<u8>, Vec<u8>)>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Command {
    pub command: Vec<u8>,
    /// Give it to the user's own shell, as sshd does, and not to `/bin/sh`.
    pub login_shell: bool,
    pub terminal: Option<Terminal>,
    pub environment: Environment,
    pub directory: Option<Vec<u8>>,
    /// It starts an agent, which ends by itself when its input does.
    pub relay: bool,
}

#[derive(Serialize)]
#[serde(tag = "operation", rename_all = "snake_case")]
pub enum Operation<'a> {
    Command(&'a Command),
    /// The module's arguments follow the document if it is `unwrapped`, and otherwise ansible-core's script.
    Module {
        payload: &'a str,
        name: &'a str,
        unwrapped: Option<&'a Unwrapped>,
        is_builtin: bool,
        on_disk: bool,
        environment: &'a Environment,
        directory: Option<&'a [u8]>,
        executable: Option<&'a str>,
        quick_commands: bool,
    },
    /// The contents of the files follow the document.
    Prepare {
        steps: &'a [FileStep],
        /// The next request is on its way already, and counts on these steps being done.
        is_followed: bool,
    },
    Put {
        path: &'a [u8],
        mode: u32,
    },
    Fetch {
        path: &'a [u8],
    },
    Connect {
        host: &'a str,
        port: u16,
    },
    Preload {
        names: &'a [String],
    },
    /// The stream is that of a fork of the agent, which also has `package` of the payload imported.
    ForkAgent {
        payload: &'a str,
        package: &'a str,
    },
}

/// What ansible-core's script would give a module, apart from its arguments.
#[derive(Debug, PartialEq, Serialize)]
pub struct Unwrapped {
    /// The serialization profile, from ansible-core 2.19 on.
    pub profile: Option<String>,
    pub open_files: u64,
    /// From 2.22 on, those among the arguments, as a Python expression.
    pub secrets: Option<String>,
}

#[derive(Serialize)]
pub struct Open<'a> {
    /// Refuse the request if the fingerprint has changed.
    pub check: bool,
    #[serde(flatten)]
    pub operation: Operation<'a>,
}

/// Work on an action's temporary directory, which travels with the next request.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum FileStep {
    MakeDirectory { path: String },
    Write { path: String, mode: u32, size: usize },
    MakeExecutable { path: String },
    RemoveDirectory { path: String },
}

/// What an agent is asked to write to an agent beneath it, from its own copy.
#[derive(Serialize)]
#[serde(tag = "what", rename_all = "snake_case")]
pub enum Loan<'a> {
    Agent { compiled: bool, patience: u64 },
    Files { compiled: bool, digests: Vec<&'a str> },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hello {
    pub user: String,
    /// What the shell there makes of `~`, `~user`, `$HOME` and `$USER`.
    pub expansions: std::collections::BTreeMap<String, String>,
    pub executable: String,
    /// The paths under which this is the very same interpreter.
    pub names: Vec<String>,
    pub version: String,
    /// The same for all agents that see the same processes.
    pub machine: String,
    /// A word in its command line, by which another agent there can tell that it still runs.
    pub token: String,
    /// The devices, apart from the system's own, that cannot be unmounted while it runs.
    pub mounts: Vec<u64>,
    /// Whether its fingerprint shows all that could make a new interpreter differ.
    pub is_watched: bool,
    /// A program other than Python itself has started it, such as a shim.
    pub is_wrapped: bool,
    pub has_zlib: bool,
    /// A login there reads from a server, so a task on any machine may change it.
    pub has_remote_login: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stale {
    /// A new interpreter might differ. The agent can still relay.
    Interpreter,
    Login,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Exit {
    /// The description of the signal that ended a module, which a shell in front of it would have printed.
    pub killed_by: Option<String>,
    pub code: Option<i32>,
    pub error: Option<String>,
    /// The request was refused, and did not start.
    pub stale: Option<Stale>,
    /// Why the agent has not run a module, which then needs a new interpreter.
    pub declined: Option<String>,
    pub seconds: f64,
    /// The steps were on a file system that may wait for a server.
    pub is_slow: bool,
    /// Of a fetched file.
    pub mode: Option<u32>,
    /// The third-party modules that a module imported, on its first call.
    pub libraries: Vec<String>,
}
