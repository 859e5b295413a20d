//! A run as spans of time on each host.

use serde::Deserialize;

use crate::call_log::Call;
use crate::text::Text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Controller,
    Connecting,
    Network,
    Module,
}

impl Phase {
    const ALL: [Self; 4] = [Self::Controller, Self::Connecting, Self::Network, Self::Module];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Controller => "controller",
            Self::Connecting => "connecting",
            Self::Network => "network",
            Self::Module => "module",
        }
    }
}

/// One task on one host.
#[derive(Deserialize)]
pub struct Span {
    pub host: Text,
    pub uuid: Text,
    pub name: Text,
    pub start: f64,
    pub end: f64,
}

impl Span {
    pub(super) fn seconds(&self) -> f64 {
        self.end - self.start
    }
}

#[derive(Deserialize)]
pub struct Timeline {
    pub start: f64,
    pub end: f64,
    pub tasks: Vec<Span>,
    pub calls: Vec<Call>,
}

impl Timeline {
    /// The run's seconds by phase. Each moment is divided equally among the hosts that are busy in it.
    pub fn shares(&self) -> [(Phase, f64); 4] {
        let tasks = self.tasks.iter().map(|task| (Phase::Controller, task.start, task.end));
        let spans = tasks.chain(self.calls.iter().flat_map(phases));
        let mut changes: Vec<_> = spans.flat_map(|(phase, start, end)| [(start, phase, 1), (end, phase, -1)]).collect();
        changes.sort_by(|one, other| one.0.total_cmp(&other.0));
        changes.push((self.end, Phase::Controller, 0));
        let mut shares = Phase::ALL.map(|phase| (phase, 0.0));
        let (mut open, mut now) = ([0; 4], self.start);
        for (moment, phase, step) in changes {
            let elapsed = moment.max(now).min(self.end) - now;
            let [tasks, connecting, network, module] = open;
            let in_calls: i32 = connecting + network + module;
            let hosts = in_calls.max(tasks).max(1);
            // A task is with the controller for as long as it is in no call.
            for ((_, seconds), busy) in shares.iter_mut().zip([hosts - in_calls, connecting, network, module]) {
                *seconds += elapsed * f64::from(busy) / f64::from(hosts);
            }
            open[phase as usize] += step;
            now += elapsed;
        }
        shares
    }
}

/// Only their lengths are measured. The network's is laid half before the module and half after it.
pub(super) fn phases(call: &Call) -> impl Iterator<Item = (Phase, f64, f64)> {
    let connecting = call.connect_seconds.min(call.seconds);
    let module = call.remote_seconds.min(call.seconds - connecting);
    let network = call.seconds - connecting - module;
    let (there, back) = if module == 0.0 { (network, 0.0) } else { (network / 2.0, network / 2.0) };
    [(Phase::Connecting, connecting), (Phase::Network, there), (Phase::Module, module), (Phase::Network, back)]
        .into_iter()
        .filter(|(_, length)| *length > 0.0)
        .scan(call.start, |now, (phase, length)| {
            let start = *now;
            *now += length;
            Some((phase, start, *now))
        })
}
