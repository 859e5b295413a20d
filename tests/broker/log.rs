//! The log names each hop and call, and keeps their secrets.

use std::fs::File;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::sync::LazyLock;

use hopstack::broker::log;
use hopstack::route::{Hop, Step};
use hopstack::ssh::Login;
use serde_json::json;

use crate::agent::{container, sudo};
use crate::worker::{Worker, broker, call, command, enter, module, script};

/// A process has one log. Every test starts it first, since `tracing` remembers an event that no one listened to.
static LOG: LazyLock<File> = LazyLock::new(|| {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("log");
    log::start(&path).unwrap();
    File::open(path).unwrap()
});

pub fn start() {
    LazyLock::force(&LOG);
}

/// Asserts that the lines about `host` have these texts, in this order, and that no line has a secret.
fn expect(host: &str, texts: &[&str]) {
    let mut bytes = vec![0; LOG.metadata().unwrap().len() as usize];
    LOG.read_exact_at(&mut bytes, 0).unwrap();
    let log = String::from_utf8_lossy(&bytes);
    // Most of a call's text is in bytes, which `Debug` would print as numbers.
    let as_numbers = format!("{:?}", b"canary");
    assert!(!log.contains("canary") && !log.contains(as_numbers.trim_matches(['[', ']'])), "{log}");
    let mut lines = log.lines().filter(|line| line.contains(host)).inspect(|line| println!("{line}"));
    for text in texts {
        assert!(lines.any(|line| line.contains(text)), "no {text} in its place");
    }
}

#[tokio::test]
async fn a_call_is_logged_with_its_hops_and_without_its_secrets() {
    let (broker, mut host) = broker().await;
    let action = module("python3", "TOKEN=canary-variable");
    let mut worker = Worker::send(&broker, call(&[sudo("vault")], action), &script("canary-argument")).await;
    worker.answer(Ok(None)).await;
    let mut request = host.start().await;
    request.pass(0).await;
    request.stderr("canary-banner\nPassword:").await;
    worker.answer(Ok(Some("canary-password".into()))).await;
    assert_eq!(request.read().await.unwrap(), "canary-password\n");
    request.pass(1).await;
    let mut guest = request.into_agent().await;
    guest.start().await.finish(json!({"code": 0, "declined": "canary-traceback"})).await;
    let request = guest.start().await;
    request.stdout("canary-output").await;
    request.stderr("canary-complaint").await;
    request.exit(4).await;
    worker.finish().await.unwrap();
    expect(
        "vault",
        &[
            r#"action="module" route="vault (sudo to root)"}: dialling from="the host" to="sudo to root""#,
            r#"dialled hop="vault (sudo to root)""#,
            r#"falling back to a command hop="vault (sudo to root)" reason="the agent declined the module""#,
            "ended status=4 fast=false",
        ],
    );
}

#[tokio::test]
async fn a_failure_is_logged_by_its_cause_and_not_its_words() {
    let (broker, mut host) = broker().await;
    let send = || Worker::send(&broker, call(&[container("safe")], command("canary-command")), "canary-input");
    let worker = send().await;
    let request = host.start().await;
    request.pass(0).await;
    request.stderr("canary-refusal").await;
    request.exit(1).await;
    assert!(worker.finish().await.err().unwrap().to_string().contains("canary-refusal"));

    let worker = send().await;
    let mut guest = enter(&mut host, "TOKEN=canary-login").await;
    guest.start().await.exit(0).await;
    worker.finish().await.unwrap();

    let worker = send().await;
    let check = host.start().await;
    check.log_in("TOKEN=canary-login").await;
    check.exit(0).await;
    let _request = guest.start().await;
    guest.end(137).await;
    assert!(worker.finish().await.is_err());
    expect(
        "safe",
        &[
            r#"dial failed from="safe (lxc box)" to="relay" cause=Attach"#,
            r#"}: failed kind=Unreachable cause=Attach at=["safe (lxc box)"]"#,
            r#"reused: a new login is the same hop="safe (lxc box)""#,
            r#"lost the agent hop="safe (lxc box)" manner=Abrupt status=137"#,
            "}: failed kind=Unreachable cause=Lost",
        ],
    );
}

#[tokio::test]
async fn a_login_is_logged_without_its_password_or_options() {
    let (broker, _host) = broker().await;
    // The quote that is left open ends the dial before anything is run.
    let (password, ssh_args) = (Some("canary-password".into()), "-o 'SetEnv=canary-option".into());
    let login = Login { host: "127.0.0.1".into(), password, ssh_args, ..Login::default() };
    let step = Step { hop: Hop::Ssh(Box::new(login)), ..container("bastion") };
    assert!(Worker::send(&broker, call(&[step], command("true")), "").await.finish().await.is_err());
    expect("bastion", &["call{id=", r#"dial failed from="the host" to="ssh 127.0.0.1""#]);
}

#[test]
fn the_file_is_private_and_has_no_events_of_libraries() {
    assert_eq!(LOG.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    tracing::error!(target: "russh::client", "canary-packet");
    expect("russh", &[]);
}
