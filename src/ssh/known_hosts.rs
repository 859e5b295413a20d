//! Whether to trust a host key. Where the releases of OpenSSH do not all agree, the installed one gets to decide.

use std::path::PathBuf;
use std::time::SystemTime;

use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Algorithm, Certificate, HashAlg, PublicKeyOrCertificate};

use super::Failure;
use super::dialer::Dial;
use super::host_file::{self, Entry, Marker};
use super::rotation::Rotation;
use super::text::CHECK_HOST_KEY;
use crate::error::{Cause, Error};

enum Verdict {
    /// By a certificate, or under the name without the port.
    Vouched,
    /// As a plain key, in this file.
    Known(PathBuf),
    /// With the fault of a certificate from a known authority.
    New(Option<&'static str>),
    Changed(String),
    Revoked(String),
    /// With what it is about the key that some `ssh` accepts and another does not.
    Disputed(&'static str),
}

/// How far a key that lets the login go on is trusted.
pub enum Trust {
    /// It has changed or is revoked, so the server gets no password and no agent.
    None,
    Full(Option<Rotation>),
}

/// What the files say about one host.
pub struct KnownHosts {
    /// The host or its alias, which is also the principal that a certificate needs.
    host: String,
    /// The same, with the port where that counts.
    name: String,
    files: Vec<PathBuf>,
    own_files: Vec<PathBuf>,
    hash: bool,
    strictness: String,
    can_ask: bool,
    updates: bool,
    needs_forwarding: bool,
    key_algorithms: Vec<String>,
    authority_algorithms: Vec<String>,
    rsa_bits: u32,
    entries: Vec<Entry>,
}

fn find<'a>(entries: &'a [Entry], marker: Marker, key: &KeyData) -> Option<&'a Entry> {
    entries.iter().find(|entry| entry.marker == marker && entry.key.as_ref() == Some(key))
}

impl KnownHosts {
    pub fn load(&Dial { config, prompter, .. }: &Dial) -> Result<Self, Failure> {
        let host = config.get("hostkeyalias").unwrap_or(config.host()).to_lowercase();
        let name = match (config.get("hostkeyalias"), config.port()) {
            (Some(_), _) | (None, 22) => host.clone(),
            (None, port) => format!("[{host}]:{port}"),
        };
        let own_files = config.files("userknownhostsfile");
        let files = [own_files.clone(), config.files("globalknownhostsfile")].concat();
        let entries = host_file::read(&files, &name)?;
        if let Some(entry) = entries.iter().find(|entry| entry.key.is_none()) {
            return Err(Failure::Needs(format!("the host key in {}", entry.place())));
        }
        Ok(Self {
            hash: config.is_on("hashknownhosts"),
            strictness: config.get("stricthostkeychecking").unwrap_or("ask").into(),
            can_ask: prompter.is_some(),
            updates: matches!(config.get("updatehostkeys"), Some("true" | "yes")),
            needs_forwarding: config.is_on("exitonforwardfailure"),
            key_algorithms: config.list("hostkeyalgorithms").map(Into::into).collect(),
            authority_algorithms: config.list("casignaturealgorithms").map(Into::into).collect(),
            rsa_bits: config.number("requiredrsasize").unwrap_or(1024),
            entries,
            host,
            name,
            files,
            own_files,
        })
    }

    pub fn has_type(&self, algorithm: &Algorithm) -> bool {
        let is_rsa = matches!(algorithm, Algorithm::Rsa { .. });
        let plain = self.entries.iter().filter(|entry| entry.marker == Marker::Key);
        plain.flat_map(|entry| &entry.key).any(|key| key.algorithm() == *algorithm || is_rsa && key.is_rsa())
    }

    pub fn has_authority(&self) -> bool {
        self.entries.iter().any(|entry| entry.marker == Marker::Authority)
    }

    /// Accepts or refuses the key that the server proved, and records a new one.
    pub fn verify(self, presented: &PublicKeyOrCertificate) -> Result<Trust, Failure> {
        let public = presented.public_key();
        let (key, certificate) = (public.key_data(), presented.certificate());
        let refusal = |why: &str| {
            let (kind, print) = (key.algorithm(), key.fingerprint(HashAlg::Sha256));
            Error::refused(format!("Host key verification failed: the {kind} key {print} of {} {why}", self.name))
                .because(Cause::HostKey)
        };
        if key.rsa().is_some_and(|rsa| rsa.key_size() < self.rsa_bits) {
            Err(refusal(&format!("is shorter than RequiredRSASize ({})", self.rsa_bits)))?;
        }
        let mut verdict = self.judge(&self.entries, key, certificate, true);
        if matches!(verdict, Verdict::New(_)) {
            // Another dial may have recorded a key for this host while this one waited for its turn.
            verdict = self.judge(&host_file::read(&self.files, &self.name)?, key, certificate, true);
        }
        let doubt = |why: &str| Err(Failure::Doubt(refusal(why).with_advice(CHECK_HOST_KEY)));
        let accepts_new = self.is_lax() || self.strictness == "accept-new";
        match verdict {
            Verdict::Vouched => Ok(Trust::Full(None)),
            Verdict::Known(file) => {
                let Self { name, own_files: files, hash: is_hashed, key_algorithms: algorithms, updates, .. } = self;
                let updates = updates && files.contains(&file);
                Ok(Trust::Full(updates.then_some(Rotation { name, files, is_hashed, algorithms })))
            }
            Verdict::Disputed(why) => doubt(why),
            Verdict::Changed(_) | Verdict::Revoked(_) if self.is_lax() && self.needs_forwarding => {
                doubt("has changed, and ExitOnForwardFailure is on")
            }
            Verdict::Changed(_) | Verdict::Revoked(_) if self.is_lax() => Ok(Trust::None),
            Verdict::Revoked(place) => Err(refusal(&format!("is revoked in {place}")))?,
            Verdict::Changed(place) => {
                let error =
                    refusal(&format!("differs from the one in {place} (REMOTE HOST IDENTIFICATION HAS CHANGED)"));
                Err(error.with_advice(&format!(
                    "check ansible_host, or remove the old key with ssh-keygen -R '{}' if the change is expected",
                    self.name
                )))?
            }
            Verdict::New(_) if accepts_new => match self.own_files.first() {
                Some(file) if !self.host.contains(|c: char| c.is_whitespace() || ",*?!#@|[]'\"\\".contains(c)) => {
                    // As in ssh, a file that cannot be written does not stop the login.
                    let _ = host_file::append(file, &self.name, self.hash, key);
                    Ok(Trust::Full(None))
                }
                _ => doubt("is not known, and cannot be recorded"),
            },
            Verdict::New(_) if self.can_ask && self.strictness == "ask" => {
                Err(Failure::Needs("a new host key to confirm".into()))
            }
            Verdict::New(fault) => {
                let fault = fault.map(|fault| format!(", and its certificate {fault}")).unwrap_or_default();
                Err(refusal(&format!("is not known{fault}")).with_advice(CHECK_HOST_KEY))?
            }
        }
    }

    fn is_lax(&self) -> bool {
        matches!(&*self.strictness, "no" | "false" | "off")
    }

    fn judge(&self, entries: &[Entry], key: &KeyData, certificate: Option<&Certificate>, with_port: bool) -> Verdict {
        let without_port = |certificate| {
            let entries = (with_port && self.name != self.host).then(|| host_file::read(&self.files, &self.host))?;
            match self.judge(&entries.ok()?, key, certificate, false) {
                Verdict::Vouched | Verdict::Known(_) => Some(Verdict::Vouched),
                revoked @ Verdict::Revoked(_) if self.is_lax() => Some(revoked),
                disputed @ Verdict::Disputed(_) => Some(disputed),
                _ => None,
            }
        };
        let authority = certificate.map(Certificate::signature_key);
        let revoked = find(entries, Marker::Revoked, key).or_else(|| find(entries, Marker::Revoked, authority?));
        if let Some(entry) = revoked {
            return Verdict::Revoked(entry.place());
        }
        let mut fault = None;
        if let Some(certificate) = certificate {
            let by_certificate = match find(entries, Marker::Authority, certificate.signature_key()) {
                Some(_) => self.judge_certificate(certificate).map_err(|found| fault = Some(found)).ok(),
                None => without_port(Some(certificate)),
            };
            if let Some(verdict) = by_certificate {
                return verdict;
            }
            if !is_allowed(&self.key_algorithms, key) {
                return Verdict::Disputed("is not of a type in HostKeyAlgorithms");
            }
        }
        let is_unasked = certificate.is_some() && with_port && !self.has_type(&key.algorithm());
        match (find(entries, Marker::Key, key), entries.iter().rfind(|entry| entry.marker == Marker::Key)) {
            (Some(entry), _) => Verdict::Known(entry.file.clone()),
            // Before OpenSSH 8.4, `ssh` would have asked for the type that it knows, and not for a certificate.
            (None, Some(_)) if is_unasked => Verdict::Disputed("is of another type than the known one"),
            (None, Some(other)) => Verdict::Changed(other.place()),
            (None, None) => without_port(None).unwrap_or(Verdict::New(fault)),
        }
    }

    /// The error is a fault, with which it counts as its plain key.
    fn judge_certificate(&self, certificate: &Certificate) -> Result<Verdict, &'static str> {
        let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs());
        let algorithm = certificate.signature().algorithm().to_string();
        let checks = [
            (certificate.cert_type().is_host(), "is not a host certificate"),
            (certificate.valid_after() <= now, "is not yet valid"),
            (now < certificate.valid_before(), "has expired"),
            (certificate.critical_options().is_empty(), "has critical options"),
            (self.authority_algorithms.contains(&algorithm), "has a signature outside CASignatureAlgorithms"),
        ];
        if let Some((_, fault)) = checks.into_iter().find(|(passed, _)| !passed) {
            return Err(fault);
        }
        let principals = certificate.valid_principals();
        if certificate.verify_signature().is_err() {
            Ok(Verdict::Disputed("has a certificate whose signature cannot be verified"))
        } else if principals.contains(&self.host) {
            Ok(Verdict::Vouched)
        } else if principals.is_empty() || principals.iter().any(|name| name.contains(['*', '?'])) {
            // OpenSSH 10.3 began to refuse the first, and to match wildcards.
            Ok(Verdict::Disputed("has a certificate that does not list it by name"))
        } else {
            Err("does not list this host as a principal")
        }
    }
}

/// Whether one of `algorithms`, which are names of `HostKeyAlgorithms`, is for this key without a certificate.
pub fn is_allowed(algorithms: &[String], key: &KeyData) -> bool {
    let for_rsa = |name: &str| key.is_rsa() && matches!(name, "rsa-sha2-256" | "rsa-sha2-512");
    algorithms.iter().any(|name| name == key.algorithm().as_str() || for_rsa(name))
}
