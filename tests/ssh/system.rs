//! When the system's `ssh` is chosen, and that it leaves nothing behind.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use hopstack::ssh::{Dialer, Login, Transport};

use crate::lab::*;

#[tokio::test]
async fn options_that_russh_lacks_select_it() {
    let lab = Lab::new();
    let server = lab.server("").await;
    let kind = "sk-ssh-ed25519@openssh.com";
    let fields =
        [kind.as_bytes(), &[9; 32], b"ssh:"].map(|field| [&(field.len() as u32).to_be_bytes(), field].concat());
    lab.write("fido.pub", &format!("{kind} {}\n", BASE64_STANDARD.encode(fields.concat())));
    lab.write("fido", "-----BEGIN OPENSSH PRIVATE KEY-----\n");
    let cases = [
        ("PKCS11Provider @/absent.so", "PKCS11Provider"),
        ("IdentityFile @/id\nIdentityFile @/fido", "FIDO"),
        ("HostbasedAuthentication yes", "HostbasedAuthentication"),
        ("RemoteForward 127.0.0.1:0 127.0.0.1:1", "RemoteForward"),
        ("KnownHostsCommand /bin/true", "KnownHostsCommand"),
        ("CheckHostIP yes\nHostName localhost\nAddressFamily inet", "CheckHostIP"),
        ("CheckHostIP yes", "russh"),
        ("PermitLocalCommand yes\nLocalCommand echo once >> @/local", "LocalCommand"),
        ("MACs umac-64@openssh.com", "MACs"),
        ("LocalCommand false\nPKCS11Provider none", "russh"),
    ];
    for (config, reason) in cases {
        lab.configure(config);
        let transport = lab.works(&lab.login(&server)).await;
        assert!(transport.contains(reason), "{config}: {transport}");
    }
    assert_eq!(lab.read("local"), "once\n");
    lab.configure("HostbasedAuthentication yes");
    assert_eq!(lab.works(&Login { transport: Transport::Russh, ..lab.login(&server) }).await, "russh");
    assert_eq!(server.logins(), cases.len() + 1);
}

#[tokio::test]
async fn a_port_forward_lasts_as_long_as_the_session() {
    let lab = Lab::new();
    let (server, port) = (lab.server("").await, free_port());
    let ssh_extra_args = format!("-L 127.0.0.1:{port}:127.0.0.1:{}", server.port);
    let session = lab.dial(&Login { ssh_extra_args, ..lab.login(&server) }).await.unwrap();
    let is_open = || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok();
    until("the forward", is_open).await;
    drop(session);
    until("the end of the forward", || !is_open()).await;
}

#[tokio::test]
async fn a_wrapper_is_run_whether_or_not_it_passes_options_on() {
    let lab = Lab::new();
    lab.sh("mkdir bin");
    let passes = "[ \"$1\" != -G ] && exec ssh \"$@\"";
    let drops = "shift $(($# - 2)); exec ssh -F @/config -p $(cat @/port) \"$@\"";
    for (name, script, logins) in [("bin/ssh", passes, 1), ("wrapper", drops, 3)] {
        let server = lab.server("").await;
        lab.write("port", &server.port.to_string());
        lab.write(name, &format!("#!/bin/sh\n{script}\n"));
        lab.sh(&format!("chmod +x {name}"));
        let session = lab.dial(&Login { ssh_executable: lab.path(name), ..lab.login(&server) }).await.unwrap();
        assert_eq!(stdout(&session, "echo a").await + &stdout(&session, "echo b").await, "a\nb\n");
        assert!(session.transport().contains("wrapper"));
        assert_eq!(server.logins(), logins);
    }
}

#[tokio::test]
async fn a_passphrase_given_as_the_password_unlocks_a_key() {
    let lab = Lab::new();
    let server = lab.server("").await;
    lab.sh("ssh-keygen -q -p -a 1 -N canary -f id");
    let login =
        Login { password: Some("canary".into()), sshpass_prompt: Some("passphrase".into()), ..lab.login(&server) };
    assert!(lab.works(&login).await.contains("passphrase"));
}

/// The test runs itself again as the broker, since that needs its own environment and has to be killed.
#[tokio::test]
async fn kerberos_credentials_select_it_and_it_dies_with_the_broker() {
    if let Ok(job) = std::env::var("HOPSTACK_TEST_BROKER") {
        let (directory, login): (String, Login) = serde_json::from_str(&job).unwrap();
        let dialer = Dialer::new(format!("{directory}private").into());
        let without = dialer.dial(&login, None, None).await.unwrap();
        std::fs::write(format!("{directory}cache"), "").unwrap();
        let with = dialer.dial(&login, None, None).await.unwrap();
        let mut process = with.spawn(b"echo ready; cat", None).await.unwrap();
        read_until(&mut process, "ready").await;
        std::fs::write(format!("{directory}report"), without.transport() + "; " + &with.transport()).unwrap();
        return std::future::pending().await;
    }
    let lab = Lab::new();
    let server = lab.server("").await;
    lab.configure("GSSAPIAuthentication yes");
    let ssh_common_args = lab.expand("-o ControlMaster=auto -o ControlPersist=60s -o ControlPath=@/theirs");
    let job = serde_json::to_string(&(lab.path(""), Login { ssh_common_args, ..lab.login(&server) })).unwrap();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.arg("kerberos_credentials").env("HOPSTACK_TEST_BROKER", job).env("KRB5CCNAME", lab.expand("FILE:@/cache"));
    let broker = Daemon::start(&mut command);
    until("the broker's report", || !lab.read("report").is_empty()).await;
    assert!(lab.read("report").starts_with("russh; ssh, because of GSSAPI"));
    let socket = lab.path("private");
    let running = || lab.sh("ps -ww -eo args").lines().filter(|line| line.contains(&socket)).count();
    assert!(running() > 0);
    drop(broker);
    until("the end of ssh", || running() == 0).await;
    server.deserted().await;
    assert!(!std::fs::exists(lab.path("theirs")).unwrap());
}
