//! The one error type, which keeps Ansible's split between unreachable and failed.
//!
//! Code decides by an error's [`Kind`] and [`Cause`]. Its words are for the user alone.

use serde::{Deserialize, Serialize};

pub type Result<T> = std::result::Result<T, Error>;

/// What follows from an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// The hop could not be reached, or was lost. Dialling again may help.
    Unreachable,
    /// The hop refused our credentials, or we refused its host key. Unreachable, and never retried.
    Refused,
    /// The hop is fine and the request failed.
    Failed,
    /// The request is known not to have started, and a new hop can take it.
    NotStarted,
}

/// What happened. It holds no text, so it can be logged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// A step of an SSH login, or a become prompt, took too long.
    TimedOut,
    /// A hop that had answered before does so no more.
    Silent,
    Lost,
    /// A new login or interpreter would differ from the agent's.
    Stale,
    HostKey,
    Credentials,
    /// The SSH server does not forward the connection.
    ForwardingForbidden,
    /// The login gives no shell that takes hopstack's commands, though it may take Ansible's own.
    NoShell,
    /// The attach command ended without entering the container.
    Attach,
    /// The become command ended without switching user.
    Become,
    /// The become password is missing or wrong.
    Password,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{}{text}{}", before(.places), after(.advice))]
pub struct Error {
    pub kind: Kind,
    pub cause: Cause,
    /// The labels of the hops that it passed through, the outermost first.
    pub places: Vec<String>,
    /// It may quote what a target printed, and so a secret.
    text: String,
    /// Which settings of the SSH login to check.
    pub advice: Option<String>,
}

fn before(places: &[String]) -> String {
    places.iter().flat_map(|place| [place, ": "]).collect()
}

fn after(advice: &Option<String>) -> String {
    advice.as_ref().map(|advice| format!("; {advice}")).unwrap_or_default()
}

impl Error {
    pub fn new(kind: Kind, text: impl Into<String>) -> Self {
        Self { kind, cause: Cause::Other, places: Vec::new(), text: text.into(), advice: None }
    }

    pub fn unreachable(text: impl Into<String>) -> Self {
        Self::new(Kind::Unreachable, text)
    }

    pub fn refused(text: impl Into<String>) -> Self {
        Self::new(Kind::Refused, text)
    }

    pub fn failed(text: impl Into<String>) -> Self {
        Self::new(Kind::Failed, text)
    }

    pub fn because(self, cause: Cause) -> Self {
        Self { cause, ..self }
    }

    pub fn with_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub fn with_advice(self, advice: &str) -> Self {
        Self { advice: Some(advice.into()), ..self }
    }

    /// Puts the label of a hop in front.
    pub fn at(mut self, place: impl std::fmt::Display) -> Self {
        self.places.insert(0, place.to_string());
        self
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::failed(error.to_string())
    }
}
