//! The command that runs a script inside a container, with the runtime's own tool.

use super::shell::{from_login, join, quote};
use crate::error::{Error, Result};
use crate::route::{Attach, Runtime, Step};

/// A shell's status for a command that it lacks.
const NOT_FOUND: i32 = 127;

pub fn command(attach: &Attach, script: &[u8], terminal: bool) -> Result<Vec<u8>> {
    enter(attach, &from_login(script), terminal)
}

/// What to check, after the runtime's command has ended with `code` and said this.
pub(super) fn suspects(step: &Step, code: Option<i32>, said: &str) -> String {
    let container = format!("that the container exists and is running, and that {} names it", step.named_by);
    let user = format!("that {} names an account there that has a shell", step.user_named_by);
    let mut words = said.split(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter));
    match step.hop.user().filter(|name| !["", "root"].contains(name)) {
        Some(name) if words.any(|word| word == name) && said.contains("user") => user,
        _ if code == Some(NOT_FOUND) && said.ends_with("not found") => {
            "that the runtime is installed, or name its command in hopstack_runtime_path".into()
        }
        Some(_) => format!("{container}, and {user}"),
        None => container,
    }
}

/// `command` is a simple command, or, where the hop is a login, any text for the user's own shell.
pub fn enter(attach: &Attach, command: &[u8], terminal: bool) -> Result<Vec<u8>> {
    let Attach { runtime, name, login, options } = attach;
    let user = options.remote_user.as_deref().filter(|user| !user.is_empty());
    let tool = |default| options.tool.as_deref().unwrap_or(default);
    let extra = shlex::split(options.extra_args.as_deref().unwrap_or_default())
        .ok_or_else(|| Error::failed(format!("a quote is not closed in ansible_{}_extra_args", runtime.name())))?;

    let mut words: Vec<String> = Vec::new();
    let mut add = |more: &[&str]| words.extend(more.iter().map(|word| word.to_string()));
    let mut start = b"exec ".to_vec();
    match runtime {
        Runtime::Lxc => add(&[tool("lxc-attach"), "--clear-env", &format!("--name={name}"), "--"]),
        Runtime::Lxd | Runtime::Incus => {
            add(&[tool(if *runtime == Runtime::Lxd { "lxc" } else { "incus" })]);
            options.project.iter().for_each(|project| add(&[&format!("--project={project}")]));
            add(&["exec", "--", &format!("{}:{name}", options.remote.as_deref().unwrap_or("local"))]);
        }
        Runtime::Docker | Runtime::Podman => {
            add(&[tool(runtime.name())]);
            extra.iter().for_each(|word| add(&[word]));
            add(&["exec", if terminal { "-it" } else { "-i" }]);
            (if *login { Some("0") } else { user }).iter().for_each(|user| add(&[&format!("--user={user}")]));
            options.extra_env.iter().flatten().for_each(|(name, value)| add(&[&format!("--env={name}={value}")]));
            options.working_dir.iter().for_each(|directory| add(&[&format!("--workdir={directory}")]));
            if options.privileged {
                add(&["--privileged"]);
            }
            add(&["--", name]);
        }
        Runtime::Buildah => {
            add(&[tool("buildah")]);
            extra.iter().for_each(|word| add(&[word]));
            add(&["run"]);
            user.iter().filter(|user| **user != "root").for_each(|user| add(&[&format!("--user={user}")]));
            options.extra_env.iter().flatten().for_each(|(name, value)| add(&[&format!("--env={name}={value}")]));
            options.working_dir.iter().for_each(|directory| add(&[&format!("--workingdir={directory}")]));
            add(&["--", name]);
        }
        // Only the name that follows `pod/` cannot be taken for an option.
        Runtime::Kubectl => {
            add(&[tool("kubectl"), "exec", if terminal { "-it" } else { "-i" }]);
            options.flags.iter().for_each(|(flag, value)| add(&[&format!("--{flag}={value}")]));
            extra.iter().for_each(|word| add(&[word]));
            add(&[&format!("{}{name}", if name.starts_with('-') { "pod/" } else { "" }), "--"]);
        }
        // Not every `chroot` knows `--`.
        Runtime::Chroot => add(&[tool("chroot"), &format!("{}{name}", if name.starts_with('-') { "./" } else { "" })]),
        // `machinectl shell` always puts a terminal in between, and loses the exit status.
        Runtime::Machinectl => {
            let show = join([tool("machinectl"), "show", "--property=Leader", "--value", "--", name]);
            start = [b"leader=$(", &show[..], b") && exec nsenter --target \"$leader\" "].concat();
            add(&["--all", "--root", "--wd", "--"]);
        }
    }
    let switches_user = matches!(runtime, Runtime::Lxd | Runtime::Incus) && user.is_some_and(|user| user != "root");
    let inside = if *login || switches_user {
        let su: &[&str] = if *login { &["su", "-l", "-c"] } else { &["su", "-c"] };
        [join(su), quote(command), b"--".to_vec(), quote(user.unwrap_or("root"))].join(&b' ')
    } else {
        command.to_vec()
    };
    Ok([start, join(words), b" ".to_vec(), inside].concat())
}
