//! The verdict and its grounds as one object, which is the public JSON. Its keys are in `docs/compare.md`.

use std::cmp::Reverse;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize, Serializer};

use super::formats::round;
use super::runs::Statuses;
use super::{Difference, Field, Place, Record, Status, Three, compare};
use crate::call_log::{self, Call};
use crate::text::Text;

#[derive(Default, Deserialize)]
pub struct Run {
    pub records: Vec<Record>,
    pub calls: Vec<Call>,
    /// The end of Ansible's standard error, already printable.
    pub last_words: String,
    /// Those that have not come to their recap.
    pub unfinished_playbooks: i64,
    pub exit_status: i32,
    pub seconds: f64,
    pub cpu_seconds: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Same,
    Different,
    #[serde(rename = "not compared")]
    NotCompared,
}

#[derive(Serialize)]
pub struct Costs {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub exit_status: i32,
}

#[derive(Serialize)]
pub struct Report {
    pub verdict: Verdict,
    pub check_mode: bool,
    pub results: usize,
    pub differences: Vec<Difference>,
    pub unexplained: Vec<Difference>,
    pub changed_by_first_run: Vec<Place>,
    pub changed_by_every_run: Vec<Place>,
    pub speedup: f64,
    pub without: Costs,
    pub with: Costs,
    pub module_calls: usize,
    pub fast_path_share: Option<f64>,
    /// The calls for each reason, the commonest first.
    #[serde(serialize_with = "as_map")]
    pub fallbacks: Vec<(Text, usize)>,
    pub ended_early: Vec<Place>,
}

impl Report {
    pub fn new(runs: Three<&Run>, apply: bool) -> Self {
        let Three { before, ours, after } = runs;
        let found = compare(runs.map(|run| &run.records[..]));
        let mut differences = found.differences;
        if ours.unfinished_playbooks != 0 || (differences.is_empty() && !runs.map(|run| run.exit_status).is_matched()) {
            differences.insert(0, broken_run(ours, after));
        }
        // A site that was still changing may have made these.
        let changes = if apply { found.changed_at_first } else { Vec::new() };
        let was_converged = changes.is_empty();
        let mut unexplained = if was_converged { Vec::new() } else { std::mem::take(&mut differences) };
        unexplained
            .extend(found.worsened.into_iter().filter(|task| was_converged || task.status.with != Status::Changed));
        let stock = if after.seconds < before.seconds { after } else { before };
        let (fast, modules) = call_log::fast_modules(&ours.calls);
        Self {
            verdict: match (differences.len(), unexplained.len()) {
                (0, 0) => Verdict::Same,
                (0, _) => Verdict::NotCompared,
                _ => Verdict::Different,
            },
            check_mode: !apply,
            results: found.results,
            differences,
            unexplained,
            changed_by_first_run: changes,
            changed_by_every_run: if apply { found.changed_each_time } else { Vec::new() },
            speedup: round(stock.seconds / ours.seconds, 2),
            without: costs(stock),
            with: costs(ours),
            module_calls: modules,
            fast_path_share: (modules > 0).then(|| fast as f64 / modules as f64),
            fallbacks: fallbacks(&ours.calls),
            ended_early: if after.exit_status == 0 { Vec::new() } else { ended_early(after) },
        }
    }
}

fn costs(run: &Run) -> Costs {
    Costs { seconds: round(run.seconds, 3), cpu_seconds: round(run.cpu_seconds, 3), exit_status: run.exit_status }
}

fn broken_run(ours: &Run, after: &Run) -> Difference {
    let [without, with] = [after, ours].map(|run| Some(run.exit_status.into()));
    Difference {
        place: Place { play: "".into(), task: "ansible-playbook".into(), host: "localhost".into(), source: "".into() },
        status: Statuses { without: Status::Ok, with: Status::Failed },
        fields: vec![Field { field: "exit status".into(), without, with }],
        no_log: false,
        error: Some(ours.last_words.clone()),
    }
}

fn fallbacks(calls: &[Call]) -> Vec<(Text, usize)> {
    let mut counts = IndexMap::new();
    for reason in calls.iter().filter_map(Call::fallback) {
        *counts.entry(reason.clone()).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, times)| Reverse(*times));
    counts
}

/// The hosts whose last task failed.
fn ended_early(run: &Run) -> Vec<Place> {
    let last: IndexMap<_, _> = run.records.iter().map(|record| (&record.place.host, record)).collect();
    let failures = last.values().filter(|record| matches!(record.status, Status::Failed | Status::Unreachable));
    failures.map(|record| record.place.clone()).collect()
}

fn as_map<S: Serializer>(pairs: &[(Text, usize)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(key, value)| (key, value)))
}
