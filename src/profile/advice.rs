//! The changes that would save most, each with the seconds that this run's own figures put at stake.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::accounts::Entry;
use super::tables::counted;
use super::{Accounts, Part};
use crate::call_log::Call;
use crate::text::{Text, text};

const MOST: usize = 5;
/// Less than this share of the run, or than these seconds, is lost in the noise.
pub(super) const LEAST_SHARE: f64 = 0.02;
const LEAST_SECONDS: f64 = 0.2;
const MOST_FORKS: usize = 50;
/// Of a stretch. A smaller gain may only be cores that were not used to the full.
const LEAST_GAIN: f64 = 0.25;
/// The quickest call of fewer tasks says nothing of what a call costs by itself.
const SAMPLE: usize = 3;
/// About what a new interpreter takes to load a module. A call that takes longer may do so by its own work.
const INTERPRETER_SECONDS: f64 = 0.25;
/// Modules that take a list, and the names of the option that holds it.
const LIST_ACTIONS: [&str; 9] = ["apk", "apt", "dnf", "dnf5", "package", "pacman", "pip", "yum", "zypper"];
const LIST_OPTIONS: [&str; 3] = ["name", "package", "pkg"];

pub struct Advice {
    pub seconds: f64,
    pub text: Text,
}

pub fn advice(accounts: &Accounts) -> Vec<Advice> {
    let mut all = Vec::from_iter(forks(accounts).into_iter().chain(facts(accounts)));
    all.extend(loops(accounts).chain(fallbacks(accounts)).chain(plugins(accounts)));
    all.retain(|advice| advice.seconds >= LEAST_SECONDS.max(accounts.seconds() * LEAST_SHARE));
    all.sort_by(|one, other| other.seconds.total_cmp(&one.seconds));
    all.truncate(MOST);
    all
}

/// More forks shorten a stretch in which all were in use, as far as its slowest host and the controller's cores allow.
fn forks(accounts: &Accounts) -> Option<Advice> {
    let (forks, cores) = (accounts.run.forks, accounts.run.cores.max(1) as f64);
    let (mut seconds, mut wanted) = (0.0, 0);
    for stretch in accounts.stretches().filter(|stretch| stretch.len() > forks && peak(stretch) >= forks) {
        // What a module costs the controller's own machine is not measured.
        let is_local = |entry: &Entry| entry.calls.iter().any(|call| !call.route.as_bytes().starts_with(b"ssh "));
        if stretch.iter().any(|entry| entry.task.is_throttled || entry.job.is_none() || is_local(entry)) {
            continue;
        }
        // Nor is what a lookup's own processes cost it.
        let away = |entry: &Entry| entry.own.total() - entry.own.work();
        if stretch.iter().map(|entry| away(entry) - entry.own.work()).sum::<f64>() <= 0.0 {
            continue;
        }
        let mut idle: HashMap<&Text, f64> = HashMap::new();
        for entry in stretch {
            let cpu = entry.job.map_or(0.0, |job| job.spent.cpu);
            *idle.entry(&entry.span.host).or_default() += entry.job_end() - entry.span.start - cpu;
        }
        let more = idle.len().min(MOST_FORKS.max(2 * forks));
        let waiting = idle.values().copied().fold(idle.values().sum::<f64>() / more as f64, f64::max);
        let first = stretch[0].span;
        let last = stretch.iter().map(|entry| entry.span).max_by(|one, other| one.end.total_cmp(&other.end))?;
        let main = last.after.since(first.before).cpu;
        let workers: f64 = stretch.iter().filter_map(|entry| entry.job).map(|job| job.spent.cpu).sum();
        let saved = last.end - first.start - waiting - main.max((main + workers) / cores);
        if saved > (last.end - first.start) * LEAST_GAIN && more > forks {
            (seconds, wanted) = (seconds + saved, wanted.max(more));
        }
    }
    let text = format!(
        "Set forks = {wanted}, unless the targets share busy machines. They took turns at {}.",
        counted(forks, "fork")
    );
    (wanted > 0).then(|| Advice { seconds, text: text!(text) })
}

/// The most workers that were busy at once.
fn peak(stretch: &[Entry]) -> usize {
    let mut changes: Vec<_> = stretch.iter().flat_map(|entry| [(entry.span.start, 1), (entry.job_end(), -1)]).collect();
    changes.sort_by(|one, other| one.0.total_cmp(&other.0).then(one.1.cmp(&other.1)));
    let busy = changes.iter().scan(0_isize, |busy, (_, step)| {
        *busy += step;
        Some(*busy)
    });
    busy.max().unwrap_or(0).unsigned_abs()
}

/// Nothing is saved while another host gathers its facts for the first time.
fn facts(accounts: &Accounts) -> Option<Advice> {
    let (mut known, mut seconds, mut count) = (HashSet::new(), 0.0, 0);
    for stretch in accounts.stretches() {
        let gathering =
            Vec::from_iter(stretch.iter().filter(|entry| entry.task.is_gathering && !entry.calls.is_empty()));
        if gathering.iter().filter(|entry| known.insert(&entry.span.host)).count() == 0 {
            // The next task would have to connect instead.
            seconds += gathering.iter().map(|entry| entry.shares.total() - entry.shares[Part::Connecting]).sum::<f64>();
            count += gathering.len();
        }
    }
    let text = text!(
        "Set gathering = smart, unless a play needs other or newer facts than the one before it. ",
        format!("Facts were gathered again {}.", counted(count, "time"))
    );
    (count > 0).then_some(Advice { seconds, text })
}

/// The quickest item shows what each call costs by itself.
fn loops(accounts: &Accounts) -> impl Iterator<Item = Advice> {
    let is_among = |text: &[u8], names: &[&str]| names.iter().any(|name| name.as_bytes() == text);
    let mut tasks: IndexMap<_, (f64, usize)> = IndexMap::new();
    for entry in &accounts.entries {
        let module = entry.task.action.as_bytes().rsplit(|byte| *byte == b'.').next().unwrap_or_default();
        let Some(option) = entry.task.looped_option.as_ref() else { continue };
        let items = Vec::from_iter(modules(entry).map(|call| call.seconds - call.connect_seconds));
        // With `until`, some of the calls may be retries.
        let has_retried = entry.job.is_none_or(|job| !job.waits.is_empty());
        if items.len() > 1
            && !has_retried
            && is_among(module, &LIST_ACTIONS)
            && is_among(option.as_bytes(), &LIST_OPTIONS)
        {
            let quickest = items.iter().copied().fold(f64::INFINITY, f64::min);
            let (seconds, calls) = tasks.entry((&entry.task.name, option)).or_default();
            *seconds += quickest * (items.len() - 1) as f64 * weight(entry);
            *calls = items.len().max(*calls);
        }
    }
    tasks.into_iter().map(|((name, option), (seconds, calls))| {
        let cause = format!(", and drop its loop. One call can do the work of {calls}.");
        Advice { seconds, text: text!("Give the whole list to `", option, "` in the task \"", name, "\"", cause) }
    })
}

/// A call is held against its own task on the fast path. Failing that, the quickest calls of the two paths are compared.
fn fallbacks(accounts: &Accounts) -> impl Iterator<Item = Advice> {
    let length = |call: &Call| call.seconds - call.connect_seconds;
    let mut fast: HashMap<usize, Vec<f64>> = HashMap::new();
    let mut slow: IndexMap<_, Vec<(&Entry, f64)>> = IndexMap::new();
    for entry in &accounts.entries {
        for call in modules(entry) {
            match (call.fallback(), &call.fix) {
                (Some(reason), Some(fix)) => slow.entry((reason, fix)).or_default().push((entry, length(call))),
                _ if call.fast => fast.entry(entry.span.task).or_default().push(length(call)),
                _ => {}
            }
        }
    }
    let quickest_fast = fast.values().flatten().copied().reduce(f64::min).unwrap_or(0.0);
    let usual: HashMap<_, _> = fast.into_iter().map(|(task, lengths)| (task, median(lengths))).collect();
    slow.into_iter().map(move |((reason, fix), calls)| {
        let is_sample = HashSet::<usize>::from_iter(calls.iter().map(|(entry, _)| entry.span.task)).len() >= SAMPLE;
        let quickest = calls.iter().map(|(_, length)| *length).fold(f64::INFINITY, f64::min);
        let saved = |(entry, length): &(&Entry, f64)| match usual.get(&entry.span.task) {
            Some(usual) => (length - usual).max(0.0) * weight(entry),
            None if is_sample => (quickest - quickest_fast).clamp(0.0, INTERPRETER_SECONDS) * weight(entry),
            None => 0.0,
        };
        let cause = format!(" {} left the fast path: ", counted(calls.len(), "call"));
        Advice { seconds: calls.iter().map(saved).sum(), text: text!(fix, cause, reason, ".") }
    })
}

/// A process's first job is held against later jobs of the same action. Failing that, only its start counts.
fn plugins<'a>(accounts: &'a Accounts) -> impl Iterator<Item = Advice> + 'a {
    let jobs = accounts.entries.iter().filter_map(|entry| Some((entry, entry.job?)));
    let mut warm: HashMap<_, Vec<f64>> = HashMap::new();
    let kind = |entry: &'a Entry| (&entry.task.action, entry.calls.is_empty());
    for (entry, _) in jobs.clone().filter(|(_, job)| !job.is_first) {
        warm.entry(kind(entry)).or_default().push(entry.own.work());
    }
    let usual: HashMap<_, _> = warm.into_iter().map(|(kind, lengths)| (kind, median(lengths))).collect();
    let costs = Vec::from_iter(jobs.filter(|(_, job)| job.is_first).map(|(entry, job)| {
        let extra = usual.get(&kind(entry)).map_or(job.start - entry.span.start, |usual| entry.own.work() - usual);
        extra.max(0.0) * weight(entry)
    }));
    let (processes, cost) = (costs.len(), median(costs));
    accounts.run.throwaways.iter().filter(|throwaway| throwaway.is_plugin).map(move |throwaway| {
        let cause = format!(" in safe_plugins, if it keeps no state. It cost {}.", counted(throwaway.count, "fork"));
        Advice { seconds: cost * throwaway.count.min(processes) as f64, text: text!("List ", throwaway.cause, cause) }
    })
}

fn modules<'a>(entry: &Entry<'a>) -> impl Iterator<Item = &'a Call> {
    entry.calls.iter().copied().filter(|call| call.kind == "module")
}

/// How much of the run a second of this span stood for.
fn weight(entry: &Entry) -> f64 {
    (entry.shares.total() / entry.own.total()).min(1.0)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(0.0)
}
