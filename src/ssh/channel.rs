//! A russh channel as a [`Process`].
//!
//! russh grants the server more window as soon as data arrives, and stops the whole connection while
//! any channel is unread. So the only brake is one that all channels feel. Output that its reader has
//! not taken waits in a backlog, whose size decides how long that reader may hold the connection up.

use std::collections::VecDeque;
use std::time::Duration;

use russh::client::Msg;
use russh::{Channel, ChannelMsg, ChannelReadHalf, ChannelWriteHalf};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};

use super::connection::Hold;
use crate::process::{Driver, Input, Output, Process, Terminal};

/// Above this backlog the connection waits for the reader, but for no longer than `PAUSE` at a time.
const SMALL_BACKLOG: usize = 1 << 20;
const PAUSE: Duration = Duration::from_millis(20);
/// At this backlog the connection waits. If it has other channels, a reader that takes nothing for
/// `PATIENCE` loses its own.
const FULL_BACKLOG: usize = 32 << 20;
pub const PATIENCE: Duration = Duration::from_secs(3);
/// What an entry of the backlog costs besides its data.
const OVERHEAD: usize = 128;
/// russh encrypts all that is queued in one go, and keeps a buffer of that size for as long as the
/// connection lives. So input goes to it in pieces of sshd's largest packet, and it gets a turn after each.
const PIECE: usize = 32 << 10;

pub struct Request {
    pub command: Vec<u8>,
    pub terminal: Option<Terminal>,
    pub environment: Vec<(String, String)>,
    pub forwards_agent: bool,
}

/// Runs `request` on a session channel, or relays a TCP channel if there is none.
pub fn start(channel: Channel<Msg>, hold: Hold, request: Option<Request>) -> Process {
    let (process, Driver { input, output }) = Process::new();
    tokio::spawn(async move {
        let (reader, writer) = channel.split();
        let is_socket = request.is_none();
        let mut backlog = Backlog::default();
        let feeding = async {
            // A failure to write is the end of the connection, which the reader reports.
            let _ = feed(&writer, &hold, request, input).await;
            std::future::pending().await
        };
        let last = tokio::select! {
            last = receive(reader, &output, &mut backlog, &hold, is_socket) => last,
            never = feeding => never,
        };
        let _ = timeout(PATIENCE, writer.close()).await;
        drop(writer);
        hold.release();
        for event in backlog.events.into_iter().chain(last) {
            if output.send(event).await.is_err() {
                break;
            }
        }
    });
    process
}

async fn feed(
    writer: &ChannelWriteHalf<Msg>,
    hold: &Hold,
    request: Option<Request>,
    mut input: mpsc::Receiver<Input>,
) -> Result<(), russh::Error> {
    // Nothing here waits for a reply, so the command and its first input share one round trip.
    if let Some(Request { command, terminal, environment, forwards_agent }) = request {
        if forwards_agent {
            writer.agent_forward(false).await?;
        }
        if let Some(Terminal { name, columns, rows }) = terminal {
            writer.request_pty(false, &name, columns.into(), rows.into(), 0, 0, &[]).await?;
        }
        for (name, value) in environment {
            writer.set_env(false, name, value).await?;
        }
        writer.exec(true, command).await?;
    }
    let mut open = true;
    while let Some(next) = input.recv().await {
        match next {
            Input::Data(mut data) if open => {
                while !data.is_empty() {
                    hold.writable().await;
                    writer.data_bytes(data.split_to(data.len().min(PIECE))).await?;
                    tokio::task::yield_now().await;
                }
            }
            Input::Eof if std::mem::take(&mut open) => writer.eof().await?,
            Input::Resize { columns, rows } => writer.window_change(columns.into(), rows.into(), 0, 0).await?,
            _ => {}
        }
    }
    if open { writer.eof().await } else { Ok(()) }
}

#[derive(Default)]
struct Backlog {
    events: VecDeque<Output>,
    size: usize,
}

impl Backlog {
    fn cost(event: &Output) -> usize {
        OVERHEAD + if let Output::Stdout(data) | Output::Stderr(data) = event { data.len() } else { 0 }
    }

    fn push(&mut self, event: Output) {
        self.size += Self::cost(&event);
        self.events.push_back(event);
    }

    fn pop(&mut self) -> Option<Output> {
        self.events.pop_front().inspect(|event| self.size -= Self::cost(event))
    }
}

/// Relays output until the channel ends. Returns the last event, or `None` if nobody is left to read it.
async fn receive(
    mut reader: ChannelReadHalf,
    output: &mpsc::Sender<Output>,
    backlog: &mut Backlog,
    hold: &Hold,
    is_socket: bool,
) -> Option<Output> {
    let mut status = None;
    let mut taken = Instant::now();
    loop {
        let full = backlog.size >= FULL_BACKLOG;
        let waits = full || backlog.size >= SMALL_BACKLOG && taken.elapsed() < PAUSE;
        tokio::select! {
            biased;
            permit = output.reserve(), if backlog.size > 0 => {
                permit.ok()?.send(backlog.pop()?);
                taken = Instant::now();
            }
            () = output.closed() => return None,
            () = async { sleep_until(if full { Instant::now() + PATIENCE } else { taken + PAUSE }).await }, if waits => {
                if full && !hold.is_alone() {
                    return Some(Output::Lost(format!("{} MiB of output were not read", FULL_BACKLOG >> 20)));
                }
            }
            message = reader.wait(), if !waits => match message {
                Some(ChannelMsg::Data { data }) => backlog.push(Output::Stdout(data)),
                Some(ChannelMsg::ExtendedData { data, .. }) => backlog.push(Output::Stderr(data)),
                Some(ChannelMsg::ExitStatus { exit_status }) => status = Some(exit_status as i32),
                Some(ChannelMsg::ExitSignal { .. }) => status = Some(super::SSH_FAILED),
                Some(ChannelMsg::Eof | ChannelMsg::Close) if is_socket => return Some(Output::Exit(0)),
                Some(ChannelMsg::Failure) => return Some(Output::Lost("the server refused to run the command".into())),
                Some(ChannelMsg::Close) => {
                    return Some(status.map_or(Output::Lost("the server gave no exit status".into()), Output::Exit));
                }
                Some(_) => {}
                None => return Some(Output::Lost(hold.cause())),
            },
        }
    }
}
