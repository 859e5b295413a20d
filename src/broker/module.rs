//! Chooses the agent that forks a module, or the reason why none can.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use tracing::info;

use super::call::{Attempt, Manner};
use super::effects::{self, Changes};
use super::fallback::Fallback;
use super::protocol::Speedups;
use super::tree::Place;
use crate::hop::{Failure, Interpreter, Way, is_like_sh};
use crate::lock;
use crate::payload::{self, Wrapper};
use crate::wire::frame;
use crate::wire::message::{Command, Environment, Operation};

/// A process reads these when it starts, so setting them in a fork would come too late.
fn matters_at_start(name: &[u8], interpreter: &[u8]) -> bool {
    const PREFIXES: [&str; 7] = ["PYTHON", "LD_", "DYLD_", "LC_", "OPENSSL_", "MALLOC_", "PYENV_"];
    const NAMES: [&str; 7] = ["HOME", "LANG", "LANGUAGE", "LOCPATH", "GLIBC_TUNABLES", "UNIXCONFDIR", "GCONV_PATH"];
    PREFIXES.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
        || NAMES.iter().any(|known| known.as_bytes() == name)
        || (name == b"PATH" && (!interpreter.starts_with(b"/") || interpreter.contains(&b' ')))
}

/// The task's `environment`, from the `NAME=value` words that Ansible's shell plugin made of it.
fn environment(assignments: &[u8]) -> Option<Environment> {
    let assignment = |word: Vec<u8>| {
        let (name, value) = word.split_at(word.iter().position(|byte| *byte == b'=')?);
        let plain = name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_') && !value.contains(&0);
        (plain && !name.first()?.is_ascii_digit()).then(|| (name.to_vec(), value[1..].to_vec()))
    };
    shlex::bytes::split(assignments)?.into_iter().map(assignment).collect()
}

/// The agent is told its own command, so that it can tell whether that is a wrapper.
fn interpreter(python: &[u8], command: &Command, mut environment: Environment, packages: Vec<String>) -> Interpreter {
    environment.push((b"HOPSTACK_INTERPRETER".into(), python.into()));
    Interpreter { command: python.into(), environment, directory: command.directory.clone(), packages }
}

impl Attempt<'_> {
    pub async fn module(
        &mut self,
        relay: &Arc<Place>,
        command: &Command,
        shell: Option<&[u8]>,
        interpreter: &[u8],
        assignments: &[u8],
        speedups: Speedups,
    ) -> Result<(), Failure> {
        let reason = match shell {
            _ if relay.node.is_timed() => Some(Fallback::TimeLimit),
            Some(shell) if !self.can_skip(relay, shell).await? => Some(Fallback::Shell),
            _ => self.fork(relay, command, interpreter, assignments, speedups).await?,
        };
        if let Some(reason) = reason {
            info!(hop = relay.node.label, reason = reason.summary(), "falling back to a command");
            self.outcome.reason = Some(reason.to_string());
            self.outcome.fix = reason.fix().map(Into::into);
            self.command(&relay.node, command, false).await?;
        }
        Ok(())
    }

    /// A fork passes through no shell. The answer holds until a task may have changed the machine.
    async fn can_skip(&self, relay: &Place, shell: &[u8]) -> Result<bool, Failure> {
        let known = lock(&relay.notes).shells.get(shell).copied();
        if let Some((answer, _)) = known.filter(|(_, when)| !self.walk.broker.machines.has_changed(&relay.node, *when))
        {
            return Ok(answer);
        }
        let began = Instant::now();
        let answer = is_like_sh(&relay.node, shell, self.walk.caller).await?;
        lock(&relay.notes).shells.insert(shell.into(), (answer, began));
        Ok(answer)
    }

    /// Runs the module on the fast path, or returns the reason why nothing ran.
    async fn fork(
        &mut self,
        relay: &Arc<Place>,
        command: &Command,
        python: &[u8],
        assignments: &[u8],
        speedups: Speedups,
    ) -> Result<Option<Fallback>, Failure> {
        let script = self.input.clone();
        let archives = &self.walk.broker.archives;
        let parsed = Wrapper::parse(&script).map_err(Fallback::Form).and_then(|wrapper| {
            let environment = environment(assignments)
                .ok_or(Fallback::Form("`environment` has a name that only a shell can make sense of"))?;
            Ok((archives.get(&wrapper.name, wrapper.archive).map_err(Fallback::Archive)?, wrapper, environment))
        });
        let (archive, wrapper, environment) = match parsed {
            Ok(parts) => parts,
            Err(reason) => return Ok(Some(reason)),
        };

        let name = || String::from_utf8_lossy(python).into_owned();
        let as_wrapper = || {
            let is_wrapper = lock(&relay.notes).wrappers.contains(python);
            is_wrapper.then(|| Fallback::Wrapper { interpreter: name() })
        };
        if let Some(reason) = as_wrapper() {
            return Ok(Some(reason));
        }

        // The fork sets the others alone, since Python's own start may change these.
        let (at_start, in_fork): (Environment, Environment) =
            environment.iter().cloned().partition(|(name, _)| matters_at_start(name, python));
        let relay_link = relay.node.link().filter(|link| at_start.is_empty() && link.stale().is_none());
        let alias = relay_link.and_then(|link| link.hello.names.iter().find(|name| name.as_bytes() == python));
        let mut place = match alias {
            Some(_) => relay.clone(),
            None => self.walk.interpreter(relay, interpreter(python, command, at_start, Vec::new()), &[]).await?,
        };
        let plain = place.clone();
        let libraries = lock(&plain.notes).libraries.get(&archive.digest).cloned();
        if let Some(libraries) =
            libraries.filter(|_| speedups.warm_libraries && !matches!(relay.node.way, Way::Shell(_)))
        {
            // A library may read any variable when it is imported, so this agent is for one environment.
            let packages: BTreeSet<_> =
                libraries.iter().filter_map(|name| name.split('.').next()).map(String::from).collect();
            let interpreter = interpreter(python, command, environment, Vec::from_iter(packages));
            let warm = self.walk.interpreter(relay, interpreter, &libraries).await?;
            if warm.node.link().is_some() {
                place = warm;
            }
        }
        if speedups.warm_facts && Arc::ptr_eq(&place, &plain) {
            place = self.walk.forked_agent(place, &archive).await?;
        }
        let Some(link) = place.node.link() else {
            return Ok(as_wrapper().or_else(|| Some(Fallback::NoPython { interpreter: name() })));
        };
        let builtin = archive.is_builtin.then_some(&wrapper.name[..]);
        if !builtin.is_some_and(effects::ignores_other_processes) {
            self.walk.broker.machines.vacate(&place.node).await;
        }
        self.connected();

        payload::deliver(&archive, self.walk.caller.bytecode, link).await;
        let contents = wrapper.contents.as_ref().filter(|_| speedups.no_wrapper);
        let operation = Operation::Module {
            payload: &archive.digest,
            name: &wrapper.name,
            unwrapped: contents.map(|(unwrapped, _)| unwrapped),
            is_builtin: archive.is_builtin,
            on_disk: archive.on_disk,
            environment: &in_fork,
            directory: command.directory.as_deref(),
            executable: alias.map(String::as_str),
            quick_commands: speedups.quick_commands,
        };
        let data = contents.map_or(&script[..], |(_, params)| params.as_bytes());
        let opening = link.open(&self.walk.caller.open(&place.node, operation), data).await?;
        let mut stream = opening.started().await?;
        self.pump(stream.process, &place.node, Manner::Pipes, Changes::of(builtin)).await?;
        let exit = stream.exit.try_recv().unwrap_or_default();
        if let Some(reason) = exit.declined {
            return Ok(Some(Fallback::Declined(reason)));
        }
        if let Some(signal) = &exit.killed_by {
            self.peer.send(frame::Kind::Stderr, format!("{signal}\n").as_bytes()).await;
        }
        if !exit.libraries.is_empty() {
            lock(&plain.notes).libraries.entry(archive.digest.clone()).or_insert(exit.libraries.into());
        }
        self.outcome.fast = true;
        self.outcome.remote_seconds = exit.seconds;
        Ok(None)
    }
}
