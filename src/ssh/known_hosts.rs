//! Whether to trust a host key, decided as OpenSSH decides it.

use std::fs::{DirBuilder, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use russh::keys::ssh_key::public::KeyData;
use russh::keys::ssh_key::rand_core::Rng;
use russh::keys::{Algorithm, Certificate, HashAlg, PublicKey, PublicKeyOrCertificate};
use sha1::Sha1;

use super::config::Config;
use super::text::{CHECK_HOST_KEY, matches, os_error};
use crate::error::{Cause, Error, Result};

#[derive(Clone, Copy, PartialEq)]
enum Marker {
    Key,
    Authority,
    Revoked,
}

struct Entry {
    marker: Marker,
    key: KeyData,
    /// `file:line`.
    place: String,
}

enum Verdict {
    Known,
    /// With the fault of a certificate from a known authority.
    New(Option<&'static str>),
    Changed(String),
    Revoked(String),
}

/// What the files say about one host.
pub struct KnownHosts {
    /// The host or its alias, which is also the principal that a certificate needs.
    host: String,
    /// The same, with the port where that counts.
    name: String,
    files: Vec<PathBuf>,
    record_in: Option<PathBuf>,
    hash: bool,
    strictness: String,
    authority_algorithms: Vec<String>,
    rsa_bits: u32,
    entries: Vec<Entry>,
}

impl KnownHosts {
    pub fn load(config: &Config) -> Result<Self> {
        let host = config.get("hostkeyalias").unwrap_or(config.host()).to_lowercase();
        let name = match (config.get("hostkeyalias"), config.port()) {
            (Some(_), _) | (None, 22) => host.clone(),
            (None, port) => format!("[{host}]:{port}"),
        };
        let mut files = config.files("userknownhostsfile");
        let record_in = files.first().cloned();
        files.extend(config.files("globalknownhostsfile"));
        Ok(Self {
            entries: read(&files, &name)?,
            hash: config.is_on("hashknownhosts"),
            strictness: config.get("stricthostkeychecking").unwrap_or("ask").into(),
            authority_algorithms: config.list("casignaturealgorithms").map(Into::into).collect(),
            rsa_bits: config.number("requiredrsasize").unwrap_or(1024),
            host,
            name,
            files,
            record_in,
        })
    }

    pub fn has_type(&self, algorithm: &Algorithm) -> bool {
        let is_rsa = matches!(algorithm, Algorithm::Rsa { .. });
        let mut keys = self.entries.iter().filter(|entry| entry.marker == Marker::Key);
        keys.any(|entry| entry.key.algorithm() == *algorithm || is_rsa && entry.key.is_rsa())
    }

    pub fn has_authority(&self) -> bool {
        self.entries.iter().any(|entry| entry.marker == Marker::Authority)
    }

    /// Accepts or refuses the key that the server proved, and records a new one. `false` lets the
    /// login go on with a changed or revoked key, and then the server must get no password and no agent.
    pub fn verify(&self, presented: &PublicKeyOrCertificate) -> Result<bool> {
        let public = presented.public_key();
        let (key, certificate) = (public.key_data(), presented.certificate());
        let refuse = |why: String| {
            let (kind, print) = (key.algorithm(), key.fingerprint(HashAlg::Sha256));
            Error::refused(format!("Host key verification failed: the {kind} key {print} of {} {why}", self.name))
                .because(Cause::HostKey)
        };
        if key.rsa().is_some_and(|rsa| rsa.key_size() < self.rsa_bits) {
            return Err(refuse(format!("is shorter than RequiredRSASize ({})", self.rsa_bits)));
        }
        let mut verdict = self.judge(&self.entries, key, certificate, true);
        if matches!(verdict, Verdict::New(_)) {
            // Another dial may have recorded a key for this host while this one waited for its turn.
            verdict = self.judge(&read(&self.files, &self.name)?, key, certificate, true);
        }
        let lax = matches!(&*self.strictness, "no" | "false" | "off");
        match verdict {
            Verdict::Known => Ok(true),
            Verdict::Changed(_) | Verdict::Revoked(_) if lax => Ok(false),
            Verdict::Revoked(place) => Err(refuse(format!("is revoked in {place}"))),
            Verdict::Changed(place) => {
                let error = refuse(format!("differs from the one in {place} (REMOTE HOST IDENTIFICATION HAS CHANGED)"));
                Err(error.with_advice(&format!(
                    "check ansible_host, or remove the old key with ssh-keygen -R '{}' if the change is expected",
                    self.name
                )))
            }
            Verdict::New(_) if lax || self.strictness == "accept-new" => {
                // As in ssh, a file that cannot be written does not stop the login.
                let _ = self.record_in.as_deref().map(|file| self.record(file, key));
                Ok(true)
            }
            Verdict::New(Some(fault)) => {
                Err(refuse(format!("is not known, and its certificate {fault}")).with_advice(CHECK_HOST_KEY))
            }
            Verdict::New(None) => Err(refuse("is not known".into()).with_advice(CHECK_HOST_KEY)),
        }
    }

    fn judge(&self, entries: &[Entry], key: &KeyData, certificate: Option<&Certificate>, with_port: bool) -> Verdict {
        let find = |marker, key: &KeyData| entries.iter().find(|entry| entry.marker == marker && entry.key == *key);
        let known_without_port = |certificate| {
            with_port
                && self.name != self.host
                && read(&self.files, &self.host)
                    .is_ok_and(|entries| matches!(self.judge(&entries, key, certificate, false), Verdict::Known))
        };
        let authority = certificate.map(Certificate::signature_key);
        if let Some(entry) = find(Marker::Revoked, key).or_else(|| find(Marker::Revoked, authority?)) {
            return Verdict::Revoked(entry.place.clone());
        }
        let mut fault = None;
        if let Some(certificate) = certificate {
            if find(Marker::Authority, certificate.signature_key()).is_some() {
                fault = self.fault(certificate);
                if fault.is_none() {
                    return Verdict::Known;
                }
            } else if known_without_port(Some(certificate)) {
                return Verdict::Known;
            }
        }
        match entries.iter().rfind(|entry| entry.marker == Marker::Key) {
            Some(_) if find(Marker::Key, key).is_some() => Verdict::Known,
            Some(other) => Verdict::Changed(other.place.clone()),
            None if known_without_port(None) => Verdict::Known,
            None => Verdict::New(fault),
        }
    }

    fn fault(&self, certificate: &Certificate) -> Option<&'static str> {
        let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs());
        let principals = certificate.valid_principals();
        let algorithm = certificate.signature().algorithm().to_string();
        let checks = [
            (certificate.verify_signature().is_ok(), "has a bad signature"),
            (certificate.cert_type().is_host(), "is not a host certificate"),
            (certificate.valid_after() <= now, "is not yet valid"),
            (now < certificate.valid_before(), "has expired"),
            (principals.is_empty() || principals.contains(&self.host), "does not list this host as a principal"),
            (certificate.critical_options().is_empty(), "has critical options"),
            (self.authority_algorithms.contains(&algorithm), "has a signature outside CASignatureAlgorithms"),
        ];
        checks.into_iter().find(|(passed, _)| !passed).map(|(_, fault)| fault)
    }

    fn record(&self, path: &Path, key: &KeyData) -> io::Result<()> {
        let mut name = self.name.clone();
        if self.hash {
            let mut salt = [0; 20];
            russh::keys::key::safe_rng().fill_bytes(&mut salt);
            name = format!("|1|{}|{}", BASE64_STANDARD.encode(salt), hash(&salt, &name).unwrap_or_default());
        } else if name.contains(|c: char| c.is_whitespace() || ",*?!#@|".contains(c)) {
            return Err(io::Error::other("the name would be read back as a pattern"));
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
}

/// The entries for `name`. Like ssh, this skips lines that make no sense and files that are absent or not ours.
/// Any other fault is an error: for want of a descriptor, say, a changed key would look new.
fn read(files: &[PathBuf], name: &str) -> Result<Vec<Entry>> {
    use io::ErrorKind::{IsADirectory, NotADirectory, NotFound, PermissionDenied};
    let mut entries = Vec::new();
    for path in files {
        let scanned = File::open(path).and_then(|file| {
            for (index, line) in BufReader::new(file).split(b'\n').enumerate() {
                if let Some((marker, key)) = parse(&String::from_utf8_lossy(&line?), name) {
                    entries.push(Entry { marker, key, place: format!("{}:{}", path.display(), index + 1) });
                }
            }
            Ok(())
        });
        if let Err(error) = scanned
            && !matches!(error.kind(), NotFound | PermissionDenied | NotADirectory | IsADirectory)
        {
            return Err(Error::unreachable(format!("cannot read {}: {}", path.display(), os_error(&error))));
        }
    }
    Ok(entries)
}

fn parse(line: &str, name: &str) -> Option<(Marker, KeyData)> {
    let mut words = line.split_ascii_whitespace();
    let (marker, hosts) = match words.next()? {
        "@cert-authority" => (Marker::Authority, words.next()?),
        "@revoked" => (Marker::Revoked, words.next()?),
        word if word.starts_with(['@', '#']) => return None,
        hosts => (Marker::Key, hosts),
    };
    if !names(hosts, name)? {
        return None;
    }
    let (kind, blob) = (words.next()?, BASE64_STANDARD.decode(words.next()?).ok()?);
    if marker == Marker::Revoked
        && let Ok(certificate) = Certificate::from_bytes(&blob)
    {
        return Some((marker, certificate.public_key().clone()));
    }
    let key = PublicKey::from_bytes(&blob).ok()?.key_data().clone();
    (key.algorithm().as_str() == kind || key.is_rsa() && kind.starts_with("rsa-sha2-")).then_some((marker, key))
}

/// Whether the first field of a line, a hash or a list of patterns, covers `name`.
fn names(hosts: &str, name: &str) -> Option<bool> {
    if let Some(hashed) = hosts.strip_prefix('|') {
        let (salt, digest) = hashed.strip_prefix("1|")?.split_once('|')?;
        return Some(hash(&BASE64_STANDARD.decode(salt).ok()?, name)? == digest);
    }
    let hosts = hosts.to_ascii_lowercase();
    let excluded = hosts.split(',').filter_map(|pattern| pattern.strip_prefix('!')).any(|p| matches(p, name));
    Some(!excluded && hosts.split(',').any(|pattern| matches(pattern, name)))
}

fn hash(salt: &[u8], name: &str) -> Option<String> {
    Some(BASE64_STANDARD.encode(Hmac::<Sha1>::new_from_slice(salt).ok()?.chain_update(name).finalize().into_bytes()))
}
