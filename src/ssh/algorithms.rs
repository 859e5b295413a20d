//! russh's settings for one connection: the algorithms that both it and the user's options allow, and its limits.

use std::time::Duration;

use russh::keys::{Algorithm, HashAlg};
use russh::{Limits, Preferred, cipher, client, compression, kex, mac};

use super::config::Config;
use super::known_hosts::KnownHosts;
use super::{Failure, Login};

/// russh drops a connection on which more than two windows arrive while it waits for a rekey to
/// begin. This size puts that limit above what the sockets' buffers hold.
const WINDOW: u32 = 8 << 20;
/// The most that russh lets one key encrypt.
const REKEY_BYTES: u64 = 1 << 30;
const REKEY_SECONDS: u64 = 24 * 3600;

pub fn settings(login: &Login, config: &Config, known: &KnownHosts) -> Result<client::Config, Failure> {
    let mut rekey = config.get("rekeylimit").unwrap_or_default().split(' ').map(|number| number.parse().ok());
    let mut limit = |most: u64| rekey.next().flatten().filter(|&n: &u64| n > 0).map_or(most, |n| n.min(most));
    let bytes = limit(REKEY_BYTES) as usize;
    let interval =
        config.keepalive().or(Some(login.keepalive).filter(|&n| n > 0)).map(|n| Duration::from_secs(n.into()));
    let count = config.number("serveralivecountmax").unwrap_or(3).min(1 << 16);
    Ok(client::Config {
        preferred: preferred(config, known)?,
        limits: Limits::new(bytes, bytes, Duration::from_secs(limit(REKEY_SECONDS))),
        window_size: WINDOW,
        channel_buffer_size: 8,
        keepalive_interval: interval,
        keepalive_max: count as usize,
        // russh sends no keepalive while a write is stuck. This ends the connection in that case.
        inactivity_timeout: interval.filter(|_| count > 0).map(|interval| (interval * (count + 2)).max(config.timeout)),
        ..Default::default()
    })
}

fn preferred(config: &Config, known: &KnownHosts) -> Result<Preferred, Failure> {
    let mut kex: Vec<_> = config.list("kexalgorithms").filter_map(|name| kex::Name::try_from(name).ok()).collect();
    let mut cipher: Vec<_> = config.list("ciphers").filter_map(|name| cipher::Name::try_from(name).ok()).collect();
    let mac: Vec<_> = config.list("macs").filter_map(|name| mac::Name::try_from(name).ok()).collect();
    let host_keys = |name: fn(&Algorithm) -> String| -> Vec<_> {
        let find = |wanted| Preferred::DEFAULT.key.iter().find(|algorithm| name(algorithm) == wanted).cloned();
        config.list("hostkeyalgorithms").filter_map(find).collect()
    };
    let (mut key, mut certificates) = (host_keys(Algorithm::to_string), host_keys(Algorithm::to_certificate_type));
    let gaps = [
        (kex.is_empty(), "KexAlgorithms"),
        (cipher.is_empty(), "Ciphers"),
        (mac.is_empty(), "MACs"),
        (key.is_empty() && certificates.is_empty(), "HostKeyAlgorithms"),
    ];
    if let Some((_, option)) = gaps.iter().find(|(empty, _)| *empty) {
        return Err(Failure::Needs(format!("the algorithms in {option}")));
    }
    kex.extend([kex::EXTENSION_SUPPORT_AS_CLIENT, kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT]);
    cipher.sort_by_key(|name| !name.as_ref().contains("-gcm"));
    key.sort_by_key(|algorithm| !known.has_type(algorithm));
    certificates.sort_by_key(|algorithm| !known.has_type(algorithm));
    // russh offers every certificate ahead of every plain key, so one that cannot be checked would hide a known key.
    if !known.has_authority() && key.iter().any(|algorithm| known.has_type(algorithm)) {
        certificates.retain(|algorithm| known.has_type(algorithm));
    }
    Ok(Preferred {
        kex: kex.into(),
        key: key.into(),
        host_key_certificates: certificates.into(),
        cipher: cipher.into(),
        mac: mac.into(),
        compression: vec![compression::NONE].into(),
    })
}

/// The hashes for an RSA signature, best first. `None` is SHA-1.
pub const RSA_HASHES: [Option<HashAlg>; 3] = [Some(HashAlg::Sha512), Some(HashAlg::Sha256), None];
