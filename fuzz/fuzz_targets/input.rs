//! The frame decoder, the agent's documents and the payload's wrapper, on any bytes: `make fuzz`.
//!
//! Their files are compiled in directly, which spares instrumenting the SSH stack.

#![no_main]
#![allow(dead_code)]

#[path = "../../src/error.rs"]
mod error;
#[path = "../../src/wire/frame.rs"]
mod frame;
#[path = "../../src/wire/message.rs"]
mod message;
#[path = "../../src/process.rs"]
mod process;
#[path = "../../src/payload/wrapper.rs"]
mod wrapper;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (mut decoder, mut seen) = (frame::Decoder::new(frame::TARGET_LIMIT), Vec::new());
    let mut is_plain = true;
    for piece in data.chunks(data.last().map_or(1, |step| usize::from(*step) + 1)) {
        decoder.buffer.extend_from_slice(piece);
        loop {
            is_plain &= decoder.buffer.first().is_none_or(|kind| kind & frame::DEFLATED == 0);
            let Ok(Some(frame)) = decoder.frame() else { break };
            assert!(frame.body.len() <= frame::TARGET_LIMIT);
            let _ = (frame.document::<message::Exit>(), frame.document::<message::Hello>(), frame.number());
            seen.extend(frame::encode(frame.kind, frame.stream, &[&frame.body]));
        }
    }
    assert!(!is_plain || [&seen[..], &decoder.buffer].concat() == data);

    for layout in ["    _ansiballz_main(\n", "    ANSIBALLZ_PARAMS = ", ""] {
        let _ = wrapper::Wrapper::parse(&[b"\n_ANSIBALLZ_WRAPPER = True\n", layout.as_bytes(), data].concat());
    }
});
