//! One logged-in connection on russh.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use russh::client::Handle;
use russh::{ChannelOpenFailure, Disconnect};
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;

use super::config::Config;
use super::handler::{Handler, State};
use super::identities::Files;
use super::known_hosts::KnownHosts;
use super::pacing::Turn;
use super::stream::Stream;
use super::text::{CHECK_ADDRESS, forwarding_failed};
use super::{Failure, Login, auth, channel, lock};
use crate::error::{Cause, Error, Kind, Result};
use crate::process::{Process, Terminal};

/// Authentication gets this many times `ConnectTimeout`: PAM, DNS and an agent that asks its user are all slow.
const AUTH_TIMEOUTS: u32 = 3;
/// How long the server has for the messages that only tidy up.
const COURTESY: Duration = Duration::from_secs(1);

/// All that is decided before the first byte is sent.
pub struct Plan<'a> {
    pub login: &'a Login,
    pub config: &'a Config,
    pub files: Files,
    pub known: KnownHosts,
    pub settings: russh::client::Config,
    pub is_jump: bool,
}

pub struct Connection {
    handle: Arc<Handle<Handler>>,
    state: Arc<State>,
    environment: Vec<(String, String)>,
    forwards_agent: bool,
    timeout: Duration,
    /// Channels that are open or being opened.
    channels: AtomicUsize,
    /// The server refused a session, and no channel has ended since.
    full: AtomicBool,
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
        let Plan { login, config, files, known, settings, is_jump } = plan;
        let broken = |cause, text: &str, advice| {
            let text = format!("connection to {} port {}: {text}", config.host(), config.port());
            Error::unreachable(text).because(cause).with_advice(advice)
        };
        let (lifeline, blocked) = (stream.lifeline(), stream.blocked());
        let state = Arc::new(State::default());
        let agent = config.forwarded_agent(login).filter(|_| !is_jump);
        let handler = Handler::new(state.clone(), known, agent.clone());
        let mut handle =
            match timeout(config.timeout, russh::client::connect_stream(settings.into(), stream, handler)).await {
                Ok(Err(Failure::Error(error))) if error.kind == Kind::Unreachable => {
                    Err(broken(error.cause, &error.to_string(), CHECK_ADDRESS))?
                }
                Ok(handshake) => handshake?,
                Err(_) => {
                    Err(broken(Cause::TimedOut, "Connection timed out during banner or key exchange", CHECK_ADDRESS))?
                }
            };
        if let Some(binding) = handle.agent_session_binding().filter(|_| agent.is_some()) {
            let _ = state.binding.set(binding.clone());
        }
        timeout(config.timeout * AUTH_TIMEOUTS, auth::authenticate(&mut handle, &state, login, config, &files))
            .await
            .map_err(|_| {
                broken(Cause::TimedOut, "Connection timed out during authentication", "check ansible_ssh_timeout")
            })??;

        let handle = Arc::new(handle);
        let (alive, dropped) = oneshot::channel();
        tokio::spawn(attend(handle.clone(), turn, dropped, lifeline));
        Ok(Arc::new(Self {
            environment: config.environment(),
            forwards_agent: agent.is_some() && state.is_trusted(),
            timeout: config.timeout,
            channels: AtomicUsize::new(0),
            full: AtomicBool::new(false),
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
        let opened = match timeout(self.timeout + 2 * channel::PATIENCE, self.handle.channel_open_session()).await {
            Ok(Ok(opened)) => opened,
            Ok(Err(russh::Error::ChannelOpenFailure(_))) => {
                self.full.store(!hold.is_alone(), Relaxed);
                return Ok(None);
            }
            failed => {
                self.silent.fetch_or(failed.is_err(), Relaxed);
                return Err(self.gone());
            }
        };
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
    dropped: oneshot::Receiver<()>,
    mut lifeline: oneshot::Sender<()>,
) {
    // sshd counts a login towards MaxStartups until just after it reports success. Its next answer comes later.
    let _ = timeout(COURTESY, handle.send_ping()).await;
    drop(turn);
    let _ = dropped.await;
    let goodbye = async {
        let _ = handle.disconnect(Disconnect::ByApplication, "disconnected by user", "").await;
        lifeline.closed().await;
    };
    let _ = timeout(COURTESY, goodbye).await;
}
