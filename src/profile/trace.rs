//! A run in Chrome's trace event format, with a track for each host.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::timeline::{Timeline, phases};
use crate::text::{Text, text};

const PROCESS: u32 = 1;

#[derive(Serialize)]
pub struct Trace<'a> {
    #[serde(rename = "traceEvents")]
    events: Vec<Event<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "ph")]
enum Event<'a> {
    #[serde(rename = "M")]
    Metadata {
        pid: u32,
        #[serde(skip_serializing_if = "Option::is_none")]
        tid: Option<u32>,
        name: &'static str,
        args: Label,
    },
    #[serde(rename = "X")]
    Complete {
        pid: u32,
        tid: u32,
        cat: &'static str,
        name: Text,
        ts: i64,
        dur: i64,
        #[serde(skip_serializing_if = "Option::is_none")]
        args: Option<Details<'a>>,
    },
}

#[derive(Serialize)]
struct Label {
    name: Text,
}

#[derive(Serialize)]
struct Details<'a> {
    route: &'a Text,
    fast: bool,
    reason: &'a Option<Text>,
    round_trips: u64,
}

pub fn trace(run: &Timeline) -> Trace<'_> {
    let hosts = run.spans.iter().map(|span| &span.host).chain(run.calls.iter().map(|call| &call.host));
    let tracks: BTreeMap<_, _> = BTreeSet::from_iter(hosts).into_iter().zip(PROCESS + 1..).collect();
    let label = |tid, name, label| Event::Metadata { pid: PROCESS, tid, name, args: Label { name: label } };
    let event = |host: &Text, cat, name, ends: [f64; 2], args| {
        // Both ends are rounded, and not the length, so that what nests in seconds nests in microseconds.
        let [first, last] = ends.map(|moment| ((moment - run.start) * 1e6).round_ties_even() as i64);
        Event::Complete { pid: PROCESS, tid: tracks[host], cat, name, ts: first, dur: last - first, args }
    };

    let mut events = vec![label(None, "process_name", "ansible".into())];
    events.extend(tracks.iter().map(|(&host, &track)| label(Some(track), "thread_name", host.clone())));
    for (span, task) in run.spans.iter().filter_map(|span| Some((span, run.tasks.get(span.task)?))) {
        events.push(event(&span.host, "task", task.name.clone(), [span.start, span.end], None));
    }
    for call in &run.calls {
        let end = call.start + call.seconds;
        let details =
            Details { route: &call.route, fast: call.fast, reason: &call.reason, round_trips: call.round_trips };
        events.push(event(&call.host, "call", text!(call.kind, " call"), [call.start, end], Some(details)));
        for (phase, start, finish) in phases(call) {
            events.push(event(&call.host, "phase", phase.name().into(), [start.min(end), finish.min(end)], None));
        }
    }
    Trace { events }
}
