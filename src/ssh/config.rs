//! The options of one host, as `ssh -G` prints them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use nix::unistd::{Uid, User};
use sha1::{Digest, Sha1};

use super::dialer::Dial;
use super::pacing::Door;
use super::text::{Tail, os_error};
use super::{Dialer, Login, arguments};
use crate::error::{Error, Result};
use crate::local;
use crate::process::{Input, Output};

/// `Match exec` may run anything, so this is far longer than `ssh -G` itself needs.
const RESOLVE_LIMIT: Duration = Duration::from_secs(120);
const OUTPUT_LIMIT: usize = 1 << 20;
const NO_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// What `ssh` would be run for, which `Match sessiontype` can tell.
#[derive(Clone, Copy)]
pub enum Purpose {
    Command,
    Forwarding,
}

/// The options that each `ssh` has with no settings at all.
#[derive(Default)]
pub struct Defaults(tokio::sync::Mutex<HashMap<String, Arc<Config>>>);

impl Defaults {
    pub async fn of(&self, dial: &Dial<'_>) -> Option<Arc<Config>> {
        let (mut known, ssh) = (self.0.lock().await, dial.config.program());
        if !known.contains_key(ssh) {
            let arguments = ["-F", "/dev/null"].map(String::from);
            let config = Config::resolve(dial.dialer, ssh, dial.login, &arguments, "host", Purpose::Command).await;
            known.insert(ssh.into(), config.ok()?.into());
        }
        known.get(ssh).cloned()
    }
}

pub struct Config {
    /// The `ssh` that printed it.
    program: String,
    /// One `name value` a line. A thousand dials may wait with one of these each, and text is the smallest form.
    text: String,
    /// The name as it was given to `ssh`.
    alias: String,
    /// `ConnectTimeout`.
    pub timeout: Duration,
}

impl Config {
    pub async fn resolve(
        dialer: &Dialer,
        ssh: &str,
        login: &Login,
        arguments: &[String],
        host: &str,
        purpose: Purpose,
    ) -> Result<Self> {
        let _turn = dialer.pacer.turn(Door::Resolver).await;
        let mut command = arguments::command(ssh, login);
        command.arg("-G").args(arguments).args(match purpose {
            Purpose::Command => ["-T", "--", host, arguments::IDLE_COMMAND],
            Purpose::Forwarding => ["-T", "-N", "--", host],
        });
        let mut process = local::spawn(command, None).map_err(|error| {
            Error::failed(format!("cannot run {ssh}: {}", os_error(&error))).with_advice("check ansible_ssh_executable")
        })?;
        process.send(Input::Eof).await;
        let (mut text, mut log) = (Vec::new(), Tail::default());
        let reading = async {
            loop {
                match process.next().await {
                    Output::Stdout(data) if text.len() < OUTPUT_LIMIT => text.extend_from_slice(&data),
                    Output::Stderr(data) => log.push(&data),
                    last => return last == Output::Exit(0),
                }
            }
        };
        let finished = tokio::time::timeout(RESOLVE_LIMIT, reading).await;
        let succeeded =
            finished.map_err(|_| Error::unreachable("ssh -G did not finish").with_advice("check Match exec"))?;
        let config = Self::new(ssh, String::from_utf8_lossy(&text).into(), host, login);
        if succeeded && config.get("hostname").is_some() {
            return Ok(config);
        }
        let log = log.line();
        let cause = log.split("usage: ").next().unwrap_or_default().trim();
        let cause = if cause.is_empty() { "ssh -G printed no options" } else { cause };
        Err(Error::refused(cause)
            .with_advice("check ansible_host, ansible_user, ansible_ssh_common_args and ssh_config"))
    }

    /// What the login alone tells, for a wrapper whose arguments `ssh` does not understand.
    pub fn guess(login: &Login) -> Self {
        Self::new("ssh", format!("port {}", login.port.unwrap_or(22)), &login.host, login)
    }

    fn new(program: &str, text: String, alias: &str, login: &Login) -> Self {
        let mut config = Self { program: program.into(), text, alias: alias.into(), timeout: NO_TIMEOUT };
        let seconds = config.number("connecttimeout").unwrap_or(login.timeout);
        if seconds > 0 {
            config.timeout = Duration::from_secs(seconds.into());
        }
        config
    }

    pub fn program(&self) -> &str {
        &self.program
    }

    /// Every name with its value.
    pub fn lines(&self) -> impl Iterator<Item = (&str, &str)> {
        self.text.lines().filter_map(|line| line.split_once(' '))
    }

    /// Each value of an option that may be given several times. `none` is no value.
    pub fn all(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.lines().filter(move |line| line.0 == name && line.1 != "none").map(|(_, value)| value)
    }

    pub fn get(&self, name: &'static str) -> Option<&str> {
        self.all(name).next()
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.lines().any(|line| line.0 == name && !matches!(line.1, "no" | "false" | "none"))
    }

    pub fn number(&self, name: &'static str) -> Option<u32> {
        self.get(name)?.parse().ok()
    }

    pub fn list(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.all(name).flat_map(|value| value.split(','))
    }

    pub fn host(&self) -> &str {
        self.get("hostname").unwrap_or(&self.alias)
    }

    pub fn port(&self) -> u16 {
        self.get("port").and_then(|port| port.parse().ok()).unwrap_or(22)
    }

    pub fn user(&self) -> &str {
        self.get("user").unwrap_or_default()
    }

    pub fn attempts(&self) -> u32 {
        self.number("connectionattempts").unwrap_or(1).clamp(1, 1000)
    }

    /// For how long `ssh` would keep an idle connection.
    pub fn persistence(&self) -> Duration {
        let is_kept = ["controlmaster", "controlpersist", "controlpath"].iter().all(|name| self.is_on(name));
        match self.get("controlpersist").and_then(|seconds| seconds.parse().ok()) {
            _ if !is_kept => Duration::ZERO,
            Some(seconds @ 1..) => Duration::from_secs(seconds),
            _ => Duration::MAX,
        }
    }

    /// The socket of the agent that signs for this login.
    pub fn agent(&self, login: &Login) -> Option<PathBuf> {
        match self.get("identityagent") {
            None if self.text.lines().any(|line| line == "identityagent none") => None,
            None | Some("SSH_AUTH_SOCK") => socket("$SSH_AUTH_SOCK", login),
            // OpenSSH 8.0 prints it as it was written.
            Some(value) => {
                socket(value, login).map(|path| self.path(value).ok().filter(|own| own.exists()).unwrap_or(path))
            }
        }
    }

    pub fn forwarded_agent(&self, login: &Login) -> Option<PathBuf> {
        match self.get("forwardagent")? {
            "no" | "false" => None,
            "yes" | "true" => self.agent(login),
            value => socket(value, login),
        }
    }

    /// What `SendEnv` and `SetEnv` give to each command.
    pub fn environment(&self) -> Vec<(String, String)> {
        let patterns: Vec<_> = self.all("sendenv").collect();
        let ours = std::env::vars_os().filter_map(|(k, v)| Some((k.into_string().ok()?, v.into_string().ok()?)));
        let sent = ours.filter(|(name, _)| patterns.iter().any(|pattern| super::text::matches(pattern, name)));
        sent.chain(self.all("setenv").filter_map(|pair| pair.split_once('=')).map(|(k, v)| (k.into(), v.into())))
            .collect()
    }

    /// A list of files. `ssh -G` joins them with spaces and does not quote, so a word that is not
    /// absolute continues the path before it, unless one of the two is a file.
    pub fn files(&self, name: &'static str) -> Vec<PathBuf> {
        let mut files: Vec<PathBuf> = Vec::new();
        for word in self.all(name).flat_map(|value| value.split(' ')) {
            let path = expand_home(word);
            match files.last_mut() {
                Some(last) if path.is_relative() && !path.is_file() && !last.is_file() => {
                    last.as_mut_os_string().push(format!(" {word}"));
                }
                _ => files.push(path),
            }
        }
        files
    }

    /// The name of a key or certificate, with `~`, `%` tokens and `${NAME}` replaced.
    pub fn path(&self, template: &str) -> Result<PathBuf> {
        let mut path = String::new();
        let mut rest = template;
        while let Some((before, (name, after))) = rest.split_once("${").and_then(|(a, b)| Some((a, b.split_once('}')?)))
        {
            let value = std::env::var(name).map_err(|_| Error::refused(format!("{template}: {name} is not set")))?;
            path += &(self.expand(before, |_| true)? + &value);
            rest = after;
        }
        Ok(expand_home(&(path + &self.expand(rest, |_| true)?)))
    }

    pub fn bearable_silence(&self) -> Option<Duration> {
        let count = self.number("serveralivecountmax").unwrap_or(3);
        Some(Duration::from_secs(u64::from(self.keepalive()?) * (u64::from(count) + 1))).filter(|_| count > 0)
    }

    /// `ServerAliveInterval`, unless it is off.
    pub fn keepalive(&self) -> Option<u32> {
        self.number("serveraliveinterval").filter(|&seconds| seconds > 0)
    }

    /// A command for a shell, with `%` tokens replaced. A name that the shell would interpret is refused.
    pub fn shell_command(&self, template: &str) -> Result<String> {
        self.expand(template, |value| {
            !value.starts_with('-') && !value.contains(|c: char| c.is_whitespace() || "'\"`$;&|<>(){}".contains(c))
        })
    }

    fn expand(&self, template: &str, is_safe: fn(&str) -> bool) -> Result<String> {
        let mut text = String::new();
        let mut characters = template.chars();
        while let Some(character) = characters.next() {
            if character != '%' {
                text.push(character);
                continue;
            }
            let value = characters.next().and_then(|token| self.token(token));
            let value = value.ok_or_else(|| Error::refused(format!("unknown % token in {template}")))?;
            if !is_safe(&value) {
                let error = Error::refused(format!("{value:?} has invalid characters for a ProxyCommand"));
                return Err(error.with_advice("check ansible_host and ansible_user"));
            }
            text += &value;
        }
        Ok(text)
    }

    fn token(&self, token: char) -> Option<String> {
        Some(match token {
            '%' => "%".into(),
            'h' => self.host().into(),
            'p' => self.port().to_string(),
            'r' => self.user().into(),
            'n' => self.alias.clone(),
            'k' => self.get("hostkeyalias").unwrap_or(&self.alias).into(),
            'j' => self.get("proxyjump").unwrap_or_default().into(),
            'i' => Uid::current().to_string(),
            'u' => User::from_uid(Uid::current()).ok()??.name,
            'd' => User::from_uid(Uid::current()).ok()??.dir.to_str()?.into(),
            'l' => nix::unistd::gethostname().ok()?.into_string().ok()?,
            'L' => self.token('l')?.split('.').next()?.into(),
            'C' => Sha1::digest(self.expand("%l%h%p%r%j", |_| true).ok()?).iter().map(|b| format!("{b:02x}")).collect(),
            _ => return None,
        })
    }
}

fn socket(value: &str, login: &Login) -> Option<PathBuf> {
    match value.strip_prefix('$') {
        Some("SSH_AUTH_SOCK") => login.auth_sock.as_ref().map(Into::into),
        Some(name) => std::env::var_os(name).map(Into::into),
        None => Some(value.into()),
    }
}

fn expand_home(path: &str) -> PathBuf {
    let expanded = path.strip_prefix('~').and_then(|rest| {
        let (name, rest) = rest.split_once('/').unwrap_or((rest, ""));
        let user = if name.is_empty() { User::from_uid(Uid::current()) } else { User::from_name(name) };
        Some(user.ok()??.dir.join(rest.trim_start_matches('/')))
    });
    expanded.unwrap_or_else(|| path.into())
}
