//! The bytes under a russh connection: a socket, or a process that leads to one.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::mpsc::{OwnedPermit, error::SendError};
use tokio::sync::{oneshot, watch};

use super::text::Tail;
use crate::process::{CHUNK, Input, Output, Process};

/// sshd turns Nagle's algorithm off only once a command runs. Until then each delayed ACK of ours
/// can hold its next packet for 40 ms, so this many reads are acknowledged at once.
const EAGER_READS: u8 = 64;

type Reserving = Pin<Box<dyn Future<Output = Result<OwnedPermit<Input>, SendError<()>>> + Send>>;

enum Carrier {
    Socket { socket: TcpStream, eager_reads: u8 },
    Process { process: Process, unread: Bytes, reserving: Option<Reserving>, log: Tail },
}

pub struct Stream {
    carrier: Carrier,
    cut: Option<oneshot::Receiver<()>>,
    blocked: watch::Sender<bool>,
    heard: watch::Sender<Heard>,
    /// The start of the line that is being read, until that is the version's.
    line: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Heard {
    Nothing,
    Something,
    Version,
}

impl Stream {
    pub fn socket(socket: TcpStream) -> Self {
        Self::new(Carrier::Socket { socket, eager_reads: EAGER_READS })
    }

    pub fn process(process: Process) -> Self {
        Self::new(Carrier::Process { process, unread: Bytes::new(), reserving: None, log: Tail::default() })
    }

    fn new(carrier: Carrier) -> Self {
        Self {
            carrier,
            cut: None,
            blocked: watch::Sender::new(false),
            heard: watch::Sender::new(Heard::Nothing),
            line: Vec::new(),
        }
    }

    /// Whether a write is waiting for the line.
    pub fn blocked(&self) -> watch::Receiver<bool> {
        self.blocked.subscribe()
    }

    pub fn heard(&self) -> watch::Receiver<Heard> {
        self.heard.subscribe()
    }

    fn listen(&mut self, data: &[u8]) {
        for &byte in data {
            if *self.heard.borrow() == Heard::Version {
                return;
            }
            self.heard.send_replace(if byte == b'\n' && self.line == b"SSH-" {
                Heard::Version
            } else {
                Heard::Something
            });
            match byte {
                b'\n' => self.line.clear(),
                _ if self.line.len() < 4 => self.line.push(byte),
                _ => {}
            }
        }
    }

    /// The stream fails once the result is dropped. russh has no other way to stop a task that waits for a dead peer.
    pub fn lifeline(&mut self) -> oneshot::Sender<()> {
        let (lifeline, cut) = oneshot::channel();
        self.cut = Some(cut);
        lifeline
    }

    fn carrier(&mut self, cx: &mut Context<'_>) -> io::Result<&mut Carrier> {
        if self.cut.as_mut().is_some_and(|cut| cut.is_terminated() || Pin::new(cut).poll(cx).is_ready()) {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        Ok(&mut self.carrier)
    }

    fn write(&mut self, cx: &mut Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
        match self.carrier(cx)? {
            Carrier::Socket { socket, .. } => Pin::new(socket).poll_write(cx, data),
            Carrier::Process { process, reserving, .. } => {
                let waiting = reserving.get_or_insert_with(|| Box::pin(process.input.clone().reserve_owned()));
                let permit = ready!(waiting.as_mut().poll(cx));
                *reserving = None;
                let length = data.len().min(CHUNK);
                // Input to a process that has ended is dropped: the next read says what happened.
                if let Ok(permit) = permit {
                    permit.send(Input::Data(Bytes::copy_from_slice(&data[..length])));
                }
                Poll::Ready(Ok(length))
            }
        }
    }
}

impl AsyncRead for Stream {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let (stream, before) = (self.get_mut(), buffer.filled().len());
        match stream.carrier(cx)? {
            Carrier::Socket { socket, eager_reads } => {
                ready!(Pin::new(&mut *socket).poll_read(cx, buffer))?;
                if *eager_reads > 0 {
                    *eager_reads -= 1;
                    #[cfg(target_os = "linux")]
                    let _ = socket.set_quickack(true);
                }
            }
            Carrier::Process { process, unread, log, .. } => {
                while unread.is_empty() {
                    match ready!(process.output.poll_recv(cx)) {
                        Some(Output::Stdout(data)) => *unread = data,
                        Some(Output::Stderr(data)) => log.push(&data),
                        Some(Output::Lost(cause)) => return Poll::Ready(Err(io::Error::other(cause))),
                        Some(Output::Exit(status)) if status != 0 || !log.line().is_empty() => {
                            let cause = format!("the ProxyCommand ended with status {status}: {}", log.line());
                            return Poll::Ready(Err(io::Error::other(cause.trim_end_matches([':', ' ']))));
                        }
                        Some(Output::Exit(_)) | None => return Poll::Ready(Ok(())),
                    }
                }
                buffer.put_slice(&unread.split_to(unread.len().min(buffer.remaining())));
            }
        }
        stream.listen(&buffer.filled()[before..]);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
        let stream = self.get_mut();
        let written = stream.write(cx, data);
        stream.blocked.send_if_modified(|blocked| std::mem::replace(blocked, written.is_pending()) != *blocked);
        written
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// The drop that follows closes the stream. An error here would make russh forget why the connection ended.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
