//! The text that ends a run.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexMap;

use super::{Span, Timeline};
use crate::call_log::{self, Call};
use crate::text::{Text, text};

const MAX_HOSTS: usize = 3;

pub fn summary(run: &Timeline, slowest: usize) -> Text {
    let total = run.end - run.start;
    let mut lines = Vec::new();
    if run.calls.is_empty() {
        let advice = "`hopstack doctor` checks the settings.";
        lines.push(text!(format!("The run took {total:.2} s, and no task went through hopstack. {advice}")));
    } else {
        lines.push(text!(format!("Where {total:.2} s went:")));
        for (phase, seconds) in run.shares() {
            lines.push(text!(format!("  {:<10} {seconds:8.2} s {:3.0}%", phase.name(), seconds / total * 100.0)));
        }
    }
    if !run.tasks.is_empty() && slowest > 0 {
        lines.push("Slowest tasks, each on its slowest host:".into());
        for task in slowest_first(&run.tasks).take(slowest) {
            lines.push(text!(format!("  {:8.2} s  ", task.seconds()), task.name, " (", task.host, ")"));
        }
    }
    if !run.calls.is_empty() {
        let (fast, modules) = call_log::fast_modules(&run.calls);
        lines.push(text!(format!("Fast path: {fast} of {modules} module calls.")));
        lines.extend(fallbacks(&run.calls));
        lines.extend(system_logins(&run.calls));
    }
    Text::join(&lines, "\n")
}

fn slowest_first(tasks: &[Span]) -> impl Iterator<Item = &Span> {
    let (mut tasks, mut seen) = (Vec::from_iter(tasks), HashSet::new());
    tasks.sort_by(|one, other| other.seconds().total_cmp(&one.seconds()));
    tasks.into_iter().filter(move |task| seen.insert(&task.uuid))
}

fn fallbacks(calls: &[Call]) -> Vec<Text> {
    let mut reasons: IndexMap<_, IndexMap<_, BTreeSet<_>>> = IndexMap::new();
    for call in calls {
        let Some(reason) = call.fallback() else { continue };
        let what = if call.kind == "declined" { text!("connection left to ", call.route) } else { call.task.clone() };
        reasons.entry(reason).or_default().entry(what).or_default().insert(&call.host);
    }
    let mut lines = Vec::new();
    for (reason, tasks) in reasons {
        lines.push(text!("Fallback: ", reason));
        for (task, hosts) in tasks {
            lines.push(text!("  ", task, " (", some_of(hosts), ")"));
        }
    }
    lines
}

fn system_logins(calls: &[Call]) -> impl Iterator<Item = Text> {
    let mut reasons: IndexMap<_, BTreeSet<_>> = IndexMap::new();
    for call in calls {
        if let Some(reason) = &call.system_ssh {
            reasons.entry(reason).or_default().insert(&call.host);
        }
    }
    reasons.into_iter().map(|(reason, hosts)| text!("The system's ssh, because of ", reason, ": ", some_of(hosts)))
}

fn some_of(hosts: BTreeSet<&Text>) -> Text {
    let others = hosts.len().saturating_sub(MAX_HOSTS);
    let more = if others > 0 { format!(" and {others} more") } else { String::new() };
    text!(Text::join(hosts.into_iter().take(MAX_HOSTS), ", "), more)
}
