//! Reads and writes files in the format of known_hosts.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use russh::keys::ssh_key::public::KeyData;
use russh::keys::ssh_key::rand_core::Rng;
use russh::keys::{Algorithm, Certificate, PublicKey};
use sha1::Sha1;

use super::text::{matches, os_error};
use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Marker {
    Key,
    Authority,
    Revoked,
}

/// A line that makes sense.
pub struct Line<'a> {
    pub marker: Marker,
    pub hosts: &'a str,
    kind: &'a str,
    pub encoded: &'a str,
}

pub struct Entry {
    pub marker: Marker,
    /// `None` for a key that `ssh` may be able to use, and russh cannot.
    pub key: Option<KeyData>,
    pub file: PathBuf,
    pub number: usize,
}

impl Entry {
    pub fn place(&self) -> String {
        format!("{}:{}", self.file.display(), self.number)
    }
}

impl<'a> Line<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut words = text.split_ascii_whitespace();
        let (marker, hosts) = match words.next()? {
            "@cert-authority" => (Marker::Authority, words.next()?),
            "@revoked" => (Marker::Revoked, words.next()?),
            word if word.starts_with(['@', '#']) => return None,
            hosts => (Marker::Key, hosts),
        };
        Some(Self { marker, hosts, kind: words.next()?, encoded: words.next()? })
    }

    /// Whether the first field, a hash or a list of patterns, covers `name`.
    pub fn names(&self, name: &str) -> bool {
        if let Some(hashed) = self.hosts.strip_prefix('|') {
            let parts = hashed.strip_prefix("1|").and_then(|rest| rest.split_once('|'));
            return parts.is_some_and(|(salt, digest)| {
                BASE64_STANDARD.decode(salt).ok().and_then(|salt| hash(&salt, name)).as_deref() == Some(digest)
            });
        }
        let hosts = self.hosts.to_ascii_lowercase();
        let excluded = hosts.split(',').filter_map(|pattern| pattern.strip_prefix('!')).any(|p| matches(p, name));
        !excluded && hosts.split(',').any(|pattern| matches(pattern, name))
    }

    /// `None` if no `ssh` would find a key here, and otherwise as in [`Entry`].
    pub fn key(&self) -> Option<Option<KeyData>> {
        let blob = BASE64_STANDARD.decode(self.encoded).ok()?;
        if self.marker == Marker::Revoked
            && let Ok(certificate) = Certificate::from_bytes(&blob)
        {
            return Some(Some(certificate.public_key().clone()));
        }
        let Ok(public) = PublicKey::from_bytes(&blob) else { return Some(None) };
        let (key, algorithm) = (public.key_data().clone(), public.algorithm());
        let can_prove = matches!(algorithm, Algorithm::Ed25519 | Algorithm::Ecdsa { .. } | Algorithm::Rsa { .. });
        let is_named = algorithm.as_str() == self.kind || key.is_rsa() && self.kind.starts_with("rsa-sha2-");
        is_named.then(|| (can_prove || self.marker != Marker::Key).then_some(key))
    }
}

/// Like ssh, this takes a file that is absent or not ours for an empty one.
/// Any other fault is an error: for want of a descriptor, say, a changed key would look new.
pub fn content(path: &Path) -> Result<Vec<u8>> {
    use io::ErrorKind::{IsADirectory, NotADirectory, NotFound, PermissionDenied};
    std::fs::read(path).or_else(|error| match error.kind() {
        NotFound | PermissionDenied | NotADirectory | IsADirectory => Ok(Vec::new()),
        _ => Err(Error::unreachable(format!("cannot read {}: {}", path.display(), os_error(&error)))),
    })
}

/// The entries for `name`.
pub fn read(files: &[PathBuf], name: &str) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for file in files {
        for (index, text) in String::from_utf8_lossy(&content(file)?).split('\n').enumerate() {
            if let Some(line) = Line::parse(text).filter(|line| line.names(name))
                && let Some(key) = line.key()
            {
                entries.push(Entry { marker: line.marker, key, file: file.clone(), number: index + 1 });
            }
        }
    }
    Ok(entries)
}

pub fn append(path: &Path, name: &str, is_hashed: bool, key: &KeyData) -> io::Result<()> {
    let mut name = name.to_owned();
    if is_hashed {
        let mut salt = [0; 20];
        russh::keys::key::safe_rng().fill_bytes(&mut salt);
        name = format!("|1|{}|{}", BASE64_STANDARD.encode(salt), hash(&salt, &name).unwrap_or_default());
    }
    if let Some(directory) = path.parent().filter(|directory| directory.ends_with(".ssh") && !directory.exists()) {
        DirBuilder::new().mode(0o700).create(directory)?;
    }
    let mut file = File::options().read(true).append(true).create(true).open(path)?;
    let mut last = *b"\n";
    if let Some(offset) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, offset)?;
    }
    let key = PublicKey::from(key.clone()).to_openssh().map_err(io::Error::other)?;
    // One write, so that the lines of two runs do not mix.
    file.write_all(format!("{}{name} {key}\n", if last == *b"\n" { "" } else { "\n" }).as_bytes())
}

/// Takes some lines out. As under `ssh`, the file as it was stays beside the new one, with `.old` after its name.
pub fn remove(path: &Path, is_unwanted: impl Fn(&Line) -> bool) -> io::Result<()> {
    let path = path.canonicalize()?;
    let old = std::fs::read(&path)?;
    let stays = |text: &&[u8]| !Line::parse(&String::from_utf8_lossy(text)).is_some_and(|line| is_unwanted(&line));
    let new = old.split_inclusive(|byte| *byte == b'\n').filter(stays).collect::<Vec<_>>().concat();
    if new.len() == old.len() {
        return Ok(());
    }
    let beside = |suffix: &str| {
        let mut name = path.clone().into_os_string();
        name.push(suffix);
        name
    };
    let (partial, backup) = (beside(&format!(".{}", std::process::id())), beside(".old"));
    let replaced = File::create_new(&partial).and_then(|mut file| {
        file.set_permissions(path.metadata()?.permissions())?;
        file.write_all(&new)?;
        std::fs::copy(&path, backup)?;
        std::fs::rename(&partial, &path)
    });
    replaced.inspect_err(|_| drop(std::fs::remove_file(&partial)))
}

fn hash(salt: &[u8], name: &str) -> Option<String> {
    Some(BASE64_STANDARD.encode(Hmac::<Sha1>::new_from_slice(salt).ok()?.chain_update(name).finalize().into_bytes()))
}
