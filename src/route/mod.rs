//! Host variables to a list of hops. No I/O happens here.

mod connection;
mod hops;
mod inventory;
mod resolve;

pub use connection::Connection;
pub use hops::{Attach, AttachOptions, Escalation, Hop, Refused, Route, Runtime, Step};
pub use inventory::{Host, Inventory};
pub use resolve::{MAX_HOPS, Target, resolve};
