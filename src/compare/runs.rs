//! Lines up the three runs, task by task and host by host.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Three;
use super::values::{Field, Moving, Walk};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Changed,
    Skipped,
    Failed,
    Unreachable,
    #[serde(rename = "not run")]
    NotRun,
}

impl Status {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Changed => "changed",
            Self::Skipped => "skipped",
            Self::Failed => "failed",
            Self::Unreachable => "unreachable",
            Self::NotRun => "not run",
        }
    }
}

/// A task on a host, as a report names it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    pub play: String,
    pub task: String,
    pub host: String,
    /// `FILE:LINE`.
    pub source: String,
}

#[derive(Deserialize)]
pub struct Record {
    pub place: Place,
    /// The same for a task in each run, which its name need not be. A task that runs again has it again.
    pub id: String,
    pub status: Status,
    /// JSON, which takes less memory than its values would.
    pub result: String,
    pub no_log: bool,
    /// The controller has made its values, as for `debug`. All runs there have one hash seed.
    pub is_rendered: bool,
}

impl Record {
    fn task(&self) -> (&str, &str) {
        (&self.id, &self.place.source)
    }
}

#[derive(Debug, Serialize)]
pub struct Statuses {
    pub without: Status,
    pub with: Status,
}

#[derive(Debug, Serialize)]
pub struct Difference {
    #[serde(flatten)]
    pub place: Place,
    pub status: Statuses,
    /// Empty under `no_log`, where even a key may be a secret.
    pub fields: Vec<Field>,
    pub no_log: bool,
    /// Ansible's last words, where the run itself is what failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Comparison {
    pub results: usize,
    pub differences: Vec<Difference>,
    /// What changed or failed from hopstack's run on, and not before it. That run may be the cause.
    pub worsened: Vec<Difference>,
    /// What the first run changed and the last did not.
    pub changed_at_first: Vec<Place>,
    pub changed_each_time: Vec<Place>,
}

type Row<'a> = Three<Option<&'a Record>>;

pub fn compare(runs: Three<&[Record]>) -> Comparison {
    let rows = line_up(runs);
    let mut comparison = Comparison { results: rows.len(), ..Comparison::default() };
    let mut moving: HashMap<_, Moving> = HashMap::new();
    let mut suspects = Vec::new();
    for row in rows {
        let Some(record) = row.after.or(row.ours).or(row.before) else { continue };
        let status = row.map(|record| record.map_or(Status::NotRun, |record| record.status));
        match (status.before, status.after) {
            (Status::Changed, Status::Changed) => comparison.changed_each_time.push(record.place.clone()),
            (Status::Changed, _) => comparison.changed_at_first.push(record.place.clone()),
            _ => {}
        }
        let is_bad = matches!(status.ours, Status::Changed | Status::Failed | Status::Unreachable);
        if is_bad && status.ours == status.after && !status.is_steady() {
            let (place, status) = (record.place.clone(), Statuses { without: status.before, with: status.ours });
            let (fields, no_log) = (Vec::new(), record.no_log);
            comparison.worsened.push(Difference { place, status, fields, no_log, error: None });
        }
        // hopstack has its own words for why a host cannot be reached.
        let is_lost = status.ours == Status::Unreachable && status.is_matched();
        let found = match row.ours.and(row.after).filter(|_| !is_lost) {
            Some(_) => fields(row, moving.entry(record.task()).or_default()),
            None => Vec::new(),
        };
        if !(status.is_matched() && found.is_empty()) {
            suspects.push((row, record, status, found));
        }
    }
    for (row, record, status, mut found) in suspects {
        found.retain(|(_, number)| !number.as_ref().is_some_and(|keys| moving[&record.task()].contains(keys)));
        if !(status.is_matched() && found.is_empty()) {
            let no_log = [row.before, row.ours, row.after].iter().flatten().any(|record| record.no_log);
            let fields = found.into_iter().map(|(field, _)| field).filter(|_| !no_log).collect();
            let status = Statuses { without: status.after, with: status.ours };
            let place = record.place.clone();
            comparison.differences.push(Difference { place, status, fields, no_log, error: None });
        }
    }
    comparison
}

fn fields(row: Row, moving: &mut Moving) -> Vec<(Field, Option<String>)> {
    // A result that is nested deeper than serde reads is compared as text.
    let parse = |record: &Record| serde_json::from_str(&record.result).unwrap_or(Value::from(&record.result[..]));
    let values = row.map(|record| record.map(parse));
    let mut walk = Walk::new(moving, row.after.is_some_and(|record| record.is_rendered));
    walk.visit(values.each_ref().map(Option::as_ref));
    walk.found
}

/// In the order of the last run, and then what only the others have.
fn line_up(runs: Three<&[Record]>) -> Vec<Row<'_>> {
    let (mut rows, mut positions) = (Vec::new(), HashMap::new());
    for (side, run) in [runs.after, runs.ours, runs.before].into_iter().enumerate() {
        let mut repeats: HashMap<_, usize> = HashMap::new();
        for record in run {
            let key = (&record.id, &record.place.host);
            let repeat = *repeats.entry(key).and_modify(|count| *count += 1).or_default();
            let position = *positions.entry((key, repeat)).or_insert_with(|| {
                rows.push([None; 3]);
                rows.len() - 1
            });
            rows[position][side] = Some(record);
        }
    }
    rows.into_iter().map(|[after, ours, before]| Three { before, ours, after }).collect()
}
