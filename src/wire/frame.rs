//! A frame is its kind (1 byte), its stream (4), the size of its body (4) and the body. Numbers are big-endian.
//! With the high bit of its kind set, the body is a zlib stream.

use std::io::Read;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

const HEADER: usize = 9;
pub const DEFLATED: u8 = 0x80;
/// The largest body that a target may send.
pub const TARGET_LIMIT: usize = 1024 * 1024;
/// The largest body that the controller sends, which bounds a module's arguments.
pub const CONTROLLER_LIMIT: usize = 1024 * 1024 * 1024;
/// The bytes that either end of a stream may have sent and not yet had credit for.
pub const WINDOW: usize = 2 * 1024 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Open = 1,
    Data,
    Eof,
    Credit,
    Cancel,
    Resize,
    Files,
    Lend,
    Ping,
    Hello,
    Started,
    Stderr,
    Exit,
    /// Ends the stream's process, as Ctrl-C would.
    Interrupt,
    /// Has the agent compress what it sends if the stream is 1, and stop if it is 0.
    Deflate,
    /// Between a worker and the broker only, as are those that follow.
    Ask,
    Answer,
    /// A line for the user.
    Notice,
    /// A login for the worker to run, as it may ask the user. The `Answer` is its status.
    Login,
}

impl Kind {
    pub const ALL: [Self; 19] = {
        use Kind::*;
        [
            Open, Data, Eof, Credit, Cancel, Resize, Files, Lend, Ping, Hello, Started, Stderr, Exit, Interrupt,
            Deflate, Ask, Answer, Notice, Login,
        ]
    };
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub kind: Kind,
    pub stream: u32,
    pub body: Bytes,
}

/// The bytes of a frame whose body is `parts`, joined.
pub fn encode(kind: Kind, stream: u32, parts: &[&[u8]]) -> Bytes {
    join(kind as u8, stream, parts)
}

pub fn encode_deflated(kind: Kind, stream: u32, compressed: &[u8]) -> Bytes {
    join(kind as u8 | DEFLATED, stream, &[compressed])
}

fn join(kind: u8, stream: u32, parts: &[&[u8]]) -> Bytes {
    let size: usize = parts.iter().map(|part| part.len()).sum();
    let mut bytes = BytesMut::with_capacity(HEADER + size);
    bytes.put_u8(kind);
    bytes.put_u32(stream);
    bytes.put_u32(size as u32);
    parts.iter().for_each(|part| bytes.put_slice(part));
    bytes.freeze()
}

/// The start of a body that is a document: the size of its JSON, and the JSON. Any bytes may follow.
pub fn document(head: &impl Serialize) -> Vec<u8> {
    let json = serde_json::to_vec(head).expect("our messages have only text keys");
    [&(json.len() as u32).to_be_bytes(), json.as_slice()].concat()
}

pub fn window_size(columns: u16, rows: u16) -> Vec<u8> {
    [columns.to_be_bytes(), rows.to_be_bytes()].concat()
}

impl Frame {
    pub fn document<T: DeserializeOwned>(&self) -> Result<(T, Bytes)> {
        let mut body = self.body.clone();
        let size = body.try_get_u32().ok().map(|size| size as usize).filter(|size| *size <= body.len());
        let json = body.split_to(size.ok_or_else(|| self.malformed())?);
        Ok((serde_json::from_slice(&json).map_err(|_| self.malformed())?, body))
    }

    pub fn number(&self) -> Result<u32> {
        self.body[..].try_into().map(u32::from_be_bytes).map_err(|_| self.malformed())
    }

    pub fn malformed(&self) -> Error {
        Error::unreachable(format!("it sent a malformed {:?} frame", self.kind))
    }
}

pub struct Decoder {
    pub buffer: BytesMut,
    limit: usize,
}

impl Decoder {
    pub fn new(limit: usize) -> Self {
        Self { buffer: BytesMut::new(), limit }
    }

    /// The next whole frame in the buffer. A bad header is refused at once, without waiting for its body.
    pub fn frame(&mut self) -> Result<Option<Frame>> {
        let Some(mut header) = self.buffer.get(..HEADER) else { return Ok(None) };
        let (first, stream, size) = (header.get_u8(), header.get_u32(), header.get_u32() as usize);
        let Some(kind) = Kind::ALL.into_iter().find(|known| *known as u8 == first & !DEFLATED) else {
            let text = String::from_utf8_lossy(&self.buffer[..self.buffer.len().min(60)]);
            return Err(Error::unreachable(format!("it sent {text:?} in place of a frame")));
        };
        if size > self.limit {
            return Err(Error::unreachable(format!(
                "it sent a frame of {size} bytes, and the limit is {}",
                self.limit
            )));
        }
        if self.buffer.len() < HEADER + size {
            return Ok(None);
        }
        self.buffer.advance(HEADER);
        let frame = Frame { kind, stream, body: self.buffer.split_to(size).freeze() };
        if first & DEFLATED == 0 {
            return Ok(Some(frame));
        }
        let mut body = Vec::new();
        match flate2::bufread::ZlibDecoder::new(&frame.body[..]).take(self.limit as u64 + 1).read_to_end(&mut body) {
            Ok(size) if size <= self.limit => Ok(Some(Frame { body: body.into(), ..frame })),
            _ => Err(frame.malformed()),
        }
    }
}
