//! Follows a route through the tree, and dials what is missing.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use tracing::info;

use super::Broker;
use super::tree::{Edge, Leases, Place};
use crate::error::{Cause, Error, Kind};
use crate::hop::{self, Caller, Failure, Interpreter, Lack, Node, NodeTunnel, Origin, Way};
use crate::lock;
use crate::payload::{self, Archive};
use crate::route::{Hop, Step};
use crate::ssh::Login;
use crate::wire::message::{Operation, Stale};
use crate::wire::{Link, Peer};

pub type Reached = Result<Arc<Place>, Failure>;

pub struct Walk<'a> {
    pub broker: &'a Broker,
    pub caller: &'a Caller<'a>,
    pub leases: Leases,
    pub origin: Option<&'a Origin>,
    /// Why a hop that was passed uses the system's `ssh`.
    pub system_ssh: Option<String>,
}

impl Walk<'_> {
    /// The relay at the end of `route`.
    pub async fn follow(&mut self, route: &[Step]) -> Reached {
        let hop = self.last_hop(route).await?;
        self.relay(hop).await
    }

    pub async fn last_hop(&mut self, route: &[Step]) -> Reached {
        let mut place = self.broker.controller.clone();
        if let Some(origin) = self.origin {
            let dial = async {
                self.broker.controller.trim_interpreters();
                Ok(Node::controller(Some(origin.clone())))
            };
            place = place.reach(&Edge::Origin(origin.clone()), &mut self.leases, dial).await?;
        }
        for step in route {
            place = self.take(place, step).await?;
        }
        Ok(place)
    }

    /// The hop itself, where no agent need run: a bastion never gets one.
    pub async fn take(&mut self, from: Arc<Place>, step: &Step) -> Reached {
        if let Hop::Ssh(login) = &step.hop {
            let place = self.ssh(from, step, login).await?;
            if let Way::Ssh(session) = &place.node.way {
                self.system_ssh = session.why_system().map(Into::into).or(self.system_ssh.take());
            }
            return Ok(place);
        }
        let from = self.relay(from).await?;
        if step.unless_root && from.node.uid == Some(0) {
            return Ok(from);
        }
        let broker = self.broker;
        let dial = async {
            if matches!(from.node.way, Way::Local(_)) {
                broker.controller.make_room(broker.max_logins);
            }
            Ok(Node::wrapped(&from.node, step))
        };
        let place = from.reach(&Edge::Hop(step.hop.clone()), &mut self.leases, dial).await?;
        if place.node.attach().is_some_and(|attach| attach.runtime.is_image()) {
            broker.machines.note_image(self.leases.last());
        }
        Ok(place)
    }

    pub async fn relay(&mut self, hop: Arc<Place>) -> Reached {
        if matches!(hop.node.way, Way::Local(_) | Way::Agent(_) | Way::Shell(_)) {
            return Ok(hop);
        }
        let is_stale = |relay: Arc<Place>| relay.node.link().and_then(|link| link.stale()) == Some(Stale::Login);
        if hop.child(&Edge::Relay).is_some_and(is_stale) && !is_kept(&hop.node) {
            return Err(stale(&hop.node));
        }
        let login = self.leases.last();
        let relay = hop.reach(&Edge::Relay, &mut self.leases, start_relay(&hop.node, self.caller)).await?;
        if let Way::Shell(Lack::Shell(error)) = &relay.node.way {
            return Err(error.clone().into());
        }
        self.broker.machines.note_agent(&relay.node, &self.leases.last());
        // sshd has a process of the account for as long as the connection lasts.
        if matches!(hop.node.way, Way::Ssh(_)) && relay.node.uid != Some(0) {
            self.broker.machines.note_agent(&relay.node, &login);
        }
        self.verify(&hop.node, &relay).await?;
        Ok(relay)
    }

    /// After a task that may have changed the machine, compares a new login with the one that the relay has.
    async fn verify(&self, hop: &Node, relay: &Place) -> Result<(), Failure> {
        let (Some(link), Some(own)) = (relay.node.link(), relay.node.login.get()) else { return Ok(()) };
        let mut verified = relay.verified.lock().await;
        if relay.node.is_retired() {
            return Err(stale(&relay.node));
        }
        // What has changed since the request came is another host's doing, which it might as well have preceded.
        if *verified > self.caller.since || !self.broker.machines.has_changed(&relay.node, *verified) {
            return Ok(());
        }
        // Only a new connection shows a change to the account's keys, or to sshd's settings.
        if !is_kept(hop) {
            return Err(stale(hop));
        }
        self.caller.waits_for(link);
        link.confirm().await?;
        let began = Instant::now();
        match hop::describe_anew(hop, self.caller).await {
            Ok(new) if new.is_some() && new == *own => {
                info!(hop = hop.label, node = relay.node.id, elapsed = ?began.elapsed(), "reused: a new login is the same");
                *verified = began;
                Ok(())
            }
            Ok(_) => {
                info!(hop = hop.label, node = relay.node.id, elapsed = ?began.elapsed(), "stale: a new login differs");
                Err(stale(&relay.node))
            }
            Err(failure) => {
                relay.node.retire("a new login failed");
                Err(failure)
            }
        }
    }

    /// An agent under the task's own interpreter, with `libraries` imported.
    pub async fn interpreter(&mut self, relay: &Place, interpreter: Interpreter, libraries: &[String]) -> Reached {
        let edge = Edge::Interpreter(interpreter.clone());
        let caller = self.caller;
        let dial = async {
            relay.trim_interpreters();
            let node = hop::start_interpreter(&relay.node, &interpreter, caller).await?;
            let unused = || Node::new(Way::Shell(Lack::Python), node.label.clone(), Some(&relay.node), None, node.born);
            if let Some(link) = node.link().filter(|link| link.hello.is_wrapped) {
                lock(&relay.notes).wrappers.insert(interpreter.command.clone());
                // It may hold a lock that the task needs.
                link.end().await;
                return Ok(unused());
            }
            if let Some(link) = node.link().filter(|_| !libraries.is_empty()) {
                let request = caller.open(&node, Operation::Preload { names: libraries });
                if link.open(&request, &[]).await?.finished().await?.error.is_some() {
                    return Ok(unused());
                }
            }
            Ok(node)
        };
        let place = relay.reach(&edge, &mut self.leases, dial).await?;
        self.broker.machines.note_agent(&place.node, &self.leases.last());
        let is_outdated =
            place.node.born < caller.since && self.broker.machines.has_changed(&place.node, place.node.born);
        match place.node.link() {
            Some(link) if is_outdated && !link.hello.is_watched => return Err(stale(&place.node)),
            // It may be there for the next task.
            None if libraries.is_empty() => place.node.retire("the interpreter gave no agent"),
            // Python has been installed since the search for a relay.
            Some(link)
                if matches!(relay.node.way, Way::Shell(_)) && link.hello.executable.starts_with("/usr/bin/python3") =>
            {
                relay.node.retire("Python has been installed");
            }
            _ => {}
        }
        Ok(place)
    }

    /// The fork of the agent at `parent` that suits this payload, or else that agent itself.
    pub async fn forked_agent(&mut self, parent: Arc<Place>, archive: &Archive) -> Reached {
        let (Some(link), Some(package), false) = (parent.node.link(), archive.large_package, archive.on_disk) else {
            return Ok(parent);
        };
        let (node, caller) = (&parent.node, self.caller);
        let dial = async {
            payload::deliver(archive, caller.bytecode, link).await;
            let inherited = link.files.lock().await.clone();
            let request = caller.open(node, Operation::ForkAgent { payload: &archive.digest, package });
            let process = link.open(&request, &[]).await?.started().await?.process;
            let fork = Link::start(process, Peer { relay: Some(link.clone()), ..link.peer().clone() })
                .await
                .map_err(Error::from)?;
            *fork.files.lock().await = inherited;
            // It has the parent's fingerprint too.
            Ok(Node::new(Way::Agent(fork), node.label.clone(), Some(node), node.uid, node.born))
        };
        parent.reach(&Edge::ForkedAgent(package), &mut self.leases, dial).await
    }

    async fn ssh(&mut self, from: Arc<Place>, step: &Step, login: &Login) -> Reached {
        let forwards = matches!(from.node.way, Way::Ssh(_)) && !lock(&from.notes).forwarding_forbidden;
        let from = if forwards { from } else { self.relay(from).await? };
        // SSH gives up at the fourth unanswered interval, so an agent's heartbeat comes first.
        let (broker, keepalive) =
            (self.broker, self.caller.heartbeat.map_or(0, |limit| limit.as_secs().div_ceil(3) as u32));
        let prompter = self.caller.prompter;
        let dial = async {
            broker.controller.make_room(broker.max_logins);
            let born = Instant::now();
            let helper = format!("{} connect {}", broker.helper, from.node.id);
            let tunnel = Arc::new(NodeTunnel { node: from.node.clone(), helper, forbidden: false.into() });
            let through = (!matches!(from.node.way, Way::Local(_))).then(|| tunnel.clone() as _);
            match broker.dialer.dial(&Login { keepalive, ..login.clone() }, through, prompter).await {
                Ok(session) => {
                    Ok(Node::new(Way::Ssh(Box::new(session)), step.to_string(), Some(&from.node), None, born))
                }
                // The next attempt has an agent there make the connection.
                Err(error) if tunnel.forbidden.load(Ordering::Relaxed) => {
                    lock(&from.notes).forwarding_forbidden = true;
                    Err(error.with_kind(Kind::NotStarted).into())
                }
                Err(error) => {
                    // The bastion may be the one that does not answer, so the next task logs in there anew.
                    if forwards && error.cause == Cause::TimedOut && !from.leads_to(Link::is_answering) {
                        from.node.retire("a login behind it timed out");
                    }
                    Err(advised(error, step).into())
                }
            }
        };
        from.reach(&Edge::Hop(step.hop.clone()), &mut self.leases, dial).await
    }
}

/// The SSH client does not know which variable the address came from.
fn advised(error: Error, step: &Step) -> Error {
    let advice = error.advice.as_deref().unwrap_or("check ansible_host, ansible_ssh_common_args and ssh_config");
    let advice = advice.replacen("ansible_host", &step.named_by, 1);
    error.with_advice(&advice).at(step)
}

/// An agent, unless a `sudo` would end it.
async fn start_relay(hop: &Arc<Node>, caller: &Caller<'_>) -> Result<Arc<Node>, Failure> {
    let timed = |uid| Node::new(Way::Shell(Lack::Time), hop.label.clone(), Some(hop), uid, Instant::now());
    if hop.is_timed() {
        return Ok(timed(None));
    }
    let relay = hop::start_relay(hop, caller).await?;
    if !hop::has_time_limit(hop, caller).await {
        return Ok(relay);
    }
    if let Some(link) = relay.link() {
        link.end().await;
    }
    Ok(timed(relay.uid))
}

/// Groups are fixed when a connection logs in, and `ssh` without ControlPersist logs in for each task.
pub fn is_kept(hop: &Node) -> bool {
    !matches!(&hop.way, Way::Ssh(session) if session.persistence().is_zero())
}

/// Retires the node, so that the next attempt dials another.
fn stale(node: &Node) -> Failure {
    node.retire("it is stale");
    Error::new(Kind::NotStarted, "the login keeps going stale").because(Cause::Stale).at(&node.label).into()
}

/// Retires the last hop of `route` and all behind it. Nothing is dialled.
pub fn reset(controller: &Arc<Place>, route: &[Step]) {
    let mut origins = controller.places();
    origins.retain(|place| matches!(place.node.way, Way::Local(_)));
    origins.push(controller.clone());
    let Some((last, before)) = route.split_last() else {
        let is_agent = |edge: &Edge| matches!(edge, Edge::Interpreter(_) | Edge::Hop(Hop::Become(_)));
        return origins.iter().for_each(|origin| origin.retire(is_agent));
    };
    // A hop hangs from the one before it, or from that one's relay.
    let with_relays = |places: Vec<Arc<Place>>| -> Vec<_> {
        places.into_iter().flat_map(|place| [place.child(&Edge::Relay), Some(place)]).flatten().collect()
    };
    let mut places = origins;
    for step in before {
        let edge = Edge::Hop(step.hop.clone());
        let behind = with_relays(places.iter().filter_map(|place| place.child(&edge)).collect());
        places.retain(|_| step.unless_root);
        places.extend(behind);
    }
    let edge = Edge::Hop(last.hop.clone());
    places.iter().for_each(|place| place.retire(|other| *other == edge));
}
