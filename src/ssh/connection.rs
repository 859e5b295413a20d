//! One logged-in connection on russh.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use russh::client::Handle;
use russh::{ChannelOpenFailure, Disconnect};
use tokio::sync::{oneshot, watch};
use tokio::time::{sleep, timeout};

use super::dialer::Dial;
use super::handler::{Handler, State};
use super::identities::Files;
use super::known_hosts::KnownHosts;
use super::pacing::Turn;
use super::stream::{Heard, Stream};
use super::text::{CHECK_ADDRESS, forwarding_failed};
use super::{Failure, auth, channel, lock};
use crate::error::{Cause, Error, Kind, Result};
use crate::process::{Process, Terminal};

/// A connection that is closed this soon, with nothing said, has cost no wait to speak of.
const AT_ONCE: Duration = Duration::from_secs(1);
/// How long the server has for the messages that only tidy up.
const COURTESY: Duration = Duration::from_secs(1);

/// All that is decided before the first byte is sent.
pub struct Plan<'a> {
    pub dial: &'a Dial<'a>,
    pub files: Files,
    pub known: KnownHosts,
    pub settings: russh::client::Config,
}

pub struct Connection {
    handle: Arc<Handle<Handler>>,
    state: Arc<State>,
    environment: Vec<(String, String)>,
    forwards_agent: bool,
    wants_compression: bool,
    timeout: Duration,
    /// The server has answered since the login. Until then it may still be in PAM's session step.
    has_answered: Arc<AtomicBool>,
    /// When it logged in, until it has opened a session.
    unused_since: Mutex<Option<Instant>>,
    /// Channels that are open or being opened.
    channels: AtomicUsize,
    /// The server refused a session, and no channel has ended since.
    full: AtomicBool,
    /// The server refused a session while it had no other.
    spent: AtomicBool,
    /// The server left a request unanswered. Running processes go on, and nothing new starts.
    silent: AtomicBool,
    blocked: watch::Receiver<bool>,
    /// Dropped with the connection, which starts its orderly end.
    _alive: oneshot::Sender<()>,
}

/// One channel's hold on its connection.
pub struct Hold(Arc<Connection>);

impl Hold {
    fn new(connection: &Arc<Connection>) -> Self {
        connection.channels.fetch_add(1, Relaxed);
        Self(connection.clone())
    }

    pub fn is_alone(&self) -> bool {
        self.0.channels.load(Relaxed) == 1
    }

    pub fn cause(&self) -> String {
        self.0.state.cause()
    }

    /// Waits while russh is held up in a write. It reads nothing then, and if more input were queued
    /// when that write ends, it might go on writing and never see that the other side is answering.
    pub async fn writable(&self) {
        let _ = self.0.blocked.clone().wait_for(|blocked| !blocked).await;
    }

    /// Tells the connection that the server has room for another session.
    pub fn release(self) {
        self.0.full.store(false, Relaxed);
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.channels.fetch_sub(1, Relaxed);
    }
}

impl Connection {
    pub async fn establish(plan: Plan<'_>, mut stream: Stream, turn: Turn) -> std::result::Result<Arc<Self>, Failure> {
        let Plan { dial, files, known, settings } = plan;
        let (login, config, began) = (dial.login, dial.config, Instant::now());
        let broken = |error: Error| {
            let text = format!("connection to {} port {}: {error}", config.host(), config.port());
            Error::unreachable(text).because(error.cause).with_advice(CHECK_ADDRESS)
        };
        let timed_out =
            |step| broken(Error::unreachable(format!("Connection timed out during {step}")).because(Cause::TimedOut));
        let (lifeline, blocked, heard) = (stream.lifeline(), stream.blocked(), stream.heard());
        let state = Arc::new(State::default());
        let agent = config.forwarded_agent(login).filter(|_| !dial.is_jump);
        let handler = Handler::new(dial, state.clone(), known, agent.clone());

        let silence = async {
            sleep(config.timeout).await;
            let has_spoken = *heard.borrow() == Heard::Version;
            sleep(if has_spoken { dial.patience() - config.timeout } else { Duration::ZERO }).await;
            if has_spoken { "key exchange" } else { "banner exchange" }
        };
        let handshake = tokio::select! {
            handshake = russh::client::connect_stream(settings.into(), stream, handler) => handshake,
            step = silence => Err(timed_out(step))?,
        };
        let mut handle = handshake.map_err(|failure| match failure {
            Failure::Error(error) | Failure::Doubt(error) if error.kind == Kind::Unreachable => {
                // A server that hangs up on russh may like `ssh` better. One that is dead must not be waited for twice.
                // A ProxyCommand that fails may have sent a wrong password to its bastion.
                let soon = match *heard.borrow() {
                    Heard::Nothing => AT_ONCE * u32::from(dial.proxy_command().is_none()),
                    _ => config.timeout,
                };
                if began.elapsed() < soon { Failure::Doubt(broken(error)) } else { broken(error).into() }
            }
            failure => failure,
        })?;
        if let Some(binding) = handle.agent_session_binding().filter(|_| agent.is_some()) {
            let _ = state.binding.set(binding.clone());
        }
        let authenticated = timeout(dial.patience(), auth::authenticate(&mut handle, &state, dial, &files)).await;
        authenticated.map_err(|_| timed_out("authentication").with_advice("check ServerAliveInterval"))??;

        let handle = Arc::new(handle);
        let (alive, dropped) = oneshot::channel();
        let has_answered = Arc::new(AtomicBool::new(false));
        tokio::spawn(attend(handle.clone(), turn, has_answered.clone(), dropped, lifeline));
        Ok(Arc::new(Self {
            environment: config.environment(),
            forwards_agent: agent.is_some() && state.is_trusted(),
            wants_compression: config.is_on("compression"),
            timeout: config.timeout,
            has_answered,
            unused_since: Some(Instant::now()).into(),
            channels: AtomicUsize::new(0),
            full: AtomicBool::new(false),
            spent: AtomicBool::new(false),
            silent: AtomicBool::new(false),
            _alive: alive,
            blocked,
            handle,
            state,
        }))
    }

    pub fn is_closed(&self) -> bool {
        self.handle.is_closed() || self.silent.load(Relaxed)
    }

    /// Whether the server hung up just after the login, as one may that dislikes what russh sends then.
    pub fn was_turned_out(&self) -> bool {
        self.handle.is_closed() && lock(&self.unused_since).is_some_and(|since| since.elapsed() < AT_ONCE)
    }

    pub fn is_spent(&self) -> bool {
        self.spent.load(Relaxed)
    }

    pub fn wants_compression(&self) -> bool {
        self.wants_compression
    }

    /// `limit`, for a server that is past its login.
    fn patience(&self, limit: Duration) -> Duration {
        if self.has_answered.load(Relaxed) { limit } else { Duration::MAX }
    }

    /// A connection that does not answer counts as closed from then on.
    pub async fn answers(&self) -> bool {
        if !self.is_closed() && timeout(self.timeout, self.handle.send_ping()).await.is_err() {
            self.silent.store(true, Relaxed);
        }
        !self.is_closed()
    }

    fn gone(&self) -> Error {
        match self.silent.load(Relaxed) {
            true => Error::new(Kind::NotStarted, "Timeout, server not responding").because(Cause::Silent),
            false => Error::new(Kind::NotStarted, self.state.cause()).because(Cause::Lost),
        }
    }

    /// `None` when the server takes no more sessions on this connection.
    pub async fn spawn(self: &Arc<Self>, command: &[u8], terminal: Option<&Terminal>) -> Result<Option<Process>> {
        if self.is_closed() {
            return Err(self.gone());
        } else if self.full.load(Relaxed) {
            return Ok(None);
        }
        let hold = Hold::new(self);
        let limit = self.patience(self.timeout + 2 * channel::PATIENCE);
        let opened = match timeout(limit, self.handle.channel_open_session()).await {
            Ok(Ok(opened)) => opened,
            Ok(Err(russh::Error::ChannelOpenFailure(_))) => {
                self.full.store(!hold.is_alone(), Relaxed);
                self.spent.store(hold.is_alone(), Relaxed);
                return Ok(None);
            }
            failed => {
                self.silent.fetch_or(failed.is_err(), Relaxed);
                return Err(self.gone());
            }
        };
        *lock(&self.unused_since) = None;
        let request = channel::Request {
            command: command.into(),
            terminal: terminal.cloned(),
            environment: self.environment.clone(),
            forwards_agent: self.forwards_agent,
        };
        Ok(Some(channel::start(opened, hold, Some(request))))
    }

    pub async fn connect(self: &Arc<Self>, host: &str, port: u16) -> Result<Process> {
        if self.is_closed() {
            return Err(self.gone());
        }
        let hold = Hold::new(self);
        match self.handle.channel_open_direct_tcpip(host, port.into(), "127.0.0.1", 65535).await {
            Ok(opened) => Ok(channel::start(opened, hold, None)),
            Err(russh::Error::ChannelOpenFailure(reason)) => {
                // russh wakes us before it gives the server's words to the handler.
                tokio::task::yield_now().await;
                let prohibited = matches!(reason, ChannelOpenFailure::AdministrativelyProhibited);
                Err(forwarding_failed(host, port, prohibited, &lock(&self.state.refusal)))
            }
            Err(_) => Err(self.gone()),
        }
    }
}

/// Gives the turn back, and says goodbye once the connection is dropped.
async fn attend(
    handle: Arc<Handle<Handler>>,
    turn: Turn,
    has_answered: Arc<AtomicBool>,
    dropped: oneshot::Receiver<()>,
    mut lifeline: oneshot::Sender<()>,
) {
    // sshd counts a login towards MaxStartups until just after it reports success. Its next answer comes later.
    let first_answer = async {
        let mut ping = std::pin::pin!(handle.send_ping());
        let is_slow = timeout(COURTESY, &mut ping).await.is_err();
        drop(turn);
        if is_slow {
            let _ = ping.await;
        }
        has_answered.store(true, Relaxed);
        std::future::pending().await
    };
    tokio::select! {
        _ = dropped => {}
        () = first_answer => {}
    }
    let goodbye = async {
        let _ = handle.disconnect(Disconnect::ByApplication, "disconnected by user", "").await;
        lifeline.closed().await;
    };
    let _ = timeout(COURTESY, goodbye).await;
}
