//! SSH logins: options from `ssh -G`, authentication, host keys and jumps. `docs/ssh.md` is the manual.

mod algorithms;
mod arguments;
mod askpass;
mod auth;
mod channel;
mod config;
mod connect;
mod connection;
mod handler;
mod identities;
mod jump;
mod known_hosts;
mod login;
mod pacing;
mod session;
mod stream;
mod support;
mod system;
mod text;

use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

pub use login::{Login, Transport};
pub use session::Session;

use crate::error::{Cause, Error, Kind, Result};
use crate::lock;
use crate::process::Process;
use config::Config;
use session::Habits;
use session::Link;
use system::Master;

/// The hop in front of a login, which opens TCP connections on its behalf.
pub trait Tunnel: Send + Sync {
    /// Tells tunnels apart, so that dials are paced and jump hosts shared for each.
    fn id(&self) -> u64;
    fn connect<'a>(&'a self, host: &'a str, port: u16) -> Pin<Box<dyn Future<Output = Result<Process>> + Send + 'a>>;
    /// A `ProxyCommand` that does the same for the system's `ssh`. It holds `%h` and `%p`.
    fn proxy_command(&self) -> String;
    /// Whether its server has refused to forward a connection, for whoever asked.
    fn has_forbidden_any(&self) -> bool;
}

/// Why a login on russh did not happen.
#[derive(Clone, Debug)]
pub(crate) enum Failure {
    /// It needs what only the system's `ssh` has. No host key of the target has been seen yet.
    Needs(String),
    Error(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<russh::Error> for Failure {
    fn from(error: russh::Error) -> Self {
        match error {
            russh::Error::NoCommonAlgo { kind, theirs, .. } => {
                Self::Needs(text::one_line(&format!("the server's {kind:?} algorithms ({})", theirs.join(","))))
            }
            russh::Error::NoAuthMethod => {
                Error::refused("the server offers no further method").because(Cause::Credentials).into()
            }
            error => Error::unreachable(handler::describe(&error)).into(),
        }
    }
}

/// Makes logins. One serves the whole broker.
pub struct Dialer {
    directory: PathBuf,
    files: AtomicU64,
    pacer: pacing::Pacer,
    jumps: jump::Jumps,
    kerberos: support::Kerberos,
}

/// What `ssh` exits with on a failure of its own, and when a signal has ended the command.
const SSH_FAILED: i32 = 255;

impl Dialer {
    /// `directory` is private to the broker, and removed when it ends.
    pub fn new(directory: PathBuf) -> Arc<Self> {
        let (files, pacer, jumps, kerberos) = Default::default();
        Arc::new(Self { directory, files, pacer, jumps, kerberos })
    }

    pub async fn dial(self: &Arc<Self>, login: &Login, through: Option<Arc<dyn Tunnel>>) -> Result<Session> {
        let (link, habits) = self.link(login, through.as_deref()).await?;
        Ok(Session::new(self.clone(), login.clone(), through, link, habits))
    }

    /// One connection, and whether `ssh` would keep it.
    async fn link(&self, login: &Login, through: Option<&dyn Tunnel>) -> Result<(Link, Habits)> {
        let mut attempt = 0;
        loop {
            // Boxed, so that the futures of all who may dial stay small.
            match Box::pin(self.attempt(login, through)).await {
                Err(error) if error.kind == Kind::Unreachable && attempt < login.reconnection_retries => {
                    tokio::time::sleep(Duration::from_secs(((1 << attempt.min(5)) - 1).min(30))).await;
                    attempt += 1;
                }
                result => return result,
            }
        }
    }

    async fn attempt(&self, login: &Login, through: Option<&dyn Tunnel>) -> Result<(Link, Habits)> {
        let mut arguments = arguments::for_login(login, through)?;
        let wrapped = login.transport != Transport::Russh && support::is_wrapper(&login.ssh_executable);
        let config = if wrapped {
            // A wrapper may not know `-G`, and may take options that `ssh` does not.
            let config = Config::resolve(self, "ssh", login, &arguments, &login.host).await;
            config.unwrap_or_else(|_| Config::guess(login))
        } else {
            Config::resolve(self, arguments::executable(login), login, &arguments, &login.host).await?
        };
        let habits = Habits { persistence: config.persistence(&arguments), silence: config.bearable_silence() };
        let reason = match login.transport {
            Transport::System => "the transport setting".into(),
            _ if wrapped => "a wrapper as ssh_executable".into(),
            _ => match connect::log_in(self, login, &config, through, false).await {
                Ok(connection) => return Ok((Link::Russh(connection), habits)),
                Err(Failure::Error(error)) => return Err(error),
                Err(Failure::Needs(reason)) if login.transport == Transport::Auto => reason,
                Err(Failure::Needs(reason)) => {
                    let advice = "set hopstack_ssh_transport to auto";
                    return Err(Error::refused(format!("russh cannot honour {reason}; {advice}")));
                }
            },
        };
        if through.is_some() {
            // `ssh` puts the name into our ProxyCommand, and before OpenSSH 9.6 does not check it.
            config.shell_command("%h")?;
        }
        if config.keepalive().is_none() && login.keepalive > 0 {
            arguments.splice(..0, ["-o".into(), format!("ServerAliveInterval={}", login.keepalive)]);
        }
        match (Master::start(self, login, &config, arguments, through, reason).await, through) {
            // `ssh` may have met a refusal in its ProxyCommand. Asking the tunnel itself tells, and lets its owner
            // look for another way.
            (Err(error), Some(tunnel)) if tunnel.has_forbidden_any() => {
                let asked = tokio::time::timeout(config.timeout, tunnel.connect(config.host(), config.port())).await;
                Err(asked.ok().and_then(Result::err).unwrap_or(error))
            }
            (master, _) => Ok((Link::System(master?), habits)),
        }
    }

    /// An unused path in the private directory. It is short, as a socket's must be.
    fn new_path(&self) -> PathBuf {
        self.directory.join(format!("ssh{}", self.files.fetch_add(1, Ordering::Relaxed)))
    }
}
