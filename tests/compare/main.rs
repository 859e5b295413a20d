//! The comparison of three runs, on results in memory.

mod report;
mod runs;
mod values;

use hopstack::compare::{Comparison, Place, Record, Status, Three, compare};
use serde_json::Value;

fn record(task: &str, host: &str, status: Status, result: Value) -> Record {
    let place = Place { play: "all".into(), task: task.into(), host: host.into(), source: "site.yml:1".into() };
    Record { place, id: task.into(), status, result: result.to_string(), no_log: false, is_rendered: false }
}

fn compared([before, ours, after]: [Vec<Record>; 3]) -> Comparison {
    compare(Three { before: &before, ours: &ours, after: &after })
}
