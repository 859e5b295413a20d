//! What the agents on one machine must know of each other's tasks, whichever routes lead to them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::tree::{Place, Resident};
use crate::hop::{Node, Way};
use crate::lock;
use crate::route::Attach;

#[derive(Default)]
pub struct Machines {
    by_id: Mutex<HashMap<String, Machine>>,
    /// When the last task that may have changed any machine ended.
    changed: Mutex<Option<Instant>>,
    /// The same, of the tasks that ran where no agent had said which machine that is.
    changed_somewhere: Mutex<Option<Instant>>,
    /// The hops into a chroot or a Buildah container.
    images: Mutex<Vec<Resident>>,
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

    pub fn note_change_somewhere(&self) {
        *lock(&self.changed) = Some(Instant::now());
        *lock(&self.changed_somewhere) = Some(Instant::now());
    }

    /// A host's task can change its containers too, and any task the server that a login reads from.
    pub fn has_changed(&self, node: &Node, since: Instant) -> bool {
        if node.link().is_some_and(|link| link.hello.has_remote_login) {
            return *lock(&self.changed) > Some(since);
        }
        let machines = lock(&self.by_id);
        *lock(&self.changed_somewhere) > Some(since)
            || around(node).any(|id| machines.get(id).is_some_and(|machine| machine.changed > Some(since)))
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

    pub fn note_image(&self, resident: Resident) {
        let mut images = lock(&self.images);
        images.retain(|other| other.is_there() && *other != resident);
        images.push(resident);
    }

    pub async fn leave_images(&self, matches: impl Fn(&Attach) -> bool) {
        let evict = |image: &Resident| image.evict_if(|hop| hop.attach().is_some_and(&matches));
        let leaving: Vec<_> = lock(&self.images).iter().filter_map(evict).collect();
        end(leaving).await;
    }

    /// As `vacate`, for a task whose machine and account are not known.
    pub async fn vacate_all(&self) {
        self.leave_images(|_| true).await;
        let evict =
            |machine: &Machine| Vec::from_iter(machine.residents.iter().filter_map(|(it, _)| it.evict_if(|_| true)));
        let leaving = lock(&self.by_id).values().flat_map(evict).collect();
        end(leaving).await;
    }

    /// Ends the idle agents that a task at `node` could find in its way, where stock Ansible has no process: those of
    /// other unprivileged accounts, and those that hold a mount which the task's own processes do not.
    /// Those in images go before any task that is in none.
    pub async fn vacate(&self, node: &Node) {
        if !node.chain().filter_map(Node::attach).any(|attach| attach.runtime.is_image()) {
            self.leave_images(|_| true).await;
        }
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
        end(leaving).await;
    }
}

async fn end(places: Vec<Arc<Place>>) {
    for place in places {
        place.end().await;
    }
}
