//! `ProxyJump` on russh. Everyone behind a jump host shares one login to it.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use super::config::{Config, Purpose};
use super::connection::Connection;
use super::dialer::Dial;
use super::{Dialer, Failure, Login, Transport, arguments, connect, lock};
use crate::error::{Error, Result};

const MOST_JUMPS: usize = 16;
const CHECK_JUMP: &str = "check ProxyJump, and try ssh to it";

type Outcome = std::result::Result<Arc<Connection>, Failure>;
type Shared = Arc<tokio::sync::Mutex<Slot>>;

#[derive(Default)]
struct Slot {
    connection: Weak<Connection>,
    /// Those who were waiting when a dial failed share that failure, and do not each wait for a timeout.
    /// One that leaves the login to `ssh` holds for later dials too.
    failure: Option<(Instant, Failure)>,
}

/// Keyed by the chain and by what its logins take from the target's.
#[derive(Default)]
pub struct Jumps(Mutex<HashMap<(String, Login), Shared>>);

/// The login to the last host of `chain`, which is a value of `ProxyJump`.
pub fn shared<'a>(behind: &'a Dial<'a>, chain: &'a str) -> Pin<Box<dyn Future<Output = Outcome> + Send + 'a>> {
    Box::pin(async move {
        let (dialer, login) = (behind.dialer, inherited(behind.login)?);
        let key = (chain.into(), Login { timeout: 0, keepalive: 0, ..login.clone() });
        let slot = lock(&dialer.jumps.0).entry(key).or_default().clone();
        let asked = Instant::now();
        let mut slot = slot.lock().await;
        match (slot.connection.upgrade(), &slot.failure) {
            (Some(connection), _) if !connection.is_closed() => return Ok(connection),
            (_, Some((_, failure @ Failure::Doubt(_)))) if login.transport == Transport::Auto => {
                return Err(failure.clone());
            }
            (_, Some((when, failure))) if *when > asked => return Err(failure.clone()),
            _ => {}
        }
        let name = chain.rsplit(',').next().unwrap_or(chain);
        let outcome = dial(behind, &login, chain).await.map_err(|failure| match failure {
            Failure::Needs(what) => Failure::Needs(format!("{what} for the jump host {name}")),
            failure => failure.map(|error| {
                // Ansible's variables do not reach a jump host, so advice that names them would mislead.
                let is_apt = error.advice.as_ref().is_some_and(|advice| !advice.contains("ansible_"));
                let error = if is_apt { error } else { error.with_advice(CHECK_JUMP) };
                error.at(format!("jump host {name}"))
            }),
        });
        match &outcome {
            Ok(connection) => slot.connection = Arc::downgrade(connection),
            Err(failure) => slot.failure = Some((Instant::now(), failure.clone())),
        }
        outcome
    })
}

/// As in ssh, the command line does not apply to a jump host, except for `-F`.
fn inherited(target: &Login) -> Result<Login> {
    let file = arguments::take(&mut arguments::for_login(target, None)?, 'F');
    Ok(Login {
        ssh_args: file.and_then(|file| shlex::try_join(["-F", &file]).ok()).unwrap_or_default(),
        ssh_executable: target.ssh_executable.clone(),
        auth_sock: target.auth_sock.clone(),
        timeout: target.timeout,
        keepalive: target.keepalive,
        transport: target.transport,
        ..Login::default()
    })
}

async fn dial(behind: &Dial<'_>, login: &Login, chain: &str) -> Outcome {
    let dialer = behind.dialer;
    let config = resolve(dialer, login, chain).await?;
    if !behind.is_jump {
        // A loop must be found before its slots are locked, or it would wait for itself.
        let mut path = vec![chain.to_owned()];
        let mut next = config.get("proxyjump").map(str::to_owned);
        while let Some(chain) = next {
            if path.contains(&chain) || path.len() == MOST_JUMPS {
                let path = path.join(" -> ");
                return Err(Error::refused(format!("ProxyJump loops or is too long: {path} -> {chain}")).into());
            }
            next = resolve(dialer, login, &chain).await?.get("proxyjump").map(str::to_owned);
            path.push(chain);
        }
    }
    connect::log_in(&Dial { login, config: &config, through: None, is_jump: true, ..*behind }).await
}

/// The options of the last host of `chain`. Each host is `[ssh://][user@]host[:port]`.
async fn resolve(dialer: &Dialer, login: &Login, chain: &str) -> Result<Config> {
    let (before, last) = chain.rsplit_once(',').unwrap_or(("", chain));
    let last = last.trim_start_matches("ssh://");
    let (user, address) = last.rsplit_once('@').unwrap_or(("", last));
    let (host, port) = address.rsplit_once(':').filter(|_| !address.ends_with(']')).unwrap_or((address, ""));
    let mut arguments = shlex::split(&login.ssh_args).unwrap_or_default();
    for (flag, value) in [("-l", user), ("-p", port), ("-J", before)] {
        if !value.is_empty() {
            arguments.extend([flag.into(), value.into()]);
        }
    }
    let (ssh, host) = (arguments::executable(login), host.trim_matches(['[', ']']));
    Config::resolve(dialer, ssh, login, &arguments, host, Purpose::Forwarding).await
}
