//! Gives each moment of a run to the spans that were open then, in equal shares, and each share to a part.

use std::collections::HashMap;

use super::timeline::phases;
use super::{Job, Part, Shares, Span, Task, Timeline};
use crate::call_log::Call;
use crate::text::Text;

/// Outside their calls, these do nothing but wait.
const WAITING_ACTIONS: [&str; 3] = ["pause", "reboot", "wait_for_connection"];

pub struct Accounts<'a> {
    pub run: &'a Timeline,
    /// In the order in which they began.
    pub(super) entries: Vec<Entry<'a>>,
    /// These add up to the run's time.
    pub total: Shares,
}

pub(super) struct Entry<'a> {
    pub span: &'a Span,
    pub task: &'a Task,
    pub job: Option<&'a Job>,
    pub calls: Vec<&'a Call>,
    /// Its part of the run's time.
    pub shares: Shares,
    /// The seconds just before it in which no span was open, unless those were start-up.
    pub lead: f64,
    /// Its own seconds, as if it had run alone.
    pub own: Shares,
    /// No other span was open when it began.
    pub is_leader: bool,
}

impl<'a> Accounts<'a> {
    pub fn new(run: &'a Timeline) -> Self {
        let (mut entries, mut total) = (entries(run), Shares::default());
        let clock = Clock::new(&run.spans);
        let (mut now, mut meter) = (run.start, Default::default());
        for entry in &mut entries {
            let span = entry.span;
            entry.own = entry.divide(|start, end| end - start);
            entry.shares = entry.divide(|start, end| clock.at(end) - clock.at(start));
            entry.is_leader = span.start >= now;
            let gap = (span.start - now).max(0.0);
            if span.begins_a_play {
                total[Part::StartUp] += gap;
            } else {
                entry.lead = gap;
                total.divide(gap, gap, span.before.since(meter), Part::Other);
            }
            if span.end > now {
                (now, meter) = (span.end, span.after);
            }
            total += entry.shares;
        }
        total[if entries.is_empty() { Part::StartUp } else { Part::Other }] += (run.end - now).max(0.0);
        Self { run, entries, total }
    }

    pub(super) fn seconds(&self) -> f64 {
        self.run.end - self.run.start
    }

    /// The spans of each stretch in which some span was open. Under `linear`, that is one task on all its hosts.
    pub(super) fn stretches(&self) -> impl Iterator<Item = &[Entry<'a>]> {
        self.entries.chunk_by(|_, next| !next.is_leader)
    }
}

/// A host has one span at a time, so a job or a call belongs to the one that had begun last.
fn entries(run: &Timeline) -> Vec<Entry<'_>> {
    let (shares, own) = Default::default();
    let mut entries = Vec::from_iter(run.spans.iter().filter_map(|span| {
        let task = run.tasks.get(span.task)?;
        Some(Entry { span, task, job: None, calls: Vec::new(), shares, lead: 0.0, own, is_leader: false })
    }));
    entries.sort_by(|one, other| one.span.start.total_cmp(&other.span.start));
    let mut by_host: HashMap<&Text, Vec<(&Span, usize)>> = HashMap::new();
    for (index, entry) in entries.iter().enumerate() {
        by_host.entry(&entry.span.host).or_default().push((entry.span, index));
    }
    let find = |host: &Text, moment: f64| {
        let spans = by_host.get(host)?;
        let (span, index) = spans[..spans.partition_point(|(span, _)| span.start <= moment)].last()?;
        (moment <= span.end).then_some(*index)
    };
    for job in &run.jobs {
        find(&job.host, job.end).into_iter().for_each(|index| entries[index].job = Some(job));
    }
    for call in &run.calls {
        find(&call.host, call.start).into_iter().for_each(|index| entries[index].calls.push(call));
    }
    entries
}

impl Entry<'_> {
    /// When its worker was done with it.
    pub fn job_end(&self) -> f64 {
        self.job.map_or(self.span.end, |job| job.end)
    }

    /// `weigh` says what an interval counts for.
    fn divide(&self, weigh: impl Fn(f64, f64) -> f64) -> Shares {
        let (span, end) = (self.span, self.job_end());
        let waits = self.job.iter().flat_map(|job| &job.waits).map(|&(start, end)| (Part::Waiting, start, end));
        let mut known: Vec<_> = self.calls.iter().flat_map(|call| phases(call)).chain(waits).collect();
        known.sort_by(|one, other| one.1.total_cmp(&other.1));

        let (mut shares, mut now, mut working) = (Shares::default(), span.start, end - span.start);
        for (part, from, to) in known {
            let from = from.max(now).min(end);
            now = to.max(from).min(end);
            shares[part] += weigh(from, now);
            working -= now - from;
        }
        let only_waits = WAITING_ACTIONS.iter().any(|action| action.as_bytes() == self.task.action.as_bytes());
        let (left, spent) = (weigh(span.start, end) - shares.total(), self.job.map(|job| job.spent));
        shares.divide(left, working, spent.unwrap_or_default(), if only_waits { Part::Waiting } else { Part::Other });
        // The result then waits for the main process, which may be busy with the next hosts.
        shares.divide(weigh(end, span.end), span.seconds(), span.after.since(span.before), Part::Results);
        shares
    }
}

/// Runs as many times slower than a real clock as there are open spans.
struct Clock {
    /// Each moment at which that number changes, the clock's reading then, and its speed from then on.
    turns: Vec<(f64, f64, f64)>,
}

impl Clock {
    fn new(spans: &[Span]) -> Self {
        let mut changes: Vec<_> = spans.iter().flat_map(|span| [(span.start, 1), (span.end, -1)]).collect();
        changes.sort_by(|one, other| one.0.total_cmp(&other.0));
        let (mut clock, mut open) = (Self { turns: Vec::new() }, 0);
        for (moment, step) in changes {
            open += step;
            let reading = clock.turns.last().map_or(0.0, |(then, reading, speed)| reading + (moment - then) * speed);
            clock.turns.push((moment, reading, 1.0 / f64::from(open.max(1))));
        }
        clock
    }

    fn at(&self, moment: f64) -> f64 {
        let last = self.turns[..self.turns.partition_point(|turn| turn.0 <= moment)].last();
        last.map_or(0.0, |(then, reading, speed)| reading + (moment - then) * speed)
    }
}
