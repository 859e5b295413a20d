//! What a server may ask of us, and what russh reports about a connection.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use russh::client::{ChannelOpenHandle, DisconnectReason, Msg, Session};
use russh::keys::agent::AgentSessionBinding;
use russh::keys::agent::client::AgentClient;
use russh::keys::{PublicKey, PublicKeyOrCertificate};
use russh::{Channel, ChannelId, ChannelOpenFailure, Names};
use tokio::sync::Semaphore;

use super::dialer::{Dial, Lessons};
use super::known_hosts::{KnownHosts, Trust};
use super::rotation::Rotation;
use super::text::{CLOSED, one_line};
use super::{Failure, Login, Transport, algorithms, lock};
use crate::error::Kind;

/// The most connections that one server may hold to the forwarded agent.
const AGENT_CHANNELS: usize = 64;

/// Shared between russh's task and the users of the connection.
#[derive(Default)]
pub struct State {
    trusted: OnceLock<bool>,
    /// Why the connection ended, and whether the server ended it on purpose.
    end: OnceLock<(String, bool)>,
    pub binding: OnceLock<AgentSessionBinding>,
    /// The server's words on the last channel that it did not open.
    pub refusal: Mutex<String>,
}

impl State {
    /// Whether the host key is good enough for a password or the agent.
    pub fn is_trusted(&self) -> bool {
        self.trusted.get() == Some(&true)
    }

    pub fn cause(&self) -> String {
        self.end.get().map_or(CLOSED, |(cause, _)| cause).into()
    }

    pub fn was_dismissed(&self) -> bool {
        self.end.get().is_some_and(|&(_, on_purpose)| on_purpose)
    }
}

pub(super) struct Handler {
    state: Arc<State>,
    known: Option<KnownHosts>,
    rotation: Option<Rotation>,
    second_best: Vec<String>,
    agent: Option<PathBuf>,
    agent_channels: Arc<Semaphore>,
    lessons: (Lessons, Login),
}

impl Handler {
    pub fn new(dial: &Dial, state: Arc<State>, known: KnownHosts, agent: Option<PathBuf>) -> Self {
        let is_forced = dial.login.transport == Transport::Russh;
        Self {
            known: Some(known),
            rotation: None,
            second_best: if is_forced { Vec::new() } else { algorithms::second_best(dial.config) },
            agent_channels: Arc::new(Semaphore::new(AGENT_CHANNELS)),
            lessons: (dial.dialer.lessons.clone(), dial.login.clone()),
            state,
            agent,
        }
    }
}

/// russh accepts these channels unless told otherwise. Dropping the reply refuses one.
macro_rules! refuse_channels {
    ($($name:ident($($argument:ty),*);)*) => {$(
        async fn $name(
            &mut self, _: Channel<Msg>, $(_: $argument,)* _: ChannelOpenHandle, _: &mut Session,
        ) -> Result<(), Failure> {
            Ok(())
        }
    )*};
}

impl russh::client::Handler for Handler {
    type Error = Failure;

    async fn check_server_key(&mut self, key: &PublicKeyOrCertificate) -> Result<bool, Failure> {
        let Some(known) = self.known.take() else { return Ok(false) };
        let trust = known.verify(key)?;
        let is_first = self.state.trusted.set(matches!(trust, Trust::Full(_))).is_ok();
        if let Trust::Full(rotation) = trust {
            self.rotation = rotation;
        }
        Ok(is_first)
    }

    async fn kex_done(&mut self, _: Option<&[u8]>, names: &Names, _: &mut Session) -> Result<(), Failure> {
        match self.second_best.iter().any(|name| name == names.kex.as_ref()) {
            true => Err(Failure::Needs("a key exchange in KexAlgorithms".into())),
            false => Ok(()),
        }
    }

    async fn openssh_ext_host_keys_announced(
        &mut self,
        keys: Vec<PublicKey>,
        session: &mut Session,
    ) -> Result<(), Failure> {
        if let Some(rotation) = self.rotation.take() {
            rotation.follow(keys, session);
        }
        Ok(())
    }

    async fn channel_open_failure(
        &mut self,
        _: ChannelId,
        _: ChannelOpenFailure,
        description: &str,
        _: &str,
        _: &mut Session,
    ) -> Result<(), Failure> {
        *lock(&self.state.refusal) = one_line(description);
        Ok(())
    }

    async fn disconnected(&mut self, reason: DisconnectReason<Failure>) -> Result<(), Failure> {
        let _ = self.state.end.set(match reason {
            DisconnectReason::ReceivedDisconnect(info) => {
                (format!("Received disconnect: {}", one_line(&info.message)), true)
            }
            DisconnectReason::Error(Failure::Error(error)) => (error.to_string(), error.kind == Kind::Refused),
            DisconnectReason::Error(Failure::Doubt(error)) => {
                self.lessons.0.learn(&self.lessons.1, &error);
                (error.to_string(), false)
            }
            DisconnectReason::Error(Failure::Needs(what)) => (format!("russh cannot rekey with {what}"), false),
        });
        Ok(())
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Failure> {
        let path = self.agent.clone().filter(|_| self.state.is_trusted());
        let (Some(path), Ok(slot)) = (path, self.agent_channels.clone().try_acquire_owned()) else { return Ok(()) };
        let state = self.state.clone();
        tokio::spawn(async move {
            let Ok(mut agent) = AgentClient::connect_uds(path).await else { return };
            if let Some(binding) = state.binding.get() {
                // This tells the agent that requests come from afar, so that it applies its constraints.
                let _ = agent.bind_session(binding, true).await;
            }
            reply.accept().await;
            let _ = tokio::io::copy_bidirectional(&mut channel.into_stream(), &mut agent.into_inner()).await;
            drop(slot);
        });
        Ok(())
    }

    refuse_channels! {
        server_channel_open_session();
        server_channel_open_x11(&str, u32);
        server_channel_open_direct_tcpip(&str, u32, &str, u32);
        server_channel_open_forwarded_tcpip(&str, u32, &str, u32);
        server_channel_open_direct_streamlocal(&str);
        server_channel_open_forwarded_streamlocal(&str);
    }
}
