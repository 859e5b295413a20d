//! What comes before a hop's marker is never a result, and tells which hop refused.

use hopstack::error::{Cause, Kind};
use hopstack::process::Output;

use crate::agent::{container, sudo};
use crate::{behind, collect, launch};

#[tokio::test]
async fn only_what_follows_the_last_marker_is_the_result() {
    let (mut agent, node) = behind(&[container("web")]).await;
    let launched = launch(&node, "");
    let request = agent.start().await;
    request.stdout("Welcome\n").await;
    request.pass(0).await;
    request.stderr("a warning of the runtime\n").await;
    let marker = &request.markers()[1];
    request.stdout(&format!("a banner with no newline{}", &marker[..12])).await;
    request.stdout(&format!("{}\nresult", &marker[12..])).await;
    request.stderr(&format!("{marker}\ncomplaint")).await;
    request.exit(3).await;
    assert_eq!(collect(launched).await, ("result".into(), "complaint".into(), Output::Exit(3)));
}

#[tokio::test]
async fn an_error_that_quotes_the_command_is_no_marker() {
    let (mut agent, node) = behind(&[container("web")]).await;
    let launched = launch(&node, "");
    let request = agent.start().await;
    request.pass(0).await;
    let complaint = format!("cannot run {}\n", request.command());
    request.stdout(&complaint).await;
    request.stderr(&complaint).await;
    request.exit(1).await;
    assert_eq!(launched.await.unwrap().unwrap_err().error.cause, Cause::Attach);
}

#[tokio::test]
async fn the_first_hop_without_a_marker_is_the_one_that_refused() {
    let steps = [container("web"), sudo("web")];
    let messages = [
        "web (lxc box): cannot enter the container: no. Check that the container exists and is running, and that its_name names it",
        "web (sudo to root): cannot switch user: no. Check its_name, and that ansible_user may become this user, whom its_decider asks for",
    ];
    for (position, cause) in [Cause::Attach, Cause::Become].into_iter().enumerate() {
        let (mut agent, node) = behind(&steps).await;
        let launched = launch(&node, "");
        let request = agent.start().await;
        for marker in 0..=position {
            request.pass(marker).await;
        }
        request.stderr("no.\n").await;
        request.exit(7).await;
        let failure = launched.await.unwrap().unwrap_err();
        assert_eq!((failure.error.kind, failure.error.cause), (Kind::Unreachable, cause));
        assert_eq!(failure.error.to_string(), messages[position]);
        let refusal = failure.refusal.unwrap();
        assert!(refusal.hop == steps[position].hop);
        assert_eq!((refusal.code, &refusal.stderr[..]), (7, &b"no.\n"[..]));
    }
}

#[tokio::test]
async fn a_lost_relay_is_not_taken_for_a_refusal() {
    let (mut agent, node) = behind(&[sudo("web")]).await;
    let launched = launch(&node, "");
    agent.start().await.pass(0).await;
    agent.end(137).await;
    let failure = launched.await.unwrap().unwrap_err();
    assert!(failure.refusal.is_none());
    assert_eq!(failure.error.cause, Cause::Lost);
    assert_eq!(failure.error.to_string(), "the host: hopstack's agent there ended with status 137.");
}
