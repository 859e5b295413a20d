//! Starts the next process over the previous one: the attach command, the become prompt, the agent's bootstrap.

mod attach;
mod bootstrap;
mod bundle;
mod greeting;
mod launch;
mod login;
mod node;
pub mod shell;
mod time_limit;
mod tunnel;

pub use attach::enter;
pub use bootstrap::{Interpreter, start_interpreter, start_relay};
pub use launch::{Caller, Failure, Question, Reply, Worker, launch};
pub use login::{describe_anew, is_like_sh};
pub use node::{Lack, Node, Origin, Way};
pub use time_limit::has_time_limit;
pub use tunnel::NodeTunnel;
