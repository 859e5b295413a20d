//! SSH logins: options from `ssh -G`, authentication, host keys and jumps. `docs/ssh.md` is the manual.

mod algorithms;
mod arguments;
mod askpass;
mod auth;
mod channel;
mod config;
mod connect;
mod connection;
mod control;
mod dialer;
mod handler;
mod host_file;
mod identities;
mod jump;
mod known_hosts;
mod login;
mod pacing;
mod rotation;
mod session;
mod stream;
mod support;
mod system;
mod text;

use std::pin::Pin;

pub use dialer::Dialer;
pub use login::{Login, PasswordMechanism, Transport};
pub use session::Session;

use crate::error::{Cause, Error, Result};
use crate::lock;
use crate::process::Process;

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

/// A process in which `ssh` can ask the user, at a terminal or through `SSH_ASKPASS`. The broker is none.
pub trait Prompter: Send + Sync {
    /// Runs a command there, and returns its exit status.
    fn run(&self, command: Vec<String>) -> Pin<Box<dyn Future<Output = Result<i32>> + Send + '_>>;
}

/// Why a login on russh did not happen.
#[derive(Clone, Debug)]
pub(crate) enum Failure {
    /// It needs what only the system's `ssh` has.
    Needs(String),
    /// `ssh` might not share this error, and its try would repeat no password, prompt or long wait.
    Doubt(Error),
    Error(Error),
}

impl Failure {
    fn map(self, change: impl FnOnce(Error) -> Error) -> Self {
        match self {
            Self::Doubt(error) => Self::Doubt(change(error)),
            Self::Error(error) => Self::Error(change(error)),
            needs => needs,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<russh::Error> for Failure {
    fn from(error: russh::Error) -> Self {
        use russh::Error::{Disconnect, HUP, IO, InactivityTimeout, KeepaliveTimeout, NoAuthMethod, NoCommonAlgo};
        match error {
            NoCommonAlgo { kind, theirs, .. } => {
                Self::Needs(text::one_line(&format!("the server's {kind:?} algorithms ({})", theirs.join(","))))
            }
            NoAuthMethod => Error::refused("the server offers no further method").because(Cause::Credentials).into(),
            IO(ref cause) if cause.kind() != std::io::ErrorKind::UnexpectedEof => {
                Error::unreachable(text::os_error(cause)).into()
            }
            IO(_) | Disconnect | HUP => Error::unreachable(text::CLOSED).into(),
            KeepaliveTimeout | InactivityTimeout => Error::unreachable(text::NOT_RESPONDING).into(),
            // russh has met something that it cannot read or do.
            error => Self::Doubt(Error::unreachable(text::one_line(&error.to_string()))),
        }
    }
}

/// What `ssh` exits with on a failure of its own, and when a signal has ended the command.
pub const SSH_FAILED: i32 = 255;
