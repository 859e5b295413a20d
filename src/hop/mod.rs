//! Starts the next process over the previous one: the attach command, the become prompt, the agent's bootstrap.

mod attach;
mod bootstrap;
mod bundle;
mod greeting;
mod launch;
mod login;
mod node;
pub mod shell;
mod tunnel;

pub use attach::enter;
pub use bootstrap::{Interpreter, start_interpreter, start_relay};
pub use launch::{Caller, Failure, Question, Reply, Worker, launch};
pub use login::describe_anew;
pub use node::{Node, Origin, Way};
pub use tunnel::NodeTunnel;
