//! One worker's connection to the broker: a call at a time.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use nix::unistd::Pid;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{Mutex, mpsc};
use tracing::Instrument;

use super::scratch::Scratch;
use super::{Broker, call, log};
use crate::error::{Error, Result};
use crate::hop::{Question, Reply, Worker};
use crate::ssh::Prompter;
use crate::wire::frame::{self, Decoder, Frame, Kind};

pub struct Peer {
    writer: Mutex<OwnedWriteHalf>,
    frames: Mutex<mpsc::Receiver<Frame>>,
    /// The worker has died while the controller lives, as at Ctrl-C.
    pub is_interrupted: AtomicBool,
}

pub async fn serve(broker: Arc<Broker>, socket: UnixStream) {
    let (reader, writer) = socket.into_split();
    let (received, frames) = mpsc::channel(4);
    let peer = Peer { writer: writer.into(), frames: frames.into(), is_interrupted: false.into() };
    let mut scratch = Scratch::default();
    let is_busy = AtomicBool::new(false);
    let calls = async {
        // What the last call reached stays in the tree, for a helper process that was told of it.
        let mut leases = Vec::new();
        while let Ok((request, blob)) = peer.next().await.and_then(|frame| frame.document()) {
            is_busy.store(true, Ordering::Relaxed);
            let (span, began) = (log::span(&request), Instant::now());
            let outcome =
                call::run(&broker, &peer, &mut scratch, &mut leases, request, blob).instrument(span.clone()).await;
            span.in_scope(|| log::ended(&outcome, began.elapsed()));
            is_busy.store(false, Ordering::Relaxed);
            peer.send(Kind::Exit, &frame::document(&outcome)).await;
        }
    };
    let leaving = async {
        let has_died = read(reader, &received).await != Ok(Parting::Timeout) && is_busy.load(Ordering::Relaxed);
        peer.is_interrupted.store(has_died && is_alive(broker.process), Ordering::Relaxed);
        has_died
    };
    let has_died = tokio::select! {
        () = calls => false,
        has_died = leaving => has_died,
    };
    // A task that runs on may need its files. Its agent removes them at its own end.
    if !has_died {
        scratch.remove_all().await;
    }
}

/// Workers die with the controller's main thread, which may be well before its last one ends.
fn is_alive(process: Pid) -> bool {
    match std::fs::read_to_string(format!("/proc/{process}/stat")) {
        Ok(stat) => stat.rsplit_once(") ").is_some_and(|(_, state)| !state.starts_with(['Z', 'X'])),
        Err(_) => nix::sys::signal::kill(process, None).is_ok(),
    }
}

#[derive(PartialEq)]
enum Parting {
    Closed,
    Timeout,
}

async fn read(mut reader: OwnedReadHalf, received: &mpsc::Sender<Frame>) -> Result<Parting> {
    let mut decoder = Decoder::new(frame::CONTROLLER_LIMIT);
    loop {
        while let Some(frame) = decoder.frame()? {
            if frame.kind == Kind::Cancel {
                return Ok(Parting::Timeout);
            }
            let _ = received.send(frame).await;
        }
        reader.readable().await?;
        decoder.buffer.reserve(64 * 1024);
        if reader.read_buf(&mut decoder.buffer).await? == 0 {
            return Ok(Parting::Closed);
        }
    }
}

impl Peer {
    pub async fn next(&self) -> Result<Frame> {
        self.frames.lock().await.recv().await.ok_or_else(|| Error::failed("the worker has gone"))
    }

    /// A worker that has gone is noticed by the reader.
    pub async fn send(&self, kind: Kind, body: &[u8]) {
        let _ = self.writer.lock().await.write_all(&frame::encode(kind, 0, &[body])).await;
    }
}

impl Worker for Peer {
    fn ask(&self, question: Question) -> Pin<Box<dyn Future<Output = Reply> + Send + '_>> {
        Box::pin(async move {
            self.send(Kind::Ask, &frame::document(&question)).await;
            self.next().await?.document::<Reply>()?.0
        })
    }
}

impl Prompter for Peer {
    fn run(&self, command: Vec<String>) -> Pin<Box<dyn Future<Output = Result<i32>> + Send + '_>> {
        Box::pin(async move {
            self.send(Kind::Login, &frame::document(&command)).await;
            Ok(self.next().await?.document()?.0)
        })
    }
}
