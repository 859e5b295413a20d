//! Generated client options, server options and known_hosts files go to the `ssh` on `PATH` and to hopstack.
//! `HOPSTACK_TEST_SEED` picks other cases.

use std::collections::BTreeSet;
use std::process::Stdio;

use hopstack::error::Cause;
use hopstack::ssh::Login;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::lab::*;

const SERVERS: usize = 10;
const CLIENTS: usize = 12;

const USUAL_KEX: &str = "KexAlgorithms +curve25519-sha256";
const CERTIFICATES: &[&str] = &["-n 127.0.0.1,alias", "-n '127.0.*,ali?s'", "", "-n elsewhere", "-n alias -V -2d:-1d"];
const HOST_KEYS: &[&str] = &[
    "",
    "HostKey @/ecdsa",
    "HostKey @/rsa\nHostKey @/ecdsa",
    "HostCertificate @/host-cert.pub",
    "HostCertificate @/host-cert.pub\nHostKey @/ecdsa\nHostKey @/rsa",
];
const SERVER_OPTIONS: &[&str] = &[
    "KexAlgorithms curve25519-sha256",
    "KexAlgorithms ecdh-sha2-nistp384,diffie-hellman-group14-sha256",
    "KexAlgorithms diffie-hellman-group-exchange-sha256",
    "Ciphers aes128-ctr\nMACs umac-64@openssh.com,hmac-sha1",
    "Ciphers chacha20-poly1305@openssh.com",
    "MaxAuthTries 1",
    "MaxAuthTries 2",
    "AuthenticationMethods publickey,publickey",
    "PubkeyAcceptedKeyTypes rsa-sha2-256,ecdsa-sha2-nistp256",
    "Banner @/banner",
    "Compression no",
    "TrustedUserCAKeys @/ca.pub",
];
const STRICTNESS: &[&str] = &["yes", "ask", "accept-new", "accept-new", "no", "no"];
const CLIENT_OPTIONS: &[&str] = &[
    "HostKeyAlias alias",
    "HostName localhost\nAddressFamily inet",
    "CheckHostIP yes",
    "HashKnownHosts yes",
    "UpdateHostKeys yes",
    "UpdateHostKeys yes",
    "HostKeyAlgorithms ssh-ed25519",
    "HostKeyAlgorithms rsa-sha2-512,ecdsa-sha2-nistp256,ssh-ed25519",
    "HostKeyAlgorithms ssh-ed25519-cert-v01@openssh.com",
    "HostKeyAlgorithms -ssh-ed25519",
    "CASignatureAlgorithms rsa-sha2-512",
    "KexAlgorithms curve25519-sha256,diffie-hellman-group14-sha256",
    "KexAlgorithms -curve25519*",
    "Ciphers aes256-gcm@openssh.com,aes128-ctr",
    "MACs hmac-sha2-256",
    "Compression yes",
    "IdentityFile @/other\nIdentityFile @/id",
    "IdentityFile @/id\nIdentityFile @/rsa",
    "IdentityFile @/rsa",
    "IdentityFile @/user",
    "PubkeyAcceptedKeyTypes -ssh-ed25519",
    "PreferredAuthentications password,publickey",
    "ExitOnForwardFailure yes",
    "UserKnownHostsFile /dev/null",
    "UserKnownHostsFile @/absent @/known",
    "GlobalKnownHostsFile @/known\nUserKnownHostsFile /dev/null",
];
const MARKERS: &[&str] = &["", "", "", "", "", "@cert-authority ", "@cert-authority ", "@revoked ", "#"];
const NAMES: &[&str] = &["NAME", "NAME", "*", "*", "alias", "127.0.0.1", "localhost,NAME", "*,!alias", "elsewhere"];
const KEYS: &[&str] = &["host", "host", "host", "ecdsa", "rsa", "other", "ca", "ca"];

#[derive(Debug, PartialEq)]
enum Verdict {
    /// With whether the key exchange was post-quantum.
    Accepted(bool),
    HostKeyRefused,
    Failed,
}

fn draw<T>(runner: &mut TestRunner, strategy: impl Strategy<Value = T>) -> T {
    strategy.new_tree(runner).unwrap().current()
}

fn accepted(server: &Server) -> Verdict {
    let agreed = server.last("kex: algorithm: ");
    Verdict::Accepted(agreed.contains("sntrup") || agreed.contains("mlkem"))
}

async fn by_ssh(lab: &Lab, server: &Server) -> Verdict {
    let mut ssh = tokio::process::Command::new("ssh");
    ssh.args(["-F", &lab.path("config"), "-oBatchMode=yes", &format!("-p{}", server.port), "127.0.0.1", "true"]);
    let output = ssh.env_remove("SSH_AUTH_SOCK").stdin(Stdio::null()).output().await.unwrap();
    match String::from_utf8_lossy(&output.stderr) {
        _ if output.status.success() => accepted(server),
        said if said.contains("Host key verification failed") => Verdict::HostKeyRefused,
        _ => Verdict::Failed,
    }
}

/// The lines of known_hosts in any order, less the salt of their hashes.
fn recorded(lab: &Lab) -> BTreeSet<String> {
    let plain =
        |line: &str| line.strip_prefix("|1|").and_then(|rest| rest.split_once(' ')).map_or(line, |it| it.1).into();
    (lab.read("known") + &lab.read("absent")).lines().map(plain).collect()
}

#[tokio::test]
async fn hopstack_reaches_the_verdict_of_ssh() {
    let seed = std::env::var("HOPSTACK_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let runner = &mut TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Config::default() });
    let mut lab = Lab::new();
    for (name, kind) in
        [("other", "ed25519"), ("ca", "ed25519"), ("user", "ed25519"), ("ecdsa", "ecdsa"), ("rsa", "rsa")]
    {
        lab.key(name, &format!("-t {kind}"));
    }
    lab.sh("cat rsa.pub >>authorized; ssh-keygen -q -s ca -I test -n $(id -un) user.pub; echo Welcome >banner");
    let (mut differences, mut on_russh, mut refused) = (Vec::new(), 0, 0);
    for _ in 0..SERVERS {
        let (certificate, keys, options) =
            draw(runner, (select(CERTIFICATES), select(HOST_KEYS), vec(select(SERVER_OPTIONS), 0..3)));
        lab.sh(&format!("ssh-keygen -q -s ca -h -I test {certificate} host.pub"));
        let server = lab.server(&format!("LogLevel DEBUG1\n{keys}\n{}\n{USUAL_KEX}", options.join("\n"))).await;
        for _ in 0..CLIENTS {
            let lines = vec((select(MARKERS), select(NAMES), select(KEYS)), 0..4);
            let (strictness, client, lines) =
                draw(runner, (select(STRICTNESS), vec(select(CLIENT_OPTIONS), 0..4), lines));
            let line = |(marker, name, key): &(_, _, _)| format!("{marker}{name} {}", lab.read(&format!("{key}.pub")));
            let known =
                lines.iter().map(line).collect::<String>().replace("NAME", &format!("[127.0.0.1]:{}", server.port));
            lab.configure(&format!("StrictHostKeyChecking {strictness}\n{}", client.join("\n")));
            lab.forget();
            let restore = || [("known", &*known), ("absent", "")].map(|(name, text)| lab.write(name, text));

            restore();
            let theirs = (by_ssh(&lab, &server).await, recorded(&lab));
            restore();
            let (verdict, detail) = match lab.dial(&Login { timeout: 30, ..lab.login(&server) }).await {
                Ok(session) => {
                    assert_eq!(stdout(&session, "echo ok").await, "ok\n");
                    (accepted(&server), session.transport())
                }
                Err(error) if error.cause == Cause::HostKey => (Verdict::HostKeyRefused, error.to_string()),
                Err(error) => (Verdict::Failed, error.to_string()),
            };
            on_russh += usize::from(detail == "russh");
            refused += usize::from(verdict == Verdict::HostKeyRefused);
            let ours = (verdict, recorded(&lab));
            if ours != theirs {
                let case = format!("{certificate:?} {keys:?} {options:?}; {strictness} {client:?} {lines:?}");
                differences.push(format!("{case}\n  ssh: {theirs:?}\n  hopstack: {ours:?}, {detail}"));
            }
        }
    }
    assert!(differences.is_empty(), "seed {seed}:\n{}", differences.join("\n"));
    assert!(on_russh >= SERVERS && refused >= SERVERS, "{on_russh} logins on russh, and {refused} refused keys");
}
