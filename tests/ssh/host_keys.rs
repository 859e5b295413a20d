//! Each case gives the same files to `ssh` and to russh, and both must decide as the table says.

use std::process::Stdio;

use hopstack::error::{Cause, Kind};
use hopstack::ssh::{Login, Transport};

use crate::lab::*;

/// The content of known_hosts, options, and whether the login goes ahead. In known_hosts, `NAME` is
/// the server's name with its port, and `<key>` is the content of `key.pub`.
type Case<'a> = (&'a str, &'a str, bool);

fn lab() -> Lab {
    let lab = Lab::new();
    lab.key("other", "-t ed25519");
    lab.key("ecdsa", "-t ecdsa");
    lab.key("ca", "-t ed25519");
    lab
}

fn fill(lab: &Lab, server: &Server, text: &str) -> String {
    let text = text.replace("NAME", &format!("[127.0.0.1]:{}", server.port));
    let keys = ["host", "other", "ecdsa", "ca", "rsa"];
    keys.iter().fold(text, |text, key| text.replace(&format!("<{key}>"), lab.read(&format!("{key}.pub")).trim()))
}

async fn ssh_logs_in(lab: &Lab, server: &Server) -> bool {
    let mut ssh = tokio::process::Command::new("ssh");
    ssh.args(["-F", &lab.path("config"), "-oBatchMode=yes", "-oKexAlgorithms=curve25519-sha256"]);
    ssh.args([&format!("-p{}", server.port), "127.0.0.1", "true"]).env_remove("SSH_AUTH_SOCK");
    ssh.stdin(Stdio::null()).output().await.unwrap().status.success()
}

async fn agree(lab: &Lab, server: &Server, cases: &[Case<'_>]) {
    for case @ &(known, options, accepted) in cases {
        let known = fill(lab, server, known);
        lab.configure(options);
        lab.write("known", &known);
        assert_eq!(ssh_logs_in(lab, server).await, accepted, "ssh on {case:?}");
        let recorded = lab.read("known");
        lab.write("known", &known);
        match lab.dial(&lab.login(server)).await {
            Ok(session) => assert!(accepted && session.transport() == "russh", "{case:?}"),
            Err(error) => {
                assert!(!accepted, "{case:?}: {error}");
                expect_error::<()>(Err(error), Kind::Refused, &["Host key verification failed"]);
            }
        }
        assert_eq!(lab.read("known"), recorded, "{case:?}");
    }
}

#[tokio::test]
async fn names_and_patterns() {
    let lab = lab();
    let server = lab.server("").await;
    lab.write("hashed", &fill(&lab, &server, "NAME <host>\n"));
    let hashed = lab.sh("ssh-keygen -q -H -f hashed >/dev/null; cat hashed");
    lab.sh("cp hashed 'in a space'");
    let cases = [
        ("NAME <host>\n", "", true),
        ("", "", false),
        (&hashed, "", true),
        (&hashed, "HostKeyAlias alias", false),
        ("127.0.0.1 <host>\n", "", true),
        ("127.0.0.1 <host>\nNAME <other>\n", "", false),
        ("[127.0.0.1]:1 <host>\n", "", false),
        ("a,[127.?.0.*]:*,b <host>\n", "", true),
        ("*,!*127.0.0.1* <host>\n", "", false),
        ("!other <host>\n", "", false),
        ("ALIAS <host>\n", "HostKeyAlias Alias", true),
        ("NAME <host>\n", "HostKeyAlias alias", false),
        ("# comment\r\n\r\n \tNAME\t<host>\r\n", "", true),
        ("#NAME <host>\n@unknown NAME <host>\n", "", false),
        ("NAME ssh-ed25519 !!\n|1|x\nNAME\n@revoked\nNAME <other>\nNAME <host> a comment", "", true),
        ("", "GlobalKnownHostsFile @/absent @/hashed", true),
        ("", "UserKnownHostsFile @/known \"@/in a space\"", true),
        ("NAME <other>\n", "GlobalKnownHostsFile @/hashed", true),
    ];
    agree(&lab, &server, &cases).await;
}

#[tokio::test]
async fn strictness_and_revocation() {
    let lab = lab();
    let server = lab.server("").await;
    let (yes, new, no) = ("StrictHostKeyChecking yes", "StrictHostKeyChecking accept-new", "StrictHostKeyChecking no");
    let cases = [
        ("", yes, false),
        ("", new, true),
        ("", no, true),
        ("elsewhere <other>\n", new, true),
        ("127.0.0.1 <other>\n", new, true),
        ("", "StrictHostKeyChecking accept-new\nHostKeyAlias alias", true),
        ("", "StrictHostKeyChecking accept-new\nUserKnownHostsFile /dev/null", true),
        ("NAME <other>\n", yes, false),
        ("NAME <other>\n", new, false),
        ("NAME <ecdsa>\n", new, false),
        ("NAME <other>\n", no, true),
        ("NAME <host>\n@revoked * <host>\n", yes, false),
        ("@revoked NAME <host>\n", new, false),
        ("@revoked * <host>\n", no, true),
        ("NAME <host>\n@revoked elsewhere <host>\n@revoked * <other>\n", yes, true),
    ];
    agree(&lab, &server, &cases).await;
}

#[tokio::test]
async fn a_known_type_of_key_is_asked_for_first() {
    let lab = lab();
    lab.key("rsa", "-t rsa -b 2048");
    lab.sh("ssh-keygen -q -s ca -h -I test host.pub");
    let server = lab.server("HostKey @/ecdsa\nHostKey @/rsa\nHostCertificate @/host-cert.pub").await;
    let cases = [
        ("NAME <ecdsa>\n", "", true),
        ("NAME <rsa>\n", "", true),
        ("NAME <rsa>\n", "RequiredRSASize 3072", false),
        ("NAME <rsa>\n", "HostKeyAlgorithms ssh-ed25519", false),
    ];
    agree(&lab, &server, &cases).await;
}

#[tokio::test]
async fn authorities() {
    let lab = lab();
    lab.sh("ssh-keygen -q -s ca -h -I test -n 127.0.0.1,alias host.pub");
    let server = lab.server("HostCertificate @/host-cert.pub").await;
    let trusted = "@cert-authority * <ca>\n";
    let cases = [
        (trusted, "", true),
        (trusted, "HostKeyAlias alias", true),
        (trusted, "HostKeyAlias unlisted", false),
        (trusted, "CASignatureAlgorithms rsa-sha2-512", false),
        ("@cert-authority 127.0.0.1 <ca>\n", "", true),
        ("@cert-authority elsewhere <ca>\n", "", false),
        ("@cert-authority * <other>\n", "", false),
        ("@cert-authority * <host>\n", "", false),
        ("NAME <ca>\n", "", false),
        ("NAME <host>\n", "", true),
        ("", "StrictHostKeyChecking accept-new", true),
        ("@cert-authority * <ca>\nNAME <other>\n", "", true),
        ("@cert-authority * <ca>\n@revoked * <host>\n", "", false),
        ("@cert-authority * <ca>\n@revoked * <ca>\n", "", false),
        ("NAME <host>\n@revoked * <ca>\n", "", false),
    ];
    agree(&lab, &server, &cases).await;
}

#[tokio::test]
async fn a_faulty_certificate_counts_as_its_plain_key() {
    let lab = lab();
    for fault in ["-V -2d:-1d", "-V +1d:+2d", "-O critical:unknown@example.org"] {
        lab.sh(&format!("ssh-keygen -q -s ca -h -I test -n 127.0.0.1 {fault} host.pub"));
        let server = lab.server("HostCertificate @/host-cert.pub").await;
        let cases = [("@cert-authority * <ca>\n", "", false), ("@cert-authority * <ca>\nNAME <host>\n", "", true)];
        agree(&lab, &server, &cases).await;
    }
}

#[tokio::test]
async fn a_new_key_is_recorded_once_and_hashed() {
    let lab = lab();
    let server = lab.server("").await;
    lab.configure("StrictHostKeyChecking accept-new\nHashKnownHosts yes\nUserKnownHostsFile @/.ssh/known");
    let login = lab.login(&server);
    let (a, b) = tokio::join!(lab.dial(&login), lab.dial(&login));
    assert!(a.is_ok() && b.is_ok());
    let recorded = lab.read(".ssh/known");
    assert!(recorded.starts_with("|1|") && recorded.lines().count() == 1, "{recorded}");
    lab.configure("StrictHostKeyChecking yes\nUserKnownHostsFile @/.ssh/known");
    assert!(ssh_logs_in(&lab, &server).await);

    lab.write("known", "# no end of line");
    lab.configure("");
    lab.works(&Login { host_key_checking: false, ..login }).await;
    assert!(ssh_logs_in(&lab, &server).await);
}

#[tokio::test]
async fn a_file_that_fails_to_open_is_not_taken_for_empty() {
    let lab = lab();
    let server = lab.server("").await;
    lab.sh("ln -sf known.loop known; ln -s known known.loop");
    lab.configure("StrictHostKeyChecking accept-new");
    lab.fails(&lab.login(&server), Kind::Unreachable, &["cannot read", "known"]).await;
}

#[tokio::test]
async fn a_refusal_is_final_on_every_transport() {
    let lab = lab();
    let server = lab.server("").await;
    lab.write("known", "");
    for transport in [Transport::Auto, Transport::System] {
        let login = Login { transport, reconnection_retries: 2, ..lab.login(&server) };
        let error = lab.fails(&login, Kind::Refused, &["Host key verification failed", "log in once with ssh"]).await;
        assert_eq!(error.cause, Cause::HostKey);
    }
    server.expect("Connection from", 2).await;
    lab.write("known", &fill(&lab, &server, "* <host>"));
    lab.configure("RevokedHostKeys @/host.pub");
    lab.fails(&lab.login(&server), Kind::Refused, &["revoked"]).await;
    lab.fails(&Login { transport: Transport::Russh, ..lab.login(&server) }, Kind::Refused, &["RevokedHostKeys"]).await;
}
