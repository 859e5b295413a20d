//! Logins that may ask the user run here, where Ansible's own `ssh` would.

use std::process::Command;
use std::time::Duration;

use super::Host;
use crate::error::Result;

/// Whether an `ssh` that this process starts can ask: at the terminal, or else through `SSH_ASKPASS`.
pub fn can_prompt() -> bool {
    let value = |name| std::env::var(name).unwrap_or_default().to_ascii_lowercase();
    let has_askpass = match &*value("SSH_ASKPASS_REQUIRE") {
        "force" => true,
        "never" => false,
        _ => !value("DISPLAY").is_empty() || !value("WAYLAND_DISPLAY").is_empty(),
    };
    has_askpass || std::fs::File::open("/dev/tty").is_ok()
}

pub(super) fn run(words: &[String], host: &mut dyn Host) -> Result<i32> {
    let mut child = Command::new(&words[0]).args(&words[1..]).spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status.code().unwrap_or(crate::ssh::SSH_FAILED));
        }
        if let Err(error) = host.interrupted() {
            // With this signal, `ssh` turns the terminal's echo on again before it ends.
            let _ = nix::sys::signal::kill(nix::unistd::Pid::from_raw(child.id() as i32), nix::sys::signal::SIGTERM);
            let _ = child.wait();
            return Err(error);
        }
        std::thread::sleep(Duration::from_millis(4));
    }
}
