//! `-C` for a connection on russh. SSH's own compression cannot be turned off once it is on, and on a fast link it is
//! slower than none. So frames are compressed instead, until the link has shown that it is fast.

use std::io::Write;
use std::time::Instant;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::ZlibEncoder;

use super::frame::{self, Kind};

/// The stream of a ping that times the frame before it.
pub const PROBE: u32 = 1;
/// A smaller body fits in one packet anyway. The agent has the same figure.
const SMALLEST: usize = 1024;
const SMALLEST_PROBE: usize = 64 * 1024;
/// In bytes a second, with the round trip. At this rate, compression costs about the time that it saves.
const FAST: f64 = 10e6;
/// A link that came within a tenth of that is timed again after this many frames. A busy controller may have hidden it.
const SECOND_CHANCE: u32 = 32;
/// After a frame that did not shrink, this many go as they are.
const PAUSE: u32 = 16;

#[derive(Default)]
pub struct Deflater {
    probe: Option<(Instant, usize)>,
    rate: f64,
    since_probe: u32,
    pause: u32,
}

impl Deflater {
    /// The bytes to send for a frame. They may end in a probe.
    pub fn encode(&mut self, kind: Kind, stream: u32, parts: &[&[u8]]) -> Bytes {
        let size: usize = parts.iter().map(|part| part.len()).sum();
        let can_probe = size >= SMALLEST_PROBE && self.probe.is_none();
        self.since_probe += u32::from(can_probe);
        let is_due = can_probe && self.since_probe > SECOND_CHANCE && self.rate > FAST / 10.0;
        // The files of a payload are compressed already.
        if size >= SMALLEST && !is_due && kind != Kind::Files {
            match self.pause.checked_sub(1) {
                Some(less) => self.pause = less,
                None => match compress(parts).filter(|body| body.len() < size - size / 16) {
                    Some(body) => return frame::encode_deflated(kind, stream, &body),
                    None => self.pause = PAUSE,
                },
            }
        }
        let plain = frame::encode(kind, stream, parts);
        if !can_probe {
            return plain;
        }
        (self.probe, self.since_probe) = (Some((Instant::now(), size)), 0);
        [plain, frame::encode(Kind::Ping, PROBE, &[])].concat().into()
    }

    /// Takes the answer to a probe, and says whether the link is fast.
    pub fn answered(&mut self) -> bool {
        if let Some((sent, size)) = self.probe.take() {
            self.rate = size as f64 / sent.elapsed().as_secs_f64();
        }
        self.rate >= FAST
    }
}

fn compress(parts: &[&[u8]]) -> Option<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    parts.iter().try_for_each(|part| encoder.write_all(part)).ok()?;
    encoder.finish().ok()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::wire::frame::{Decoder, TARGET_LIMIT};

    fn kinds(bytes: &[u8], body: &[u8]) -> Vec<Kind> {
        let mut decoder = Decoder::new(TARGET_LIMIT);
        decoder.buffer.extend_from_slice(bytes);
        let frames: Vec<_> = std::iter::from_fn(|| decoder.frame().unwrap()).collect();
        assert_eq!(frames[0].body, body);
        frames.iter().map(|frame| frame.kind).collect()
    }

    #[test]
    fn text_shrinks_and_a_frame_that_goes_as_it_is_times_the_link() {
        let (text, mut deflater) = (b"a line of text\n".repeat(9000), Deflater::default());
        let sent = deflater.encode(Kind::Data, 1, &[&text]);
        assert!(sent.len() < text.len() / 50);
        assert_eq!(kinds(&sent, &text), [Kind::Data]);
        assert_eq!(kinds(&deflater.encode(Kind::Files, 0, &[&text]), &text), [Kind::Files, Kind::Ping]);
        assert_eq!(kinds(&deflater.encode(Kind::Files, 0, &[&text]), &text), [Kind::Files]);
    }

    #[test]
    fn only_a_link_that_was_nearly_fast_is_timed_again() {
        let text = vec![0; 100_000];
        for (millis, is_timed) in [(50, true), (1000, false)] {
            let probe = Some((Instant::now() - Duration::from_millis(millis), 1 << 19));
            let mut deflater = Deflater { probe, ..Deflater::default() };
            deflater.answered();
            let mut frames = (0..=SECOND_CHANCE).map(|_| deflater.encode(Kind::Data, 1, &[&text]));
            assert_eq!(frames.any(|frame| frame.len() > text.len()), is_timed);
        }
    }

    #[test]
    fn a_frame_that_inflates_past_the_limit_is_refused() {
        let mut decoder = Decoder::new(TARGET_LIMIT);
        decoder.buffer.extend_from_slice(&Deflater::default().encode(Kind::Data, 1, &[&vec![0; TARGET_LIMIT + 1]]));
        assert!(decoder.frame().unwrap_err().to_string().contains("malformed"));
    }
}
