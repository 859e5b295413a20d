//! Reads a new process up to a marker, so that what a login or a become command prints is never taken for a result.

use bytes::{Bytes, BytesMut};
use memchr::memmem;

use crate::process::{Driver, Output, Process};

/// How much may come before a marker.
pub const MAX_NOISE: usize = 1024 * 1024;

/// A line that no one else prints. Its command holds it in two pieces, so an error that quotes the command is no match.
pub struct Marker {
    pub stem: String,
}

impl Marker {
    pub fn new() -> Self {
        use std::hash::{BuildHasher, RandomState};
        Self { stem: format!("hopstack-{:016x}", RandomState::new().hash_one(0)) }
    }

    /// For an agent, whose command line then has its relay's token as well as its own.
    pub fn beneath(token: &str) -> Self {
        let token: String = token.chars().filter(char::is_ascii_hexdigit).take(16).collect();
        Self { stem: format!("{}-{token}", Self::new().stem) }
    }

    pub fn echo(&self, also_on_stderr: bool) -> String {
        let echo = format!("echo {}\":\"", self.stem);
        if also_on_stderr { format!("{echo}; {echo} >&2; ") } else { format!("{echo}; ") }
    }

    /// Takes the marker's line and all before it out of `buffer`, and returns the rest of that line.
    pub fn take(&self, buffer: &mut BytesMut) -> Option<String> {
        let start = memmem::find(buffer, format!("{}:", self.stem).as_bytes())? + self.stem.len() + 1;
        let end = start + memchr::memchr(b'\n', &buffer[start..])?;
        Some(String::from_utf8_lossy(&buffer.split_to(end + 1)[start..]).into_owned())
    }
}

/// A process, and the output that has been read from it and not yet used.
pub struct Greeting {
    pub process: Process,
    pub stdout: BytesMut,
    pub stderr: BytesMut,
}

impl Greeting {
    pub fn new(process: Process) -> Self {
        Self { process, stdout: BytesMut::new(), stderr: BytesMut::new() }
    }

    /// Reads one more piece. `Some` is the process's last event.
    pub async fn read(&mut self) -> Option<Output> {
        if self.stdout.len() + self.stderr.len() > MAX_NOISE {
            return Some(Output::Lost(format!("it printed over {MAX_NOISE} bytes while starting")));
        }
        match self.process.next().await {
            Output::Stdout(data) => self.stdout.extend_from_slice(&data),
            Output::Stderr(data) => self.stderr.extend_from_slice(&data),
            last => return Some(last),
        }
        None
    }

    /// The end of what it printed, on one line, for an error message.
    pub fn said(&self) -> String {
        let both = [&self.stdout[..], b"\n", &self.stderr[..]].concat();
        String::from_utf8_lossy(&both[both.len().saturating_sub(1000)..])
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// The process, with the unused output put back in front.
    pub fn into_process(self) -> Process {
        let Self { process, stdout, stderr } = self;
        if stdout.is_empty() && stderr.is_empty() {
            return process;
        }
        let Process { input, output: mut rest } = process;
        let (Process { output: replayed, .. }, Driver { output, .. }) = Process::new();
        let unused = [(Output::Stdout as fn(Bytes) -> Output, stdout), (Output::Stderr, stderr)];
        tokio::spawn(async move {
            for (event, data) in unused.into_iter().filter(|(_, data)| !data.is_empty()) {
                let _ = output.send(event(data.freeze())).await;
            }
            while let Some(next) = tokio::select! { next = rest.recv() => next, () = output.closed() => None } {
                let _ = output.send(next).await;
            }
        });
        Process { input, output: replayed }
    }
}
