//! The SSH module against a real sshd on loopback. `HOPSTACK_TEST_SSHD` names the program if it is not `/usr/sbin/sshd`.

mod keys;
mod lab;
