//! Carries out one call. It is tried again only while it is certain not to have started.

use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use tracing::info;

use super::Broker;
use super::anew;
use super::effects::Changes;
use super::protocol::{Action, Call, Description, Outcome};
use super::running::Running;
use super::scratch::{self, Preparation, Scratch};
use super::session::Peer;
use super::tree::{Lease, Leases, Place};
use super::walk::{self, Walk};
use crate::error::{Cause, Error, Kind, Result};
use crate::hop::{self, Caller, Failure, Node, Way};
use crate::process::{Input, Output, Process};
use crate::route::{Hop, Refused, Step};
use crate::wire::message::Command;
use crate::wire::{Link, PULSE, frame};

/// Each hop of a long route may turn out stale, one after the other.
const ATTEMPTS: usize = 2 * crate::route::MAX_HOPS;

/// Twice this many seconds must fit in the milliseconds of an agent's `poll`.
const MAX_PATIENCE: u32 = 1_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Manner {
    Pipes,
    Terminal,
    /// Its input comes from the worker as it runs.
    Stream,
}

pub(super) struct Attempt<'a> {
    pub walk: Walk<'a>,
    pub outcome: Outcome,
    pub preparation: Preparation,
    pub input: Bytes,
    pub call: &'a Call,
    pub peer: &'a Peer,
}

pub async fn run(
    broker: &Broker,
    peer: &Peer,
    scratch: &mut Scratch,
    leases: &mut Vec<Lease>,
    mut call: Call,
    mut input: Bytes,
) -> Result<Outcome> {
    let heartbeat = call.limits.heartbeat_timeout.map(|limit| Duration::from_secs(limit.clamp(1, MAX_PATIENCE).into()));
    let (patience, awaited) = (heartbeat.unwrap_or(Duration::from_secs(MAX_PATIENCE.into())), &Mutex::default());
    let (prompter, bytecode) = (call.can_prompt.then_some(peer as _), &broker.bytecode);
    let caller = Caller { worker: peer, prompter, bytecode, since: Instant::now(), heartbeat, patience, awaited };
    let preparation = Preparation::new(std::mem::take(&mut call.steps), &mut input);
    let idle_timeout = Duration::from_secs(call.limits.idle_timeout.into());
    let walk = Walk {
        broker,
        caller: &caller,
        leases: Leases { held: Vec::new(), idle_timeout },
        origin: call.origin.as_ref(),
        system_ssh: None,
    };
    if matches!(call.action, Action::Leave) {
        leases.clear();
    }
    let mut attempt = Attempt { walk, outcome: Outcome::default(), preparation, input, call: &call, peer };
    let attempts = async {
        let mut result = attempt.run(scratch).await;
        for _ in 1..ATTEMPTS {
            let Err(Failure { error: error @ Error { kind: Kind::NotStarted, .. }, .. }) = &result else { break };
            info!(cause = ?error.cause, at = ?error.places, "not started, trying again");
            result = attempt.run(scratch).await;
        }
        result
    };
    let result = tokio::select! { result = attempts => result, never = report_silence(awaited, peer) => never };
    // An agent that holds the action's directory must not be asked to leave between two of its calls.
    if !matches!(call.action, Action::Describe { .. }) && scratch.is_empty() {
        attempt.walk.leases.held.clear();
    }
    *leases = attempt.walk.leases.held;
    attempt.outcome.system_ssh = attempt.walk.system_ssh;
    match result {
        Ok(()) => Ok(attempt.outcome),
        Err(failure) => refused(&call, failure, attempt.outcome, peer).await,
    }
}

/// Tells the user, once a minute, why nothing is happening.
async fn report_silence<T>(awaited: &Mutex<Weak<Link>>, peer: &Peer) -> T {
    let mut next = PULSE + PULSE / 3;
    loop {
        tokio::time::sleep(PULSE / 3).await;
        let Some(link) = crate::lock(awaited).upgrade() else { continue };
        // An agent also falls silent when a relay on the way to it does.
        let links = std::iter::successors(Some(&link), |link| link.peer().relay.as_ref());
        if let Some(silent) = links.take_while(|link| link.silence() >= next).last() {
            let (label, seconds) = (&silent.peer().label, silent.silence().as_secs());
            next += Duration::from_secs(60);
            peer.send(frame::Kind::Notice, format!("{label} has not answered for {seconds} seconds").as_bytes()).await;
        }
    }
}

/// A hop's refusal is an error or the call's own result, as the step says.
async fn refused(call: &Call, Failure { error, refusal }: Failure, outcome: Outcome, peer: &Peer) -> Result<Outcome> {
    let Some(refusal) = refusal else { return Err(error) };
    let step = call.route.iter().chain(&call.escalation).rfind(|step| step.hop == refusal.hop);
    let has_result = !matches!(call.action, Action::Put { .. } | Action::Fetch { .. });
    match step.map_or(Refused::Unreachable, |step| step.when_refused) {
        Refused::Unreachable => Err(error),
        Refused::Result if has_result => {
            peer.send(frame::Kind::Data, &refusal.stdout).await;
            peer.send(frame::Kind::Stderr, &refusal.stderr).await;
            let is_become_refused = call.escalation.as_ref().is_some_and(|own| own.hop == refusal.hop);
            let (code, refusal) = (refusal.code, (!is_become_refused).then(|| error.to_string()));
            Ok(Outcome { code, refusal, is_become_refused, ..outcome })
        }
        Refused::Result | Refused::Failed => Err(error.with_kind(Kind::Failed)),
    }
}

impl Attempt<'_> {
    async fn run(&mut self, scratch: &mut Scratch) -> std::result::Result<(), Failure> {
        let (call, broker) = (self.call, self.walk.broker);
        let node = |id| {
            broker.controller.find(id).ok_or_else(|| Error::unreachable("the hop has closed").because(Cause::Lost))
        };
        match &call.action {
            Action::Reset => {
                walk::reset(&broker.controller, &call.route);
                if let [Step { hop: Hop::Ssh(login), .. }, rest @ ..] = &call.route[..]
                    && rest.last().is_none_or(|last| last.osa_container().is_some())
                {
                    broker.dialer.stop_master(login).await?;
                }
            }
            Action::Leave => {
                let last = call.route.last().map(|step| &step.hop);
                broker.machines.leave_images(|attach| matches!(last, Some(Hop::Attach(own)) if **own == *attach)).await;
            }
            // A lost agent removes its own, or the next one there does. To dial now would add a second timeout.
            Action::Remove { path } => {
                if let Some(link) = scratch.release(path) {
                    scratch::remove(&link, path.clone()).await;
                }
            }
            Action::CommandAt { node: id, command } => {
                let command = Command { command: command.clone(), ..Command::default() };
                // The worker that dialled the node has just checked it.
                let node = node(*id)?;
                let caller = Caller { since: node.born, ..*self.walk.caller };
                let process = hop::launch(&node, &command, None, &caller).await?;
                self.pump(process, &node, Manner::Stream, Changes::of(None)).await?;
            }
            Action::ConnectFrom { node: id, host, port } => {
                let node = node(*id)?;
                self.pump(node.connect(host, *port).await?, &node, Manner::Stream, Changes::none()).await?;
            }
            Action::Describe { measure } => {
                let place = self.arrive(scratch, false).await?;
                self.outcome.place = Some(describe(&place.node, *measure).await);
            }
            Action::Command { command, stream: false, once } if anew::is_wanted(&call.route, command, *once) => {
                self.anew(scratch, command).await?;
            }
            Action::Command { command, stream, once } => {
                let place = self.arrive(scratch, *once).await?;
                self.command(&place.node, command, *stream).await?;
            }
            Action::Module { command, shell, interpreter, assignments, speedups } => {
                let place = self.arrive(scratch, false).await?;
                self.module(&place, command, shell.as_deref(), interpreter, assignments, *speedups).await?;
            }
            Action::Put { local, remote } => {
                let place = self.arrive(scratch, false).await?;
                self.put(&place.node, local, remote).await?;
            }
            Action::Fetch { remote, local } => {
                let place = self.arrive(scratch, false).await?;
                self.fetch(&place.node, remote, local).await?;
            }
        }
        Ok(())
    }

    async fn arrive(&mut self, scratch: &mut Scratch, become_once: bool) -> std::result::Result<Arc<Place>, Failure> {
        let mut place = self.walk.follow(&self.call.route).await?;
        self.connected();
        self.outcome.round_trips += u32::from(self.preparation.send(&place, scratch, true).await?);
        if let Some(step) = &self.call.escalation {
            place = self.walk.take(place, step).await?;
            if !become_once {
                place = self.walk.relay(place).await?;
            }
            self.connected();
        }
        Ok(place)
    }

    pub fn connected(&mut self) {
        self.outcome.connect_seconds = self.walk.caller.since.elapsed().as_secs_f64();
    }

    pub async fn command(
        &mut self,
        node: &Arc<Node>,
        command: &Command,
        stream: bool,
    ) -> std::result::Result<(), Failure> {
        self.walk.broker.machines.vacate(node).await;
        let size = (!stream).then_some(self.input.len() as u64);
        let process = hop::launch(node, command, size, self.walk.caller).await?;
        let started = Instant::now();
        if !self.input.is_empty() {
            self.outcome.round_trips += 1;
            process.send(Input::Data(self.input.clone())).await;
        }
        if !stream {
            process.send(Input::Eof).await;
        }
        let manner = match (stream, &command.terminal) {
            (true, _) => Manner::Stream,
            (false, Some(_)) => Manner::Terminal,
            (false, None) => Manner::Pipes,
        };
        self.pump(process, node, manner, Changes::of(None)).await?;
        self.outcome.remote_seconds = started.elapsed().as_secs_f64();
        Ok(())
    }

    /// Passes a started process's output to the worker, and for a stream the worker's input to it.
    pub async fn pump(
        &mut self,
        process: Process,
        node: &Arc<Node>,
        manner: Manner,
        mut changes: Changes,
    ) -> Result<()> {
        let (peer, broker, stream) = (self.peer, self.walk.broker, manner == Manner::Stream);
        let has_terminal = manner == Manner::Terminal;
        let mut running = Running { process: None, node: node.clone(), has_terminal, peer, broker };
        let Process { input, output } = running.process.insert(process);
        self.settle().await?;
        if stream {
            peer.send(frame::Kind::Started, &[]).await;
        }
        let feeding = async {
            while stream && let Ok(frame) = peer.next().await {
                let next = match (frame.kind, frame.number()) {
                    (frame::Kind::Data, _) => Input::Data(frame.body),
                    (frame::Kind::Resize, Ok(size)) => {
                        Input::Resize { columns: (size >> 16) as u16, rows: size as u16 }
                    }
                    _ => Input::Eof,
                };
                let _ = input.send(next).await;
            }
            std::future::pending().await
        };
        let limit = self.call.limits.max_output;
        let mut allowance = u64::from(limit) << 20;
        let draining = async {
            loop {
                let (kind, data) = match output.recv().await {
                    Some(Output::Stdout(data)) => {
                        changes.read(&data);
                        (frame::Kind::Data, data)
                    }
                    Some(Output::Stderr(data)) => (frame::Kind::Stderr, data),
                    Some(Output::Exit(code)) => return Ok(code),
                    Some(Output::Lost(cause)) => return self.ended_with(node).ok_or_else(|| lost(node, cause)),
                    None => return Err(lost(node, "the connection closed".into())),
                };
                if !stream {
                    let too_much = || {
                        Error::failed(format!("the output is over {limit} MiB (hopstack_max_output)")).at(&node.label)
                    };
                    allowance = allowance.checked_sub(data.len() as u64).ok_or_else(too_much)?;
                }
                peer.send(kind, &data).await;
            }
        };
        let code = tokio::select! { code = draining => code, never = feeding => never };
        running.process = None;
        if changes.are_possible || (code != Ok(0) && !stream) {
            broker.machines.note_change(node);
        }
        self.outcome.code = code?;
        Ok(())
    }

    /// The status of the attach command, if that has ended under the task, as when the container is stopped, and the
    /// plugin that hopstack replaces would give that status as the task's.
    fn ended_with(&self, node: &Node) -> Option<i32> {
        let last = self.call.route.last().filter(|step| step.when_refused == Refused::Result)?;
        let is_attach = |node: &&Node| matches!(&node.way, Way::Wrapped { step, .. } if step.hop == last.hop);
        let chain: Vec<_> = node.chain().collect();
        let inside = &chain[..chain.iter().position(is_attach)?];
        inside.iter().rev().find_map(|node| node.link()?.exit_status()).filter(|code| *code != 0)
    }

    /// Called once the request has started, so nothing from here on may lead to another attempt.
    pub async fn settle(&mut self) -> Result<()> {
        self.outcome.round_trips += 1;
        let settled = self.preparation.settle().await;
        settled.map_err(|error| if error.kind == Kind::NotStarted { error.with_kind(Kind::Unreachable) } else { error })
    }
}

pub(super) fn lost(node: &Node, cause: String) -> Error {
    let mut chain = node.chain();
    let base = chain.find(|node| !matches!(node.way, Way::Wrapped { .. } | Way::Shell(_))).unwrap_or(node);
    // An agent's link has named its hop already.
    let error = Error::unreachable(format!(
        "{}. The task may have run in part, and was not sent again",
        cause.trim_end_matches('.')
    ))
    .because(Cause::Lost);
    if base.link().is_some() { error } else { error.at(&base.label) }
}

async fn describe(node: &Node, measure: bool) -> Description {
    let transport =
        node.chain().find_map(|node| if let Way::Ssh(session) = &node.way { Some(session.transport()) } else { None });
    let round_trip = match node.link().filter(|_| measure) {
        Some(link) => link.round_trip().await,
        None => None,
    };
    let agent = node.link().map(|link| link.hello.clone());
    Description { node: node.id, transport, agent, round_trip_seconds: round_trip.map(|time| time.as_secs_f64()) }
}
