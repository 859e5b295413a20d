//! The SSH module against a real sshd on loopback. `HOPSTACK_TEST_SSHD` names the program if it is not `/usr/sbin/sshd`.

mod dialling;
mod differential;
mod fallback;
mod host_keys;
mod jumps;
mod keys;
mod lab;
mod options;
mod passwords;
mod processes;
mod relay;
mod system;
