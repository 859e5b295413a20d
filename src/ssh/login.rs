//! What Ansible's settings say about one SSH login.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Transport {
    /// russh, unless an option needs the system's `ssh` or russh fails where that might not.
    #[default]
    Auto,
    Russh,
    System,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PasswordMechanism {
    /// The only one up to ansible-core 2.18.
    #[default]
    Sshpass,
    SshAskpass,
    /// `ssh` may use the password methods, and has to ask the user itself.
    Disable,
}

/// Fields are named after the options of `ansible.builtin.ssh`. Hosts with equal logins share a connection.
/// There is no `Debug`, because of the password.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Login {
    pub host: String,
    pub port: Option<u16>,
    pub remote_user: Option<String>,
    pub password: Option<String>,
    pub password_mechanism: PasswordMechanism,
    /// The text that marks a password prompt, where it is not the usual one.
    pub sshpass_prompt: Option<String>,
    pub private_key_file: Option<String>,
    /// Offer `private_key_file` alone. It then names the public half of a key in Ansible's own agent.
    pub identities_only: bool,
    pub pkcs11_provider: Option<String>,
    pub host_key_checking: bool,
    pub ssh_executable: String,
    pub ssh_args: String,
    pub ssh_common_args: String,
    pub ssh_extra_args: String,
    /// Absolute, and for the `%(directory)s` in `control_path`.
    pub control_path_dir: String,
    pub control_path: Option<String>,
    /// Seconds.
    pub timeout: u32,
    pub reconnection_retries: u32,
    /// The seconds between keepalives where `ServerAliveInterval` is 0. The broker sets it when it dials.
    #[serde(skip)]
    pub keepalive: u32,
    /// The worker's `SSH_AUTH_SOCK`. Ansible may set it after the broker has started.
    pub auth_sock: Option<String>,
    pub transport: Transport,
}
