//! User authentication on russh.

use std::sync::Arc;
use std::time::{Duration, Instant};

use russh::client::{AuthResult, Handle, KeyboardInteractiveAuthResponse as Reply};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{Algorithm, HashAlg, PrivateKeyWithHashAlg};
use russh::{AgentAuthError, MethodKind};
use tokio::net::UnixStream;

use super::algorithms::RSA_HASHES;
use super::config::Config;
use super::dialer::Dial;
use super::handler::{Handler, State};
use super::identities::{Files, Identity, Signer};
use super::text::{CHECK_CREDENTIALS, one_line};
use super::{Failure, Login, Transport, arguments};
use crate::error::{Cause, Error};

/// A server names its signature algorithms together with its last key exchange packet, or never.
const EXTENSION_WAIT: Duration = Duration::from_millis(100);
/// The most rounds of keyboard-interactive questions, and the most steps of a login.
const ROUNDS: usize = 8;

/// The server's answer, or `None` if nothing was asked of it or the connection broke.
type Answer = Option<AuthResult>;

struct Attempt<'a> {
    handle: &'a mut Handle<Handler>,
    config: &'a Config,
    login: &'a Login,
    agent: Option<AgentClient<UnixStream>>,
    /// Taken when it is sent. Each wrong try would count towards locking the account.
    password: Option<&'a str>,
    notes: Vec<String>,
    /// How many more partial successes may start the search again.
    steps: usize,
    /// The server has had a password that may be wrong, or a person may have been asked. `ssh` would do that again.
    is_spent: bool,
}

pub async fn authenticate(
    handle: &mut Handle<Handler>,
    state: &State,
    dial: &Dial<'_>,
    files: &Files,
) -> Result<(), Failure> {
    let Dial { login, config, .. } = *dial;
    let mut methods = methods(config);
    // A jump host's questions are left to `ssh`, which may get answers. A server whose key has changed may ask none.
    methods.retain(|&method| method == MethodKind::PublicKey || !dial.is_jump && state.is_trusted());
    let (agent, password, notes) = Default::default();
    let mut attempt = Attempt { handle, config, login, agent, password, notes, steps: ROUNDS, is_spent: false };
    match arguments::password(login) {
        Some(_) if !state.is_trusted() => attempt.notes.push("no password is sent, as the host key changed".into()),
        password => attempt.password = password,
    }
    let mut identities = Vec::new();
    if methods.contains(&MethodKind::PublicKey) {
        let held = match attempt.ask_agent().await {
            None if attempt.agent.is_some() && login.transport == Transport::Auto => {
                return Err(Failure::Needs("an ssh-agent whose reply russh cannot read".into()));
            }
            held => held.unwrap_or_default(),
        };
        let (found, unused) = files.with_agent(held, config.is_on("identitiesonly"));
        attempt.notes.extend(unused);
        identities = found;
    }
    // This asks for the server's methods. It gets nothing by any other.
    methods.insert(0, MethodKind::None);
    let (mut untried, mut keys) = (methods.clone(), identities.iter());
    let mut offered = vec![MethodKind::None];
    let (began, mut lost) = (Instant::now(), None);
    loop {
        let is_offered = |method| offered.contains(&method);
        let Some(method) = untried.iter().copied().find(|&method| is_offered(method)) else { break };
        let identity = if method == MethodKind::PublicKey { keys.next() } else { None };
        if identity.is_none() {
            untried.retain(|&other| other != method);
        }
        let (was_spent, had_password) = (attempt.is_spent, attempt.password.is_some());
        let answer = match (method, identity, attempt.password) {
            (_, Some(identity), _) => attempt.key(identity.clone()).await,
            (MethodKind::None, ..) => attempt.handle.authenticate_none(config.user()).await.ok(),
            (MethodKind::KeyboardInteractive, ..) => attempt.interact().await,
            (MethodKind::Password, _, Some(password)) => {
                (attempt.password, attempt.is_spent) = (None, true);
                attempt.handle.authenticate_password(config.user(), password).await.ok()
            }
            _ => None,
        };
        match answer {
            Some(AuthResult::Success) => return Ok(()),
            Some(AuthResult::Failure { remaining_methods, partial_success }) if !remaining_methods.is_empty() => {
                offered = remaining_methods.to_vec();
                if partial_success && method != MethodKind::PublicKey {
                    // A password that was right may be sent again. A step that took none was approved by someone.
                    attempt.is_spent = was_spent || attempt.password.is_some() || !had_password;
                }
                if partial_success && let Some(fewer) = attempt.steps.checked_sub(1) {
                    // What the server did not want for the last step, it may want for this one.
                    (attempt.steps, untried, keys) = (fewer, methods.clone(), identities.iter());
                    untried.retain(|&other| other != MethodKind::None);
                }
            }
            _ if attempt.handle.is_closed() => {
                match state.was_dismissed() {
                    true => attempt.notes.push(state.cause()),
                    false => lost = Some(Error::unreachable(format!("{} during authentication", state.cause()))),
                }
                break;
            }
            _ => {}
        }
    }
    let offered: Vec<_> = offered.iter().filter(|&&method| method != MethodKind::None).map(String::from).collect();
    let notes: String = attempt.notes.iter().map(|note| format!("; {note}")).collect();
    let (user, host, offered) = (config.user(), config.host(), offered.join(","));
    let denied = Error::refused(format!("{user}@{host}: Permission denied ({offered}){notes}"));
    // A server that hangs up only after a long wait would have `ssh` wait as long.
    let is_final = attempt.is_spent || lost.is_some() && began.elapsed() > config.timeout;
    let error = lost.map_or(denied.because(Cause::Credentials), |lost| lost.because(Cause::Lost));
    let failure = if is_final { Failure::Error } else { Failure::Doubt };
    Err(failure(error.with_advice(CHECK_CREDENTIALS)))
}

/// Whether the options allow a method in which the server asks the user.
pub fn may_prompt(config: &Config) -> bool {
    methods(config).iter().any(|&method| method != MethodKind::PublicKey)
}

/// The methods that the options allow, in their order.
fn methods(config: &Config) -> Vec<MethodKind> {
    let may_prompt = !config.is_on("batchmode") && config.number("numberofpasswordprompts") != Some(0);
    let order = config.get("preferredauthentications").unwrap_or("publickey,keyboard-interactive,password");
    let allowed = |method: &MethodKind| match method {
        MethodKind::PublicKey => config.is_on("pubkeyauthentication"),
        MethodKind::KeyboardInteractive => may_prompt && config.is_on("kbdinteractiveauthentication"),
        MethodKind::Password => may_prompt && config.is_on("passwordauthentication"),
        _ => false,
    };
    order.split(',').filter_map(|name| name.parse().ok()).filter(allowed).collect()
}

impl Attempt<'_> {
    async fn ask_agent(&mut self) -> Option<Vec<AgentIdentity>> {
        let agent = self.agent.insert(AgentClient::connect_uds(self.config.agent(self.login)?).await.ok()?);
        if let Some(binding) = self.handle.agent_session_binding() {
            // Keys with a destination constraint need this. An older agent refuses it, and has no such keys.
            let _ = agent.bind_session(binding, false).await;
        }
        agent.request_identities().await.ok()
    }

    async fn key(&mut self, Identity { key, certificate, signer }: Identity) -> Answer {
        let config = self.config;
        let accepted = |algorithm: Algorithm| {
            let name = if certificate.is_some() { algorithm.to_certificate_type() } else { algorithm.to_string() };
            config.list("pubkeyacceptedalgorithms").chain(config.list("pubkeyacceptedkeytypes")).any(|n| n == name)
        };
        let usable = match key.rsa() {
            None => accepted(key.algorithm()).then_some(None),
            Some(rsa) if rsa.key_size() < config.number("requiredrsasize").unwrap_or(1024) => None,
            Some(_) => {
                let best = tokio::time::timeout(EXTENSION_WAIT, self.handle.best_supported_rsa_hash()).await;
                let best = best.ok().and_then(|best| best.ok()?).flatten();
                let weaker = RSA_HASHES.into_iter().skip_while(|&hash| hash != best);
                weaker.chain(RSA_HASHES).find(|&hash| accepted(Algorithm::Rsa { hash }))
            }
        };
        let print = key.fingerprint(HashAlg::Sha256);
        let Some(hash) = usable else {
            self.notes.push(format!("PubkeyAcceptedAlgorithms or RequiredRSASize excludes the key {print}"));
            return None;
        };
        let (handle, user) = (&mut *self.handle, config.user());
        match signer {
            Signer::File(private) => {
                let private = PrivateKeyWithHashAlg::new(private, hash);
                match certificate {
                    Some(certificate) => handle.authenticate_openssh_cert(user, private, certificate).await.ok(),
                    None => handle.authenticate_publickey_direct(user, private).await.ok(),
                }
            }
            Signer::Agent(held) => {
                let signer = &mut HeldKey(self.agent.as_mut()?, held);
                let answer = match certificate {
                    Some(certificate) => handle.authenticate_certificate_with(user, certificate, hash, signer).await,
                    None => handle.authenticate_publickey_with(user, key.into(), hash, signer).await,
                };
                if let Err(AgentAuthError::Key(error)) = &answer {
                    // That is how an agent reports that its user has said no.
                    self.is_spent |= matches!(error, russh::keys::Error::AgentFailure);
                    self.notes.push(format!("the agent refused to sign with {print}"));
                }
                answer.ok()
            }
        }
    }

    async fn interact(&mut self) -> Answer {
        // PAM may ask someone elsewhere, with no question to us.
        self.is_spent = true;
        let mut reply = self.handle.authenticate_keyboard_interactive_start(self.config.user(), None).await;
        for _ in 0..ROUNDS {
            let prompts = match reply.ok()? {
                Reply::Success => return Some(AuthResult::Success),
                Reply::Failure { remaining_methods, partial_success } => {
                    return Some(AuthResult::Failure { remaining_methods, partial_success });
                }
                Reply::InfoRequest { prompts, .. } => prompts,
            };
            let mut answers = Vec::new();
            for question in prompts {
                let shown = format!("({}@{}) {}", self.config.user(), self.config.host(), question.prompt);
                let password = self.password.take_if(|_| shown.contains(arguments::prompt(self.login)));
                if password.is_none() && self.notes.len() < ROUNDS {
                    let shown = question.prompt.replace(arguments::password(self.login).unwrap_or("\0"), "");
                    self.notes.push(format!("no answer to the prompt {:?} (sshpass_prompt)", one_line(&shown)));
                }
                answers.push(password.unwrap_or_default().to_owned());
            }
            reply = self.handle.authenticate_keyboard_interactive_respond(answers).await;
        }
        None
    }
}

/// Signs with a key in the agent, whichever of the key and its certificates the server is shown.
struct HeldKey<'a>(&'a mut AgentClient<UnixStream>, Arc<AgentIdentity>);

impl russh::Signer for HeldKey<'_> {
    type Error = AgentAuthError;

    async fn auth_sign(
        &mut self,
        _shown: &AgentIdentity,
        hash: Option<HashAlg>,
        data: Vec<u8>,
    ) -> Result<Vec<u8>, AgentAuthError> {
        Ok(self.0.sign_request(&self.1, hash, data).await?)
    }
}
