//! `userdel` and `usermod` refuse a user who has a process. Under stock Ansible none is left between tasks,
//! so that user's idle agents end before a request that may change the account.

use memchr::memmem;

use super::protocol::{Action, Call};
use super::walk::Walk;
use crate::hop::Failure;
use crate::payload::Wrapper;
use crate::route::Hop;

const TOOLS: [&str; 3] = ["userdel", "usermod", "deluser"];
/// A `user` task that has none of these leaves alone what a process can be using.
const RISKY_OPTIONS: [&str; 3] = ["\"absent\"", "\"uid\"", "\"home\""];

fn mentions(text: &[u8], words: &[&str]) -> bool {
    words.iter().any(|word| memmem::find(text, word.as_bytes()).is_some())
}

/// The text that names the account, if the call may change one.
fn suspect(call: &Call, input: &[u8]) -> Option<Vec<u8>> {
    match &call.action {
        Action::Command { command, .. } => mentions(&command.command, &TOOLS).then(|| command.command.clone()),
        Action::Module { .. } => {
            let Wrapper { name, params, .. } = Wrapper::parse(input).ok()?;
            let signs = if name.ends_with(".user") { &RISKY_OPTIONS } else { &TOOLS };
            mentions(params.as_bytes(), signs).then(|| params.into_bytes())
        }
        _ => None,
    }
}

pub async fn vacate(walk: &mut Walk<'_>, call: &Call, input: &[u8]) -> Result<(), Failure> {
    let Some(text) = suspect(call, input) else { return Ok(()) };
    let is_named = |hop: &Hop| hop.user().is_some_and(|user| user != "root" && mentions(&text, &[user]));
    let mut agents = walk.follow(&call.route).await?.retire_idle(|hop| hop.escalation().is_some() && is_named(hop));
    // The same container, entered as another user.
    if let Some((last, before)) = call.route.split_last()
        && let Hop::Attach(ours) = &last.hop
    {
        let beside = |hop: &Hop| matches!(hop, Hop::Attach(other) if other.name == ours.name) && is_named(hop);
        agents.extend(walk.follow(before).await?.retire_idle(beside));
    }
    for link in agents.iter().filter_map(|agent| agent.link()) {
        link.end().await;
    }
    Ok(())
}
