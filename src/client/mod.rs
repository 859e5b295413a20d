//! The blocking client that workers use. It has no runtime and no threads, so it is safe on either side of a fork.

mod prompts;
mod start;
mod stdio;

use std::io::{ErrorKind, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;

use nix::sys::stat::{Mode, umask};

pub use prompts::can_prompt;
pub use start::BrokerAddress;

use crate::broker::protocol::{Call, Outcome};
use crate::error::{Cause, Error, Result};
use crate::hop::{Origin, Question, Reply};
use crate::wire::frame::{self, Decoder, Frame, Kind};

/// What a call needs from the process that makes it.
pub trait Host {
    fn answer(&mut self, question: Question) -> Result<Reply>;
    /// Runs the handlers of any signal that came. An error abandons the call.
    fn interrupted(&mut self) -> Result<()>;
    /// Whether that error was for the task's time limit, and not for the end of the run.
    fn has_timed_out(&self) -> bool {
        false
    }
    fn notice(&mut self, text: &str) {
        eprintln!("hopstack: {text}");
    }
}

#[derive(Default)]
pub struct Captured {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

pub struct Client {
    address: BrokerAddress,
    socket: Option<UnixStream>,
}

impl Client {
    pub fn new(address: BrokerAddress) -> Self {
        Self { address, socket: None }
    }

    pub fn call(&mut self, call: &Call, blobs: &[&[u8]], host: &mut dyn Host) -> Result<(Outcome, Captured)> {
        let socket = self.open(call, blobs)?;
        let mut captured = Captured::default();
        let mut replies = Replies::new(&socket);
        // Any early return closes the socket, which leaves the call.
        let outcome = loop {
            let frame = replies.next(host).inspect_err(|_| {
                if host.has_timed_out() {
                    let _ = (&socket).write_all(&frame::encode(Kind::Cancel, 0, &[]));
                }
            })?;
            match frame.kind {
                Kind::Data => captured.stdout.extend_from_slice(&frame.body),
                Kind::Stderr => captured.stderr.extend_from_slice(&frame.body),
                Kind::Ask | Kind::Login => (&socket).write_all(&answer(&frame, host)?).map_err(broker_gone)?,
                Kind::Notice => host.notice(&String::from_utf8_lossy(&frame.body)),
                _ => break frame.document::<Result<Outcome>>()?.0,
            }
        };
        self.socket = Some(socket);
        Ok((outcome?, captured))
    }

    /// Sends the call, to a new broker if the old one has gone.
    fn open(&mut self, call: &Call, blobs: &[&[u8]]) -> Result<UnixStream> {
        let head = frame::document(call);
        let parts = [&[&head[..]], blobs].concat();
        if parts.iter().map(|part| part.len()).sum::<usize>() > frame::CONTROLLER_LIMIT {
            return Err(Error::failed(format!("the task's input is over {} MiB", frame::CONTROLLER_LIMIT >> 20)));
        }
        let request = frame::encode(Kind::Open, 0, &parts);
        // A request that was not written whole has not started.
        if let Some(mut socket) = self.socket.take()
            && socket.write_all(&request).is_ok()
        {
            return Ok(socket);
        }
        let mut socket = self
            .address
            .connect()
            .map_err(|error| Error::failed(format!("cannot start hopstack's broker: {error}")))?;
        socket.write_all(&request).map_err(broker_gone)?;
        Ok(socket)
    }
}

/// What a child of this process would inherit.
pub fn origin() -> Origin {
    // The only way to read it is to set it. A file that another thread makes meanwhile is at worst too private.
    let mask = umask(Mode::from_bits_truncate(0o077));
    umask(mask);
    Origin {
        environment: std::env::vars_os().map(|(name, value)| (name.into_vec(), value.into_vec())).collect(),
        directory: std::env::current_dir().ok().map(|path| path.into_os_string().into_vec()),
        umask: mask.bits() as _,
    }
}

fn broker_gone(_: impl Sized) -> Error {
    Error::unreachable(
        "hopstack's broker on the controller has ended. The task may have run in part, and was not sent again",
    )
    .because(Cause::Lost)
}

fn answer(question: &Frame, host: &mut dyn Host) -> Result<bytes::Bytes> {
    let answer = match question.kind {
        Kind::Login => frame::document(&prompts::run(&question.document::<Vec<_>>()?.0, host)?),
        _ => frame::document(&host.answer(question.document()?.0)?),
    };
    Ok(frame::encode(Kind::Answer, 0, &[&answer]))
}

struct Replies<'a> {
    socket: &'a UnixStream,
    decoder: Decoder,
    piece: Vec<u8>,
}

impl<'a> Replies<'a> {
    fn new(socket: &'a UnixStream) -> Self {
        Self { socket, decoder: Decoder::new(frame::CONTROLLER_LIMIT), piece: vec![0; 32 * 1024] }
    }

    fn next(&mut self, host: &mut dyn Host) -> Result<Frame> {
        loop {
            if let Some(frame) = self.decoder.frame()? {
                return Ok(frame);
            }
            host.interrupted()?;
            match self.socket.read(&mut self.piece) {
                Ok(size @ 1..) => self.decoder.buffer.extend_from_slice(&self.piece[..size]),
                // The socket has a timeout, for a signal that came just before the read.
                Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => {}
                ended => return Err(broker_gone(ended)),
            }
        }
    }
}
