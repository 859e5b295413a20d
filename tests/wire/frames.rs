//! The decoder.

use hopstack::wire::frame::{self, Decoder, Frame, Kind, TARGET_LIMIT};
use hopstack::wire::message::{Exit, Hello};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

pub fn frames() -> impl Strategy<Value = Vec<Frame>> {
    let parts = (select(&Kind::ALL[..]), any::<u32>(), vec(any::<u8>(), 0..300));
    vec(parts.prop_map(|(kind, stream, body)| Frame { kind, stream, body: body.into() }), 0..12)
}

pub fn encoded(frames: &[Frame]) -> Vec<u8> {
    frames.iter().flat_map(|frame| frame::encode(frame.kind, frame.stream, &[&frame.body])).collect()
}

/// The frames in `bytes` when they arrive `step` at a time, and whether the rest was refused.
pub fn decoded(bytes: &[u8], step: usize) -> (Vec<Frame>, bool) {
    let (mut decoder, mut frames) = (Decoder::new(TARGET_LIMIT), Vec::new());
    for piece in bytes.chunks(step) {
        decoder.buffer.extend_from_slice(piece);
        while let Some(next) = decoder.frame().transpose() {
            let Ok(frame) = next else { return (frames, true) };
            frames.push(frame);
        }
    }
    (frames, false)
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn frames_survive_any_split(frames in frames(), step in 1..700_usize) {
        prop_assert_eq!(decoded(&encoded(&frames), step), (frames, false));
    }

    #[test]
    fn a_truncated_frame_is_never_delivered(frames in frames(), cut in 1..9_usize) {
        let bytes = encoded(&frames);
        let whole = frames[..frames.len().saturating_sub(1)].to_vec();
        prop_assert_eq!(decoded(&bytes[..bytes.len().saturating_sub(cut)], 64), (whole, false));
    }

    #[test]
    fn damage_yields_only_frames_that_were_there(
        frames in frames(),
        damage in vec(any::<(usize, u8)>(), 1..20),
        step in 1..700_usize,
    ) {
        let mut bytes = [encoded(&frames), vec![0]].concat();
        let size = bytes.len();
        damage.into_iter().for_each(|(position, byte)| bytes[position % size] = byte);
        let found = decoded(&bytes, step);
        prop_assert!(bytes.starts_with(&encoded(&found.0)));
        prop_assert_eq!(found, decoded(&bytes, size));
    }

    #[test]
    fn an_oversized_frame_is_refused_by_its_header(size in TARGET_LIMIT as u32 + 1..) {
        let header = [&[Kind::Data as u8, 0, 0, 0, 1], &size.to_be_bytes()[..]].concat();
        prop_assert_eq!(decoded(&header, 9), (vec![], true));
    }

    #[test]
    fn a_document_is_read_or_called_malformed(
        json in r#"[\[{]{0,3}("(code|error|stale|seconds|mode|libraries|user)":(-?[0-9e.]{1,22}|null|"\\?[a-z]*"|\[\]),?){0,3}\}?"#,
        excess in -2..3_i32,
    ) {
        let body = [&(json.len() as i32 + excess).to_be_bytes(), json.as_bytes()].concat();
        let frame = Frame { kind: Kind::Exit, stream: 1, body: body.into() };
        for error in [frame.document::<Exit>().err(), frame.document::<Hello>().err()] {
            prop_assert!(error.map_or(excess <= 0, |error| error == frame.malformed()));
        }
    }
}

#[test]
fn a_frame_at_the_limit_passes() {
    let frames = vec![Frame { kind: Kind::Data, stream: 1, body: vec![7; TARGET_LIMIT].into() }];
    assert_eq!(decoded(&encoded(&frames), 4096), (frames, false));
}
