//! Words for `sh`.

/// One word. A login shell may be csh, which expands `!` between quotes, or fish, which reads a backslash there.
pub fn quote(word: impl AsRef<[u8]>) -> Vec<u8> {
    let word = word.as_ref();
    if !word.is_empty() && word.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_./:,@+".contains(byte)) {
        return word.to_vec();
    }
    let mut quoted = vec![b'\''];
    for &byte in word {
        match byte {
            b'\'' => quoted.extend(br#"'"'"'"#),
            b'\\' | b'!' => quoted.extend([b'\'', b'\\', byte, b'\'']),
            _ => quoted.push(byte),
        }
    }
    quoted.push(b'\'');
    quoted
}

pub fn join(words: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    words.into_iter().map(quote).collect::<Vec<_>>().join(&b' ')
}

/// A command that has `/bin/sh` run `script`, whichever shell reads it.
pub fn sh(script: &[u8]) -> Vec<u8> {
    [b"exec ", &from_login(script)[..]].concat()
}

/// The same for a user's login shell. Ansible's commands have no `exec`, after which bash would not set `$_`.
pub fn from_login(script: &[u8]) -> Vec<u8> {
    [b"/bin/sh -c ", &quote(script)[..]].concat()
}
