//! `UpdateHostKeys`: a server that is trusted says which keys it has now, and known_hosts follows.

use std::path::PathBuf;

use russh::client::Session;
use russh::keys::PublicKey;
use russh::keys::ssh_key::public::KeyData;
use tokio::sync::oneshot;

use super::host_file::{self, Line, Marker};
use super::known_hosts::is_allowed;

pub struct Rotation {
    pub name: String,
    /// Those of `UserKnownHostsFile`.
    pub files: Vec<PathBuf>,
    pub is_hashed: bool,
    pub algorithms: Vec<String>,
}

struct Change {
    new: Vec<KeyData>,
    old: Vec<KeyData>,
}

impl Rotation {
    /// As in `ssh`, a failure here leaves the login alone.
    pub fn follow(self, announced: Vec<PublicKey>, session: &mut Session) {
        let announced = announced.iter().map(|key| key.key_data().clone());
        let announced: Vec<_> = announced.filter(|key| is_allowed(&self.algorithms, key)).collect();
        let Some(Change { new, .. }) = self.change(&announced) else { return };
        let (reply, proof) = oneshot::channel();
        if session.request_hostkeys_prove(reply, new.iter().cloned().map(PublicKey::from).collect()).is_err() {
            return;
        }
        tokio::spawn(async move {
            // Another login may have made the change meanwhile.
            let (Ok(Ok(())), Some(change)) = (proof.await, self.change(&announced)) else { return Ok(()) };
            for key in change.new.iter().filter(|key| new.contains(key)) {
                host_file::append(&self.files[0], &self.name, self.is_hashed, key)?;
            }
            let is_old = |line: &Line| line.key().flatten().is_some_and(|key| change.old.contains(&key));
            let mut present = self.files.iter().filter(|file| file.is_file());
            present.try_for_each(|file| host_file::remove(file, |line| line.names(&self.name) && is_old(line)))
        });
    }

    /// `None` if there is nothing to do, or if the lines are not for this host alone and so are the user's to edit.
    fn change(&self, announced: &[KeyData]) -> Option<Change> {
        let entries = host_file::read(&self.files, &self.name).ok()?;
        let known = entries.into_iter().map(|entry| entry.key.filter(|_| entry.marker == Marker::Key));
        let known: Vec<_> = known.collect::<Option<_>>()?;
        let without = |keys: &[KeyData], others: &[KeyData]| -> Vec<_> {
            keys.iter().filter(|key| !others.contains(key)).cloned().collect()
        };
        let change = Change { new: without(announced, &known), old: without(&known, announced) };
        if announced.is_empty() || change.new.is_empty() && change.old.is_empty() {
            return None;
        }
        let text = |key: &KeyData| PublicKey::from(key.clone()).to_openssh().ok();
        let concerned: Vec<_> = announced.iter().chain(&change.old).map(text).collect::<Option<_>>()?;
        let is_shared = |line: Line| match line.names(&self.name) {
            true => line.hosts.contains(['*', '?']) || line.hosts.split(',').count() > 2,
            false => concerned.iter().any(|key| key.split(' ').nth(1) == Some(line.encoded)),
        };
        for file in &self.files {
            let content = host_file::content(file).ok()?;
            if String::from_utf8_lossy(&content).split('\n').filter_map(Line::parse).any(is_shared) {
                return None;
            }
        }
        Some(change)
    }
}
