//! The core of hopstack. `docs/architecture.md` follows one task through these modules.
//!
//! Nothing here is a public interface: modules are `pub` for the tests and the fuzz target only.

#[cfg(feature = "bindings")]
mod bindings;
pub mod broker;
pub mod call_log;
pub mod client;
pub mod compare;
pub mod doctor;
pub mod error;
pub mod hop;
pub mod local;
pub mod payload;
pub mod process;
pub mod profile;
pub mod route;
pub mod ssh;
pub mod text;
pub mod wire;

/// A poisoned lock still guards valid data here: no critical section has two steps that must go together.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
