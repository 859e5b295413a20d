//! A call that streams this process's own stdin and stdout: a shell, rsync's remote end, or a ProxyCommand.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};

use nix::fcntl::{FcntlArg, OFlag, fcntl};

use super::{Client, Host, Replies, answer, broker_gone};
use crate::broker::protocol::{Call, Outcome};
use crate::error::{Error, Result};
use crate::hop::Question;
use crate::lock;
use crate::process::CHUNK;
use crate::wire::frame::{self, Kind};

/// Unbuffered and blocking, whatever the parent made of it.
fn plain(stream: impl AsFd) -> io::Result<File> {
    let flags = OFlag::from_bits_retain(fcntl(&stream, FcntlArg::F_GETFL)?);
    fcntl(&stream, FcntlArg::F_SETFL(flags - OFlag::O_NONBLOCK))?;
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

fn window_size() -> Option<Vec<u8>> {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: TIOCGWINSZ writes one winsize.
    (unsafe { libc::ioctl(0, libc::TIOCGWINSZ, &mut size) } == 0).then(|| frame::window_size(size.ws_col, size.ws_row))
}

/// Passes on a change of the window's size whenever the wait for output is interrupted.
struct Resizing<'a, F> {
    host: &'a mut dyn Host,
    size: Option<Vec<u8>>,
    send: F,
}

impl<F: Fn(&[u8]) -> Result<()>> Host for Resizing<'_, F> {
    fn answer(&mut self, question: Question) -> Result<crate::hop::Reply> {
        self.host.answer(question)
    }

    fn interrupted(&mut self) -> Result<()> {
        if let Some(size) = self.size.as_ref().and_then(|old| window_size().filter(|new| new != old)) {
            (self.send)(&frame::encode(Kind::Resize, 0, &[&size]))?;
            self.size = Some(size);
        }
        self.host.interrupted()
    }
}

impl Client {
    /// Leaves a thread reading stdin, so the process should exit afterwards.
    pub fn stream(&mut self, call: &Call, host: &mut dyn Host) -> Result<Outcome> {
        let socket = self.open(call, &[])?;
        let writer = Arc::new(Mutex::new(socket.try_clone()?));
        let send = move |bytes: &[u8]| lock(&writer).write_all(bytes).map_err(broker_gone);
        let (mut stdin, mut stdout, mut stderr) = (plain(io::stdin())?, plain(io::stdout())?, plain(io::stderr())?);
        let feed = send.clone();
        let mut feeder = Some(move || {
            let mut piece = vec![0; CHUNK];
            while let Ok(size @ 1..) = stdin.read(&mut piece) {
                feed(&frame::encode(Kind::Data, 0, &[&piece[..size]]))?;
            }
            feed(&frame::encode(Kind::Eof, 0, &[]))
        });
        let mut host = Resizing { host, size: window_size(), send: send.clone() };
        let mut replies = Replies::new(&socket);
        loop {
            let frame = replies.next(&mut host)?;
            match frame.kind {
                // Input waits until now, so that it never stands in the way of an answer.
                Kind::Started => drop(feeder.take().map(std::thread::spawn)),
                Kind::Data => stdout.write_all(&frame.body)?,
                Kind::Stderr => stderr.write_all(&frame.body)?,
                Kind::Ask | Kind::Login => send(&answer(&frame, &mut host)?)?,
                Kind::Notice => host.notice(&String::from_utf8_lossy(&frame.body)),
                _ => return frame.document::<std::result::Result<Outcome, Error>>()?.0,
            }
        }
    }
}
