//! A running process or an open socket, wherever it is. Every hop starts the next one as a [`Process`].

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

/// The most that one piece of input or output should carry.
pub const CHUNK: usize = 128 * 1024;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terminal {
    /// The value for `TERM`.
    pub name: String,
    pub columns: u16,
    pub rows: u16,
}

#[derive(Debug)]
pub enum Input {
    Data(Bytes),
    Eof,
    Resize {
        columns: u16,
        rows: u16,
    },
    /// Ends a process that is on the controller, or that an agent runs.
    Interrupt,
    /// Asks the agent that runs this process to write code of its own to it. Only agents are asked.
    Lend(Bytes),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Output {
    Stdout(Bytes),
    Stderr(Bytes),
    /// The last event, after all output: the exit status, 128 + N for signal N (255 over SSH), 0 for a socket.
    Exit(i32),
    /// The last event when the way to the process broke, with the cause.
    Lost(String),
}

/// Both channels are bounded, so a slow reader slows the writer. Dropping `output` closes the
/// process's pipes or its terminal, and leaves it to end by itself.
#[derive(Debug)]
pub struct Process {
    pub input: mpsc::Sender<Input>,
    pub output: mpsc::Receiver<Output>,
}

/// The side of a [`Process`] that a transport drives.
pub struct Driver {
    pub input: mpsc::Receiver<Input>,
    pub output: mpsc::Sender<Output>,
}

impl Process {
    pub fn new() -> (Self, Driver) {
        let (input, from_user) = mpsc::channel(4);
        let (to_user, output) = mpsc::channel(4);
        (Self { input, output }, Driver { input: from_user, output: to_user })
    }

    /// Input to a process that has ended is dropped: its output says what happened.
    pub async fn send(&self, input: Input) {
        let _ = self.input.send(input).await;
    }

    pub async fn next(&mut self) -> Output {
        self.output.recv().await.unwrap_or_else(|| Output::Lost("the connection closed".into()))
    }
}
