//! Frames and duplex streams, with credit for each stream. `python/hopstack/_agent/relay/wire.py` is the other end.

mod deflate;
pub mod frame;
mod link;
pub mod message;
mod stream;

pub use link::{Link, PULSE, Peer, Unborn};
pub use stream::{Opening, Stream};
