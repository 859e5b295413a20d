//! An agent that the test plays, over in-memory channels. It runs nothing.

// Each test program uses a part of it.
#![allow(dead_code)]

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use hopstack::hop::{Node, Way};
use hopstack::payload::Bytecode;
use hopstack::process::{Driver, Input, Output, Process};
use hopstack::route::{Attach, Escalation, Hop, Refused, Runtime, Step};
use hopstack::wire::frame::{self, Decoder, Kind};
use hopstack::wire::message::Hello;
use hopstack::wire::{Link, Peer};
use serde_json::{Value, json};
use tokio::sync::mpsc;

pub const DEADLINE: Duration = Duration::from_secs(10);

pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(DEADLINE, future).await.expect("it hangs")
}

pub fn bytecode() -> Bytecode {
    Bytecode::new(String::new(), Arc::new(|_| Vec::new()))
}

fn step(host: &str, hop: Hop) -> Step {
    let (decided_by, named_by, user_named_by) = ("its_decider".into(), "its_name".into(), "its_user".into());
    Step {
        hop,
        host: host.into(),
        decided_by,
        named_by,
        user_named_by,
        unless_root: false,
        when_refused: Refused::Unreachable,
    }
}

pub fn container(host: &str) -> Step {
    let attach = Attach { runtime: Runtime::Lxc, name: "box".into(), login: false, options: Default::default() };
    step(host, Hop::Attach(Box::new(attach)))
}

pub fn sudo(host: &str) -> Step {
    let (id, method, user) = ("plugin".into(), "sudo".into(), "root".into());
    step(host, Hop::Become(Escalation { id, method, user, needs_terminal: false, listing: None, timeout: 60 }))
}

pub struct Agent {
    requests: mpsc::UnboundedReceiver<Request>,
    output: mpsc::Sender<Output>,
}

impl Agent {
    /// A first agent, and the node that leads to it.
    pub async fn first() -> (Self, Arc<Node>) {
        let (process, driver) = Process::new();
        let (agent, label) = (Self::over(driver, "host").await, String::from("the host"));
        let patience = 6 * DEADLINE;
        let peer =
            Peer { label: label.clone(), dialect: "theirs".into(), relay: None, patience, its_patience: patience };
        let link = Link::start(process, peer).await.unwrap();
        (agent, Node::new(Way::Agent(link), label, None, Some(0), Instant::now()))
    }

    async fn over(Driver { mut input, output }: Driver, machine: &str) -> Self {
        let hello = Hello { machine: machine.into(), names: vec!["python3".into()], ..Hello::default() };
        say(&output, Kind::Hello, 0, &frame::document(&hello)).await;
        let (opened, requests) = mpsc::unbounded_channel();
        let agent = Self { requests, output: output.clone() };
        tokio::spawn(async move {
            let (mut decoder, mut streams) = (Decoder::new(frame::CONTROLLER_LIMIT), HashMap::new());
            while let Some(next) = input.recv().await {
                let Input::Data(data) = next else { continue };
                decoder.buffer.extend_from_slice(&data);
                while let Some(frame) = decoder.frame().unwrap() {
                    match frame.kind {
                        Kind::Open => {
                            let (sender, input) = mpsc::channel(64);
                            streams.insert(frame.stream, sender);
                            let (head, blob) = frame.document().unwrap();
                            let _ = opened.send(Request {
                                head,
                                blob,
                                input,
                                stream: frame.stream,
                                output: output.clone(),
                            });
                        }
                        Kind::Data => drop(streams[&frame.stream].send(Input::Data(frame.body)).await),
                        Kind::Eof => drop(streams[&frame.stream].send(Input::Eof).await),
                        Kind::Cancel => drop(streams.remove(&frame.stream)),
                        Kind::Ping => say(&output, Kind::Ping, 0, &[]).await,
                        _ => {}
                    }
                }
            }
        });
        agent
    }

    /// The next request, which is not yet acknowledged.
    pub async fn request(&mut self) -> Request {
        soon(self.requests.recv()).await.expect("the broker has dropped the agent")
    }

    pub async fn start(&mut self) -> Request {
        let request = self.request().await;
        request.say(Kind::Started, &[]).await;
        request
    }

    pub fn is_unasked(&self) -> bool {
        self.requests.is_empty()
    }

    pub async fn end(&self, status: i32) {
        self.output.send(Output::Exit(status)).await.unwrap();
    }
}

async fn say(output: &mpsc::Sender<Output>, kind: Kind, stream: u32, body: &[u8]) {
    let _ = output.send(Output::Stdout(frame::encode(kind, stream, &[body]))).await;
}

pub struct Request {
    pub head: Value,
    pub blob: Bytes,
    input: mpsc::Receiver<Input>,
    stream: u32,
    output: mpsc::Sender<Output>,
}

impl Request {
    pub fn command(&self) -> String {
        String::from_utf8(serde_json::from_value(self.head["command"].clone()).unwrap()).unwrap()
    }

    /// The lines that the command would print as it gets further, in that order.
    pub fn markers(&self) -> Vec<String> {
        let command = self.command();
        let mut markers = Vec::new();
        for rest in command.split("hopstack-").skip(1) {
            let stem: String = rest.chars().take_while(|c| c.is_ascii_hexdigit() || *c == '-').collect();
            if stem.len() >= 16 {
                markers.push(format!("hopstack-{stem}:"));
            }
        }
        markers.dedup();
        markers
    }

    async fn say(&self, kind: Kind, body: &[u8]) {
        say(&self.output, kind, self.stream, body).await;
    }

    pub async fn stdout(&self, text: &str) {
        self.say(Kind::Data, text.as_bytes()).await;
    }

    pub async fn stderr(&self, text: &str) {
        self.say(Kind::Stderr, text.as_bytes()).await;
    }

    /// Prints the marker of this number on both streams: 0 for the shell, and then one for each hop.
    pub async fn pass(&self, number: usize) {
        let line = format!("{}\n", self.markers()[number]);
        self.stdout(&line).await;
        self.stderr(&line).await;
    }

    pub async fn finish(&self, exit: Value) {
        self.say(Kind::Exit, &frame::document(&exit)).await;
    }

    pub async fn exit(&self, code: i32) {
        self.finish(json!({ "code": code })).await;
    }

    /// The next piece of input. `None` is its end, or the request's.
    pub async fn read(&mut self) -> Option<Bytes> {
        if let Some(Input::Data(data)) = soon(self.input.recv()).await { Some(data) } else { None }
    }

    /// Gets through one hop, whose login is as `login` says.
    pub async fn log_in(&self, login: &str) {
        self.pass(0).await;
        self.pass(1).await;
        self.describe(login).await;
    }

    pub async fn describe(&self, login: &str) {
        self.stdout(&format!("hopstack-login[\n{login}\nhopstack-login]\n")).await;
    }

    /// Plays the agent that this command starts.
    pub async fn into_agent(self) -> Agent {
        self.stdout(&format!("{} 0 theirs\n", self.markers().last().unwrap())).await;
        let Self { input, stream, output: outer, .. } = self;
        let (output, mut printed) = mpsc::channel(4);
        tokio::spawn(async move {
            loop {
                match printed.recv().await {
                    Some(Output::Stdout(data)) => say(&outer, Kind::Data, stream, &data).await,
                    Some(Output::Exit(code)) => {
                        say(&outer, Kind::Exit, stream, &frame::document(&json!({ "code": code }))).await;
                    }
                    _ => return,
                }
            }
        });
        Agent::over(Driver { input, output }, "guest").await
    }
}
