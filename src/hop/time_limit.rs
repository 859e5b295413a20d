//! sudoers can limit the time of each command. An agent would be ended in the middle of whichever task ran then.

use std::sync::atomic::Ordering;

use super::launch::start;
use super::{Caller, Node, Way};
use crate::process::{Input, Output};
use crate::route::{Escalation, Hop, Step};
use crate::wire::message::Command;

const LIMITED: i32 = 3;

/// Asks for the rules of a become hop that has just let a command through. A rule that cannot be read is no limit.
pub async fn has_time_limit(hop: &Node, caller: &Caller<'_>) -> bool {
    let (Way::Wrapped { step, needs_terminal }, Some(parent)) = (&hop.way, &hop.parent) else { return false };
    let Some(escalation @ Escalation { listing: Some(id), .. }) = step.hop.escalation() else { return false };
    let needs_terminal = needs_terminal.load(Ordering::Relaxed);
    let listing = Hop::Become(Escalation { id: id.clone(), needs_terminal, ..escalation.clone() });
    let node = Node::wrapped(parent, &Step { hop: listing, ..step.clone() });
    let script = format!("case $HOPSTACK_RULES in *command_timeout=*|*TIMEOUT=*) exit {LIMITED}; esac");
    let command = Command { command: script.into(), relay: true, ..Command::default() };
    let Ok(launched) = start(&node, &command, None, caller).await else { return false };
    let mut greeting = launched.greeting;
    greeting.process.send(Input::Eof).await;
    loop {
        if let Some(last) = greeting.read().await {
            return last == Output::Exit(LIMITED);
        }
    }
}
