//! A login through the system's `ssh`: one private ControlMaster, and one `ssh` for each process.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{sleep, timeout};

use super::askpass::Askpass;
use super::config::Config;
use super::pacing::Door;
use super::text::{CHECK_ADDRESS, CHECK_CREDENTIALS, CHECK_HOST_KEY, Tail, forwarding_failed, one_line, os_error};
use super::{Dialer, Login, SSH_FAILED, Tunnel, arguments, connect, lock};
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
    /// False behind a wrapper that drops the options for a master. Each process is then a login of its own.
    shared: bool,
    log: Arc<Mutex<Tail>>,
    /// The master's exit status. It is stopped when this is dropped.
    status: watch::Receiver<Option<i32>>,
    sessions: Arc<Semaphore>,
    clients: AtomicU64,
}

impl Master {
    pub async fn start(
        dialer: &Dialer,
        login: &Login,
        config: &Config,
        arguments: Vec<String>,
        through: Option<&dyn Tunnel>,
        reason: String,
    ) -> Result<Arc<Self>> {
        let _turn = dialer.pacer.turn(door(config, through).await).await;
        let (report, status) = watch::channel(None);
        let mut master = Self {
            login: login.clone(),
            socket: dialer.new_path(),
            shared: true,
            log: Arc::default(),
            sessions: Arc::new(Semaphore::new(SESSIONS)),
            clients: AtomicU64::new(0),
            reason,
            arguments,
            status,
        };
        // The command is for wrappers, which expect one after the host. `-N` keeps ssh from running it.
        let options = ["ControlMaster=yes", "LogLevel=INFO"];
        let (process, _askpass) = master.run(true, &options, &["-N"], Some(b"true"), None)?;
        tokio::spawn(supervise(process, master.log.clone(), report));
        // ssh creates its control socket once it has logged in.
        let settled = async {
            while !master.socket.exists() && master.status.borrow().is_none() {
                sleep(Duration::from_millis(4)).await;
            }
        };
        if timeout(config.timeout * (config.attempts() + 4), settled).await.is_err() {
            let error = Error::unreachable("Connection timed out while ssh logged in");
            return Err(error.because(Cause::TimedOut).with_advice("check ansible_ssh_timeout"));
        }
        let status = *master.status.borrow();
        match status {
            None => *lock(&master.log) = Tail::default(),
            Some(0) => master.shared = false,
            Some(status) => return Err(failure(&master.cause(), status)),
        }
        Ok(Arc::new(master))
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
        command.args(&self.arguments).arg("-S").arg(self.socket.to_string_lossy().replace('%', "%%"));
        command.args(flags).args(["--", &self.login.host]).args(remote.map(OsStr::from_bytes));
        let directory = self.socket.with_extension(self.clients.fetch_add(1, Ordering::Relaxed).to_string());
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
        if self.shared {
            options.extend(["ClearAllForwardings=yes", "PermitLocalCommand=no"]);
        }
        if arguments::password(&self.login).is_none() {
            options.push("BatchMode=yes");
        }
        self.run(false, &options, flags, remote, terminal)
    }

    pub fn is_closed(&self) -> bool {
        self.shared && (self.status.borrow().is_some() || !self.socket.exists())
    }

    fn gone(&self) -> Error {
        Error::new(Kind::NotStarted, self.cause()).because(Cause::Lost)
    }

    fn cause(&self) -> String {
        let log = lock(&self.log).text().replace(arguments::password(&self.login).unwrap_or("\0"), "");
        let noise = |line: &&str| line.starts_with("debug") || line.starts_with("Warning: Permanently added");
        let cause = one_line(&log.lines().filter(|line| !noise(line)).collect::<Vec<_>>().join(" ").replace("@@", ""));
        if cause.is_empty() { "ssh ended".into() } else { cause }
    }

    /// `None` when this master takes no more sessions.
    pub fn spawn(self: &Arc<Self>, command: &[u8], terminal: Option<&Terminal>) -> Result<Option<Process>> {
        let slot = self.sessions.clone().try_acquire_owned().ok();
        if slot.is_none() && self.shared && !self.is_closed() {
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
            if !self.shared || log.text().contains("master session id") {
                break None;
            }
            match process.next().await {
                Output::Stderr(data) => log.push(&data),
                data @ Output::Stdout(_) => break Some(data),
                _ if self.has_ended().await => return Err(self.gone()),
                _ => {
                    let log = self.cause();
                    let cause = log.rsplit_once("open failed: ").map_or("open failed", |(_, cause)| cause);
                    let prohibited = cause.starts_with("administratively prohibited");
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
        timeout(LAG, self.status.clone().wait_for(Option::is_some)).await.is_ok()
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
async fn door(config: &Config, through: Option<&dyn Tunnel>) -> Door {
    let first_jump = config.list("proxyjump").next();
    match (through, first_jump.or(config.get("proxycommand"))) {
        (Some(tunnel), _) => Door::Tunnel(tunnel.id(), config.host().into(), config.port()),
        (None, Some(proxy)) => Door::Proxy(proxy.into()),
        (None, None) => match connect::addresses(config).await.as_deref() {
            Ok([address, ..]) => Door::Address(*address),
            _ => Door::Proxy(config.host().into()),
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
