//! The worker's client, against a broker that the test plays on a private socket.

use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use hopstack::broker::directory;
use hopstack::broker::protocol::{Action, Call, Limits, Outcome};
use hopstack::client::{BrokerAddress, Client, Host};
use hopstack::error::{self, Cause, Error, Result};
use hopstack::hop::{Question, Reply};
use hopstack::wire::frame::{self, Decoder, Frame, Kind};
use tempfile::TempDir;

/// The broker's end of one connection.
struct Session(UnixStream, Decoder);

impl Session {
    /// Takes the next connection, and the input of its first call.
    fn accept(listener: &UnixListener) -> (Self, Vec<u8>) {
        let socket = listener.accept().unwrap().0;
        socket.set_read_timeout(Some(Duration::from_secs(10))).unwrap();
        let mut session = Self(socket, Decoder::new(frame::CONTROLLER_LIMIT));
        let input = session.call();
        (session, input)
    }

    /// `None` once the client has closed its socket.
    fn next(&mut self) -> Option<Frame> {
        loop {
            if let Some(frame) = self.1.frame().unwrap() {
                return Some(frame);
            }
            let mut piece = [0; 4096];
            let size = Some(self.0.read(&mut piece).unwrap()).filter(|size| *size > 0)?;
            self.1.buffer.extend_from_slice(&piece[..size]);
        }
    }

    fn call(&mut self) -> Vec<u8> {
        self.next().unwrap().document::<Call>().unwrap().1.into()
    }

    fn send(&mut self, kind: Kind, body: &[u8]) {
        self.0.write_all(&frame::encode(kind, 0, &[body])).unwrap();
    }

    fn ask(&mut self) -> Option<Reply> {
        self.send(Kind::Ask, &frame::document(&Question::Command { id: "sudo".into(), script: "id".into() }));
        Some(self.next()?.document().unwrap().0)
    }

    fn finish(&mut self, result: Result<i32>) {
        self.send(Kind::Exit, &frame::document(&result.map(|code| Outcome { code, ..Outcome::default() })));
    }
}

/// The worker's side of a call.
#[derive(Default)]
struct Task {
    /// Taken from the end.
    answers: Vec<Result<Reply>>,
    signal: Option<Error>,
    has_timed_out: bool,
    notices: Vec<String>,
}

impl Host for Task {
    fn answer(&mut self, question: Question) -> Result<Reply> {
        assert!(matches!(question, Question::Command { id, script } if id == "sudo" && script == b"id"));
        self.answers.pop().unwrap()
    }

    fn interrupted(&mut self) -> Result<()> {
        self.signal.take().map_or(Ok(()), Err)
    }

    fn has_timed_out(&self) -> bool {
        self.has_timed_out
    }

    fn notice(&mut self, text: &str) {
        self.notices.push(text.into());
    }
}

/// A client whose broker is `play`.
fn client<T: Send + 'static>(
    play: impl FnOnce(UnixListener) -> T + Send + 'static,
) -> (Client, JoinHandle<T>, TempDir) {
    let private = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir().unwrap();
    let listener = UnixListener::bind(directory::socket(private.path())).unwrap();
    let client = Client::new(BrokerAddress { directory: private.path().into(), command: Vec::new() });
    (client, thread::spawn(|| play(listener)), private)
}

/// The status, stdout and stderr.
fn call(client: &mut Client, input: &str, task: &mut Task) -> Result<(i32, Vec<u8>, Vec<u8>)> {
    let limits = Limits { heartbeat_timeout: None, idle_timeout: 60, max_output: 1 };
    let (route, steps) = Default::default();
    let call = Call {
        route,
        origin: None,
        escalation: None,
        steps,
        action: Action::Reset,
        limits,
        can_prompt: false,
        secrets: Vec::new(),
    };
    let (outcome, captured) = client.call(&call, &[input.as_bytes()], task)?;
    Ok((outcome.code, captured.stdout, captured.stderr))
}

#[test]
fn output_and_notices_are_kept_apart() {
    let (mut client, broker, _directory) = client(|listener| {
        let (mut session, input) = Session::accept(&listener);
        for (kind, text) in [(Kind::Data, "a"), (Kind::Stderr, "b"), (Kind::Notice, "slow"), (Kind::Data, "c")] {
            session.send(kind, text.as_bytes());
        }
        session.finish(Ok(3));
        input
    });
    let mut task = Task::default();
    assert_eq!(call(&mut client, "input", &mut task), Ok((3, "ac".into(), "b".into())));
    assert_eq!((task.notices, broker.join().unwrap()), (vec!["slow".into()], "input".into()));
}

#[test]
fn an_error_arrives_whole_and_leaves_the_connection_open() {
    let error = Error::refused("denied").because(Cause::Credentials).with_advice("check it").at("inner").at("outer");
    let sent = error.clone();
    let (mut client, _broker, _directory) = client(|listener| {
        let (mut session, _) = Session::accept(&listener);
        drop(listener);
        session.finish(Err(sent));
        session.call();
        session.finish(Ok(0));
    });
    assert_eq!(error.to_string(), "outer: inner: denied; check it");
    assert_eq!(call(&mut client, "", &mut Task::default()), Err(error));
    assert!(call(&mut client, "", &mut Task::default()).is_ok());
}

#[test]
fn an_answer_or_a_refusal_goes_to_the_broker_and_any_other_error_leaves_the_call() {
    let (mut client, broker, _directory) = client(|listener| {
        let (mut session, _) = Session::accept(&listener);
        [session.ask(), session.ask(), session.ask()]
    });
    let (answer, refusal) = (Ok(Some("sudo id".into())), Err(Error::failed("wrong").because(Cause::Password)));
    let raised = Error::failed("the plugin raised");
    let mut task =
        Task { answers: vec![Err(raised.clone()), Ok(refusal.clone()), Ok(answer.clone())], ..Task::default() };
    assert_eq!(call(&mut client, "", &mut task), Err(raised));
    assert_eq!(broker.join().unwrap(), [Some(answer), Some(refusal), None]);
}

#[test]
fn only_a_timeout_cancels_before_the_socket_closes() {
    for has_timed_out in [true, false] {
        let (mut client, broker, _directory) = client(|listener| {
            let (mut session, _) = Session::accept(&listener);
            Vec::from_iter(std::iter::from_fn(|| Some(session.next()?.kind)))
        });
        let signal = Error::failed("a signal");
        let mut task = Task { signal: Some(signal.clone()), has_timed_out, ..Task::default() };
        assert_eq!(call(&mut client, "", &mut task), Err(signal));
        assert_eq!(broker.join().unwrap(), Vec::from_iter(has_timed_out.then_some(Kind::Cancel)));
    }
}

#[test]
fn a_call_that_a_broker_took_with_it_is_not_sent_again() {
    let (mut client, broker, _directory) = client(|listener| {
        drop(Session::accept(&listener));
        let (mut session, input) = Session::accept(&listener);
        session.finish(Ok(0));
        input
    });
    let error = call(&mut client, "first", &mut Task::default()).unwrap_err();
    assert_eq!((error.kind, error.cause), (error::Kind::Unreachable, Cause::Lost));
    assert!(call(&mut client, "second", &mut Task::default()).is_ok());
    assert_eq!(broker.join().unwrap(), b"second");
}

#[test]
fn a_broker_that_went_between_calls_costs_no_call() {
    let (mut client, broker, _directory) = client(|listener| {
        Session::accept(&listener).0.finish(Ok(1));
        listener
    });
    assert_eq!(call(&mut client, "", &mut Task::default()).unwrap().0, 1);
    let listener = broker.join().unwrap();
    thread::spawn(move || Session::accept(&listener).0.finish(Ok(2)));
    assert_eq!(call(&mut client, "", &mut Task::default()).unwrap().0, 2);
}

#[test]
fn nothing_is_sent_to_a_directory_that_others_can_enter() {
    let (mut client, broker, directory) = client(|listener| listener);
    fs::set_permissions(&directory, Permissions::from_mode(0o755)).unwrap();
    let listener = broker.join().unwrap();
    listener.set_nonblocking(true).unwrap();
    let mut task = Task { signal: Some(Error::failed("it has connected")), ..Task::default() };
    let error = call(&mut client, "", &mut task).unwrap_err();
    assert!(error.to_string().ends_with("is not a directory that is ours alone"), "{error}");
    assert!(listener.accept().is_err());
}
