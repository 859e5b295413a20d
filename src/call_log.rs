//! The call log, as the comparison and the profile read it. `Call` in `_protocol.py` is the same line.

use serde::Deserialize;

use crate::text::Text;

#[derive(Clone, Default, Deserialize)]
pub struct Call {
    pub host: Text,
    pub task: Text,
    pub route: Text,
    pub kind: String,
    pub fast: bool,
    pub reason: Option<Text>,
    /// What would keep it on the fast path, if anything would.
    pub fix: Option<Text>,
    /// Why the system's `ssh` carried it, if it did.
    pub system_ssh: Option<Text>,
    pub round_trips: u64,
    pub start: f64,
    pub seconds: f64,
    pub connect_seconds: f64,
    pub remote_seconds: f64,
}

impl Call {
    /// Why it went at stock speed, if it did.
    pub fn fallback(&self) -> Option<&Text> {
        self.reason.as_ref().filter(|reason| !reason.is_empty())
    }
}

/// How many module calls took the fast path, and how many there were.
pub fn fast_modules(calls: &[Call]) -> (usize, usize) {
    let modules = calls.iter().filter(|call| call.kind == "module");
    (modules.clone().filter(|call| call.fast).count(), modules.count())
}
