//! Logins with keys, certificates and agents.

use hopstack::error::{Cause, Kind};
use hopstack::process::Output;
use hopstack::ssh::Login;

use crate::lab::*;

#[tokio::test]
async fn key_files_of_each_type_and_format_log_in() {
    let mut lab = Lab::new();
    let server = lab.server("").await;
    lab.configure("IdentityFile @/absent");
    let keys = [
        ("with space", "-t ed25519"),
        ("ecdsa", "-t ecdsa"),
        ("rsa", "-t rsa -b 2048"),
        ("pem", "-t rsa -b 2048 -m PEM"),
    ];
    for (name, options) in keys {
        lab.key(name, options);
        lab.sh(&format!("mv '{name}.pub' authorized"));
        assert_eq!(lab.works(&Login { private_key_file: Some(lab.path(name)), ..lab.login(&server) }).await, "russh");
    }
    for option in ["RequiredRSASize 3072", "PubkeyAcceptedAlgorithms ssh-ed25519"] {
        lab.configure(&format!("IdentityFile @/pem\n{option}"));
        lab.fails(&lab.login(&server), Kind::Refused, &["excludes the key"]).await;
        lab.forget();
    }
    lab.sh("cp pem key-127.0.0.1-%");
    lab.configure("IdentityFile @/key-%h-%%\nPubkeyAcceptedAlgorithms rsa-sha2-256");
    assert_eq!(lab.works(&lab.login(&server)).await, "russh");
}

#[tokio::test]
async fn a_refusal_says_why_each_key_was_not_used_and_is_not_retried() {
    let lab = Lab::new();
    let server = lab.server("").await;
    lab.key("wrong", "-t ed25519");
    lab.sh("cp id locked; ssh-keygen -q -p -a 1 -N secret -f locked; chmod 644 id");
    lab.configure("IdentityFile @/id\nIdentityFile @/locked\nIdentityFile @/absent\nIdentityFile @/wrong");
    let words = [
        "Permission denied (publickey",
        "id is accessible by others",
        "locked is encrypted",
        "absent cannot be read",
        "ansible_ssh_private_key_file",
    ];
    for transport in TRANSPORTS {
        let login = Login { transport, reconnection_retries: 3, ..lab.login(&server) };
        lab.fails(&login, Kind::Refused, if transport == TRANSPORTS[0] { &words } else { &words[..1] }).await;
    }
    // Each client once.
    server.expect("Connection from", 2).await;
}

#[tokio::test]
async fn the_agent_signs_as_the_options_allow() {
    let lab = Lab::new();
    let server = lab.server("").await;
    lab.key("other", "-t ed25519");
    let (_agent, auth_sock) = lab.agent("agent", "other id").await;
    lab.sh("mv id.pub public; ssh-keygen -q -p -a 1 -N secret -f id");
    let login = Login { auth_sock, ..lab.login(&server) };
    let cases = [
        ("IdentityFile @/absent", true),
        ("IdentityFile @/id\nIdentitiesOnly yes", true),
        ("IdentityFile @/other\nIdentitiesOnly yes", false),
        ("IdentityAgent none", false),
        ("IdentityAgent @/absent", false),
        ("IdentityAgent SSH_AUTH_SOCK", true),
    ];
    for (config, works) in cases {
        lab.configure(config);
        assert_eq!(lab.dial(&login).await.is_ok(), works, "{config}");
    }
    // Ansible's own agent: the key file is a public key.
    lab.configure("IdentityFile @/absent");
    let public = Login { private_key_file: Some(lab.path("public")), identities_only: true, ..login };
    assert_eq!(lab.works(&public).await, "russh");
    lab.configure("IdentityAgent @/agent");
    assert_eq!(lab.works(&lab.login(&server)).await, "russh");
}

#[tokio::test]
async fn too_many_keys_are_a_refusal() {
    let lab = Lab::new();
    let server = lab.server("MaxAuthTries 2").await;
    lab.sh("for key in a b c; do ssh-keygen -q -N '' -t ed25519 -f $key; done");
    let (_agent, auth_sock) = lab.agent("agent", "a b c").await;
    lab.fails(&Login { auth_sock, ..lab.login(&server) }, Kind::Refused, &["Too many authentication failures"]).await;
}

#[tokio::test]
async fn certificates_log_in_from_files_and_the_agent() {
    for kind in ["-t ed25519", "-t rsa -b 2048"] {
        let lab = Lab::new();
        lab.key("ca", "-t ed25519");
        lab.key("user", kind);
        lab.sh("ssh-keygen -q -s ca -I test -n $(id -un) user.pub");
        let server = lab.server("TrustedUserCAKeys @/ca.pub\nAuthorizedKeysFile none").await;
        let login = lab.login(&server);
        lab.configure("IdentityFile @/user");
        assert_eq!(lab.works(&login).await, "russh");
        let (_both, with_certificate) = lab.agent("both", "user").await;
        lab.sh("mv user-cert.pub elsewhere");
        assert_eq!(lab.fails(&login, Kind::Refused, &["Permission denied"]).await.cause, Cause::Credentials);
        lab.configure("IdentityFile @/user\nCertificateFile @/elsewhere");
        lab.works(&login).await;
        let (_key, with_key) = lab.agent("key", "user").await;
        lab.configure("CertificateFile @/elsewhere");
        lab.works(&Login { auth_sock: with_key, ..login.clone() }).await;
        lab.configure("");
        lab.works(&Login { auth_sock: with_certificate, ..login }).await;
    }
}

#[tokio::test]
async fn a_key_that_is_bound_to_its_destination_logs_in_and_is_hidden_from_it() {
    let lab = Lab::new();
    let server = lab.server("").await;
    let (_agent, auth_sock) = lab.agent("agent", "-H known -h target id").await;
    lab.configure("IdentityFile @/absent\nForwardAgent yes");
    let session = lab.dial(&Login { auth_sock, ..lab.login(&server) }).await.unwrap();
    assert_eq!(run(&session, "ssh-add -L").await.0, "The agent has no identities.\n");
}

#[tokio::test]
async fn the_agent_is_forwarded_only_on_request_and_to_a_trusted_host() {
    let lab = Lab::new();
    let server = lab.server("").await;
    let (_agent, auth_sock) = lab.agent("agent", "id").await;
    let (key, known) = (lab.read("id.pub"), lab.read("known"));
    let changed = format!("* {key}");
    let cases = [("yes", &known, true), ("@/agent", &known, true), ("no", &known, false), ("yes", &changed, false)];
    for (transport, (setting, known, forwarded)) in TRANSPORTS.into_iter().flat_map(|t| cases.map(|case| (t, case))) {
        lab.configure(&format!("ForwardAgent {setting}"));
        lab.write("known", known);
        let login = Login { transport, auth_sock: auth_sock.clone(), host_key_checking: false, ..lab.login(&server) };
        let (keys, _, last) = run(&lab.dial(&login).await.unwrap(), "ssh-add -L").await;
        assert_eq!(keys.starts_with(key.trim()) && last == Output::Exit(0), forwarded, "{transport:?} {setting}");
    }
}
