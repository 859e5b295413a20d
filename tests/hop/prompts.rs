//! A become command's password and terminal.

use hopstack::error::{Cause, Kind};
use hopstack::process::Output;
use hopstack::route::Hop;

use crate::agent::sudo;
use crate::{behind, collect, launch};

#[tokio::test]
async fn the_first_line_of_the_password_goes_to_the_prompt_and_nowhere_else() {
    let (mut agent, node) = behind(&[sudo("web")]).await;
    let launched = launch(&node, "hunter2\nreboot");
    let mut request = agent.start().await;
    assert!(!request.command().contains("hunter2"));
    request.pass(0).await;
    request.stderr("A lecture\nPassword:").await;
    assert_eq!(request.read().await.unwrap(), "hunter2\n");
    request.pass(1).await;
    request.stdout("Password:").await;
    request.exit(0).await;
    assert_eq!(collect(launched).await, ("Password:".into(), String::new(), Output::Exit(0)));
}

#[tokio::test]
async fn a_wrong_password_is_sent_once() {
    let (mut agent, node) = behind(&[sudo("web")]).await;
    let launched = launch(&node, "wrong");
    let mut request = agent.start().await;
    request.pass(0).await;
    request.stderr("Password:").await;
    assert_eq!(request.read().await.unwrap(), "wrong\n");
    request.stderr("Sorry\nPassword:").await;
    let error = launched.await.unwrap().unwrap_err().error;
    assert_eq!((error.kind, error.cause), (Kind::Failed, Cause::Password));
    assert_eq!(request.read().await, None);
}

#[tokio::test]
async fn a_hop_that_wants_a_terminal_gets_one_from_then_on() {
    let (mut agent, node) = behind(&[sudo("web")]).await;
    let launched = launch(&node, "");
    let request = agent.start().await;
    assert!(request.head["terminal"].is_null());
    request.pass(0).await;
    request.stderr("sudo: sorry, you must have a tty to run sudo\n").await;
    request.exit(1).await;

    let request = agent.start().await;
    assert!(request.head["terminal"].is_object() && request.command().contains("stty raw"));
    request.stdout(&format!("{}\nresult", request.markers().join("\n"))).await;
    request.exit(0).await;
    assert_eq!(collect(launched).await.0, "result");

    let _next = launch(&node, "");
    assert!(agent.request().await.head["terminal"].is_object());
}

#[tokio::test]
async fn a_become_command_that_says_nothing_times_out() {
    let mut step = sudo("web");
    if let Hop::Become(escalation) = &mut step.hop {
        escalation.timeout = 0;
    }
    let (mut agent, node) = behind(&[step]).await;
    let launched = launch(&node, "");
    agent.start().await.pass(0).await;
    let error = launched.await.unwrap().unwrap_err().error;
    assert_eq!((error.kind, error.cause), (Kind::Unreachable, Cause::TimedOut));
    assert_eq!(
        error.to_string(),
        "web (sudo to root): Timeout (0s) waiting for privilege escalation prompt; check ansible_become_method, ansible_become_password and ansible_timeout"
    );
}
