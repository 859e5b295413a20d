//! A run as it was measured. `_profile/records.py` has the same fields.

use serde::Deserialize;

use super::Part;
use crate::call_log::Call;
use crate::text::Text;

#[derive(Default, Deserialize)]
pub struct Timeline {
    pub start: f64,
    pub end: f64,
    pub forks: usize,
    pub cores: usize,
    pub tasks: Vec<Task>,
    pub spans: Vec<Span>,
    pub jobs: Vec<Job>,
    pub calls: Vec<Call>,
    pub throwaways: Vec<Throwaway>,
    /// The speed-ups that are off, each with its reason.
    pub off: Vec<(Text, Text)>,
}

#[derive(Clone, Default, Deserialize)]
pub struct Task {
    pub name: Text,
    /// Without `ansible.builtin.`.
    pub action: Text,
    pub role: Option<Text>,
    pub play: Text,
    /// The option that is the item of its loop, if nothing else that the module meets depends on that.
    pub looped_option: Option<Text>,
    pub is_throttled: bool,
    /// Ansible added it to gather a play's facts, as it does for every play.
    pub is_gathering: bool,
}

/// One task on one host, from when the main process gave it to a worker until it had handled the result.
#[derive(Clone, Default, Deserialize)]
pub struct Span {
    pub host: Text,
    /// Its place in `Timeline::tasks`.
    pub task: usize,
    pub start: f64,
    pub end: f64,
    pub begins_a_play: bool,
    /// The main process's meter at the two ends.
    pub before: Reading,
    pub after: Reading,
}

impl Span {
    pub(super) fn seconds(&self) -> f64 {
        self.end - self.start
    }
}

/// A worker's report of a span.
#[derive(Clone, Default, Deserialize)]
pub struct Job {
    pub host: Text,
    /// Of the task itself, once the worker was ready for it.
    pub start: f64,
    pub end: f64,
    /// The process had run no other.
    pub is_first: bool,
    pub spent: Reading,
    pub waits: Vec<(f64, f64)>,
}

/// Seconds that one process has spent.
#[derive(Clone, Copy, Default, Deserialize)]
pub struct Reading {
    pub variables: f64,
    pub templating: f64,
    pub results: f64,
    pub cpu: f64,
}

impl Reading {
    pub(super) fn since(self, earlier: Self) -> Self {
        let gain = |part: fn(Self) -> f64| (part(self) - part(earlier)).max(0.0);
        Self {
            variables: gain(|reading| reading.variables),
            templating: gain(|reading| reading.templating),
            results: gain(|reading| reading.results),
            cpu: gain(|reading| reading.cpu),
        }
    }
}

/// The spans whose process ended with them, for one cause.
#[derive(Deserialize)]
pub struct Throwaway {
    pub cause: Text,
    /// The cause is a name that `safe_plugins` could list.
    pub is_plugin: bool,
    pub count: usize,
}

/// Only their lengths are measured. The network's is laid half before the module and half after it.
pub(super) fn phases(call: &Call) -> impl Iterator<Item = (Part, f64, f64)> {
    let connecting = call.connect_seconds.min(call.seconds);
    let module = call.remote_seconds.min(call.seconds - connecting);
    let network = call.seconds - connecting - module;
    let (there, back) = if module == 0.0 { (network, 0.0) } else { (network / 2.0, network / 2.0) };
    [(Part::Connecting, connecting), (Part::Network, there), (Part::Module, module), (Part::Network, back)]
        .into_iter()
        .filter(|(_, length)| *length > 0.0)
        .scan(call.start, |now, (phase, length)| {
            let start = *now;
            *now += length;
            Some((phase, start, *now))
        })
}
