//! A broker whose routes start at an agent that the test plays, and its workers on socket pairs.

use std::sync::Arc;

use hopstack::broker::protocol::{Action, Call, Limits, Outcome, Speedups};
use hopstack::broker::{Broker, session};
use hopstack::error::Result;
use hopstack::hop::{Question, Reply};
use hopstack::route::Step;
use hopstack::wire::frame::{self, Decoder, Frame, Kind};
use hopstack::wire::message::Command;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use crate::agent::{self, Agent, soon};

pub async fn broker() -> (Arc<Broker>, Agent) {
    crate::log::start();
    let (agent, node) = Agent::first().await;
    let process = nix::unistd::getpid();
    let (broker, _) = Broker::new(node, process, "/nonexistent".into(), String::new(), agent::bytecode()).unwrap();
    (Arc::new(broker), agent)
}

pub fn call(route: &[Step], action: Action) -> Call {
    let limits = Limits { heartbeat_timeout: None, idle_timeout: 60, max_output: 1 };
    Call {
        route: route.into(),
        origin: None,
        escalation: None,
        steps: Vec::new(),
        action,
        limits,
        can_prompt: false,
        secrets: Vec::new(),
    }
}

pub fn command(text: &str) -> Action {
    Action::Command { command: Command { command: text.into(), ..Command::default() }, stream: false, once: false }
}

pub fn module(interpreter: &str, assignments: &str) -> Action {
    let command = Command { command: format!("{assignments} {interpreter}").into(), ..Command::default() };
    let (interpreter, assignments) = (interpreter.into(), assignments.into());
    Action::Module {
        command,
        shell: None,
        interpreter,
        assignments,
        speedups: Speedups { no_wrapper: true, ..Speedups::default() },
    }
}

/// A module's script as ansible-core 2.18 lays it out, with an empty zip file.
pub fn script(arguments: &str) -> String {
    format!(
        "\n_ANSIBALLZ_WRAPPER = True\n    ZIPDATA = 'UEsFBgAAAAAAAAAAAAAAAAAAAAAAAA=='\n\
         runpy.run_module(mod_name='ansible.modules.ping')\n    ANSIBALLZ_PARAMS = '{arguments}'\n"
    )
}

pub struct Worker {
    socket: UnixStream,
    decoder: Decoder,
}

impl Worker {
    pub async fn send(broker: &Arc<Broker>, call: Call, input: &str) -> Self {
        let (socket, theirs) = UnixStream::pair().unwrap();
        tokio::spawn(session::serve(broker.clone(), theirs));
        let mut worker = Self { socket, decoder: Decoder::new(frame::CONTROLLER_LIMIT) };
        worker.write(Kind::Open, &[&frame::document(&call), input.as_bytes()]).await;
        worker
    }

    async fn write(&mut self, kind: Kind, parts: &[&[u8]]) {
        self.socket.write_all(&frame::encode(kind, 0, parts)).await.unwrap();
    }

    async fn next(&mut self) -> Frame {
        loop {
            if let Some(frame) = self.decoder.frame().unwrap() {
                return frame;
            }
            assert_ne!(soon(self.socket.read_buf(&mut self.decoder.buffer)).await.unwrap(), 0);
        }
    }

    /// Answers the next question: with a become command if it asks for one, and else with `reply`.
    pub async fn answer(&mut self, reply: Reply) {
        let reply = match self.next().await.document().unwrap().0 {
            Question::Command { script, .. } => Ok(Some([b"sudo ", &script[..]].concat())),
            Question::Prompt { .. } => reply,
        };
        self.write(Kind::Answer, &[&frame::document(&reply)]).await;
    }

    /// The outcome, and all output.
    pub async fn finish(mut self) -> Result<(Outcome, String)> {
        let mut output = String::new();
        loop {
            let frame = self.next().await;
            match frame.kind {
                Kind::Data | Kind::Stderr => output += &String::from_utf8_lossy(&frame.body),
                Kind::Exit => return Ok((frame.document::<Result<Outcome>>()?.0?, output)),
                kind => panic!("an unexpected {kind:?} frame"),
            }
        }
    }
}

/// Plays the hop that `host` is asked for next, and the agent behind it.
pub async fn enter(host: &mut Agent, login: &str) -> Agent {
    let request = host.start().await;
    request.log_in(login).await;
    request.into_agent().await
}
