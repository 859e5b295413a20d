//! What `auto` leaves to the system's `ssh` once russh has failed, and what it never tries twice.

use std::pin::Pin;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use hopstack::error::{Cause, Kind, Result};
use hopstack::ssh::{Login, Prompter, Transport};
use tokio::net::TcpListener;

use crate::lab::*;

/// A user who gives every question the answer in the file `answer`.
struct User<'a>(&'a Lab);

impl Prompter for User<'_> {
    fn run(&self, words: Vec<String>) -> Pin<Box<dyn Future<Output = Result<i32>> + Send + '_>> {
        self.0.write("askpass", "#!/bin/sh\necho \"$1\" | head -1 >> @/questions; cat @/answer\n");
        self.0.sh("chmod +x askpass");
        let mut command = tokio::process::Command::new(&words[0]);
        command.args(&words[1..]).env("SSH_ASKPASS", self.0.path("askpass")).env("SSH_ASKPASS_REQUIRE", "force");
        Box::pin(async move { Ok(command.status().await.unwrap().code().unwrap()) })
    }
}

#[tokio::test]
async fn a_failure_of_russhs_own_is_remembered_for_the_run() {
    let lab = Lab::new();
    std::fs::write(lab.path("banner"), b"Acc\xe8s r\xe9serv\xe9\n").unwrap();
    let server = lab.server("Banner @/banner").await;
    for _ in 0..3 {
        assert!(lab.works(&lab.login(&server)).await.contains("a failure of russh"));
    }
    assert_eq!((server.count("Connection from"), server.logins()), (4, 3));
}

#[tokio::test]
async fn a_silent_host_is_waited_for_once() {
    let lab = Lab::new();
    let (server, silent) = (lab.server("").await, TcpListener::bind("127.0.0.1:0").await.unwrap());
    let login = Login { port: Some(silent.local_addr().unwrap().port()), timeout: 1, ..lab.login(&server) };
    let (connections, mut open) = (AtomicU32::new(0), Vec::new());
    let accept = async {
        loop {
            open.push(silent.accept().await);
            connections.fetch_add(1, Relaxed);
        }
    };
    tokio::select! {
        _ = lab.fails(&login, Kind::Unreachable, &["timed out"]) => assert_eq!(connections.load(Relaxed), 1),
        () = accept => {}
    }
}

#[tokio::test]
async fn a_wrong_password_is_not_sent_again_by_ssh() {
    if !is_root() {
        return eprintln!("skipped: only root can give sshd an account with a password");
    }
    let lab = Lab::new();
    lab.configure("IdentityFile @/absent");
    let server = lab.server("").await;
    let login = Login { remote_user: Some("guest".into()), password: Some("canary".into()), ..lab.login(&server) };
    lab.fails(&login, Kind::Refused, &["Permission denied"]).await;
    server.deserted().await;
    assert_eq!((server.count("Connection from"), server.count("Failed password")), (1, 1));
}

#[tokio::test]
async fn nothing_is_sent_by_a_method_that_the_server_has_not_offered() {
    let lab = Lab::new();
    let server = lab.server("LogLevel DEBUG1\nPubkeyAuthentication no\nPasswordAuthentication no").await;
    let login = Login { password: Some("canary".into()), transport: Transport::Russh, ..lab.login(&server) };
    lab.fails(&login, Kind::Refused, &["denied"]).await;
    server.deserted().await;
    assert_eq!((server.count("userauth-request for"), server.count("method none")), (1, 1));
}

#[tokio::test]
async fn a_user_is_asked_once_for_a_passphrase_or_a_new_host_key() {
    for (change, answer, question) in
        [("ssh-keygen -q -p -a 1 -N phrase -f id", "phrase", "passphrase"), (": >known", "yes", "authenticity")]
    {
        let lab = Lab::new();
        let server = lab.server("").await;
        lab.sh(change);
        let ssh_extra_args = "-o ControlMaster=auto -o ControlPersist=20".into();
        let login = Login { ssh_extra_args, ..lab.login(&server) };
        lab.write("answer", "no\n");
        let refused = lab.dialer.dial(&login, None, Some(&User(&lab))).await;
        assert_eq!(refused.err().map(|error| error.kind), Some(Kind::Refused));
        lab.write("answer", answer);
        lab.write("questions", "");
        for _ in 0..2 {
            let session = lab.dialer.dial(&login, None, Some(&User(&lab))).await.unwrap();
            assert_eq!(stdout(&session, "echo ok").await, "ok\n");
        }
        let questions = lab.read("questions");
        assert!(questions.lines().count() == 1 && questions.contains(question), "{questions}");
        assert_eq!(server.count("Starting session"), 2);
        lab.dialer.stop_master(&login).await.unwrap();
        server.deserted().await;
    }
}

#[tokio::test]
async fn an_open_master_is_used_and_left_open_and_a_dead_one_is_passed_over() {
    let lab = Lab::new();
    let server = lab.server("").await;
    lab.configure("ControlPath @/opened");
    let mut command = Command::new("ssh");
    command.args(["-F", &lab.path("config"), "-NM", &format!("-p{}", server.port), "127.0.0.1"]);
    let master = Daemon::start(command.stderr(Stdio::null()));
    until("the master", || std::fs::exists(lab.path("opened")).unwrap()).await;
    lab.write("authorized", "");
    for _ in 0..2 {
        assert!(lab.works(&lab.login(&server)).await.contains("an open ControlMaster"));
    }
    drop(master);
    assert_eq!(lab.fails(&lab.login(&server), Kind::Refused, &["denied"]).await.cause, Cause::Credentials);
    assert_eq!(server.logins(), 1);
}

/// The test runs itself again in a mount namespace, whose kernel seems to be in FIPS mode.
#[tokio::test]
async fn a_controller_in_fips_mode_leaves_cryptography_to_ssh() {
    if !is_root() {
        return eprintln!("skipped: this needs root");
    }
    let lab = Lab::new();
    if std::env::var_os("HOPSTACK_TEST_FIPS").is_none() {
        lab.sh("mkdir -p sys/crypto; echo 1 >sys/crypto/fips_enabled");
        let test = std::env::current_exe().unwrap();
        let script = format!("mount --bind sys /proc/sys; exec \"{}\" in_fips_mode >&2", test.display());
        lab.sh(&format!("HOPSTACK_TEST_FIPS=1 unshare --mount sh -ec '{script}'"));
        return;
    }
    assert!(lab.works(&lab.login(&lab.server("").await)).await.contains("FIPS"));
}
