//! Gives the system's `ssh` a password or PIN, once, through a named pipe.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::sys::stat::Mode;
use tokio::process::Command;

use super::{Login, arguments};

/// `read` and `printf` are built into the shell, so the secret is in no argv. Any other question gets no answer.
const SCRIPT: &str = r#"#!/bin/sh
case $1 in *"$HOPSTACK_PROMPT"*) ;; *) exit 1 ;; esac
[ -p "$0.pipe" ] && exec < "$0.pipe" && rm "$0.pipe" && IFS= read -r secret && printf '%s\n' "$secret"
"#;

/// The secret waits in the kernel for as long as this lives.
pub struct Askpass {
    directory: PathBuf,
    pipe: Option<File>,
}

impl Askpass {
    /// Sets `command` up if the login has a password. `directory` must not exist yet.
    pub fn offer(login: &Login, command: &mut Command, directory: &Path) -> io::Result<Option<Self>> {
        let Some(password) = arguments::password(login) else { return Ok(None) };
        DirBuilder::new().mode(0o700).create(directory)?;
        let mut askpass = Self { directory: directory.into(), pipe: None };
        let (script, pipe) = (directory.join("askpass"), directory.join("askpass.pipe"));
        File::options().write(true).create_new(true).mode(0o700).open(&script)?.write_all(SCRIPT.as_bytes())?;
        nix::unistd::mkfifo(&pipe, Mode::S_IRUSR | Mode::S_IWUSR)?;
        let pipe = File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(pipe)?;
        askpass.pipe.insert(pipe).write_all(format!("{password}\n").as_bytes())?;
        command.env("SSH_ASKPASS", script).env("SSH_ASKPASS_REQUIRE", "force");
        command.env("HOPSTACK_PROMPT", arguments::prompt(login));
        if std::env::var_os("DISPLAY").is_none() {
            // Before OpenSSH 8.4, only a display makes ssh use the program.
            command.env("DISPLAY", "-");
        }
        Ok(Some(askpass))
    }
}

impl Drop for Askpass {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.directory);
    }
}
