//! Finds the results that hopstack changed, in three runs of one playbook: without it, with it, and without it again.
//!
//! What differs between the two outer runs would differ between any two, and so is no difference.
//! `docs/compare.md` has the rules.

mod formats;
mod known;
mod masking;
mod report;
mod runs;
mod text;
mod values;
mod words;

pub use report::{Report, Run, Verdict};
pub use runs::{Comparison, Difference, Place, Record, Status, compare};
pub use values::Field;
pub use words::words;

/// Something as each run had it. hopstack's is the middle one, so a clock on which the other two agree has not moved.
#[derive(Clone, Copy)]
pub struct Three<T> {
    pub before: T,
    pub ours: T,
    pub after: T,
}

impl<T> Three<T> {
    fn map<U>(self, mut change: impl FnMut(T) -> U) -> Three<U> {
        Three { before: change(self.before), ours: change(self.ours), after: change(self.after) }
    }

    fn each_ref(&self) -> Three<&T> {
        Three { before: &self.before, ours: &self.ours, after: &self.after }
    }
}

impl<T> Three<Option<T>> {
    fn all(self) -> Option<Three<T>> {
        Some(Three { before: self.before?, ours: self.ours?, after: self.after? })
    }
}

impl<T: PartialEq> Three<T> {
    /// Whether a run without hopstack had just what the run with it had.
    fn is_matched(&self) -> bool {
        self.ours == self.before || self.ours == self.after
    }

    fn is_steady(&self) -> bool {
        self.before == self.after
    }
}

impl<T: Ord + Clone> Three<Vec<T>> {
    /// Whether the runs without hopstack show that these come in any order, and ours has the same ones.
    fn is_shuffled(&self) -> bool {
        let sorted = self.each_ref().map(|items| {
            let mut items = items.clone();
            items.sort();
            items
        });
        !self.is_steady() && sorted.is_steady() && sorted.is_matched()
    }

    /// Whether ours has all that the other two share, in any order.
    fn keeps_the_shared(&self) -> bool {
        let sets = self.each_ref().map(|items| items.iter().collect::<std::collections::BTreeSet<_>>());
        sets.before.intersection(&sets.after).all(|item| sets.ours.contains(item))
    }
}
