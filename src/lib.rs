//! The core of hopstack. `docs/architecture.md` follows one task through these modules.
//!
//! Nothing here is a public interface: modules are `pub` for the tests and the fuzz target only.

pub mod error;
pub mod local;
pub mod process;
pub mod ssh;
