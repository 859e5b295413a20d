//! A login as the command line that Ansible would give to `ssh`. The first value of an option wins, so order matters.

use std::path::Path;

use sha1::{Digest, Sha1};
use tokio::process::Command;

use super::{Login, PasswordMechanism, Tunnel};
use crate::error::{Error, Result};

/// It begins as Ansible's commands do, for `Match command`.
pub const IDLE_COMMAND: &str = "/bin/sh -c 'sleep 0'";

pub fn executable(login: &Login) -> &str {
    if login.ssh_executable.is_empty() { "ssh" } else { &login.ssh_executable }
}

/// A command in the environment that the worker's `ssh` would have.
pub fn command(program: &str, login: &Login) -> Command {
    let mut command = Command::new(program);
    match &login.auth_sock {
        Some(path) => command.env("SSH_AUTH_SOCK", path),
        None => command.env_remove("SSH_AUTH_SOCK"),
    };
    command
}

pub fn password(login: &Login) -> Option<&str> {
    given(&login.password).filter(|_| login.password_mechanism != PasswordMechanism::Disable)
}

/// The text that marks a prompt which the password answers.
pub fn prompt(login: &Login) -> &str {
    given(&login.sshpass_prompt).unwrap_or(if given(&login.pkcs11_provider).is_some() { "PIN for" } else { "assword" })
}

fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|value| !value.is_empty())
}

/// Every argument in front of the host's name.
pub fn for_login(login: &Login, through: Option<&dyn Tunnel>) -> Result<Vec<String>> {
    let option = |text: &str| ["-o".to_owned(), text.to_owned()];
    let keys_only = |methods: &str| {
        ["KbdInteractiveAuthentication=no", &format!("PreferredAuthentications={methods}"), "PasswordAuthentication=no"]
            .map(option)
            .concat()
    };
    let split = |text: &str, name: &str| {
        let words = shlex::split(text).ok_or_else(|| Error::failed(format!("a quote is not closed in {name}")))?;
        let words = words.iter().map(|word| word.trim().to_owned()).filter(|word| !word.is_empty());
        Ok::<Vec<_>, Error>(words.collect())
    };

    let mut all = Vec::new();
    if let (Some(provider), Some(_)) = (given(&login.pkcs11_provider), password(login)) {
        all.extend(keys_only("publickey"));
        all.extend(option(&format!("PKCS11Provider={provider}")));
    }
    all.extend(split(&login.ssh_args, "ansible_ssh_args")?);
    if !login.host_key_checking {
        all.extend(option("StrictHostKeyChecking=no"));
    }
    if let Some(port) = login.port {
        all.extend(option(&format!("Port={port}")));
    }
    if let Some(file) = given(&login.private_key_file) {
        if login.identities_only {
            all.extend(option("IdentitiesOnly=yes"));
        }
        // Ansible takes `~` from HOME, and ssh from the passwd entry.
        let file = match (file.strip_prefix("~/"), std::env::var("HOME")) {
            (Some(rest), Ok(home)) => format!("{home}/{rest}"),
            _ => file.into(),
        };
        all.extend(option(&format!("IdentityFile={}", quote(&file))));
    }
    if given(&login.password).is_none() {
        all.extend(keys_only("gssapi-with-mic,gssapi-keyex,hostbased,publickey"));
    }
    if let Some(user) = given(&login.remote_user) {
        all.extend(option(&format!("User={}", quote(user))));
    }
    all.extend(option(&format!("ConnectTimeout={}", login.timeout)));
    all.extend(split(&login.ssh_common_args, "ansible_ssh_common_args")?);
    all.extend(split(&login.ssh_extra_args, "ansible_ssh_extra_args")?);
    let mention = |name| all.iter().any(|argument| argument.to_lowercase().contains(name));
    if mention("controlpersist") && !mention("controlpath") {
        all.extend(option(&format!("ControlPath={}", quote(&control_path(login)))));
    }
    if password(login).is_some() || login.password_mechanism == PasswordMechanism::SshAskpass {
        all.extend(option("NumberOfPasswordPrompts=1"));
    }
    if let Some(tunnel) = through {
        // An earlier ProxyCommand overrides every other way to name a proxy, except for `-J`.
        take(&mut all, 'J');
        all.splice(..0, option(&format!("ProxyCommand={}", tunnel.proxy_command())));
    }
    Ok(all)
}

/// Where Ansible keeps the master of this login.
fn control_path(login: &Login) -> String {
    if let Some(template) = given(&login.control_path) {
        let parts = template.split("%%").map(|part| part.replace("%(directory)s", &login.control_path_dir));
        return parts.collect::<Vec<_>>().join("%");
    }
    let (port, user) = (login.port.map(|port| port.to_string()), login.remote_user.as_deref());
    let name = [&login.host, port.as_deref().unwrap_or("None"), user.unwrap_or("None")].join("-");
    let digest: String = Sha1::digest(name)[..5].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{}/{digest}", login.control_path_dir)
}

/// A path in which `ssh` finds no token.
pub fn literal(path: &Path) -> String {
    path.to_string_lossy().replace('%', "%%")
}

fn quote(value: &str) -> String {
    format!("\"{}\"", value.replace('"', "\\\""))
}

/// Removes every use of the flag `-LETTER VALUE`, also from a group such as `-AJ`, and returns the last value.
pub fn take(arguments: &mut Vec<String>, letter: char) -> Option<String> {
    const TAKE_A_VALUE: &str = "BDEFIJLOPQRSWbceilmopw";
    let mut words = std::mem::take(arguments).into_iter();
    let mut found = None;
    while let Some(word) = words.next() {
        let Some(at) = word.find(|c| TAKE_A_VALUE.contains(c)).filter(|_| word.starts_with('-')) else {
            arguments.push(word);
            continue;
        };
        let separate = if at + 1 == word.len() { words.next() } else { None };
        if word[at..].starts_with(letter) {
            found = separate.or_else(|| Some(word[at + 1..].into()));
            arguments.extend((at > 1).then(|| word[..at].into()));
        } else {
            arguments.push(word);
            arguments.extend(separate);
        }
    }
    found
}
