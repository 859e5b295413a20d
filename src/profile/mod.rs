//! Where a playbook's time went, from its tasks' times and its call log. `docs/profile.md` is the manual.

mod accounts;
mod advice;
mod page;
mod shares;
mod summary;
mod tables;
mod timeline;
mod trace;

pub use accounts::Accounts;
pub use advice::{Advice, advice};
pub use page::page;
pub use shares::{Part, Shares};
pub use summary::summary;
pub use timeline::{Job, Reading, Span, Task, Throwaway, Timeline};
pub use trace::trace;
