//! Chooses the client for a login, and tries again where that may help.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::config::{Config, Defaults, Purpose};
use super::pacing::{Door, Pacer};
use super::session::{Habits, Link};
use super::system::Master;
use super::{Failure, Login, Prompter, Session, Transport, Tunnel, arguments, connect, control, jump, lock, support};
use crate::error::{Cause, Error, Kind, Result};

/// A bastion turns a login away at once. A failure that takes longer is that of a dead host.
const TURNED_AWAY: Duration = Duration::from_secs(2);
const TRIES_IN_A_CROWD: u32 = 4;
/// What a proxy's `ssh` prints when its own login is refused.
const REFUSALS: [&str; 3] = ["Permission denied", "verification failed", "authentication failures"];

/// Makes logins. One serves the whole broker.
pub struct Dialer {
    directory: PathBuf,
    files: AtomicU64,
    pub(super) pacer: Pacer,
    pub(super) jumps: jump::Jumps,
    pub(super) kerberos: support::Kerberos,
    pub(super) defaults: Defaults,
    pub(super) lessons: Lessons,
}

/// The logins on which russh has failed, with the reason. They go to `ssh` for the rest of the run.
#[derive(Clone, Default)]
pub(super) struct Lessons(Arc<Mutex<HashMap<Login, String>>>);

impl Lessons {
    pub fn learn(&self, login: &Login, error: &Error) {
        lock(&self.0).insert(login.clone(), reason(error));
    }
}

fn reason(error: &Error) -> String {
    let mut error = error.clone();
    error.advice = None;
    format!("a failure of russh ({error})")
}

/// One try at a login.
#[derive(Clone, Copy)]
pub(super) struct Dial<'a> {
    pub dialer: &'a Dialer,
    pub login: &'a Login,
    pub config: &'a Config,
    pub through: Option<&'a dyn Tunnel>,
    /// Given if `ssh` would be able to ask the user.
    pub prompter: Option<&'a dyn Prompter>,
    pub is_jump: bool,
}

impl Dialer {
    /// `directory` is private to the broker, and removed when it ends.
    pub fn new(directory: PathBuf) -> Arc<Self> {
        let (files, pacer, jumps, kerberos, defaults, lessons) = Default::default();
        Arc::new(Self { directory, files, pacer, jumps, kerberos, defaults, lessons })
    }

    pub async fn dial(
        self: &Arc<Self>,
        login: &Login,
        through: Option<Arc<dyn Tunnel>>,
        prompter: Option<&dyn Prompter>,
    ) -> Result<Session> {
        let (link, habits) = self.link(login, through.as_deref(), prompter).await?;
        Ok(Session::new(self.clone(), login.clone(), through, link, habits))
    }

    /// Has the ControlMaster that is open for this login take no more sessions, as `meta: reset_connection` does.
    pub async fn stop_master(&self, login: &Login) -> Result<()> {
        let arguments = arguments::for_login(login, None)?;
        control::stop(login, &self.resolve(login, &arguments).await?, &arguments).await;
        Ok(())
    }

    /// One connection, and whether `ssh` would keep it.
    pub(super) async fn link(
        &self,
        login: &Login,
        through: Option<&dyn Tunnel>,
        prompter: Option<&dyn Prompter>,
    ) -> Result<(Link, Habits)> {
        let mut attempt = 0;
        loop {
            // Boxed, so that the futures of all who may dial stay small.
            match Box::pin(self.attempt(login, through, prompter)).await {
                Err(error) if error.kind == Kind::Unreachable && attempt < login.reconnection_retries => {
                    sleep(Duration::from_secs(((1 << attempt.min(5)) - 1).min(30))).await;
                    attempt += 1;
                }
                result => return result,
            }
        }
    }

    async fn resolve(&self, login: &Login, arguments: &[String]) -> Result<Config> {
        let resolve = |ssh| Config::resolve(self, ssh, login, arguments, &login.host, Purpose::Command);
        match support::is_wrapped(login) {
            // A wrapper may not know `-G`, and may take options that `ssh` does not.
            true => Ok(resolve("ssh").await.unwrap_or_else(|_| Config::guess(login))),
            false => resolve(arguments::executable(login)).await,
        }
    }

    async fn attempt(
        &self,
        login: &Login,
        through: Option<&dyn Tunnel>,
        prompter: Option<&dyn Prompter>,
    ) -> Result<(Link, Habits)> {
        let arguments = arguments::for_login(login, through)?;
        let config = &self.resolve(login, &arguments).await?;
        // A password takes the place of the user, under Ansible too.
        let prompter = prompter.filter(|_| arguments::password(login).is_none() && !config.is_on("batchmode"));
        let dial = Dial { dialer: self, login, config, through, prompter, is_jump: false };
        let link = dial.past_a_busy_bastion(&arguments).await?;
        let persistence = match (&link, config.persistence()) {
            (Link::System(master), Duration::ZERO) if master.is_the_users() => Duration::MAX,
            (_, persistence) => persistence,
        };
        Ok((link, Habits { persistence, silence: config.bearable_silence() }))
    }

    /// An unused path in the private directory. It is short, as a socket's must be.
    pub(super) fn new_path(&self) -> PathBuf {
        self.directory.join(format!("ssh{}", self.files.fetch_add(1, Ordering::Relaxed)))
    }
}

impl Dial<'_> {
    /// Logins through one `ProxyCommand` all start at once. If it leads through an sshd, that may drop some
    /// (`MaxStartups`), and only those then take turns.
    async fn past_a_busy_bastion(&self, arguments: &[String]) -> Result<Link> {
        let Some(template) = self.proxy_command() else { return self.by_either_client(arguments).await };
        let (crowd, mut turn, mut tries) = (self.dialer.pacer.crowd(Door::Proxy(template.into())), None, 1);
        loop {
            let (began, was_large) = (Instant::now(), crowd.is_large());
            let result = self.by_either_client(arguments).await;
            let was_dropped = result.as_ref().is_err_and(|error| {
                let is_refusal = REFUSALS.iter().any(|words| error.to_string().contains(words));
                (error.kind, error.cause) == (Kind::Unreachable, Cause::Other) && !is_refusal
            });
            let is_crowded = was_large || crowd.is_large();
            if !was_dropped || !is_crowded || began.elapsed() > TURNED_AWAY || tries == TRIES_IN_A_CROWD {
                return result;
            }
            if turn.is_none() {
                turn = crowd.turn().await;
            }
            sleep(tries * TURNED_AWAY / 8).await;
            tries += 1;
        }
    }

    /// The user's own, where it applies.
    pub fn proxy_command(&self) -> Option<&str> {
        self.config.get("proxycommand").filter(|_| self.through.is_none())
    }

    async fn by_either_client(&self, arguments: &[String]) -> Result<Link> {
        let Self { dialer, login, .. } = *self;
        let lesson = lock(&dialer.lessons.0).get(login).cloned();
        let failure = match (login.transport, lesson) {
            (Transport::System, _) => Failure::Needs("the transport setting".into()),
            _ if support::is_wrapped(login) => Failure::Needs("a wrapper as ssh_executable".into()),
            (Transport::Auto, Some(lesson)) => Failure::Needs(lesson),
            _ => match connect::log_in(self).await {
                Ok(connection) => return Ok(Link::Russh(connection)),
                Err(failure) => failure,
            },
        };
        match (failure, login.transport) {
            (Failure::Error(error), _) | (Failure::Doubt(error), Transport::Russh) => Err(error),
            (Failure::Needs(what), Transport::Russh) => {
                Err(Error::refused(format!("russh cannot honour {what}"))
                    .with_advice("set hopstack_ssh_transport to auto"))
            }
            (Failure::Needs(what), _) => self.by_ssh(arguments, what).await,
            (Failure::Doubt(ours), _) => {
                let result = self.by_ssh(arguments, reason(&ours)).await;
                // After a refusal too, so that the server sees no more refused logins than under `ssh` from here on.
                if !result.as_ref().is_err_and(|theirs| theirs.kind == Kind::Unreachable) {
                    dialer.lessons.learn(login, &ours);
                }
                // Of two errors with one cause, russh's says more.
                result.map_err(
                    |theirs| if theirs.cause == ours.cause && ours.cause != Cause::Other { ours } else { theirs },
                )
            }
        }
    }

    async fn by_ssh(&self, arguments: &[String], reason: String) -> Result<Link> {
        let (config, mut arguments) = (self.config, arguments.to_vec());
        if self.through.is_some() {
            // `ssh` puts the name into our ProxyCommand, and before OpenSSH 9.6 does not check it.
            config.shell_command("%h")?;
        }
        if config.keepalive().is_none() && self.login.keepalive > 0 {
            arguments.splice(..0, ["-o".into(), format!("ServerAliveInterval={}", self.login.keepalive)]);
        }
        match (Master::start(self, arguments, reason).await, self.through) {
            // `ssh` may have met a refusal in its ProxyCommand. Asking the tunnel itself tells, and lets its owner
            // look for another way.
            (Err(error), Some(tunnel)) if tunnel.has_forbidden_any() => {
                let asked = tokio::time::timeout(config.timeout, tunnel.connect(config.host(), config.port())).await;
                Err(asked.ok().and_then(Result::err).unwrap_or(error))
            }
            (master, _) => master.map(Link::System),
        }
    }

    /// How long a login may take once the server has spoken. `ssh` has no limit but that of its keepalives,
    /// since PAM may wait for a directory server or for a person.
    pub fn patience(&self) -> Duration {
        let of_broker = Some(Duration::from_secs(3 * u64::from(self.login.keepalive))).filter(|time| !time.is_zero());
        self.config.bearable_silence().or(of_broker).unwrap_or(Duration::MAX).max(self.config.timeout)
    }
}
