//! The broker's log, by hop and by call. It is off unless it is given a file.
//!
//! An event may hold labels of hops, numbers, types and fixed text. It holds no error's words and nothing else of a
//! call or from a target, since any of those may quote a secret. A call names the labels that hold one.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use tracing::{Level, Span, info, info_span, warn};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use super::protocol::{Call, Outcome};
use crate::error::Result;
use crate::lock;

/// The longest first, since one may hold another.
static SECRETS: Mutex<BTreeSet<(Reverse<usize>, String)>> = Mutex::new(BTreeSet::new());

/// It is given one whole line at a time.
struct Masked(File);

impl Write for Masked {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(line).into_owned();
        let masked = lock(&SECRETS).iter().fold(text, |text, (_, secret)| text.replace(secret, "$REDACTED$"));
        self.0.write_all(masked.as_bytes()).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Sends this process's events to the end of the file.
pub fn start(path: &Path) -> io::Result<()> {
    // A named pipe that no one reads must not hold up the run.
    let file = File::options().append(true).create(true).mode(0o600).custom_flags(libc::O_NONBLOCK).open(path)?;
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(Mutex::new(Masked(file)))
        .with_target(false)
        .log_internal_errors(false);
    // No one has checked what a library logs.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::INFO);
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(ours).with(lines))
        .map_err(io::Error::other)
}

pub(super) fn span(call: &Call) -> Span {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    // Text is logged as `Debug` writes it, here without the quotes.
    let written =
        call.secrets.iter().map(|secret| format!("{secret:?}")).map(|text| text[1..text.len() - 1].to_owned());
    lock(&SECRETS).extend(written.map(|secret| (Reverse(secret.len()), secret)));
    info_span!("call", id = NEXT.fetch_add(1, Ordering::Relaxed), action = call.action.name(), route = route(call))
}

fn route(call: &Call) -> String {
    let steps: Vec<_> = call.route.iter().chain(&call.escalation).map(ToString::to_string).collect();
    if steps.is_empty() { "local".into() } else { steps.join(" -> ") }
}

pub(super) fn ended(result: &Result<Outcome>, elapsed: std::time::Duration) {
    match result {
        Ok(Outcome { code, fast, round_trips, .. }) => info!(status = code, fast, round_trips, ?elapsed, "ended"),
        Err(error) => warn!(kind = ?error.kind, cause = ?error.cause, at = ?error.places, ?elapsed, "failed"),
    }
}
