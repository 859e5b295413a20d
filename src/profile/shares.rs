//! The parts that a run's time is divided into.

use std::ops::{AddAssign, Index, IndexMut};

use super::Reading;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    StartUp,
    Variables,
    Templating,
    Results,
    Waiting,
    Other,
    Connecting,
    Network,
    Module,
}

impl Part {
    pub const CONTROLLER: [Self; 6] =
        [Self::StartUp, Self::Variables, Self::Templating, Self::Results, Self::Waiting, Self::Other];
    pub const CALL: [Self; 3] = [Self::Connecting, Self::Network, Self::Module];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::StartUp => "start-up",
            Self::Variables => "variables",
            Self::Templating => "templating",
            Self::Results => "results",
            Self::Waiting => "waiting",
            Self::Other => "other",
            Self::Connecting => "connecting",
            Self::Network => "network",
            Self::Module => "module",
        }
    }
}

/// Seconds by part.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Shares(pub [f64; 9]);

impl Shares {
    pub fn of(&self, parts: &[Part]) -> f64 {
        parts.iter().map(|&part| self[part]).sum()
    }

    pub fn total(&self) -> f64 {
        self.0.iter().sum()
    }

    /// What the controller computes, as against what it waits for.
    pub(super) fn work(&self) -> f64 {
        self.of(&Part::CONTROLLER) - self[Part::Waiting]
    }

    /// Divides `amount` as a process divided `seconds`. What its meter did not see goes to `rest`.
    pub(super) fn divide(&mut self, amount: f64, seconds: f64, spent: Reading, rest: Part) {
        let seen =
            [(Part::Variables, spent.variables), (Part::Templating, spent.templating), (Part::Results, spent.results)];
        let whole = seconds.max(seen.iter().map(|(_, seconds)| seconds).sum()).max(f64::MIN_POSITIVE);
        let mut left = amount;
        for (part, seconds) in seen {
            self[part] += amount * (seconds / whole);
            left -= amount * (seconds / whole);
        }
        self[rest] += left.max(0.0);
    }
}

impl Index<Part> for Shares {
    type Output = f64;

    fn index(&self, part: Part) -> &f64 {
        &self.0[part as usize]
    }
}

impl IndexMut<Part> for Shares {
    fn index_mut(&mut self, part: Part) -> &mut f64 {
        &mut self.0[part as usize]
    }
}

impl AddAssign for Shares {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, more)| *own += more);
    }
}
