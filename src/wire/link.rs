//! The broker's end of the connection to one agent: it sorts frames into streams and watches for silence.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use tokio::sync::{Notify, Semaphore, mpsc, oneshot};
use tracing::info;

use super::deflate::{Deflater, PROBE};
use super::frame::{self, Decoder, Frame, Kind};
use super::message::{Exit, Hello, Open, Stale};
use super::stream::Opening;
use crate::error::{self, Cause, Error, Result};
use crate::lock;
use crate::process::{CHUNK, Input, Output, Process};
use crate::ssh::SSH_FAILED;

/// What is known of an agent before its first frame.
#[derive(Clone)]
pub struct Peer {
    /// Names the hop in errors.
    pub label: String,
    /// Agents of one dialect can run each other's compiled code.
    pub dialect: String,
    /// The agent that relays this one, if any.
    pub relay: Option<Arc<Link>>,
    /// How long the agent may stay silent when asked.
    pub patience: Duration,
    /// How long the agent waits for us before it ends.
    pub its_patience: Duration,
}

/// The longest time between pings.
pub const PULSE: Duration = Duration::from_secs(15);
/// After this long a silence, the far end may have rebooted without closing anything.
const DOUBT: Duration = Duration::from_secs(2);
/// An agent that is asked to end takes longer only if it has a task to wait for.
const FAREWELL: Duration = Duration::from_secs(3);

/// The agent ends when this, and every stream on it, is dropped.
pub struct Link {
    pub hello: Hello,
    /// The digests of the files that the agent has been sent.
    pub files: tokio::sync::Mutex<HashSet<Arc<str>>>,
    shared: Arc<Shared>,
    _running: oneshot::Sender<()>,
}

/// Why an agent sent no first frame.
#[derive(Debug)]
pub enum Unborn {
    /// Its command ended, or printed something else.
    Failed(Error),
    /// The way to it broke.
    Lost(Error),
}

impl From<Unborn> for Error {
    fn from((Unborn::Failed(error) | Unborn::Lost(error)): Unborn) -> Self {
        error
    }
}

/// Output gathers here, so that it costs no more memory than its credit, however an agent frames it.
pub(super) type Unread = Arc<Mutex<BytesMut>>;

pub(super) enum Event {
    Started,
    /// There is `Data` or `Stderr` to take.
    Output(Kind, Unread),
    Exit(Exit),
    Lost(Loss),
}

#[derive(Clone)]
pub(super) struct Loss {
    pub message: String,
    pub manner: Manner,
}

impl Loss {
    pub fn error(&self, kind: error::Kind) -> Error {
        Error::new(kind, &self.message).because(if self.manner == Manner::Silent { Cause::Silent } else { Cause::Lost })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Manner {
    /// The agent ended by itself and all that it wrote has arrived, so what it did not acknowledge did not start.
    Orderly,
    Abrupt,
    Silent,
}

struct Entry {
    events: mpsc::UnboundedSender<Event>,
    /// What we may still send, and what the agent may.
    our_credit: Arc<Semaphore>,
    their_credit: usize,
    unread: [Unread; 2],
    started: bool,
}

struct State {
    streams: HashMap<u32, Entry>,
    last_stream: u32,
    heard: Instant,
    stale: Option<Stale>,
    loss: Option<Loss>,
    exit_status: Option<i32>,
    is_garbled: bool,
    /// For as long as frames are compressed.
    deflater: Option<Deflater>,
}

struct Shared {
    peer: Peer,
    outbox: mpsc::Sender<Input>,
    state: Mutex<State>,
    answered: Notify,
}

impl Link {
    /// Takes over an agent's process, and waits for its first frame.
    pub async fn start(process: Process, peer: Peer) -> std::result::Result<Arc<Self>, Unborn> {
        let (outbox, unsent) = mpsc::channel(8);
        let state = State {
            streams: HashMap::new(),
            last_stream: 0,
            heard: Instant::now(),
            stale: None,
            loss: None,
            exit_status: None,
            is_garbled: false,
            deflater: None,
        };
        let shared = Arc::new(Shared { peer, outbox, state: Mutex::new(state), answered: Notify::new() });
        let (running, dropped) = oneshot::channel();
        let (greeted, greeting) = oneshot::channel();
        let task = shared.clone();
        tokio::spawn(async move {
            let Process { input, mut output } = process;
            let mut greeted = Some(greeted);
            let loss = tokio::select! {
                loss = task.read(&mut output, &mut greeted) => loss,
                loss = task.watch() => loss,
                never = write(unsent, input) => never,
                _ = dropped => return,
            };
            task.lose(loss);
        });
        match greeting.await {
            Ok(hello) => Ok(Arc::new(Self { hello, files: Default::default(), shared, _running: running })),
            Err(_) => {
                let state = lock(&shared.state);
                let error = state
                    .loss
                    .as_ref()
                    .map_or_else(|| Error::unreachable(""), |loss| loss.error(error::Kind::Unreachable));
                let has_ended = state.exit_status.is_some_and(|status| status != SSH_FAILED);
                Err(if has_ended || state.is_garbled { Unborn::Failed(error) } else { Unborn::Lost(error) })
            }
        }
    }

    pub fn peer(&self) -> &Peer {
        &self.shared.peer
    }

    pub fn is_lost(&self) -> bool {
        lock(&self.shared.state).loss.is_some()
    }

    pub fn is_answering(&self) -> bool {
        !self.is_lost() && self.silence() < (self.peer().patience / 2).min(2 * PULSE)
    }

    pub fn silence(&self) -> Duration {
        self.shared.silence()
    }

    /// Asks first if nothing has been heard for a while, so that a link which died idle leaves no request in doubt.
    pub async fn confirm(&self) -> Result<()> {
        let answered = self.shared.answered.notified();
        if self.silence() > DOUBT && !self.is_lost() {
            self.send_frame(Kind::Ping, 0, &[]).await;
            answered.await;
            // To dial now would add a second timeout.
            if let Some(loss) = lock(&self.shared.state).loss.as_ref().filter(|loss| loss.manner == Manner::Silent) {
                return Err(loss.error(error::Kind::Unreachable));
            }
        }
        match &lock(&self.shared.state).loss {
            Some(loss) => Err(loss.error(error::Kind::NotStarted)),
            None => Ok(()),
        }
    }

    pub fn fell_silent(&self) -> bool {
        lock(&self.shared.state).loss.as_ref().is_some_and(|loss| loss.manner == Manner::Silent)
    }

    /// Of the command that ran the agent, if that has ended.
    pub fn exit_status(&self) -> Option<i32> {
        lock(&self.shared.state).exit_status
    }

    pub fn stale(&self) -> Option<Stale> {
        lock(&self.shared.state).stale
    }

    pub async fn send(&self, input: Input) {
        // The streams of a lost link each hear of it.
        let _ = self.shared.outbox.send(input).await;
    }

    pub async fn send_frame(&self, kind: Kind, stream: u32, parts: &[&[u8]]) {
        let deflated = lock(&self.shared.state).deflater.as_mut().map(|deflater| deflater.encode(kind, stream, parts));
        self.send(Input::Data(deflated.unwrap_or_else(|| frame::encode(kind, stream, parts)))).await;
    }

    /// Has both ends compress their frames, until the link turns out to be fast.
    pub async fn compress(&self) {
        if self.hello.has_zlib {
            lock(&self.shared.state).deflater = Some(Deflater::default());
            self.send_frame(Kind::Deflate, 1, &[]).await;
        }
    }

    /// Queues a request. Requests reach the agent in the order in which this returns.
    pub async fn open(self: &Arc<Self>, request: &Open<'_>, blob: &[u8]) -> Result<Opening> {
        self.confirm().await?;
        let (events, inbox) = mpsc::unbounded_channel();
        let credit = Arc::new(Semaphore::new(frame::WINDOW));
        let number = {
            let mut state = lock(&self.shared.state);
            if let Some(loss) = &state.loss {
                return Err(loss.error(error::Kind::NotStarted));
            }
            state.last_stream = state.last_stream.wrapping_add(1);
            let number = state.last_stream;
            let (our_credit, unread) = (credit.clone(), Default::default());
            let entry = Entry { events, our_credit, their_credit: frame::WINDOW, unread, started: false };
            state.streams.insert(number, entry);
            number
        };
        let opening = Opening::new(self.clone(), number, inbox, credit);
        self.send_frame(Kind::Open, number, &[&frame::document(request), blob]).await;
        Ok(opening)
    }

    /// Asks the agent to end, and waits until its process has.
    pub async fn end(&self) {
        self.send_frame(Kind::Cancel, 0, &[]).await;
        let _ = tokio::time::timeout(FAREWELL, self.shared.outbox.closed()).await;
    }

    pub async fn round_trip(&self) -> Option<Duration> {
        let (start, answered) = (Instant::now(), self.shared.answered.notified());
        self.send_frame(Kind::Ping, 0, &[]).await;
        tokio::time::timeout(self.peer().patience, answered).await.ok().map(|()| start.elapsed())
    }

    pub(super) async fn grant(&self, number: u32, credit: usize) {
        if let Some(entry) = lock(&self.shared.state).streams.get_mut(&number) {
            entry.their_credit += credit;
        }
        self.send_frame(Kind::Credit, number, &[&(credit as u32).to_be_bytes()]).await;
    }

    /// Ends a stream that the agent has not finished.
    pub(super) fn cancel(self: &Arc<Self>, number: u32) {
        if lock(&self.shared.state).streams.remove(&number).is_some() {
            let link = self.clone();
            tokio::spawn(async move { link.send_frame(Kind::Cancel, number, &[]).await });
        }
    }
}

/// Joins frames that are ready together, so that they cross the network as one packet.
async fn write(mut unsent: mpsc::Receiver<Input>, input: mpsc::Sender<Input>) -> Loss {
    let mut held = None;
    loop {
        let next = match held.take() {
            Some(next) => Some(next),
            None => unsent.recv().await,
        };
        let Some(mut next) = next else { return std::future::pending().await };
        while let Input::Data(data) = &mut next
            && data.len() < CHUNK / 4
            && let Ok(more) = unsent.try_recv()
        {
            match more {
                Input::Data(more) if more.len() < CHUNK / 4 => *data = Bytes::from([&data[..], &more[..]].concat()),
                other => {
                    held = Some(other);
                    break;
                }
            }
        }
        let _ = input.send(next).await;
    }
}

impl Shared {
    fn loss(&self, cause: impl std::fmt::Display, manner: Manner) -> Loss {
        Loss { message: format!("{}: {cause}", self.peer.label), manner }
    }

    async fn read(&self, output: &mut mpsc::Receiver<Output>, greeted: &mut Option<oneshot::Sender<Hello>>) -> Loss {
        let mut decoder = Decoder::new(frame::TARGET_LIMIT);
        let mut stderr = BytesMut::new();
        loop {
            match output.recv().await.unwrap_or_else(|| Output::Lost("the connection closed".into())) {
                Output::Stdout(data) => decoder.buffer.extend_from_slice(&data),
                Output::Stderr(data) => {
                    stderr.extend_from_slice(&data);
                    stderr = stderr.split_off(stderr.len().saturating_sub(2000));
                }
                Output::Exit(code) => {
                    lock(&self.state).exit_status = Some(code);
                    let said = String::from_utf8_lossy(&stderr);
                    let cause = format!("hopstack's agent there ended with status {code}. {}", said.trim());
                    // Any other status may be that of a killed `sudo` or attach command, whose agent still runs.
                    let orderly = code == 0 && decoder.buffer.is_empty();
                    return self.loss(cause.trim(), if orderly { Manner::Orderly } else { Manner::Abrupt });
                }
                // A relay has named itself already.
                Output::Lost(message) if self.peer.relay.is_some() => return Loss { message, manner: Manner::Abrupt },
                Output::Lost(cause) => return self.loss(cause, Manner::Abrupt),
            }
            loop {
                match decoder.frame().and_then(|frame| frame.map(|frame| self.dispatch(frame, greeted)).transpose()) {
                    Ok(Some(())) => {}
                    Ok(None) => break,
                    Err(error) => {
                        lock(&self.state).is_garbled = true;
                        return self.loss(error, Manner::Abrupt);
                    }
                }
            }
            if decoder.buffer.is_empty() {
                // An idle link keeps no buffer.
                decoder.buffer = BytesMut::new();
            }
        }
    }

    fn dispatch(&self, frame: Frame, greeted: &mut Option<oneshot::Sender<Hello>>) -> Result<()> {
        let state = &mut *lock(&self.state);
        state.heard = Instant::now();
        if let Some(greeted) = greeted.take_if(|_| frame.kind == Kind::Hello) {
            let _ = greeted.send(frame.document()?.0);
            return Ok(());
        }
        match (frame.kind, state.streams.get_mut(&frame.stream)) {
            (Kind::Ping, _) if frame.stream == PROBE && state.deflater.is_some() => {
                let is_fast = state.deflater.as_mut().is_some_and(Deflater::answered);
                if is_fast && self.outbox.try_send(Input::Data(frame::encode(Kind::Deflate, 0, &[]))).is_ok() {
                    info!(hop = self.peer.label, "the link is fast, so compression ends");
                    state.deflater = None;
                }
            }
            (Kind::Ping, _) if greeted.is_none() => self.answered.notify_waiters(),
            (Kind::Started, Some(entry)) if !entry.started => {
                entry.started = true;
                let _ = entry.events.send(Event::Started);
            }
            (Kind::Data | Kind::Stderr, Some(entry)) if entry.started && !frame.body.is_empty() => {
                let left = entry.their_credit.checked_sub(frame.body.len());
                entry.their_credit = left.ok_or_else(|| Error::unreachable("it sent more than it had credit for"))?;
                let unread = &entry.unread[usize::from(frame.kind == Kind::Stderr)];
                if lock(unread).is_empty() {
                    let _ = entry.events.send(Event::Output(frame.kind, unread.clone()));
                }
                lock(unread).extend_from_slice(&frame.body);
            }
            (Kind::Credit, Some(entry)) => {
                let credit = frame.number()? as usize;
                if entry.our_credit.available_permits().saturating_add(credit) > frame::WINDOW {
                    return Err(frame.malformed());
                }
                entry.our_credit.add_permits(credit);
            }
            (Kind::Exit, Some(entry)) => {
                let exit: Exit = frame.document()?.0;
                if let Some(what) = exit.stale {
                    info!(hop = self.peer.label, ?what, "stale: the agent's fingerprint has changed");
                }
                state.stale = state.stale.max(exit.stale);
                let _ = entry.events.send(Event::Exit(exit));
                state.streams.remove(&frame.stream);
            }
            // These may cross our cancellation of their stream.
            (Kind::Started | Kind::Data | Kind::Stderr | Kind::Credit | Kind::Exit, None)
                if (1..=state.last_stream).contains(&frame.stream) => {}
            _ => return Err(frame.malformed()),
        }
        Ok(())
    }

    fn silence(&self) -> Duration {
        lock(&self.state).heard.elapsed()
    }

    fn ping(&self) {
        let _ = self.outbox.try_send(Input::Data(frame::encode(Kind::Ping, 0, &[])));
    }

    /// Pings keep the agent's own watch quiet, and show that a silent task's agent is alive.
    async fn watch(&self) -> Loss {
        let patience = self.peer.patience;
        // An agent also falls silent when a relay on the way to it does.
        let relays = std::iter::successors(self.peer.relay.as_ref(), |link| link.peer().relay.as_ref());
        let relays: Vec<_> = relays.map(|link| &*link.shared).collect();
        let (mut unanswered, pulse) = (0, (patience / 4).min(self.peer.its_patience / 4).min(PULSE));
        loop {
            let asked = Instant::now();
            tokio::time::sleep(patience.checked_sub(self.silence()).unwrap_or(patience).min(pulse)).await;
            unanswered = if lock(&self.state).heard > asked { 0 } else { unanswered + 1 };
            // A broker that was itself held up has not been asking.
            if self.silence() >= patience && unanswered > 2 {
                break;
            }
            self.ping();
            if unanswered > 0 {
                // A relay may have more patience, and so be asked less often.
                relays.iter().for_each(|relay| relay.ping());
            }
        }
        let silent = relays.into_iter().rfind(|relay| relay.silence() > patience / 2);
        let cause = format!("no answer for {} seconds (hopstack_heartbeat_timeout)", patience.as_secs());
        let loss = silent.unwrap_or(self).loss(cause, Manner::Silent);
        if let Some(relay) = silent {
            relay.lose(loss.clone());
        }
        loss
    }

    fn lose(&self, loss: Loss) {
        let mut state = lock(&self.state);
        for (_, entry) in state.streams.drain() {
            let _ = entry.events.send(Event::Lost(loss.clone()));
        }
        if state.loss.is_none() {
            info!(hop = self.peer.label, manner = ?loss.manner, status = state.exit_status, "lost the agent");
            state.loss = Some(loss);
        }
        self.answered.notify_waiters();
    }
}
