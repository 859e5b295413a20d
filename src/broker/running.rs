//! What becomes of a started task when its worker goes away. Mostly it runs on, with no one to hear of it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::mpsc;
use tracing::info;

use super::Broker;
use super::session::Peer;
use crate::hop::{Node, Way};
use crate::process::{Input, Output, Process};

/// Each task that the broker still reads for holds one of these, and the broker ends when all are dropped.
pub type Lingering = mpsc::Sender<()>;

pub struct Running<'a> {
    /// `None` once it has ended.
    pub process: Option<Process>,
    pub node: Arc<Node>,
    /// A terminal that is closed hangs up on the task.
    pub has_terminal: bool,
    pub peer: &'a Peer,
    pub broker: &'a Broker,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let Some(mut process) = self.process.take() else { return };
        self.broker.machines.note_change(&self.node);
        // Ctrl-C reaches stock Ansible's `ssh` and its local tasks. A timeout, or the end of the controller, does not.
        let is_interrupted = self.peer.is_interrupted.load(Ordering::Relaxed);
        info!(hop = self.node.label, is_interrupted, "the call has left a started task");
        let is_local = self.node.chain().all(|node| !matches!(node.way, Way::Ssh(_)));
        let patience = match (is_interrupted, is_local, self.has_terminal) {
            (true, true, _) => Duration::from_secs(1),
            (false, _, true) => Duration::MAX,
            _ => return,
        };
        let held = (self.node.clone(), self.broker.lingering.clone());
        tokio::spawn(async move {
            let ending = async {
                if is_interrupted {
                    process.send(Input::Interrupt).await;
                }
                while matches!(process.next().await, Output::Stdout(_) | Output::Stderr(_)) {}
            };
            let _ = tokio::time::timeout(patience, ending).await;
            drop(held);
        });
    }
}
