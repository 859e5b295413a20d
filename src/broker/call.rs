//! Carries out one call. It is tried again only while it is certain not to have started.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::protocol::{Action, Call, Description, Outcome};
use super::scratch::{self, Preparation, Scratch};
use super::session::Peer;
use super::tree::{Lease, Leases, Place};
use super::walk::{self, Walk};
use super::{Broker, accounts};
use crate::error::{Error, Kind, Result};
use crate::hop::{self, Caller, Failure, Node, Way};
use crate::payload;
use crate::process::{Input, Output, Process};
use crate::route::{Refused, Step};
use crate::wire::frame;
use crate::wire::message::Command;

/// Each hop of a long route may turn out stale, one after the other.
const ATTEMPTS: usize = 2 * crate::route::MAX_HOPS;

/// Twice this many seconds must fit in the milliseconds of an agent's `poll`.
const MAX_PATIENCE: u32 = 1_000_000;

pub(super) struct Attempt<'a> {
    pub walk: Walk<'a>,
    pub outcome: Outcome,
    pub preparation: Preparation,
    pub input: Bytes,
    pub call: &'a Call,
    peer: &'a Peer,
}

pub async fn run(
    broker: &Broker,
    peer: &Peer,
    scratch: &mut Scratch,
    leases: &mut Vec<Lease>,
    mut call: Call,
    mut input: Bytes,
) -> Result<Outcome> {
    let patience = Duration::from_secs(call.limits.heartbeat_timeout.clamp(1, MAX_PATIENCE).into());
    let caller = Caller { worker: peer, bytecode: &broker.bytecode, since: Instant::now(), patience };
    let preparation = Preparation::new(std::mem::take(&mut call.steps), &mut input);
    let idle_timeout = Duration::from_secs(call.limits.idle_timeout.into());
    let walk = Walk { broker, caller: &caller, leases: Leases { held: Vec::new(), idle_timeout } };
    let mut attempt = Attempt { walk, outcome: Outcome::default(), preparation, input, call: &call, peer };
    let mut result = attempt.run(scratch).await;
    for _ in 1..ATTEMPTS {
        if !result.as_ref().is_err_and(|failure| failure.error.kind == Kind::NotStarted) {
            break;
        }
        result = attempt.run(scratch).await;
    }
    *leases = if matches!(call.action, Action::Describe { .. }) { attempt.walk.leases.held } else { Vec::new() };
    match result {
        Ok(()) => Ok(attempt.outcome),
        Err(failure) => refused(&call, failure, attempt.outcome, peer).await,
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
            let is_own_become = call.escalation.as_ref().is_some_and(|own| own.hop == refusal.hop);
            Ok(Outcome { code: refusal.code, refusal: (!is_own_become).then_some(error.message), ..outcome })
        }
        Refused::Result | Refused::Failed => Err(Error::failed(error.message)),
    }
}

impl Attempt<'_> {
    async fn run(&mut self, scratch: &mut Scratch) -> std::result::Result<(), Failure> {
        let (call, broker) = (self.call, self.walk.broker);
        let node = |id| broker.controller.find(id).ok_or_else(|| Error::unreachable("the hop has closed"));
        match &call.action {
            Action::Reset => walk::reset(&broker.controller, &call.route),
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
                self.pump(process, &node, true).await?;
            }
            Action::ConnectFrom { node: id, host, port } => {
                let node = node(*id)?;
                self.pump(node.connect(host, *port).await?, &node, true).await?;
            }
            Action::Describe { measure } => {
                let place = self.arrive(scratch, false).await?;
                self.outcome.place = Some(describe(&place.node, *measure).await);
            }
            Action::Command { command, stream, once } => match call.route.split_last() {
                Some((last, before))
                    if last.osa_container().is_some()
                        && !stream
                        && (command.login_shell || command.terminal.is_some()) =>
                {
                    self.attach_anew(scratch, before, last, command).await?;
                }
                _ => {
                    let place = self.arrive(scratch, *once).await?;
                    self.command(&place.node, command, *stream).await?;
                }
            },
            Action::Module { command, interpreter, assignments } => {
                let place = self.arrive(scratch, false).await?;
                self.module(&place, command, interpreter, assignments).await?;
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
        accounts::vacate(&mut self.walk, self.call, &self.input).await?;
        self.connected();
        self.outcome.round_trips += u32::from(self.preparation.send(&place, scratch).await?);
        if let Some(step) = &self.call.escalation {
            place = self.walk.take(place, step).await?;
            if !become_once {
                place = self.walk.relay(place).await?;
            }
            self.connected();
        }
        Ok(place)
    }

    /// Runs a command as OpenStack-Ansible's plugin does, with an `lxc-attach` and a `su -` of its own. Only those give
    /// `raw` and `script` the same shell, line endings and output of the login.
    async fn attach_anew(
        &mut self,
        scratch: &mut Scratch,
        to_host: &[Step],
        container: &Step,
        command: &Command,
    ) -> std::result::Result<(), Failure> {
        if self.preparation.has_steps() {
            let place = self.walk.follow(&self.call.route).await?;
            self.preparation.send(&place, scratch).await?;
            self.preparation.settle().await?;
            self.outcome.round_trips += 1;
        }
        accounts::vacate(&mut self.walk, self.call, &self.input).await?;
        let host = self.walk.follow(to_host).await?.node.clone();
        self.connected();
        let command = Command { login_shell: false, ..command.clone() };
        match (&self.call.escalation, container.osa_container()) {
            (None, Some(attach)) => {
                let whole = hop::enter(attach, &command.command, command.terminal.is_some())?;
                self.command(&host, &Command { command: whole, ..command }, false).await
            }
            (escalation, _) => {
                let steps = std::iter::once(container).chain(escalation);
                let node = steps.fold(host, |node, step| Node::wrapped(&node, step));
                self.command(&node, &command, false).await
            }
        }
    }

    pub fn connected(&mut self) {
        self.outcome.connect_seconds = self.walk.caller.since.elapsed().as_secs_f64();
    }

    pub async fn command(&mut self, node: &Node, command: &Command, stream: bool) -> std::result::Result<(), Failure> {
        if self.call.abridged {
            let unreadable = |error| Error::failed(format!("cannot read the module from Ansible's cache: {error}"));
            self.input = payload::restore(self.input.clone()).map_err(unreadable)?;
        }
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
        self.pump(process, node, stream).await?;
        self.outcome.remote_seconds = started.elapsed().as_secs_f64();
        Ok(())
    }

    /// Passes a started process's output to the worker, and with `stream` the worker's input to it.
    pub async fn pump(&mut self, process: Process, node: &Node, stream: bool) -> Result<()> {
        self.settle().await?;
        let (peer, Process { input, mut output }) = (self.peer, process);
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
                    Some(Output::Stdout(data)) => (frame::Kind::Data, data),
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
        self.outcome.code = tokio::select! { code = draining => code?, never = feeding => never };
        Ok(())
    }

    /// The status of the attach command, if that has ended under the task, as when the container is stopped, and the
    /// plugin that hopstack replaces would give that status as the task's.
    fn ended_with(&self, node: &Node) -> Option<i32> {
        let last = self.call.route.last().filter(|step| step.when_refused == Refused::Result)?;
        let is_attach = |node: &&Node| matches!(&node.way, Way::Wrapped { step, .. } if step.hop == last.hop);
        let chain: Vec<_> = std::iter::successors(Some(node), |node| node.parent.as_deref()).collect();
        let inside = &chain[..chain.iter().position(is_attach)?];
        inside.iter().rev().find_map(|node| node.link()?.exit_status()).filter(|code| *code != 0)
    }

    /// Called once the request has started, so nothing from here on may lead to another attempt.
    pub async fn settle(&mut self) -> Result<()> {
        self.outcome.round_trips += 1;
        let settled = self.preparation.settle().await;
        settled.map_err(|error| if error.kind == Kind::NotStarted { Error::unreachable(error.message) } else { error })
    }
}

pub(super) fn lost(node: &Node, cause: String) -> Error {
    let mut chain = std::iter::successors(Some(node), |node| node.parent.as_deref());
    let base = chain.find(|node| !matches!(node.way, Way::Wrapped { .. } | Way::Shell)).unwrap_or(node);
    // An agent's link has named its hop already.
    let error = Error::unreachable(format!(
        "{}. The task may have run in part, and was not sent again",
        cause.trim_end_matches('.')
    ));
    if base.link().is_some() { error } else { error.at(&base.label) }
}

async fn describe(node: &Node, measure: bool) -> Description {
    let transport = std::iter::successors(Some(node), |node| node.parent.as_deref())
        .find_map(|node| if let Way::Ssh(session) = &node.way { Some(session.transport()) } else { None });
    let round_trip = match node.link().filter(|_| measure) {
        Some(link) => link.round_trip().await,
        None => None,
    };
    let agent = node.link().map(|link| link.hello.clone());
    Description { node: node.id, transport, agent, round_trip_seconds: round_trip.map(|time| time.as_secs_f64()) }
}
