//! russh's settings for one connection: the algorithms that both it and the user's options allow, and its limits.

use std::time::Duration;

use russh::keys::{Algorithm, HashAlg};
use russh::{Limits, Preferred, cipher, client, compression, kex, mac};

use super::config::Config;
use super::dialer::Dial;
use super::known_hosts::KnownHosts;
use super::{Failure, Transport};

/// russh drops a connection on which more than two windows arrive while it waits for a rekey to
/// begin. This size puts that limit above what the sockets' buffers hold.
const WINDOW: u32 = 8 << 20;
/// The most that russh lets one key encrypt.
const REKEY_BYTES: u64 = 1 << 30;
const REKEY_SECONDS: u64 = 24 * 3600;

pub async fn settings(dial: &Dial<'_>, known: &KnownHosts) -> Result<client::Config, Failure> {
    let Dial { login, config, .. } = *dial;
    let mut rekey = config.get("rekeylimit").unwrap_or_default().split(' ').map(|number| number.parse().ok());
    let mut limit = |most: u64| rekey.next().flatten().filter(|&n: &u64| n > 0).map_or(most, |n| n.min(most));
    let bytes = limit(REKEY_BYTES) as usize;
    let interval =
        config.keepalive().or(Some(login.keepalive).filter(|&n| n > 0)).map(|n| Duration::from_secs(n.into()));
    let count = config.number("serveralivecountmax").unwrap_or(3).min(1 << 16);
    Ok(client::Config {
        preferred: preferred(dial, known).await?,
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

async fn preferred(dial: &Dial<'_>, known: &KnownHosts) -> Result<Preferred, Failure> {
    let config = dial.config;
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
    let listed = (key.clone(), certificates.clone());
    // `ssh` asks first for what it can check, unless it knows a key of the type that it likes best.
    if !key.first().is_some_and(|best| known.has_type(best)) {
        key.sort_by_key(|algorithm| !known.has_type(algorithm));
        // russh offers every certificate ahead of every plain key, so one that cannot be checked would hide a known key.
        if !known.has_authority() && key.iter().any(|algorithm| known.has_type(algorithm)) {
            certificates.retain(|algorithm| known.has_type(algorithm));
        }
    }
    let mut after_a_key = config.list("hostkeyalgorithms").skip_while(|name| name.contains("-cert-"));
    let is_reordered =
        (&key, &certificates) != (&listed.0, &listed.1) || after_a_key.any(|name| name.contains("-cert-"));
    if is_reordered && dial.login.transport == Transport::Auto && !has_usual_order(dial).await {
        return Err(Failure::Needs("the order of HostKeyAlgorithms".into()));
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

/// `ssh` keeps to the order of a list that the user has written out, and `ssh -G` does not say whether they have.
async fn has_usual_order(dial: &Dial<'_>) -> bool {
    let Some(defaults) = dial.dialer.defaults.of(dial).await else { return false };
    let both = dial.config.get("hostkeyalgorithms").zip(defaults.get("hostkeyalgorithms"));
    both.is_some_and(|(own, usual)| own.starts_with(usual))
}

/// The classical key exchanges that the options rank below one which russh lacks. That one may be post-quantum,
/// so a server that russh brings to one of these is left to `ssh`.
pub fn second_best(config: &Config) -> Vec<String> {
    let ranked_lower = config.list("kexalgorithms").skip_while(|&name| kex::Name::try_from(name).is_ok());
    ranked_lower.filter(|name| !name.starts_with("mlkem") && !name.starts_with("sntrup")).map(Into::into).collect()
}

/// The hashes for an RSA signature, best first. `None` is SHA-1.
pub const RSA_HASHES: [Option<HashAlg>; 3] = [Some(HashAlg::Sha512), Some(HashAlg::Sha256), None];
