//! The broker between workers and agents that the test plays.

#[path = "../support/agent.rs"]
mod agent;
mod calls;
mod log;
mod tree;
mod worker;
