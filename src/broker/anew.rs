//! `raw`, `script` and other commands for a login shell or a terminal. Each gets a login of its own, as under stock
//! Ansible: only that gives it the same shell, terminal, line endings and output of the login.

use super::call::Attempt;
use super::scratch::Scratch;
use crate::hop::{self, Failure, Node, Way};
use crate::route::{Hop, Step};
use crate::wire::message::Command;

/// Whether stock Ansible's way to the end of this route is one that the broker can take for a single command.
pub fn is_wanted(route: &[Step], command: &Command) -> bool {
    let is_login = |step: &Step| matches!(step.hop, Hop::Ssh(_)) || step.osa_container().is_some();
    (command.login_shell || command.terminal.is_some()) && route.last().is_some_and(is_login)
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
                node = Node::new(Way::Shell, last.to_string(), Some(&node), None, node.born);
            }
        }
        if let Some(step) = &call.escalation {
            node = Node::wrapped(&node, step);
        }
        let result = self.command(&node, &command, false).await;
        machines.note_change(&agent);
        result
    }
}
