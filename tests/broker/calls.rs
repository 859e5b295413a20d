//! Whole calls: shared hops, at most once, stale logins, refusals and the slow path.

use hopstack::broker::protocol::{Action, Call};
use hopstack::error::{Cause, Error, Kind};
use hopstack::route::{Refused, Step};
use serde_json::json;

use crate::agent::{container, sudo};
use crate::worker::{Worker, broker, call, command, enter, module, script};

#[tokio::test]
async fn workers_share_one_agent_and_each_gets_its_own_result() {
    let (broker, mut host) = broker().await;
    let first = Worker::send(&broker, call(&[container("web")], command("one")), "").await;
    let second = Worker::send(&broker, call(&[container("web")], command("two")), "").await;
    let mut guest = enter(&mut host, "").await;
    let requests = [guest.start().await, guest.start().await];
    for request in requests.iter().rev() {
        request.stdout(&request.command()).await;
        request.exit(0).await;
    }
    assert_eq!(first.finish().await.unwrap().1, "one");
    assert_eq!(second.finish().await.unwrap().1, "two");
    assert!(host.is_unasked());
}

#[tokio::test]
async fn a_refused_password_reaches_all_who_waited_for_the_hop() {
    let (broker, mut host) = broker().await;
    let mut first = Worker::send(&broker, call(&[sudo("web")], command("one")), "").await;
    first.answer(Ok(None)).await;
    let request = host.start().await;
    let second = Worker::send(&broker, call(&[sudo("web")], command("two")), "").await;
    // The broker takes calls in turn, so the second waits for the hop once a later one has ended.
    Worker::send(&broker, call(&[container("other")], Action::Reset), "").await.finish().await.unwrap();
    request.pass(0).await;
    request.stderr("sudo: a password is required").await;
    let refusal = Error::failed("Missing sudo password").because(Cause::Password);
    first.answer(Err(refusal.clone())).await;
    for worker in [first, second] {
        assert_eq!(worker.finish().await.err(), Some(refusal.clone()));
    }
    assert!(host.is_unasked());
}

#[tokio::test]
async fn a_request_that_cannot_have_started_goes_to_a_new_agent() {
    for is_stale in [true, false] {
        let (broker, mut host) = broker().await;
        let worker = Worker::send(&broker, call(&[container("web")], command("task")), "input").await;
        let mut old = enter(&mut host, "").await;
        let request = old.request().await;
        if is_stale {
            request.finish(json!({"stale": "login"})).await
        } else {
            old.end(0).await
        }
        let mut request = enter(&mut host, "").await.start().await;
        assert_eq!((request.command(), request.read().await.unwrap()), ("task".into(), "input".into()));
        request.exit(5).await;
        assert_eq!(worker.finish().await.unwrap().0.code, 5);
    }
}

#[tokio::test]
async fn a_request_that_may_have_started_is_not_sent_again() {
    for (is_acknowledged, status) in [(true, 0), (true, 137), (false, 137)] {
        let (broker, mut host) = broker().await;
        let worker = Worker::send(&broker, call(&[container("web")], command("task")), "").await;
        let mut guest = enter(&mut host, "").await;
        let _request = if is_acknowledged { guest.start().await } else { guest.request().await };
        guest.end(status).await;
        let error = worker.finish().await.err().unwrap();
        assert_eq!((error.kind, error.cause), (Kind::Unreachable, Cause::Lost));
        assert!(error.to_string().starts_with("web (lxc box): hopstack's agent there ended"), "{error}");
        assert!(host.is_unasked() && guest.is_unasked());
    }
}

#[tokio::test]
async fn after_a_command_the_agent_stays_only_if_a_new_login_is_the_same() {
    let (broker, mut host) = broker().await;
    let send = || Worker::send(&broker, call(&[container("web")], command("task")), "");
    let worker = send().await;
    let mut guest = enter(&mut host, "groups=users").await;
    guest.start().await.exit(0).await;
    worker.finish().await.unwrap();

    for (login, is_same) in [("groups=users", true), ("groups=users,adm", false)] {
        let worker = send().await;
        let check = host.start().await;
        check.log_in(login).await;
        check.exit(0).await;
        if !is_same {
            guest = enter(&mut host, login).await;
        }
        guest.start().await.exit(0).await;
        worker.finish().await.unwrap();
    }
}

#[tokio::test]
async fn a_refusal_is_an_error_or_a_result_as_the_step_says() {
    for (when_refused, expected) in [
        (Refused::Unreachable, Err((Kind::Unreachable, Cause::Attach))),
        (Refused::Failed, Err((Kind::Failed, Cause::Attach))),
        (Refused::Result, Ok((9, "not running".into()))),
    ] {
        let (broker, mut host) = broker().await;
        let worker =
            Worker::send(&broker, call(&[Step { when_refused, ..container("web") }], command("task")), "").await;
        let request = host.start().await;
        request.pass(0).await;
        request.stderr("not running").await;
        request.exit(9).await;
        let result = worker.finish().await.map(|(outcome, output)| (outcome.code, output));
        assert_eq!(result.map_err(|error| (error.kind, error.cause)), expected);
    }
}

fn python(interpreter: &str) -> Call {
    call(&[], module(interpreter, ""))
}

#[tokio::test]
async fn a_module_whose_interpreter_does_not_start_runs_as_a_command() {
    let (broker, mut host) = broker().await;
    let worker = Worker::send(&broker, python("python2"), &script("{}")).await;
    host.start().await.exit(97).await;
    let mut request = host.start().await;
    assert_eq!(request.read().await.unwrap(), script("{}"));
    request.exit(0).await;
    let (outcome, _) = worker.finish().await.unwrap();
    assert_eq!(outcome.reason.unwrap(), "python2 did not start as Python 3.8 or later");
    assert!(outcome.fix.as_ref().unwrap().contains("Install Python") && !outcome.fast);
}

#[tokio::test]
async fn a_module_runs_as_a_command_only_if_the_agent_declines_it() {
    for declined in [None, Some("module_utils does not import")] {
        let (broker, mut host) = broker().await;
        let worker = Worker::send(&broker, python("python3"), &script("{}")).await;
        let request = host.start().await;
        assert_eq!((&request.head["operation"], &request.blob[..]), (&json!("module"), &b"{}"[..]));
        request.finish(json!({"code": 0, "declined": declined})).await;
        if declined.is_some() {
            host.start().await.exit(0).await;
        }
        let (outcome, _) = worker.finish().await.unwrap();
        assert_eq!((outcome.fast, outcome.reason.as_deref(), &outcome.fix), (declined.is_none(), declined, &None));
    }
}
