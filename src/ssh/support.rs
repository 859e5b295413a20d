//! The options that only the system's `ssh` can honour.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::sync::OnceCell;

use super::config::Config;
use super::{Dialer, Login, Transport, arguments};

/// These can refuse a host key, so they count even when russh is forced.
const HOST_KEY_OPTIONS: [(&str, &str); 4] = [
    ("knownhostscommand", "KnownHostsCommand"),
    ("revokedhostkeys", "RevokedHostKeys"),
    ("checkhostip", "CheckHostIP"),
    ("verifyhostkeydns", "VerifyHostKeyDNS"),
];

const OTHER_OPTIONS: [(&str, &str); 12] = [
    ("pkcs11provider", "PKCS11Provider"),
    ("hostbasedauthentication", "HostbasedAuthentication"),
    ("nohostauthenticationforlocalhost", "NoHostAuthenticationForLocalhost"),
    ("localforward", "LocalForward"),
    ("remoteforward", "RemoteForward"),
    ("dynamicforward", "DynamicForward"),
    ("tunnel", "Tunnel"),
    ("proxyusefdpass", "ProxyUseFdpass"),
    ("bindaddress", "BindAddress"),
    ("bindinterface", "BindInterface"),
    ("refuseconnection", "RefuseConnection"),
    ("channeltimeout", "ChannelTimeout"),
];

/// The first option of `config` that needs the system's `ssh`. As in `ssh`, a jump host forwards no ports.
pub async fn missing(dialer: &Dialer, login: &Login, config: &Config, is_jump: bool) -> Option<&'static str> {
    let set = |(key, name): (&'static str, &'static str)| config.is_on(key).then_some(name);
    let host_key_option = HOST_KEY_OPTIONS.into_iter().find_map(set);
    if host_key_option.is_some() || login.transport == Transport::Russh {
        return host_key_option;
    }
    let mut others = OTHER_OPTIONS.into_iter().filter(|(key, _)| !(is_jump && key.ends_with("forward")));
    let methods = config.get("preferredauthentications").unwrap_or("gssapi");
    let gssapi =
        config.is_on("gssapikeyexchange") || config.is_on("gssapiauthentication") && methods.contains("gssapi");
    if let Some(name) = others.find_map(set) {
        Some(name)
    } else if config.is_on("permitlocalcommand") && config.is_on("localcommand") {
        Some("LocalCommand")
    } else if !is_jump && config.is_on("forwardx11") && std::env::var_os("DISPLAY").is_some() {
        Some("ForwardX11")
    } else if arguments::password(login).is_some() && "Enter passphrase for key".contains(arguments::prompt(login)) {
        Some("a passphrase as the password")
    } else if gssapi && dialer.kerberos.has_credentials().await {
        Some("GSSAPI with a Kerberos credential cache")
    } else {
        None
    }
}

/// Distributions turn GSSAPI on for everyone, so it counts only for a user who has credentials.
#[derive(Default)]
pub struct Kerberos(OnceCell<bool>);

impl Kerberos {
    async fn has_credentials(&self) -> bool {
        let cache = std::env::var("KRB5CCNAME").unwrap_or_else(|_| format!("/tmp/krb5cc_{}", nix::unistd::getuid()));
        // Only Kerberos's own tools can see into a keyring or a cache daemon.
        let ask = || async {
            let mut klist = tokio::process::Command::new("klist");
            klist.arg("-s").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
            let status = tokio::time::timeout(Duration::from_secs(5), klist.status()).await;
            matches!(status, Ok(Ok(status)) if status.success())
        };
        Path::new(cache.trim_start_matches("FILE:").trim_start_matches("DIR:")).exists()
            || *self.0.get_or_init(ask).await
    }
}

/// Whether `executable` is anything but a compiled program named `ssh`.
pub fn is_wrapper(executable: &str) -> bool {
    let path = match executable {
        "" | "ssh" => {
            let search = std::env::var_os("PATH").unwrap_or_default();
            std::env::split_paths(&search).map(|directory| directory.join("ssh")).find(|path| path.is_file())
        }
        other => Some(PathBuf::from(other)),
    };
    let is_script = |path: &Path| {
        let mut start = [0; 2];
        std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
    };
    path.is_some_and(|path| !path.ends_with("ssh") || is_script(&path))
}
