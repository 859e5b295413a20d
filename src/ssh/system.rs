//! A login through the system's `ssh`: one ControlMaster, and one `ssh` for each process.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{sleep, timeout};

use super::askpass::Askpass;
use super::dialer::Dial;
use super::pacing::Door;
use super::text::{CHECK_ADDRESS, CHECK_CREDENTIALS, CHECK_HOST_KEY, Tail, forwarding_failed, one_line, os_error};
use super::{Login, SSH_FAILED, arguments, connect, control, lock, support};
use crate::error::{Cause, Error, Kind, Result};
use crate::local;
use crate::process::{Driver, Output, Process, Terminal};

/// Runs its arguments, and ends their process group when stdin closes, as it does however the broker dies.
const WATCHDOG: &str = r#"exec 3<&0; { read -r _ <&3; kill 0; } >/dev/null 2>&1 & exec "$@" </dev/null 3<&-"#;
/// The default `MaxSessions`. Where sshd allows fewer, `ssh` logs in again for each process that is refused.
const SESSIONS: usize = 10;
/// How long a master's end or its log may trail what one of its clients saw.
const LAG: Duration = Duration::from_millis(250);

pub struct Master {
    /// Why russh is not used.
    pub reason: String,
    login: Login,
    arguments: Vec<String>,
    socket: PathBuf,
    life: Life,
    /// What our own master has printed.
    log: Arc<Mutex<Tail>>,
    sessions: Arc<Semaphore>,
    /// Each client has a directory beside this path for its password.
    private: PathBuf,
    clients: AtomicU64,
}

enum Life {
    /// With the master's exit status. It is stopped when this is dropped.
    Ours(watch::Receiver<Option<i32>>),
    /// It was open already, or has been left to `ControlPersist`.
    Detached,
    /// A wrapper has dropped the options for a master, or the server has hung up. Each process is a login of its own.
    Absent,
}

impl Master {
    pub async fn start(dial: &Dial<'_>, arguments: Vec<String>, reason: String) -> Result<Arc<Self>> {
        let private = dial.dialer.new_path();
        let mut master = Self {
            login: dial.login.clone(),
            socket: private.clone(),
            life: Life::Detached,
            log: Arc::default(),
            sessions: Arc::new(Semaphore::new(SESSIONS)),
            clients: AtomicU64::new(0),
            private,
            reason,
            arguments,
        };
        if let Some(socket) = control::open_socket(dial.config).filter(|_| dial.through.is_none()) {
            return Ok(Arc::new(Self { socket, ..master }));
        }
        let _turn = dial.dialer.pacer.turn(door(dial).await).await;
        let needs_a_command = control::needs_a_command(dial, &master.arguments).await;
        if dial.prompter.is_some() || needs_a_command {
            let runs_command = needs_a_command || support::is_wrapped(dial.login);
            let left = control::leave_master(dial, &master.arguments, runs_command).await?;
            master.socket = left.map_err(|(log, status)| failure(&master.summary(&log), status))?;
            master.life = if master.socket.exists() { Life::Detached } else { Life::Absent };
        } else {
            master.life = master.start_own(dial).await?;
        }
        Ok(Arc::new(master))
    }

    async fn start_own(&self, dial: &Dial<'_>) -> Result<Life> {
        let (report, status) = watch::channel(None);
        // The command is for wrappers, which expect one after the host. `-N` keeps ssh from running it.
        let options = ["ControlMaster=yes", "LogLevel=INFO"];
        let (process, _askpass) = self.run(true, &options, &["-N"], Some(b"true"), None)?;
        tokio::spawn(supervise(process, self.log.clone(), report));
        // ssh creates its control socket once it has logged in.
        let settled = async {
            while !self.socket.exists() && status.borrow().is_none() {
                sleep(Duration::from_millis(4)).await;
            }
        };
        if timeout(dial.patience().saturating_mul(dial.config.attempts() + 2), settled).await.is_err() {
            let error = Error::unreachable("Connection timed out while ssh logged in");
            return Err(error.because(Cause::TimedOut).with_advice("check ServerAliveInterval"));
        }
        let ended = *status.borrow();
        match ended {
            None => *lock(&self.log) = Tail::default(),
            Some(0) => return Ok(Life::Absent),
            Some(status) => return Err(failure(&self.cause(), status)),
        }
        Ok(Life::Ours(status))
    }

    /// Whether it is at the user's own `ControlPath`.
    pub fn is_the_users(&self) -> bool {
        matches!(self.life, Life::Detached) && self.socket.parent() != self.private.parent()
    }

    fn is_shared(&self) -> bool {
        !matches!(self.life, Life::Absent)
    }

    /// `options` override the user's by coming first, and `flags` by coming last.
    fn run(
        &self,
        watched: bool,
        options: &[&str],
        flags: &[&str],
        remote: Option<&[u8]>,
        terminal: Option<&Terminal>,
    ) -> Result<(Process, Option<Askpass>)> {
        let ssh = arguments::executable(&self.login);
        let mut command = arguments::command(if watched { "/bin/sh" } else { ssh }, &self.login);
        if watched {
            command.args(["-c", WATCHDOG, "hopstack", ssh]);
        }
        for option in options.iter().chain(&["ControlPersist=no"]) {
            command.args(["-o", option]);
        }
        command.args(&self.arguments).arg("-S").arg(arguments::literal(&self.socket));
        command.args(flags).args(["--", &self.login.host]).args(remote.map(OsStr::from_bytes));
        let directory = self.private.with_extension(self.clients.fetch_add(1, Ordering::Relaxed).to_string());
        let started = Askpass::offer(&self.login, &mut command, &directory)
            .and_then(|askpass| Ok((local::spawn(command, terminal)?, askpass)));
        started.map_err(|error| Error::failed(format!("cannot run {ssh}: {}", os_error(&error))))
    }

    fn client(
        &self,
        flags: &[&str],
        remote: Option<&[u8]>,
        terminal: Option<&Terminal>,
    ) -> Result<(Process, Option<Askpass>)> {
        if self.is_closed() {
            return Err(self.gone());
        }
        let mut options = vec!["ControlMaster=no", "EscapeChar=none"];
        if self.is_shared() {
            options.extend(["ClearAllForwardings=yes", "PermitLocalCommand=no"]);
        }
        if arguments::password(&self.login).is_none() {
            options.push("BatchMode=yes");
        }
        self.run(false, &options, flags, remote, terminal)
    }

    pub fn is_closed(&self) -> bool {
        match &self.life {
            Life::Ours(status) => status.borrow().is_some() || !self.socket.exists(),
            Life::Detached => UnixStream::connect(&self.socket).is_err(),
            Life::Absent => false,
        }
    }

    fn gone(&self) -> Error {
        Error::new(Kind::NotStarted, self.cause()).because(Cause::Lost)
    }

    fn cause(&self) -> String {
        self.summary(&lock(&self.log))
    }

    fn summary(&self, log: &Tail) -> String {
        let log = log.text().replace(arguments::password(&self.login).unwrap_or("\0"), "");
        let noise = |line: &&str| line.starts_with("debug") || line.starts_with("Warning: Permanently added");
        let cause = one_line(&log.lines().filter(|line| !noise(line)).collect::<Vec<_>>().join(" ").replace("@@", ""));
        if cause.is_empty() { "ssh ended".into() } else { cause }
    }

    /// `None` when this master takes no more sessions.
    pub fn spawn(self: &Arc<Self>, command: &[u8], terminal: Option<&Terminal>) -> Result<Option<Process>> {
        let slot = self.sessions.clone().try_acquire_owned().ok();
        if slot.is_none() && matches!(self.life, Life::Ours(_)) && !self.is_closed() {
            return Ok(None);
        }
        let flags = ["-q", if terminal.is_some() { "-tt" } else { "-T" }];
        let (process, askpass) = self.client(&flags, Some(command), terminal)?;
        let role = if terminal.is_some() { Role::Terminal } else { Role::Command };
        Ok(Some(self.relay(process, role, None, (askpass, slot))))
    }

    pub async fn connect(self: &Arc<Self>, host: &str, port: u16) -> Result<Process> {
        let (mut process, askpass) = self.client(&["-v", "-W", &format!("[{host}]:{port}")], None, None)?;
        // Only ssh's debug output tells that the far side has accepted, if the peer does not speak first.
        let mut log = Tail::default();
        let first = loop {
            if !self.is_shared() || log.text().contains("master session id") {
                break None;
            }
            match process.next().await {
                Output::Stderr(data) => log.push(&data),
                data @ Output::Stdout(_) => break Some(data),
                _ if self.has_ended().await => return Err(self.gone()),
                _ => {
                    let log = self.cause();
                    let cause = log.rsplit_once("open failed: ").map_or("open failed", |(_, cause)| cause);
                    // Only the master is told why, so another's may have been refused.
                    let prohibited =
                        cause.starts_with("administratively prohibited") || matches!(self.life, Life::Detached);
                    return Err(forwarding_failed(
                        host,
                        port,
                        prohibited,
                        cause.trim_start_matches("connect failed: "),
                    ));
                }
            }
        };
        Ok(self.relay(process, Role::Socket, first, (askpass, None)))
    }

    async fn has_ended(&self) -> bool {
        match &self.life {
            Life::Ours(status) => timeout(LAG, status.clone().wait_for(Option::is_some)).await.is_ok(),
            _ => self.is_closed(),
        }
    }

    /// Keeps the master and `held` for as long as `inner` runs, and tells a lost connection from an exit status.
    fn relay(self: &Arc<Self>, inner: Process, role: Role, first: Option<Output>, held: Held) -> Process {
        let (master, Process { input: to_ssh, output: mut from_ssh }) = (self.clone(), inner);
        let (process, Driver { mut input, output }) = Process::new();
        let spoke = tokio::sync::Notify::new();
        tokio::spawn(async move {
            let feeding = async {
                if role == Role::Terminal {
                    // Until ssh has made its terminal raw, that would echo and edit the input.
                    let _ = timeout(Duration::from_secs(1), spoke.notified()).await;
                }
                while let Some(next) = input.recv().await {
                    let _ = to_ssh.send(next).await;
                }
                drop(to_ssh);
                output.closed().await;
            };
            let reading = async {
                let mut next = first;
                while let Some(event) = if next.is_some() { next.take() } else { from_ssh.recv().await } {
                    spoke.notify_one();
                    let event = match event {
                        Output::Stderr(_) if role == Role::Socket => continue,
                        Output::Exit(SSH_FAILED) if master.has_ended().await => Output::Lost(master.cause()),
                        Output::Exit(_) if role == Role::Socket && master.is_closed() => Output::Lost(master.cause()),
                        event => event,
                    };
                    let _ = output.send(event).await;
                }
            };
            tokio::select! {
                () = reading => {}
                () = feeding => {}
                () = output.closed() => {}
            }
            drop(held);
        });
        process
    }
}

type Held = (Option<Askpass>, Option<OwnedSemaphorePermit>);

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Command,
    Terminal,
    Socket,
}

/// The first server that this login reaches.
async fn door(&Dial { config, through, .. }: &Dial<'_>) -> Door {
    let (host, port) = (config.host().into(), config.port());
    match (through, config.list("proxyjump").next(), config.get("proxycommand")) {
        (Some(tunnel), ..) => Door::Tunnel(tunnel.id(), host, port),
        (None, Some(jump), _) => Door::Proxy(jump.into()),
        (None, None, Some(template)) => Door::Jump(template.into(), host, port),
        (None, None, None) => match connect::addresses(config).await.as_deref() {
            Ok([address, ..]) => Door::Address(*address),
            _ => Door::Proxy(host),
        },
    }
}

/// Keeps the master's log and reports its end. Stops it once nobody listens.
async fn supervise(mut process: Process, log: Arc<Mutex<Tail>>, report: watch::Sender<Option<i32>>) {
    let status = loop {
        tokio::select! {
            () = report.closed() => return,
            event = process.next() => match event {
                Output::Stdout(data) | Output::Stderr(data) => lock(&log).push(&data),
                Output::Exit(status) => break status,
                Output::Lost(_) => break SSH_FAILED,
            },
        }
    };
    let _ = report.send(Some(status));
}

/// The error for a master that ended without logging in. What `ssh` printed is all that tells why.
fn failure(printed: &str, status: i32) -> Error {
    let says = |words| printed.contains(words);
    let (kind, cause, advice) = match status {
        126 | 127 => (Kind::Failed, Cause::Other, "check ansible_ssh_executable"),
        _ if says("Host key verification failed") => (Kind::Refused, Cause::HostKey, CHECK_HOST_KEY),
        _ if says("Permission denied (") => (Kind::Refused, Cause::Credentials, CHECK_CREDENTIALS),
        _ if says("Too many authentication failures") => (Kind::Refused, Cause::Credentials, CHECK_CREDENTIALS),
        _ if says("Unable to negotiate") => (Kind::Refused, Cause::Other, "check ansible_ssh_common_args"),
        _ if says("timed out") => (Kind::Unreachable, Cause::TimedOut, CHECK_ADDRESS),
        _ => (Kind::Unreachable, Cause::Other, CHECK_ADDRESS),
    };
    Error::new(kind, printed).because(cause).with_advice(advice)
}
