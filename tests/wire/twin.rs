//! The Rust codec against the agent's.

use std::io::{Seek, Write};
use std::process::Command;

use hopstack::process::CHUNK;
use hopstack::wire::frame::{self, Frame, Kind, WINDOW};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::frames::{decoded, encoded, frames};

/// Sends each frame back as a document of what it made of it. Its constants go first.
const MIRROR: &str = r#"
import sys
decoder, uplink = Decoder(), Uplink(1, 60)
uplink.send(HELLO, 0, document({name: value for name, value in globals().items() if type(value) is int}))
for data in iter(lambda: sys.stdin.buffer.read(97), b""):
    for kind, stream, body in decoder.feed(data):
        head, blob = read_document(body)
        assert frame(kind, stream, body)[HEADER.size :] == body
        uplink.send(kind, stream, document([kind, stream, head]) + blob)
uplink.flush()
"#;

#[test]
fn each_codec_reads_what_the_other_wrote() {
    let cases = vec((frames(), any::<String>(), any::<i64>()), 100);
    let cases = cases.new_tree(&mut TestRunner::new(crate::seeded())).unwrap().current();
    let sent: Vec<(Frame, Value)> = cases
        .iter()
        .flat_map(|(frames, text, number)| frames.iter().map(move |frame| (frame.clone(), json!({ text: number }))))
        .collect();
    let document = |(frame, head): &(Frame, Value)| Frame {
        body: [&frame::document(head)[..], &frame.body].concat().into(),
        ..frame.clone()
    };
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(&encoded(&sent.iter().map(document).collect::<Vec<_>>())).unwrap();
    input.rewind().unwrap();

    let script = [include_str!("../../python/hopstack/_agent/relay/wire.py"), MIRROR].concat();
    let output = Command::new("python3").args(["-Ic", &script]).stdin(input).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let (replies, refused) = decoded(&output.stdout, 89);
    assert_eq!((replies.len(), refused), (sent.len() + 1, false));

    let shared =
        Kind::ALL.into_iter().filter(|kind| !matches!(kind, Kind::Ask | Kind::Answer | Kind::Notice | Kind::Login));
    let constants = shared.map(|kind| (format!("{kind:?}").to_uppercase(), kind as usize));
    let others = [("CHUNK", CHUNK), ("WINDOW", WINDOW), ("DEFLATED", frame::DEFLATED.into())];
    let constants: Value = constants.chain(others.map(|(name, value)| (name.into(), value))).collect();
    assert_eq!(replies[0].document::<Value>().unwrap().0, constants);
    for (reply, (frame, head)) in replies[1..].iter().zip(sent) {
        assert_eq!((reply.kind, reply.stream), (frame.kind, frame.stream));
        assert_eq!(reply.document().unwrap(), (json!([frame.kind as u8, frame.stream, head]), frame.body));
    }
}
