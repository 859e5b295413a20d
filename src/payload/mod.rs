//! Ansible's module payloads: recognised, split into files by content hash, and delivered once.

mod archive;
mod delivery;
mod imports;
mod wrapper;

pub use archive::{Archive, Archives};
pub use delivery::deliver;
pub use imports::imports;
pub use wrapper::Wrapper;
