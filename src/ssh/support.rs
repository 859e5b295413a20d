//! What only the system's `ssh` can honour.

use std::io::Read;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::sync::OnceCell;

use super::dialer::Dial;
use super::{Login, Transport, arguments, auth, control};

/// These can refuse a host key, so they count even when russh is forced.
const HOST_KEY_OPTIONS: [&str; 4] = ["KnownHostsCommand", "RevokedHostKeys", "CheckHostIP", "VerifyHostKeyDNS"];

const OTHER_OPTIONS: [&str; 12] = [
    "PKCS11Provider",
    "HostbasedAuthentication",
    "NoHostAuthenticationForLocalhost",
    "LocalForward",
    "RemoteForward",
    "DynamicForward",
    "Tunnel",
    "ProxyUseFdpass",
    "BindAddress",
    "BindInterface",
    "RefuseConnection",
    "ChannelTimeout",
];

/// The other options of OpenSSH 8.0 to 10.5: those that russh follows, and those that mean nothing to Ansible's commands.
const UNDERSTOOD: &str = "addkeystoagent addressfamily batchmode canonicaldomains canonicalizefallbacklocal \
    canonicalizehostname canonicalizemaxdots canonicalizepermittedcnames casignaturealgorithms certificatefile \
    challengeresponseauthentication ciphers clearallforwardings compression connectionattempts connecttimeout \
    controlmaster controlpath controlpersist enableescapecommandline enablesshkeysign escapechar exitonforwardfailure \
    fingerprinthash forwardagent forwardx11 forwardx11timeout forwardx11trusted gatewayports globalknownhostsfile \
    gssapiauthentication gssapidelegatecredentials gssapikexalgorithms gssapikeyexchange gssapirenewalforcesrekey \
    gssapitrustdns hashknownhosts host hostbasedacceptedalgorithms hostbasedkeytypes hostkeyalgorithms hostkeyalias \
    hostname identitiesonly identityagent identityfile ignoreunknown ipqos kbdinteractiveauthentication kexalgorithms \
    localcommand loglevel logverbose macs numberofpasswordprompts obscurekeystroketiming passwordauthentication \
    permitlocalcommand permitremoteopen port preferredauthentications proxycommand proxyjump pubkeyacceptedalgorithms \
    pubkeyacceptedkeytypes pubkeyauthentication rekeylimit remotecommand requesttty requiredrsasize \
    securitykeyprovider sendenv serveralivecountmax serveraliveinterval sessiontype setenv streamlocalbindmask \
    streamlocalbindunlink stricthostkeychecking syslogfacility tag tcpkeepalive tunneldevice updatehostkeys user \
    userknownhostsfile visualhostkey warnweakcrypto xauthlocation";

/// The first thing about this login that needs the system's `ssh`. As in `ssh`, a jump host forwards no ports.
pub async fn missing(dial: &Dial<'_>) -> Option<String> {
    let Dial { dialer, login, config, through, prompter, is_jump } = *dial;
    let is_set = |name: &&str| config.is_on(&name.to_ascii_lowercase());
    // `CheckHostIP` is on by default before OpenSSH 8.5, and does nothing unless `ssh` itself looks a name up.
    let is_address = config.host().parse::<IpAddr>().is_ok_and(|address| address.to_string() == config.host());
    let has_own_address = !is_address && !config.is_on("proxycommand") && !config.is_on("proxyjump");
    let mut for_host_keys = HOST_KEY_OPTIONS.into_iter().filter(|name| *name != "CheckHostIP" || has_own_address);
    let host_key_option = for_host_keys.find(is_set);
    if host_key_option.is_some() || login.transport == Transport::Russh {
        return host_key_option.map(Into::into);
    }
    let mut others = OTHER_OPTIONS.into_iter().filter(|name| !(is_jump && name.ends_with("Forward")));
    let can_ask = prompter.is_some();
    let can_answer = can_ask || arguments::password(login).is_some();
    let takes_passphrase = "Enter passphrase for key".contains(arguments::prompt(login));
    let causes = [
        (through.is_none() && control::open_socket(config).is_some(), "an open ControlMaster"),
        (std::fs::read("/proc/sys/crypto/fips_enabled").is_ok_and(|mode| mode.starts_with(b"1")), "FIPS mode"),
        (config.is_on("permitlocalcommand") && config.is_on("localcommand"), "LocalCommand"),
        (!is_jump && config.is_on("forwardx11") && std::env::var_os("DISPLAY").is_some(), "ForwardX11"),
        (!is_jump && config.is_on("addkeystoagent") && config.is_on("forwardagent"), "AddKeysToAgent"),
        (arguments::password(login).is_some() && takes_passphrase, "a passphrase as the password"),
        (can_answer && dial.proxy_command().is_some(), "a ProxyCommand that may prompt"),
        (can_ask && !is_jump && auth::may_prompt(config), "a login that may ask for a code"),
        (can_ask && config.get("updatehostkeys") == Some("ask"), "UpdateHostKeys"),
    ];
    if let Some(cause) = others.find(is_set).or(causes.into_iter().find_map(|(holds, cause)| holds.then_some(cause))) {
        return Some(cause.into());
    }
    let methods = config.get("preferredauthentications").unwrap_or("gssapi");
    let gssapi =
        config.is_on("gssapikeyexchange") || config.is_on("gssapiauthentication") && methods.contains("gssapi");
    if gssapi && dialer.kerberos.has_credentials().await {
        return Some("GSSAPI with a Kerberos credential cache".into());
    }
    unknown_option(dial).await
}

/// An option of a later or patched OpenSSH, which the user has changed.
async fn unknown_option(dial: &Dial<'_>) -> Option<String> {
    let known = || UNDERSTOOD.split(' ').chain(HOST_KEY_OPTIONS).chain(OTHER_OPTIONS);
    let is_unknown = |name: &str| !known().any(|other| other.eq_ignore_ascii_case(name));
    let is_off = |value| matches!(value, "no" | "false" | "none");
    for (name, value) in dial.config.lines().filter(|&(name, value)| !is_off(value) && is_unknown(name)) {
        let defaults = dial.dialer.defaults.of(dial).await;
        if !defaults.is_some_and(|defaults| defaults.lines().any(|line| line == (name, value))) {
            return Some(format!("the option {name}"));
        }
    }
    None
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

/// Whether `ssh_executable` is anything but a compiled program named `ssh`, and counts.
pub fn is_wrapped(login: &Login) -> bool {
    let path = match arguments::executable(login) {
        "ssh" => {
            let search = std::env::var_os("PATH").unwrap_or_default();
            std::env::split_paths(&search).map(|directory| directory.join("ssh")).find(|path| path.is_file())
        }
        other => Some(PathBuf::from(other)),
    };
    let is_script = |path: &Path| {
        let mut start = [0; 2];
        std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
    };
    login.transport != Transport::Russh && path.is_some_and(|path| !path.ends_with("ssh") || is_script(&path))
}
