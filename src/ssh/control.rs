//! ControlMasters that the broker does not hold: the user's own, and those that a login with prompts leaves.

use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::askpass::Askpass;
use super::config::{Config, Purpose};
use super::dialer::Dial;
use super::text::{Tail, os_error};
use super::{Login, SSH_FAILED, arguments};
use crate::error::{Error, Result};
use crate::local;
use crate::process::Output;

/// A socket's path has at most 103 bytes on macOS, and `ssh` adds 17 while it makes one.
const LONGEST_PATH: usize = 86;
/// No later run can find a master in the broker's directory, so it need only last until its first session.
const BRIEFLY: &str = "ControlPersist=5";
/// The master may keep what it inherits, so the end of a pipe would not tell that the login is over.
const LOGGED: &str = r#"exec "$@" </dev/null >"$0" 2>&1"#;

/// The socket of the master that `ssh` would use for this login, if one is open.
pub fn open_socket(config: &Config) -> Option<PathBuf> {
    let only_serves = matches!(config.get("controlmaster"), Some("true" | "yes" | "ask"));
    config.get("controlpath").filter(|path| !only_serves && UnixStream::connect(path).is_ok()).map(PathBuf::from)
}

pub async fn stop(login: &Login, config: &Config, arguments: &[String]) {
    if open_socket(config).is_some() {
        let mut command = arguments::command(arguments::executable(login), login);
        command.args(arguments).args(["-O", "stop", "--", &login.host]).kill_on_drop(true);
        let _ = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status().await;
    }
}

/// Whether `Match sessiontype` or `Match command` gives other options to an `ssh` that runs no command.
pub async fn needs_a_command(dial: &Dial<'_>, arguments: &[String]) -> bool {
    let Dial { dialer, login, config, .. } = *dial;
    let idle = Config::resolve(dialer, config.program(), login, arguments, &login.host, Purpose::Forwarding).await;
    // `arguments` may have the broker's keepalive, which `config` has not.
    let others = |line: &(&str, &str)| !matches!(line.0, "sessiontype" | "serveraliveinterval");
    idle.is_ok_and(|idle| !idle.lines().filter(others).eq(config.lines().filter(others)))
}

/// Logs in as Ansible's own first command would, and returns the socket of the master that stays behind.
/// That is the user's `ControlPath` if they keep masters, so that no later task or run asks them again.
/// The inner error is what `ssh` printed, and its status.
pub async fn leave_master(
    dial: &Dial<'_>,
    arguments: &[String],
    runs_command: bool,
) -> Result<std::result::Result<PathBuf, (Tail, i32)>> {
    let Dial { dialer, login, config, through, prompter, .. } = *dial;
    let (private, ssh) = (dialer.new_path(), arguments::executable(login));
    let log = private.with_extension("log");
    let is_kept = through.is_none() && !config.persistence().is_zero();
    let theirs = config.get("controlpath").filter(|path| is_kept && path.len() <= LONGEST_PATH).map(Path::new);

    let mut words =
        ["/bin/sh", "-c", LOGGED, &log.to_string_lossy(), ssh, "-o", "LogLevel=INFO"].map(String::from).to_vec();
    match theirs {
        Some(_) => {
            let _ = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&login.control_path_dir);
            words.extend_from_slice(arguments);
        }
        None => {
            words.extend(["-o", "ControlMaster=yes", "-o", BRIEFLY].map(String::from));
            words.extend_from_slice(arguments);
            words.extend(["-S".into(), arguments::literal(&private)]);
        }
    }
    // An appliance, or a key with a forced command, must not get one that Ansible would not have sent.
    words.extend((!runs_command).then(|| "-fN".into()));
    words.extend(["-T", "--", &login.host, arguments::IDLE_COMMAND].map(String::from));
    let status = match prompter {
        Some(prompter) => prompter.run(words).await?,
        None => run(login, &words, &private.with_extension("askpass")).await?,
    };
    let mut printed = Tail::default();
    printed.push(&std::fs::read(&log).unwrap_or_default());
    let _ = std::fs::remove_file(log);
    let socket = theirs.map_or(private, Path::to_owned);
    // Any other status may be that of an appliance which knows no such command.
    let has_failed = status == SSH_FAILED || printed.text().contains(&format!("exec: {ssh}"));
    Ok(if has_failed && !socket.exists() { Err((printed, status)) } else { Ok(socket) })
}

async fn run(login: &Login, words: &[String], directory: &Path) -> Result<i32> {
    let failed = |error| Error::failed(format!("cannot run ssh: {}", os_error(&error)));
    let mut command = arguments::command(&words[0], login);
    command.args(&words[1..]);
    let _askpass = Askpass::offer(login, &mut command, directory).map_err(failed)?;
    let mut process = local::spawn(command, None).map_err(failed)?;
    Ok(if let Output::Exit(status) = process.next().await { status } else { SSH_FAILED })
}
