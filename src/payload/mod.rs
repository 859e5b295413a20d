//! Ansible's module payloads: recognised, split into files by content hash, and delivered once.

mod archive;
mod bytecode;
mod delivery;
mod imports;
mod wrapper;

pub use archive::{Archive, Archives, File};
pub use bytecode::Bytecode;
pub use delivery::deliver;
pub use imports::imports;
pub use wrapper::Wrapper;
