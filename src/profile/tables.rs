//! What the profile says, as rows that the text and the page both show.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexMap;

use super::advice::LEAST_SHARE;
use super::{Accounts, Part, Task, advice};
use crate::call_log::{self, Call};
use crate::text::{Text, text};

const MAX_HOSTS: usize = 3;

pub(super) struct Table {
    pub title: Text,
    pub rows: Vec<Row>,
}

#[derive(Default)]
pub(super) struct Row {
    pub figures: Vec<String>,
    pub name: Text,
    /// It is a part of the row above.
    pub is_inner: bool,
}

fn table(title: impl AsRef<str>, rows: impl IntoIterator<Item = Row>) -> Table {
    Table { title: title.as_ref().into(), rows: rows.into_iter().collect() }
}

fn row(figures: impl Into<Vec<String>>, name: Text) -> Row {
    Row { figures: figures.into(), name, is_inner: false }
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn time(accounts: &Accounts, seconds: f64) -> [String; 2] {
    // An empty sum is minus zero.
    [format!("{:.2} s", seconds.abs()), format!("{:.0}%", seconds.abs() / accounts.seconds() * 100.0)]
}

pub(super) fn shares(accounts: &Accounts) -> Table {
    let total = &accounts.total;
    let part = |part: Part| row(time(accounts, total[part]), part.name().into());
    let controller = row(time(accounts, total.of(&Part::CONTROLLER)), "controller".into());
    let inner = Part::CONTROLLER.map(|inner| Row { is_inner: true, ..part(inner) });
    let rows = [controller].into_iter().chain(inner).chain(Part::CALL.map(part));
    table(format!("Where {:.2} s went:", accounts.seconds()), rows)
}

/// All that follows the shares. A list has at most `limit` rows, and one for the rest.
pub(super) fn details(accounts: &Accounts, limit: usize) -> Vec<Table> {
    let run = accounts.run;
    let mut tables = vec![
        totals(accounts, "play", limit, |task| task.play.clone()),
        totals(accounts, "role", limit, |task| task.role.clone().unwrap_or_else(|| "(no role)".into())),
        totals(accounts, "action", limit, |task| task.action.clone()),
        slowest(accounts, limit),
        throwaways(accounts),
    ];
    tables.retain(|table| !table.rows.is_empty());
    let (fast, modules) = call_log::fast_modules(&run.calls);
    tables.push(match run.calls.is_empty() {
        true => table("No call to a target went through hopstack. If one should have, run `hopstack doctor`.", []),
        false => table(format!("Fast path: {fast} of {modules} module calls."), []),
    });
    tables.extend(fallbacks(&run.calls));
    let off = run.off.iter().map(|(name, reason)| text!("Off: ", name, ": ", reason));
    tables.extend(system_logins(&run.calls).chain(off).map(|title| Table { title, rows: Vec::new() }));
    tables
}

pub(super) fn changes(accounts: &Accounts) -> Table {
    let advice = advice(accounts);
    if advice.is_empty() {
        return table(
            format!("No change that hopstack knows of would save {:.0}% of this run.", LEAST_SHARE * 100.0),
            [],
        );
    }
    let rows = advice.into_iter().map(|advice| row(time(accounts, advice.seconds), advice.text));
    table("Changes that would save most, with the time at stake:", rows)
}

#[derive(Default)]
struct Total {
    seconds: f64,
    tasks: HashSet<usize>,
    runs: usize,
}

fn totals(accounts: &Accounts, kind: &str, limit: usize, name: impl Fn(&Task) -> Text) -> Table {
    let mut totals: IndexMap<Text, Total> = IndexMap::new();
    for entry in &accounts.entries {
        let total = totals.entry(name(entry.task)).or_default();
        total.seconds += entry.lead + entry.shares.total();
        total.tasks.insert(entry.span.task);
        total.runs += 1;
    }
    totals.sort_by(|_, one, _, other| other.seconds.total_cmp(&one.seconds));
    let mut totals = Vec::from_iter(totals);
    if limit == 0 {
        totals.clear();
    } else if totals.len() - 1.min(totals.len()) > limit {
        let (label, mut rest) = (format!("({} others)", totals.len() - limit), Total::default());
        for (_, total) in totals.drain(limit..) {
            (rest.seconds, rest.runs) = (rest.seconds + total.seconds, rest.runs + total.runs);
            rest.tasks.extend(total.tasks);
        }
        totals.push((text!(label), rest));
    }
    let rows = totals.into_iter().map(|(name, total)| {
        let counts = [counted(total.tasks.len(), "task"), counted(total.runs, "run")];
        row([time(accounts, total.seconds), counts].concat(), name)
    });
    table(format!("By {kind}:"), rows)
}

fn slowest(accounts: &Accounts, limit: usize) -> Table {
    let (mut entries, mut seen) = (Vec::from_iter(&accounts.entries), HashSet::new());
    entries.sort_by(|one, other| other.span.seconds().total_cmp(&one.span.seconds()));
    let rows = entries.into_iter().filter(|entry| seen.insert(entry.span.task)).take(limit).map(|entry| {
        row([format!("{:.2} s", entry.span.seconds())], text!(entry.task.name, " (", entry.span.host, ")"))
    });
    table("Slowest tasks, each on its slowest host:", rows)
}

fn throwaways(accounts: &Accounts) -> Table {
    let rows = accounts.run.throwaways.iter().map(|one| row([counted(one.count, "run")], one.cause.clone()));
    table("Needed a throwaway process, because of:", rows)
}

fn fallbacks(calls: &[Call]) -> impl Iterator<Item = Table> {
    let mut reasons: IndexMap<_, IndexMap<_, BTreeSet<_>>> = IndexMap::new();
    for call in calls {
        let Some(reason) = call.fallback() else { continue };
        let what = if call.kind == "declined" { text!("connection left to ", call.route) } else { call.task.clone() };
        reasons.entry(reason).or_default().entry(what).or_default().insert(&call.host);
    }
    reasons.into_iter().map(|(reason, tasks)| Table {
        title: text!("Fallback: ", reason),
        rows: tasks.into_iter().map(|(task, hosts)| row([], text!(task, " (", some_of(hosts), ")"))).collect(),
    })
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
