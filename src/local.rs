//! Processes on the controller.

use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::time::Duration;

use bytes::BytesMut;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::process::{CHUNK, Driver, Input, Output, Process, Terminal};

/// How long a dropped helper has after the end of its input, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);

/// Starts a helper of ours, such as `ssh`, which is killed if it outlasts its [`Process`].
pub fn spawn(command: Command, terminal: Option<&Terminal>) -> std::io::Result<Process> {
    start(command, terminal, &[Signal::SIGTERM, Signal::SIGKILL])
}

/// Starts a task or an agent, which ends in its own time.
pub fn spawn_task(command: Command, terminal: Option<&Terminal>) -> std::io::Result<Process> {
    start(command, terminal, &[])
}

/// In a session of its own, on pipes or on a new terminal.
fn start(mut command: Command, terminal: Option<&Terminal>, ending: &'static [Signal]) -> std::io::Result<Process> {
    let master = match terminal {
        Some(terminal) => Some(attach_terminal(&mut command, terminal)?),
        None => {
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
            None
        }
    };
    let has_terminal = master.is_some();
    // SAFETY: setsid and ioctl are async-signal-safe, and the closure allocates nothing.
    unsafe {
        command.pre_exec(move || {
            nix::unistd::setsid()?;
            if has_terminal && libc::ioctl(0, libc::TIOCSCTTY as _, 0) < 0 {
                return Err(std::io::Error::last_os_error());
            }
            Ok(())
        });
    }
    let mut child = command.spawn()?;
    let (process, driver) = Process::new();
    let pipes = match master {
        Some(master) => Pipes {
            stdin: Some(Box::new(pipe::Sender::from_owned_fd_unchecked(master.try_clone()?)?)),
            stdout: Some(Box::new(pipe::Receiver::from_owned_fd_unchecked(master.try_clone()?)?)),
            stderr: None,
            master: Some(master),
        },
        None => Pipes {
            stdin: child.stdin.take().map(|pipe| Box::new(pipe) as _),
            stdout: child.stdout.take().map(|pipe| Box::new(pipe) as _),
            stderr: child.stderr.take().map(|pipe| Box::new(pipe) as _),
            master: None,
        },
    };
    tokio::spawn(drive(child, pipes, driver, ending));
    Ok(process)
}

struct Pipes {
    stdin: Option<Box<dyn AsyncWrite + Send + Unpin>>,
    stdout: Option<Box<dyn AsyncRead + Send + Unpin>>,
    stderr: Option<Box<dyn AsyncRead + Send + Unpin>>,
    master: Option<OwnedFd>,
}

fn window(columns: u16, rows: u16) -> libc::winsize {
    libc::winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }
}

fn attach_terminal(command: &mut Command, terminal: &Terminal) -> std::io::Result<OwnedFd> {
    use nix::fcntl::{FcntlArg, OFlag, fcntl};
    let pty = nix::pty::openpty(&window(terminal.columns, terminal.rows), None)?;
    command.stdin(pty.slave.try_clone()?).stdout(pty.slave.try_clone()?).stderr(pty.slave.try_clone()?);
    command.env("TERM", &terminal.name);
    fcntl(&pty.master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    // Unlike openpty's own descriptors, a clone closes on exec.
    pty.master.try_clone()
}

async fn drive(mut child: Child, pipes: Pipes, Driver { input, output }: Driver, ending: &[Signal]) {
    let group = child.id().map(|pid| Pid::from_raw(pid as i32));
    let feeding = async {
        feed(input, pipes.stdin, pipes.master, group).await;
        std::future::pending().await
    };
    let finishing = async {
        tokio::join!(drain(pipes.stdout, Output::Stdout, &output), drain(pipes.stderr, Output::Stderr, &output));
        child.wait().await
    };
    let status = tokio::select! {
        status = finishing => Some(status),
        () = output.closed() => None,
        () = feeding => None,
    };
    if let Some(status) = status {
        use std::os::unix::process::ExitStatusExt;
        let last = match status {
            Ok(status) => Output::Exit(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))),
            Err(error) => Output::Lost(error.to_string()),
        };
        let _ = output.send(last).await;
        return;
    }
    for &signal in ending {
        if timeout(GRACE, child.wait()).await.is_ok() {
            return;
        }
        let _ = group.map(|group| killpg(group, signal));
    }
}

async fn feed(
    mut input: mpsc::Receiver<Input>,
    mut stdin: Option<Box<dyn AsyncWrite + Send + Unpin>>,
    master: Option<OwnedFd>,
    group: Option<Pid>,
) {
    while let Some(next) = input.recv().await {
        match (next, &mut stdin, &master) {
            (Input::Data(data), Some(pipe), _) => {
                let written = pipe.write_all(&data).await;
                stdin = stdin.filter(|_| written.is_ok());
            }
            (Input::Eof, _, _) => stdin = None,
            (Input::Interrupt, _, _) => drop(group.map(|group| killpg(group, Signal::SIGTERM))),
            (Input::Resize { columns, rows }, _, Some(master)) => {
                use std::os::fd::AsRawFd;
                // SAFETY: `master` is open, and TIOCSWINSZ reads one winsize.
                unsafe { libc::ioctl(master.as_raw_fd(), libc::TIOCSWINSZ, &window(columns, rows)) };
            }
            _ => {}
        }
    }
}

async fn drain(
    pipe: Option<Box<dyn AsyncRead + Send + Unpin>>,
    event: fn(bytes::Bytes) -> Output,
    output: &mpsc::Sender<Output>,
) {
    let Some(mut pipe) = pipe else { return };
    let mut buffer = BytesMut::new();
    loop {
        buffer.reserve(CHUNK / 4);
        // A terminal's master reports its end as an error.
        if pipe.read_buf(&mut buffer).await.unwrap_or(0) == 0
            || output.send(event(buffer.split().freeze())).await.is_err()
        {
            return;
        }
    }
}
