//! SSH logins: options from `ssh -G`, authentication, host keys and jumps.

mod login;

use std::pin::Pin;
use std::sync::Arc;

pub use login::{Login, Transport};

use crate::error::{Error, Result};
use crate::process::{Process, Terminal};

/// The hop in front of a login, which opens TCP connections on its behalf.
pub trait Tunnel: Send + Sync {
    /// Tells tunnels apart, so that dials are paced and jump hosts shared for each.
    fn id(&self) -> u64;
    fn connect<'a>(&'a self, host: &'a str, port: u16) -> Pin<Box<dyn Future<Output = Result<Process>> + Send + 'a>>;
    /// A `ProxyCommand` that does the same for the system's `ssh`. It holds `%h` and `%p`.
    fn proxy_command(&self) -> String;
}

/// Makes logins. One serves the whole broker.
pub struct Dialer;

impl Dialer {
    /// `directory` is private to the broker, and removed when it ends.
    pub fn new(_directory: std::path::PathBuf) -> Arc<Self> {
        Arc::new(Self)
    }

    pub async fn dial(self: &Arc<Self>, _login: &Login, _through: Option<Arc<dyn Tunnel>>) -> Result<Session> {
        Err(Error::unreachable("SSH is not built yet"))
    }
}

/// One login. It ends once it and every process started through it are dropped.
pub struct Session;

impl Session {
    /// Runs `command` through the user's shell. The error is `NotStarted` if the connection had already gone.
    pub async fn spawn(&self, _command: &[u8], _terminal: Option<&Terminal>) -> Result<Process> {
        Err(Error::unreachable("SSH is not built yet"))
    }

    /// Opens a TCP connection from the far side. The error is `Refused` if the server forbids forwarding.
    pub async fn connect(&self, _host: &str, _port: u16) -> Result<Process> {
        Err(Error::unreachable("SSH is not built yet"))
    }

    pub fn is_closed(&self) -> bool {
        true
    }

    /// Whether `ssh` would keep this connection from one task to the next (`ControlPersist`).
    pub fn is_persistent(&self) -> bool {
        true
    }

    /// `russh`, or `ssh` with the reason why it was chosen.
    pub fn transport(&self) -> String {
        "russh".into()
    }
}
