//! Runs a command at a node, through the attach and become commands in front of it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::pin::Pin;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use serde::{Deserialize, Serialize};

use super::greeting::{Greeting, Marker};
use super::shell::{from_login, quote, sh};
use super::{Node, Origin, Way, attach};
use crate::error::{Cause, Error, Result};
use crate::payload::Bytecode;
use crate::process::{Input, Output, Process, Terminal};
use crate::route::{Escalation, Hop, Runtime, Step};
use crate::ssh::{Prompter, SSH_FAILED};
use crate::wire::Link;
use crate::wire::message::{Command, Environment, Open, Operation};

/// What only the worker's become plugin knows.
#[derive(Serialize, Deserialize)]
pub enum Question {
    /// How to run `script` as the other user.
    Command { id: String, script: Vec<u8> },
    /// What to make of all that was printed since the last password, and of its unfinished last lines.
    Prompt { id: String, printed: Vec<u8>, unfinished: Vec<Vec<u8>>, answered: bool },
}

/// A command or a password, or nothing if there is no prompt yet.
pub type Reply = Result<Option<Vec<u8>>>;

pub trait Worker: Send + Sync {
    fn ask(&self, question: Question) -> Pin<Box<dyn Future<Output = Reply> + Send + '_>>;
}

/// The request on whose behalf something is started.
pub struct Caller<'a> {
    pub worker: &'a dyn Worker,
    pub prompter: Option<&'a dyn Prompter>,
    pub bytecode: &'a Bytecode,
    pub since: Instant,
    /// `hopstack_heartbeat_timeout`, if it is set.
    pub heartbeat: Option<Duration>,
    /// That, or else a time that never passes.
    pub patience: Duration,
    /// The agent that was last asked for something.
    pub awaited: &'a Mutex<Weak<Link>>,
}

impl Caller<'_> {
    pub fn waits_for(&self, link: &Arc<Link>) {
        *crate::lock(self.awaited) = Arc::downgrade(link);
    }

    /// An agent younger than the request cannot be stale for it, which also ends any run of retries.
    pub fn open<'a>(&self, node: &Node, operation: Operation<'a>) -> Open<'a> {
        node.link().into_iter().for_each(|link| self.waits_for(link));
        Open { check: node.born < self.since, operation }
    }
}

#[derive(Clone)]
pub struct Failure {
    pub error: Error,
    /// Set where an attach or become command ended without running ours.
    pub refusal: Option<Refusal>,
}

#[derive(Clone)]
pub struct Refusal {
    pub hop: Hop,
    pub code: i32,
    pub stdout: Bytes,
    pub stderr: Bytes,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, refusal: None }
    }
}

pub(super) struct Launched {
    pub greeting: Greeting,
    /// The agent that runs the process, if one does.
    pub relay: Option<Arc<Link>>,
}

/// `input_size` is the length of all input, where known: a terminal has no other way to mark its end.
pub async fn launch(
    node: &Node,
    command: &Command,
    input_size: Option<u64>,
    caller: &Caller<'_>,
) -> std::result::Result<Process, Failure> {
    match start(node, command, input_size, caller).await {
        Ok(launched) => Ok(launched.greeting.into_process()),
        // A login that hides our marker may have run the command all the same, so nobody may send it again.
        Err(failure) if failure.error.cause == Cause::NoShell => Err(failure.error.because(Cause::Other).into()),
        Err(failure) => Err(failure),
    }
}

pub(super) async fn start(
    node: &Node,
    command: &Command,
    input_size: Option<u64>,
    caller: &Caller<'_>,
) -> std::result::Result<Launched, Failure> {
    // From the target outwards, as far as the first node that can start a process by itself.
    let mut wrappers = Vec::new();
    let mut base = node;
    while let (Way::Wrapped { .. } | Way::Shell(_), Some(parent)) = (&base.way, &base.parent) {
        if let Way::Wrapped { step, needs_terminal } = &base.way {
            wrappers.push((step, needs_terminal, Marker::new()));
        }
        base = parent;
    }
    let relay = base.link().cloned();
    // What a login prints is part of a `raw` result, as under `ssh`. An agent has a marker of its own.
    if wrappers.is_empty() && (!matches!(base.way, Way::Ssh(_)) || command.login_shell || command.relay) {
        return Ok(Launched { greeting: Greeting::new(spawn(base, command, caller).await?), relay });
    }
    'attempt: loop {
        let forced = command.terminal.is_none() && wrappers.iter().any(|(_, needs, _)| needs.load(Ordering::Relaxed));
        let terminal =
            command.terminal.clone().or(forced.then(|| Terminal { name: "dumb".into(), columns: 80, rows: 24 }));
        // Each layer may bring a terminal of its own, and data must cross none that is cooked.
        let raw = if forced { "stty raw -echo -iexten 2>/dev/null; " } else { "" };
        let announce = |marker: &Marker, script: &[u8]| {
            [raw.as_bytes(), marker.echo(terminal.is_none()).as_bytes(), script].concat()
        };

        let mut script = script(command);
        if let Some(size) = input_size.filter(|_| forced) {
            script = [format!("head -c {size} | ").as_bytes(), &sh(&script)].concat();
        }
        for (step, _, marker) in &wrappers {
            script = wrap(step, announce(marker, &script), command.terminal.is_some(), caller).await?;
        }
        let first = Marker::new();
        let outer =
            Command { command: sh(&announce(&first, &script)), terminal, relay: command.relay, ..Command::default() };
        let mut greeting = Greeting::new(spawn(base, &outer, caller).await?);

        let two_streams = outer.terminal.is_none();
        if let Err(end) = reach(&mut greeting, &first, two_streams, None, caller).await? {
            return Err(no_shell(&base.label, base, end, &greeting).into());
        }
        for (step, needs_terminal, marker) in wrappers.iter().rev() {
            let escalation = step.hop.escalation();
            let Err(end) = reach(&mut greeting, marker, two_streams, escalation, caller).await? else { continue };
            let said = greeting.said().to_lowercase();
            // As with sudo's `requiretty`, which refuses before it asks for a password.
            if escalation.is_some()
                && two_streams
                && matches!(end, End::Exit { answered: false, .. })
                && (said.contains("tty") || said.contains("terminal"))
            {
                needs_terminal.store(true, Ordering::Relaxed);
                continue 'attempt;
            }
            return Err(failure(step, base, end, greeting));
        }
        return Ok(Launched { greeting, relay });
    }
}

/// The command as text for `sh`, for a node that has no agent to take its parts one by one.
fn script(command: &Command) -> Vec<u8> {
    let mut script = Vec::new();
    if let Some(directory) = &command.directory {
        script.extend([b"cd ", &quote(directory)[..], b" 2>/dev/null; "].concat());
    }
    for (name, value) in &command.environment {
        script.extend([b"export ", &name[..], b"=", &quote(value)[..], b"; "].concat());
    }
    match command.login_shell {
        true => script.extend([b"exec \"${SHELL:-/bin/sh}\" -c ", &quote(&command.command)[..]].concat()),
        false => script.extend(&command.command),
    }
    script
}

async fn wrap(step: &Step, script: Vec<u8>, terminal: bool, caller: &Caller<'_>) -> Result<Vec<u8>> {
    match &step.hop {
        Hop::Attach(attach) => {
            // `lxc-attach` adds a terminal, and has the outer one put a carriage return before each newline as well.
            // Results under OpenStack-Ansible's plugin have both.
            let has_two = terminal && attach.runtime == Runtime::Lxc && step.osa_container().is_none();
            let script = [if has_two { &b"stty -onlcr 2>/dev/null; "[..] } else { b"" }, &script].concat();
            attach::command(attach, &script, terminal).map_err(|error| error.at(step))
        }
        Hop::Become(Escalation { id, .. }) => {
            Ok(caller.worker.ask(Question::Command { id: id.clone(), script }).await?.unwrap_or_default())
        }
        Hop::Ssh(_) => Err(Error::failed("an SSH hop is dialled, not wrapped")),
    }
}

async fn spawn(node: &Node, command: &Command, caller: &Caller<'_>) -> Result<Process> {
    match &node.way {
        Way::Agent(link) => {
            Ok(link.open(&caller.open(node, Operation::Command(command)), &[]).await?.started().await?.process)
        }
        Way::Ssh(session) => {
            let text = if command.login_shell { command.command.clone() } else { from_login(&script(command)) };
            let spawned = tokio::time::timeout(caller.patience, session.spawn(&text, command.terminal.as_ref())).await;
            spawned.unwrap_or_else(|_| Err(silent(node, caller))).map_err(|error| error.at(&node.label))
        }
        way => {
            let mut local = tokio::process::Command::new("/bin/sh");
            if let Way::Local(Some(origin)) = way {
                inherit(&mut local, origin);
            }
            local.arg("-c").arg(OsStr::from_bytes(&command.command));
            local.envs(variables(&command.environment));
            if let Some(directory) = &command.directory {
                local.current_dir(OsStr::from_bytes(directory));
            }
            crate::local::spawn_task(local, command.terminal.as_ref())
                .map_err(|error| Error::from(error).at(&node.label))
        }
    }
}

fn variables(environment: &Environment) -> impl Iterator<Item = (&OsStr, &OsStr)> {
    environment.iter().map(|(name, value)| (OsStr::from_bytes(name), OsStr::from_bytes(value)))
}

fn inherit(command: &mut tokio::process::Command, origin: &Origin) {
    command.env_clear().envs(variables(&origin.environment));
    if let Some(directory) = &origin.directory {
        command.current_dir(OsStr::from_bytes(directory));
    }
    let mask = nix::sys::stat::Mode::from_bits_truncate(origin.umask as _);
    // SAFETY: umask is async-signal-safe.
    unsafe {
        command.pre_exec(move || {
            nix::sys::stat::umask(mask);
            Ok(())
        });
    }
}

/// A connection that has stopped answering is given up, so that the next task dials again.
pub(super) fn silent(node: &Node, caller: &Caller<'_>) -> Error {
    if matches!(node.way, Way::Ssh(_)) {
        node.retire("it does not answer");
    }
    Error::unreachable(format!("no answer for {} seconds (hopstack_heartbeat_timeout)", caller.patience.as_secs()))
        .because(Cause::Silent)
}

pub(super) enum End {
    Exit { code: i32, answered: bool },
    Lost(String),
    Timeout(Duration),
}

/// Reads up to `marker`, and answers the become command's prompt on the way.
async fn reach(
    greeting: &mut Greeting,
    marker: &Marker,
    two_streams: bool,
    escalation: Option<&Escalation>,
    caller: &Caller<'_>,
) -> Result<std::result::Result<(), End>> {
    let limit = escalation.map_or(caller.patience, |escalation| Duration::from_secs(escalation.timeout.into()));
    // `limit` is for a silence, as under Ansible. Output that trickles for ever meets this.
    let deadline = Instant::now() + limit.max(caller.patience);
    let (mut on_stdout, mut on_stderr, mut answered) = (false, !two_streams, false);
    loop {
        if !on_stdout && let Some(rest) = marker.take(&mut greeting.stdout) {
            on_stdout = true;
            // Ansible's `ssh` takes the line of its own become marker to end at the first of two carriage returns.
            if escalation.is_some() && rest == "\r\r\n" {
                greeting.stdout = BytesMut::from(&[b"\r\n", &greeting.stdout[..]].concat()[..]);
            }
        }
        on_stderr = on_stderr || marker.take(&mut greeting.stderr).is_some();
        if on_stdout && on_stderr {
            return Ok(Ok(()));
        }
        let succeeded = on_stdout || (two_streams && on_stderr);
        if let Some(Escalation { id, .. }) = escalation.filter(|_| !succeeded && !greeting.said().is_empty()) {
            let streams = [&greeting.stdout[..], &greeting.stderr[..]];
            let unfinished =
                streams.iter().filter_map(|text| text.rsplit(|byte| *byte == b'\n').next()).map(Vec::from).collect();
            let question = Question::Prompt { id: id.clone(), printed: streams.join(&b'\n'), unfinished, answered };
            if let Some(password) = caller.worker.ask(question).await? {
                greeting.process.send(Input::Data([first_line(&password), b"\n"].concat().into())).await;
                greeting.stdout.clear();
                greeting.stderr.clear();
                answered = true;
            }
        }
        match tokio::time::timeout_at(deadline.min(Instant::now() + limit).into(), greeting.read()).await {
            Ok(None) => {}
            Ok(Some(Output::Lost(cause))) => return Ok(Err(End::Lost(cause))),
            Ok(Some(Output::Exit(code))) => return Ok(Err(End::Exit { code, answered })),
            Ok(Some(_)) | Err(_) => return Ok(Err(End::Timeout(limit))),
        }
    }
}

/// A prompt reads no more than that, and the rest would reach the agent.
fn first_line(password: &[u8]) -> &[u8] {
    password.split(|byte| matches!(byte, b'\n' | b'\r')).next().unwrap_or_default()
}

/// The error for a command of ours that ended before it had printed its first line.
pub(super) fn no_shell(label: &str, base: &Node, end: End, greeting: &Greeting) -> Error {
    let is_login = matches!(base.way, Way::Ssh(_)) && matches!(end, End::Exit { code, .. } if code != SSH_FAILED);
    let advice = " Check that the login of ansible_user runs /bin/sh";
    let error = explain(label, base, end, greeting, "cannot start a shell", advice);
    if is_login { error.because(Cause::NoShell) } else { error }
}

fn explain(label: &str, base: &Node, end: End, greeting: &Greeting, what: &str, advice: &str) -> Error {
    let said = greeting.said();
    let (cause, text) = match end {
        End::Exit { code, .. } if said.is_empty() => (Cause::Other, format!("{what}, with status {code}.{advice}")),
        End::Exit { .. } => (Cause::Other, format!("{what}: {}.{advice}", said.trim_end_matches('.'))),
        // A relay that is lost has named itself already.
        End::Lost(text) if base.link().is_some_and(|link| link.is_lost()) => {
            return Error::unreachable(text).because(Cause::Lost);
        }
        End::Lost(text) => (Cause::Lost, text),
        End::Timeout(limit) => {
            let text = format!("no answer for {} seconds (hopstack_heartbeat_timeout). {said}", limit.as_secs());
            (Cause::Silent, text.trim_end().into())
        }
    };
    Error::unreachable(text).because(cause).at(label)
}

fn failure(step: &Step, base: &Node, end: End, greeting: Greeting) -> Failure {
    let (label, named_by) = (step.to_string(), &step.named_by);
    let code = if let End::Exit { code, .. } = end { Some(code) } else { None };
    let error = match (&step.hop, end) {
        (Hop::Become(_), End::Timeout(limit)) => {
            let (seconds, said) = (limit.as_secs(), greeting.said());
            let text = format!("Timeout ({seconds}s) waiting for privilege escalation prompt: {said}");
            let advice = "check ansible_become_method, ansible_become_password and ansible_timeout";
            Error::unreachable(text.trim_end_matches([':', ' '])).because(Cause::TimedOut).with_advice(advice).at(label)
        }
        (Hop::Become(_), end @ End::Exit { .. }) => {
            let advice = format!(
                " Check {named_by}, and that ansible_user may become this user, whom {} asks for",
                step.decided_by
            );
            explain(&label, base, end, &greeting, "cannot switch user", &advice).because(Cause::Become)
        }
        (_, end) => {
            let advice = format!(" Check {}", attach::suspects(step, code, &greeting.said()));
            let error = explain(&label, base, end, &greeting, "cannot enter the container", &advice);
            if code.is_some() { error.because(Cause::Attach) } else { error }
        }
    };
    let (stdout, stderr) = (greeting.stdout.freeze(), greeting.stderr.freeze());
    Failure { error, refusal: code.map(|code| Refusal { hop: step.hop.clone(), code, stdout, stderr }) }
}
