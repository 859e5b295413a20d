//! The keys and certificates that a login offers, from files and from the agent, in ssh's order.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use russh::keys::agent::AgentIdentity;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Certificate, PrivateKey, PublicKey};

use super::config::Config;
use super::text::os_error;
use crate::error::Result;

#[derive(Clone)]
pub struct Identity {
    pub key: KeyData,
    pub certificate: Option<Certificate>,
    pub signer: Signer,
}

#[derive(Clone)]
pub enum Signer {
    File(Arc<PrivateKey>),
    /// With the name under which the agent holds the key.
    Agent(Arc<AgentIdentity>),
}

struct KeyFile {
    public: Option<KeyData>,
    /// Or why the file cannot sign.
    private: std::result::Result<Arc<PrivateKey>, String>,
}

/// What `IdentityFile` and `CertificateFile` name.
#[derive(Default)]
pub struct Files {
    keys: Vec<KeyFile>,
    certificates: Vec<Certificate>,
    /// A key that the system's `ssh` may be able to use, and russh cannot.
    pub unsupported: Option<String>,
}

impl Files {
    pub fn load(config: &Config) -> Result<Self> {
        let mut files = Self::default();
        let mut certificates =
            config.all("certificatefile").map(|name| config.path(name)).collect::<Result<Vec<_>>>()?;
        let beside_keys = certificates.is_empty();
        for name in config.all("identityfile") {
            let mut path = config.path(name)?;
            if let Some(key) = path.to_str().and_then(|path| path.strip_suffix("-cert.pub")).map(PathBuf::from) {
                certificates.push(std::mem::replace(&mut path, key));
            } else if beside_keys {
                certificates.push(suffixed(&path, "-cert.pub"));
            }
            files.load_key(&path, name.starts_with("~/.ssh/id_"));
        }
        files.certificates = certificates.iter().filter_map(|path| Certificate::read_file(path).ok()).collect();
        Ok(files)
    }

    fn load_key(&mut self, path: &Path, is_default: bool) {
        let public = |path: &Path| PublicKey::read_openssh_file(path).ok().map(|key| key.key_data().clone());
        let mut public = public(path).or_else(|| public(&suffixed(path, ".pub")));
        let private = match std::fs::read_to_string(path) {
            Err(error) if error.kind() == ErrorKind::NotFound && is_default && public.is_none() => return,
            Err(error) => Err(format!("cannot be read ({})", os_error(&error))),
            Ok(text) if !text.contains("PRIVATE KEY-----") => Err("is not a private key".into()),
            Ok(text) => {
                let decoded = russh::keys::decode_secret_key(&text, None).ok();
                // OpenSSH's format keeps the public half of an encrypted key in the clear.
                let key = decoded.or_else(|| PrivateKey::from_openssh(&text).ok());
                public = key.as_ref().map(|key| key.public_key().key_data().clone()).or(public);
                if public.as_ref().is_some_and(|key| key.is_sk_ed25519() || key.is_sk_ecdsa_p256()) {
                    self.unsupported = Some(format!("the FIDO key {}", path.display()));
                }
                match key {
                    _ if is_exposed(path) => Err("is accessible by others (bad permissions)".into()),
                    Some(key) if !key.is_encrypted() => Ok(Arc::new(key)),
                    None if !text.contains("ENCRYPTED") => {
                        self.unsupported = Some(format!("the format of {}", path.display()));
                        Err("has an invalid format".into())
                    }
                    _ => Err("is encrypted and not in the agent (use ssh-add)".into()),
                }
            }
        };
        self.keys.push(KeyFile { public, private: private.map_err(|why| format!("{} {why}", path.display())) });
    }

    /// The identities to offer, and a note on each key file that is of no use.
    pub fn with_agent(&self, held: Vec<AgentIdentity>, identities_only: bool) -> (Vec<Identity>, Vec<String>) {
        let held: Vec<_> = held.into_iter().map(|identity| (parts(&identity), Arc::new(identity))).collect();
        // A file can sign at once. The agent is asked only after a round trip has shown that the server wants the key.
        let from_file = |key: &KeyData| {
            let mut files = self.keys.iter().filter(|file| file.public.as_ref() == Some(key));
            files.find_map(|file| file.private.clone().ok()).map(Signer::File)
        };
        let from_agent = |key: &KeyData| {
            held.iter().find(|((other, _), _)| other == key).map(|(_, identity)| Signer::Agent(identity.clone()))
        };
        let certified = self.certificates.iter().map(|found| (found.public_key().clone(), Some(found.clone())));
        let named: Vec<_> =
            self.keys.iter().filter_map(|file| Some((file.public.clone()?, None))).chain(certified).collect();
        let is_named = |parts: &Parts| named.iter().any(|other| same(other, parts));
        let in_agent = held.iter().map(|(parts, _)| parts);
        let order = (in_agent.clone().filter(|parts| is_named(parts)))
            .chain(in_agent.filter(|parts| !identities_only && !is_named(parts)))
            .chain(&named);

        let (mut seen, mut identities) = (Vec::new(), Vec::new());
        for parts @ (key, certificate) in order {
            let exact = held.iter().find(|(other, _)| same(other, parts)).map(|(_, held)| Signer::Agent(held.clone()));
            if !seen.iter().any(|other| same(other, parts))
                && let Some(signer) = from_file(key).or(exact).or_else(|| from_agent(key))
            {
                seen.push(parts.clone());
                identities.push(Identity { key: key.clone(), certificate: certificate.clone(), signer });
            }
        }
        let unused = self.keys.iter().filter(|file| file.public.as_ref().and_then(from_agent).is_none());
        (identities, unused.filter_map(|file| file.private.clone().err()).collect())
    }
}

type Parts = (KeyData, Option<Certificate>);

fn parts(identity: &AgentIdentity) -> Parts {
    match identity {
        AgentIdentity::PublicKey { key, .. } => (key.key_data().clone(), None),
        AgentIdentity::Certificate { certificate, .. } => (certificate.public_key().clone(), Some(certificate.clone())),
    }
}

/// Equality that ignores a certificate's comment.
fn same(a: &Parts, b: &Parts) -> bool {
    a.0 == b.0 && a.1.as_ref().map(Certificate::signature) == b.1.as_ref().map(Certificate::signature)
}

fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// As in ssh, only a key that the user owns has to be private.
fn is_exposed(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.uid() == nix::unistd::getuid().as_raw() && file.mode() & 0o077 != 0)
}
