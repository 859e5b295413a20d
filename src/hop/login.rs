//! What a hop's login gives a process: its variables, limits, directory and groups.
//!
//! A profile can read any file and run any program, so only a new login shows whether these have changed.

use memchr::memmem;

use super::launch::{silent, start};
use super::shell::{from_login, join};
use super::{Caller, Failure, Node};
use crate::error::Error;
use crate::process::{Input, Output};
use crate::wire::message::Command;

/// The variables that are left out differ for each session.
pub(super) const DESCRIBE: &str = "echo hopstack-login\"[\"; (unset _ OLDPWD SHLVL SSH_AUTH_SOCK SSH_CLIENT \
    SSH_CONNECTION SSH_TTY SSH_USER_AUTH SUDO_COMMAND SUDO_TTY XDG_SESSION_ID; export -p; umask; ulimit -a; pwd; \
    exec id) 2>/dev/null; echo hopstack-login\"]\"; ";

/// Equal for logins that give the same.
pub type Description = Option<[u8; 32]>;

pub(super) fn description(output: &[u8]) -> Description {
    use sha2::Digest;
    let start = memmem::find(output, b"hopstack-login[")?;
    let size = memmem::find(&output[start..], b"hopstack-login]")?;
    Some(sha2::Sha256::digest(&output[start..start + size]).into())
}

/// Runs the hop's own command again.
pub async fn describe_anew(hop: &Node, caller: &Caller<'_>) -> Result<Description, Failure> {
    describe(hop, DESCRIBE.into(), caller).await
}

/// Whether `shell` runs there, and gives a command what `/bin/sh` gives it. bash may read `~/.bashrc` or `BASH_ENV`.
pub async fn is_like_sh(node: &Node, shell: &[u8], caller: &Caller<'_>) -> Result<bool, Failure> {
    let script = [&from_login(DESCRIBE.as_bytes())[..], b"; exit"].concat();
    let under = |shell: &[u8]| describe(node, join([shell, b"-c", &script]), caller);
    let (own, usual) = tokio::try_join!(under(shell), under(b"/bin/sh"))?;
    Ok(own.is_some() && own == usual)
}

async fn describe(hop: &Node, command: Vec<u8>, caller: &Caller<'_>) -> Result<Description, Failure> {
    let command = Command { command, relay: true, ..Command::default() };
    let mut greeting = start(hop, &command, None, caller).await?.greeting;
    greeting.process.send(Input::Eof).await;
    let ending = async {
        loop {
            // The end is waited for, so that no process of the login is left when the task starts.
            if let Some(last) = greeting.read().await {
                return last;
            }
        }
    };
    match tokio::time::timeout(caller.patience, ending).await {
        Ok(Output::Exit(_)) => Ok(description(&greeting.stdout)),
        // An agent that is dialled anew meets the same fault, and reports it.
        Ok(_) => Ok(None),
        Err(_) => Err(Error::at(silent(hop, caller), &hop.label).into()),
    }
}
