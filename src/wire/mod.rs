//! Frames and duplex streams, with credit for each stream. `python/hopstack/_agent/relay/wire.py` is the other end.

pub mod frame;
mod link;
pub mod message;
mod stream;

pub use link::{Link, PULSE, Peer};
pub use stream::{Opening, Stream};
