//! `raw`, `script` and other commands for a login shell or a terminal. Each gets a login of its own, as under stock
//! Ansible: only that gives it the same shell, terminal, line endings and output of the login.

use std::sync::Arc;

use super::call::Attempt;
use super::scratch::Scratch;
use super::tree::Edge;
use super::walk::is_kept;
use crate::hop::{self, Failure, Lack, Node, Way};
use crate::route::{Hop, Runtime, Step};
use crate::wire::message::Command;

/// Whether stock Ansible's way to the end of this route is one that the broker can take for a single command.
pub fn is_wanted(route: &[Step], command: &Command, once: bool) -> bool {
    let is_login = |step: &Step| matches!(step.hop, Hop::Ssh(_)) || step.osa_container().is_some();
    match route.last() {
        Some(Step { hop: Hop::Attach(attach), .. }) if attach.runtime == Runtime::Kubectl => once,
        last => (command.login_shell || command.terminal.is_some()) && last.is_some_and(is_login),
    }
}

impl Attempt<'_> {
    pub async fn anew(&mut self, scratch: &mut Scratch, command: &Command) -> Result<(), Failure> {
        let (call, machines) = (self.call, &self.walk.broker.machines);
        let Some((last, before)) = call.route.split_last() else { return Ok(()) };
        let container = last.osa_container();
        if self.preparation.has_steps() {
            let place = self.walk.follow(&call.route).await?;
            self.preparation.send(&place, scratch, false).await?;
            self.outcome.round_trips += 1;
        }
        // A become hop needs a shell, and only an agent's start can try for one without running the command.
        if container.is_none() && call.escalation.is_none() {
            let hop = self.walk.last_hop(&call.route).await?;
            let relay = hop.child(&Edge::Relay);
            if relay.is_none_or(|relay| matches!(relay.node.way, Way::Shell(Lack::Shell(_)))) {
                return self.unannounced(&hop.node, command).await;
            }
        }
        // An agent on the host, which shows that it answers and which machine it is.
        let agent = self.walk.follow(if container.is_some() { before } else { &call.route }).await?.node.clone();
        if let Some(link) = agent.link() {
            self.walk.caller.waits_for(link);
            link.confirm().await?;
        }
        machines.vacate(&agent).await;
        self.connected();

        let mut command = command.clone();
        let mut node = agent.parent.clone().filter(|_| container.is_none()).unwrap_or(agent.clone());
        if let Some(attach) = container {
            command.login_shell = false;
            if call.escalation.is_some() {
                node = Node::wrapped(&node, last);
            } else {
                command.command = hop::enter(attach, &command.command, command.terminal.is_some())?;
                node = Node::new(Way::Shell(Lack::Python), last.to_string(), Some(&node), None, node.born);
            }
        }
        if let Some(step) = &call.escalation {
            node = Node::wrapped(&node, step);
        }
        let result = self.command(&node, &command, false).await;
        machines.note_change(&agent);
        result
    }

    /// On a login that has no agent. It may be that of an appliance, which must get this command and no other.
    async fn unannounced(&mut self, hop: &Arc<Node>, command: &Command) -> Result<(), Failure> {
        let machines = &self.walk.broker.machines;
        machines.vacate_all().await;
        self.connected();
        let result = self.command(hop, command, false).await;
        machines.note_change_somewhere();
        if !is_kept(hop) {
            hop.retire("ssh would not keep it");
        }
        result
    }
}
