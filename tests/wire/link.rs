//! The broker's end of a link, against an agent that sends what it likes.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hopstack::error::{self, Result};
use hopstack::process::{Driver, Output, Process};
use hopstack::wire::frame::{self, Frame, Kind, WINDOW};
use hopstack::wire::message::{Hello, Open, Operation};
use hopstack::wire::{Link, Opening, Peer};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;
use tokio::sync::mpsc::Sender;

use crate::frames::encoded;

const LONG: Duration = Duration::from_secs(60);

/// A link, and the agent's mouth. The agent answers pings only if it is `awake`.
async fn link(label: &str, relay: Option<Arc<Link>>, patience: Duration, awake: bool) -> (Arc<Link>, Sender<Output>) {
    let (process, Driver { mut input, output }) = Process::new();
    say(&output, Kind::Hello, 0, &frame::document(&Hello::default())).await;
    let echo = output.clone();
    tokio::spawn(async move {
        while input.recv().await.is_some() {
            if awake {
                say(&echo, Kind::Ping, 0, &[]).await;
            }
        }
    });
    let peer = Peer { label: label.into(), dialect: String::new(), relay, patience, its_patience: 2 * patience };
    (Link::start(process, peer).await.unwrap(), output)
}

async fn say(agent: &Sender<Output>, kind: Kind, stream: u32, body: &[u8]) {
    let _ = agent.send(Output::Stdout(frame::encode(kind, stream, &[body]))).await;
}

async fn request(link: &Arc<Link>) -> Opening {
    link.open(&Open { check: false, operation: Operation::Fetch { path: b"file" } }, &[]).await.unwrap()
}

/// The pieces of its output, and its last event.
async fn outcome(opening: Opening) -> Result<(Vec<Bytes>, Output)> {
    let (mut process, mut pieces) = (opening.started().await?.process, Vec::new());
    loop {
        match process.next().await {
            Output::Stdout(data) => pieces.push(data),
            Output::Stderr(_) => {}
            last => return Ok((pieces, last)),
        }
    }
}

/// Mostly frames that make sense in some state, or the link would be lost at the first.
fn any_frame() -> impl Strategy<Value = Frame> {
    let bytes = || vec(any::<u8>(), 0..40);
    let exits = select(vec![json!({}), json!({"code": -1}), json!({"stale": "login"}), json!({"error": "no"})]);
    let content = prop_oneof![
        8 => (select(&[Kind::Data, Kind::Stderr, Kind::Ping][..]), bytes()),
        1 => select(&[0, 1, u32::MAX][..]).prop_map(|credit| (Kind::Credit, credit.to_be_bytes().to_vec())),
        1 => exits.prop_map(|exit| (Kind::Exit, frame::document(&exit))),
        1 => (select(&Kind::ALL[..]), bytes()),
    ];
    let stream = prop_oneof![20 => 1..3_u32, 1 => any::<u32>()];
    (content, stream).prop_map(|((kind, body), stream)| Frame { kind, stream, body: body.into() })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn every_request_ends_with_its_own_output_and_is_never_resent_once_started(
        started in proptest::sample::subsequence(vec![1, 2], 0..=2),
        frames in vec(any_frame(), 0..20),
        step in 1..200_usize,
        code in select(&[0, 137][..]),
    ) {
        let acknowledgements = started.iter().map(|&stream| Frame { kind: Kind::Started, stream, body: Bytes::new() });
        let frames: Vec<_> = acknowledgements.chain(frames).collect();
        let play = async {
            let (link, agent) = link("the hop", None, LONG, false).await;
            let openings = [request(&link).await, request(&link).await];
            for piece in encoded(&frames).chunks(step) {
                let _ = agent.send(Output::Stdout(Bytes::copy_from_slice(piece))).await;
            }
            let _ = agent.send(Output::Exit(code)).await;
            agent.closed().await;
            // A panic in the link's task would leave it looking alive.
            assert!(link.is_lost());
            for (number, opening) in (1..).zip(openings) {
                let data = frames.iter().filter(|frame| (frame.kind, frame.stream) == (Kind::Data, number));
                let sent: Vec<u8> = data.flat_map(|frame| frame.body.clone()).collect();
                match outcome(opening).await {
                    Ok((pieces, last)) => {
                        assert!(sent.starts_with(&pieces.concat()));
                        assert!(!matches!(last, Output::Lost(cause) if !cause.starts_with("the hop: ")));
                    }
                    Err(error) => assert!(!started.contains(&number) && error.to_string().starts_with("the hop: ")),
                }
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
        runtime.block_on(async { tokio::time::timeout(LONG / 2, play).await })?;
    }
}

#[tokio::test]
async fn only_an_orderly_end_shows_that_a_request_did_not_start() {
    let ends = [
        (Output::Exit(0), error::Kind::NotStarted),
        (Output::Exit(137), error::Kind::Unreachable),
        (Output::Lost("cut".into()), error::Kind::Unreachable),
    ];
    for (end, kind) in ends {
        let (link, agent) = link("the hop", None, LONG, false).await;
        let opening = request(&link).await;
        agent.send(end).await.unwrap();
        assert_eq!(outcome(opening).await.unwrap_err().kind, kind);
    }
}

#[tokio::test]
async fn an_unread_stream_holds_up_no_other_and_gets_no_more_than_its_credit() {
    let (link, agent) = link("the hop", None, LONG, false).await;
    let (unread, other) = (request(&link).await, request(&link).await);
    say(&agent, Kind::Started, 1, &[]).await;
    for _ in 0..WINDOW / 256 {
        say(&agent, Kind::Data, 1, &[7; 256]).await;
    }
    say(&agent, Kind::Started, 2, &[]).await;
    say(&agent, Kind::Exit, 2, &frame::document(&json!({"code": 3}))).await;
    assert_eq!(outcome(other).await.unwrap().1, Output::Exit(3));

    say(&agent, Kind::Data, 1, &[7]).await;
    agent.closed().await;
    let (pieces, last) = outcome(unread).await.unwrap();
    assert_eq!(last, Output::Lost("the hop: it sent more than it had credit for".into()));
    // Small frames were gathered, and did not each cost an entry in a queue.
    assert_eq!((pieces.len(), pieces.concat().len()), (WINDOW / hopstack::process::CHUNK, WINDOW));
}

#[tokio::test]
async fn silence_is_laid_to_the_outermost_hop_that_does_not_answer() {
    let silences = [(true, "inner"), (false, "outer")].map(|(awake, blamed)| {
        tokio::spawn(async move {
            let (outer, _relay) = link("outer", None, LONG, awake).await;
            let (inner, _agent) = link("inner", Some(outer.clone()), Duration::from_secs(2), false).await;
            let error = outcome(request(&inner).await).await.unwrap_err();
            assert_eq!(error.to_string(), format!("{blamed}: no answer for 2 seconds (hopstack_heartbeat_timeout)"));
            assert_eq!(outer.is_lost(), !awake);
        })
    });
    for silence in silences {
        silence.await.unwrap();
    }
}
