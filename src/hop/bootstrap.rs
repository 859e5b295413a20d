//! Starts an agent: a short command on the far side reads the agent's code from stdin.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::greeting::Marker;
use super::launch::{End, Launched, no_shell, silent, start};
use super::shell::quote;
use super::{Caller, Failure, Lack, Node, Way, bundle, login};
use crate::error::Cause;
use crate::process::{Input, Output};
use crate::wire::message::{Command, Environment, Loan};
use crate::wire::{Link, Peer, Unborn, frame};

/// Valid in any Python, so that an old one can say so. Its arguments: a name for `ps`, the marker,
/// the seconds after which it stops waiting for its code, and `LC_CTYPE`. Debian's python3-minimal has no `json`.
/// The wait for the first byte is short, since a wrapper around the login may hold the marker back until the end.
const FIRST_STAGE: &str = concat!(
    "import sys;sys.path[:]=[p for p in sys.path if p];import os;",
    "sys.version_info<(3,8) and os._exit(97);",
    "import json;a=__import__(\"_signal\").alarm;t=int(sys.argv[3]);a(min(t,20));",
    "os.isatty(0) and __import__(\"tty\").setraw(0);",
    "m=sys.modules[\"_frozen_importlib_external\"].MAGIC_NUMBER.hex();",
    "os.write(1,(\"%s: %d %s-%d\"%(sys.argv[2],os.geteuid(),m,sys.flags.optimize)+chr(10)).encode());",
    "r=sys.stdin.buffer.read;n=int(r(8));a(t);exec(r(n))",
);

/// The system's Python comes first: one from PATH may be a shim that changes the environment.
/// This stands in a command line for as long as the agent runs, so `pkill -f python3.9` must not match it.
const PYTHONS: &str = concat!(
    r#"/usr/bin/python3 python3 /usr/libexec/platform""-python python3."14" python3."13" "#,
    r#"python3."12" python3."11" python3."10" python3."9" python3."8" python"#,
);

/// The interpreter that a task names, with the variables that it reads when it starts.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Interpreter {
    /// Shell text.
    pub command: Vec<u8>,
    pub environment: Environment,
    pub directory: Option<Vec<u8>>,
    /// The third-party packages that this agent keeps imported.
    pub packages: Vec<String>,
}

/// With no keepalives, TCP gives up on a peer after about a quarter of an hour.
const BEYOND_TCP: Duration = Duration::from_secs(30 * 60);

/// In seconds. It is longer than ours or that of `ssh`, so that it is the broker that reports a silence.
fn agent_patience(parent: &Node, caller: &Caller<'_>) -> u64 {
    let sessions =
        parent.chain().filter_map(|node| if let Way::Ssh(session) = &node.way { Some(session) } else { None });
    let of_ssh = sessions.map(|session| session.bearable_silence().map_or(BEYOND_TCP, |limit| 2 * limit)).min();
    let usual = of_ssh.unwrap_or(caller.patience).clamp(Duration::from_secs(10), caller.patience.max(BEYOND_TCP));
    caller.heartbeat.map_or(usual, |limit| 2 * limit).as_secs()
}

fn marker(parent: &Node) -> Marker {
    Marker::beneath(parent.chain().find_map(Node::link).map_or("", |link| &link.hello.token))
}

fn arguments(marker: &Marker, parent: &Node, caller: &Caller<'_>) -> Vec<u8> {
    let words = format!(" hopstack-agent {} {} \"$LC_CTYPE\"", marker.stem, agent_patience(parent, caller));
    [b" -c ", &quote(FIRST_STAGE)[..], words.as_bytes()].concat()
}

/// An agent under whatever Python is there. Where there is none, commands go on through `parent`.
pub async fn start_relay(parent: &Arc<Node>, caller: &Caller<'_>) -> Result<Arc<Node>, Failure> {
    let marker = marker(parent);
    // An agent ends with status 0 or by a signal, so these statuses mean that this Python is no use.
    let script = [
        login::DESCRIBE.as_bytes(),
        format!("for python in {PYTHONS}; do command -v $python >/dev/null || continue; $python").as_bytes(),
        &arguments(&marker, parent, caller),
        b"; status=$?; case $status in 1|2|97|126|127) ;; *) exit $status;; esac; done; ",
        format!("echo {}\":\" $(id -u 2>/dev/null)", marker.stem).as_bytes(),
    ]
    .concat();
    start_agent(parent, Command { command: script, relay: true, ..Command::default() }, marker, true, caller).await
}

/// An agent under the task's interpreter. If that does not start one, the node is `Way::Shell`.
pub async fn start_interpreter(
    parent: &Arc<Node>,
    interpreter: &Interpreter,
    caller: &Caller<'_>,
) -> Result<Arc<Node>, Failure> {
    let marker = marker(parent);
    let script = [&interpreter.command[..], &arguments(&marker, parent, caller)].concat();
    let (environment, directory) = (interpreter.environment.clone(), interpreter.directory.clone());
    let command = Command { command: script, environment, directory, relay: true, ..Command::default() };
    start_agent(parent, command, marker, false, caller).await
}

async fn start_agent(
    parent: &Arc<Node>,
    command: Command,
    marker: Marker,
    must_answer: bool,
    caller: &Caller<'_>,
) -> Result<Arc<Node>, Failure> {
    let (born, label) = (Instant::now(), parent.label.clone());
    let Launched { mut greeting, relay } = start(parent, &command, None, caller).await?;
    let deadline = Instant::now() + caller.patience;
    let without = |lack, uid| Node::new(Way::Shell(lack), parent.label.clone(), Some(parent), uid, born);
    let mut described = None;
    let ready = loop {
        described = described.or_else(|| login::description(&greeting.stdout));
        if let Some(ready) = marker.take(&mut greeting.stdout) {
            break ready;
        }
        let end = match tokio::time::timeout_at(deadline.into(), greeting.read()).await {
            Ok(None) => continue,
            Ok(Some(Output::Lost(cause))) => End::Lost(cause),
            _ if !must_answer => break String::new(),
            Ok(Some(Output::Exit(code))) => End::Exit { code, answered: false },
            Ok(Some(_)) | Err(_) => return Err(silent(parent, caller).at(label).into()),
        };
        let error = no_shell(&label, parent, end, &greeting);
        return if error.cause == Cause::NoShell { Ok(without(Lack::Shell(error), None)) } else { Err(error.into()) };
    };
    let mut words = ready.split_whitespace();
    let uid = words.next().and_then(|uid| uid.parse().ok());
    let Some(dialect) = words.next() else { return Ok(without(Lack::Python, uid)) };

    let patience = agent_patience(parent, caller);
    let code = match &relay {
        Some(relay) => {
            Input::Lend(frame::document(&Loan::Agent { compiled: relay.peer().dialect == dialect, patience }).into())
        }
        None => Input::Data(bundle::script(caller.bytecode, dialect, patience).await.into()),
    };
    greeting.process.send(code).await;
    let its_patience = Duration::from_secs(patience);
    let peer = Peer { label: label.clone(), dialect: dialect.into(), relay, patience: caller.patience, its_patience };
    let link = match (Link::start(greeting.process, peer).await, &parent.way) {
        (Ok(link), _) => link,
        // Something on the way spoils the agent's bytes, or this Python lacks a part that the agent needs.
        (Err(Unborn::Failed(error)), Way::Ssh(_)) => {
            return Ok(without(Lack::Shell(error.because(Cause::NoShell)), uid));
        }
        (Err(Unborn::Failed(_)), _) => return Ok(without(Lack::Python, uid)),
        (Err(Unborn::Lost(error)), _) => return Err(error.into()),
    };
    if matches!(&parent.way, Way::Ssh(session) if session.wants_compression()) {
        link.compress().await;
    }
    let node = Node::new(Way::Agent(link), label, Some(parent), uid, born);
    node.login.get_or_init(|| described);
    Ok(node)
}
