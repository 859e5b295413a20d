//! Markers, become prompts and the agent's bootstrap, over an agent that the test plays.

#[path = "../support/agent.rs"]
mod agent;
mod bootstrap;
mod markers;
mod prompts;

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use hopstack::error::{Cause, Error};
use hopstack::hop::{self, Caller, Failure, Node, Question, Reply, Worker};
use hopstack::process::{Output, Process};
use hopstack::route::Step;
use hopstack::wire::message::Command;
use tokio::task::JoinHandle;

use agent::{Agent, DEADLINE, soon};

/// A become plugin with this password, whose prompt is `Password:`.
struct Plugin(&'static str);

impl Worker for Plugin {
    fn ask(&self, question: Question) -> Pin<Box<dyn Future<Output = Reply> + Send + '_>> {
        Box::pin(std::future::ready(match question {
            Question::Command { script, .. } => Ok(Some([b"sudo ", &script[..]].concat())),
            Question::Prompt { unfinished, .. } if !unfinished.contains(&b"Password:".to_vec()) => Ok(None),
            Question::Prompt { answered: false, .. } => Ok(Some(self.0.into())),
            Question::Prompt { .. } => Err(Error::failed("Incorrect sudo password").because(Cause::Password)),
        }))
    }
}

/// The node behind `steps`, and the agent in front of them.
async fn behind(steps: &[Step]) -> (Agent, Arc<Node>) {
    let (agent, host) = Agent::first().await;
    (agent, steps.iter().fold(host, |node, step| Node::wrapped(&node, step)))
}

async fn call<T>(password: &'static str, work: impl AsyncFnOnce(&Caller<'_>) -> T) -> T {
    let (worker, bytecode, awaited) = (&Plugin(password), &agent::bytecode(), &Mutex::default());
    soon(work(&Caller {
        worker,
        prompter: None,
        bytecode,
        since: Instant::now(),
        heartbeat: None,
        patience: DEADLINE,
        awaited,
    }))
    .await
}

fn launch(node: &Arc<Node>, password: &'static str) -> JoinHandle<Result<Process, Failure>> {
    let (node, command) = (node.clone(), Command { command: "the-task".into(), ..Command::default() });
    tokio::spawn(call(password, async move |caller| hop::launch(&node, &command, None, caller).await))
}

/// Stdout, stderr and the last event.
async fn collect(launched: JoinHandle<Result<Process, Failure>>) -> (String, String, Output) {
    let mut process = launched.await.unwrap().map_err(|failure| failure.error).unwrap();
    let (mut out, mut err) = (String::new(), String::new());
    loop {
        match soon(process.next()).await {
            Output::Stdout(data) => out += &String::from_utf8_lossy(&data),
            Output::Stderr(data) => err += &String::from_utf8_lossy(&data),
            last => return (out, err, last),
        }
    }
}
