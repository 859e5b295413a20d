//! Where a playbook's time went, from its tasks' times and its call log. `docs/profile.md` is the manual.

mod summary;
mod timeline;
mod trace;

pub use summary::summary;
pub use timeline::{Phase, Span, Timeline};
pub use trace::trace;
