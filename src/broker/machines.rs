//! What the agents on one machine must know of each other's tasks, whichever routes lead to them.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Instant;

use super::tree::Resident;
use crate::hop::{Node, Way};
use crate::lock;

#[derive(Default)]
pub struct Machines {
    by_id: Mutex<HashMap<String, Machine>>,
    /// When the last task that may have changed any machine ended.
    changed: Mutex<Option<Instant>>,
}

#[derive(Default)]
struct Machine {
    /// When the last task that may have changed it ended.
    changed: Option<Instant>,
    /// The agents, there or in its containers, that could be in a task's way, and their logins. Each has its account.
    residents: Vec<(Resident, Option<u32>)>,
}

/// The node's own machine, and then those that it is a container of.
fn around(node: &Node) -> impl Iterator<Item = &str> {
    let chain = node.chain().take_while(|node| !matches!(node.way, Way::Ssh(_)));
    chain.filter_map(|node| Some(node.link()?.hello.machine.as_str()))
}

impl Machines {
    pub fn note_change(&self, node: &Node) {
        *lock(&self.changed) = Some(Instant::now());
        if let Some(id) = around(node).next() {
            lock(&self.by_id).entry(id.into()).or_default().changed = Some(Instant::now());
        }
    }

    /// A host's task can change its containers too, and any task the server that a login reads from.
    pub fn has_changed(&self, node: &Node, since: Instant) -> bool {
        if node.link().is_some_and(|link| link.hello.has_remote_login) {
            return *lock(&self.changed) > Some(since);
        }
        let machines = lock(&self.by_id);
        around(node).any(|id| machines.get(id).is_some_and(|machine| machine.changed > Some(since)))
    }

    pub fn note_agent(&self, node: &Node, resident: &Resident) {
        if node.uid == Some(0) && node.link().is_none_or(|link| link.hello.mounts.is_empty()) {
            return;
        }
        let mut machines = lock(&self.by_id);
        for id in around(node) {
            let residents = &mut machines.entry(id.into()).or_default().residents;
            residents.retain(|(other, _)| other.is_there() && other != resident);
            residents.push((resident.clone(), node.uid));
        }
    }

    /// Ends the idle agents that a task at `node` could find in its way, where stock Ansible has no process: those of
    /// other unprivileged accounts, and those that hold a mount which the task's own processes do not.
    pub async fn vacate(&self, node: &Node) {
        let Some(id) = around(node).next() else { return };
        let held = |mount: &u64| node.chain().filter_map(Node::link).any(|link| link.hello.mounts.contains(mount));
        let evict = |(resident, uid): &(Resident, Option<u32>)| {
            resident.evict_if(|agent| {
                let holds_more = agent.link().is_some_and(|link| !link.hello.mounts.iter().all(held));
                holds_more || (*uid != Some(0) && *uid != node.uid)
            })
        };
        let leaving: Vec<_> = match lock(&self.by_id).get(id) {
            Some(machine) => machine.residents.iter().filter_map(evict).collect(),
            None => return,
        };
        for place in leaving {
            place.end().await;
        }
    }
}
