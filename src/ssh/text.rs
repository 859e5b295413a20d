//! Patterns as ssh_config has them, and messages made of what other programs print.

use crate::error::{Cause, Error};

pub const CHECK_ADDRESS: &str = "check ansible_host and ansible_port";
pub const CHECK_CREDENTIALS: &str = "check ansible_user, ansible_ssh_private_key_file and ansible_password";
pub const CHECK_HOST_KEY: &str = "check ansible_host, or log in once with ssh to verify and record the key";
pub const CLOSED: &str = "Connection closed by remote host";
pub const NOT_RESPONDING: &str = "Timeout, server not responding (ServerAliveInterval)";

/// Whether `text` fits `pattern`, in which `*` is any run of characters and `?` is any one.
pub fn matches(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
    let (mut p, mut t, mut star) = (0, 0, None);
    while t < text.len() {
        match (pattern.get(p), star) {
            (Some(b'*'), _) => (p, star) = (p + 1, Some((p + 1, t))),
            (Some(&c), _) if c == b'?' || c == text[t] => (p, t) = (p + 1, t + 1),
            (_, Some((after, from))) => (p, t, star) = (after, from + 1, Some((after, from + 1))),
            (_, None) => return false,
        }
    }
    pattern[p..].iter().all(|&c| c == b'*')
}

/// One printable line. It is the end of a long text that names the cause.
pub fn one_line(text: &str) -> String {
    let words: Vec<_> = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|w| !w.is_empty()).collect();
    let line = words.join(" ");
    let start = line.char_indices().rev().nth(999).map_or(0, |(index, _)| index);
    line[start..].trim_end_matches('.').into()
}

/// The system's words for an error, without its number.
pub fn os_error(error: &std::io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or(&text).into()
}

/// The error for a TCP connection that the server did not open.
pub fn forwarding_failed(host: &str, port: u16, prohibited: bool, cause: &str) -> Error {
    let attempt = format!("connect to host {host} port {port}");
    if prohibited {
        Error::refused(format!("{attempt}: administratively prohibited"))
            .with_advice("check the jump host's AllowTcpForwarding")
            .because(Cause::ForwardingForbidden)
    } else {
        Error::unreachable(format!("{attempt}: {cause}")).with_advice(CHECK_ADDRESS)
    }
}

/// The last few kilobytes of a program's stderr.
#[derive(Default)]
pub struct Tail(Vec<u8>);

impl Tail {
    pub fn push(&mut self, data: &[u8]) {
        self.0.extend_from_slice(data);
        self.0.drain(..self.0.len().saturating_sub(4096));
    }

    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }

    pub fn line(&self) -> String {
        one_line(&self.text())
    }
}
