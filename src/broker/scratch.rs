//! Actions' temporary directories. Work on them rides ahead of the next request, and costs no round trip.

use std::sync::Arc;

use bytes::Bytes;

use super::tree::Place;
use crate::error::{Error, Kind, Result};
use crate::lock;
use crate::wire::message::{FileStep, Open, Operation};
use crate::wire::{Link, Opening};

/// The directories that one worker holds. Each keeps its agent alive, since an agent that ends removes its own.
#[derive(Default)]
pub struct Scratch(Vec<(String, Arc<Link>)>);

impl Scratch {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Forgets `path`, and returns the agent that made it if that is still there.
    pub fn release(&mut self, path: &str) -> Option<Arc<Link>> {
        let position = self.0.iter().position(|(held, _)| held == path)?;
        Some(self.0.swap_remove(position).1).filter(|link| !link.is_lost())
    }

    pub async fn remove_all(self) {
        for (path, link) in self.0 {
            remove(&link, path).await;
        }
    }
}

pub async fn remove(link: &Arc<Link>, path: String) {
    let steps = [FileStep::RemoveDirectory { path }];
    if let Ok(opening) = link
        .open(&Open { check: false, operation: Operation::Prepare { steps: &steps, is_followed: false } }, &[])
        .await
    {
        tokio::spawn(opening.finished());
    }
}

/// The place in which the step makes a directory, if it does.
fn base(step: &FileStep) -> Option<&str> {
    let FileStep::MakeDirectory { path } = step else { return None };
    Some(path.rsplit_once('/')?.0)
}

/// The steps of one call, across its attempts.
pub struct Preparation {
    steps: Vec<FileStep>,
    contents: Bytes,
    sent: Option<(Opening, Arc<Place>)>,
}

impl Preparation {
    /// Takes the files' contents off the front of `blob`.
    pub fn new(steps: Vec<FileStep>, blob: &mut Bytes) -> Self {
        let size: usize =
            steps.iter().map(|step| if let FileStep::Write { size, .. } = step { *size } else { 0 }).sum();
        Self { steps, contents: blob.split_to(size.min(blob.len())), sent: None }
    }

    pub fn has_steps(&self) -> bool {
        !self.steps.is_empty()
    }

    /// Sends the steps, and says whether it waited for them. It does so the first time, so that a
    /// directory that cannot be made stops the task before its module, as under stock Ansible.
    /// `rides_ahead` is for a request that will pass through the same agent.
    pub async fn send(&mut self, place: &Arc<Place>, scratch: &mut Scratch, rides_ahead: bool) -> Result<bool> {
        self.settle().await?;
        if self.steps.is_empty() {
            return Ok(false);
        }
        let link = place.node.link().ok_or_else(|| Error::unreachable("its Python has gone").at(&place.node.label))?;
        let is_tried = |step| base(step).is_none_or(|base| lock(&place.notes).writable.contains(base));
        let is_followed = rides_ahead && !lock(&place.notes).writable.is_empty();
        let is_followed = is_followed && self.steps.iter().all(is_tried);
        let request = Open { check: false, operation: Operation::Prepare { steps: &self.steps, is_followed } };
        self.sent = Some((link.open(&request, &self.contents).await?, place.clone()));
        for step in &self.steps {
            if let FileStep::MakeDirectory { path } = step {
                scratch.release(path);
                scratch.0.push((path.clone(), link.clone()));
            }
        }
        if !is_followed {
            self.settle().await?;
        }
        Ok(!is_followed)
    }

    /// The agent does the steps before it reads the next request, so their result comes first.
    pub async fn settle(&mut self) -> Result<()> {
        let Some((opening, place)) = self.sent.take() else { return Ok(()) };
        let exit = opening.finished().await?;
        let steps = std::mem::take(&mut self.steps);
        match exit.error.is_none() && !exit.is_slow {
            true => lock(&place.notes).writable.extend(steps.iter().filter_map(base).map(String::from)),
            false => lock(&place.notes).writable.clear(),
        }
        let Some(cause) = exit.error else { return Ok(()) };
        let (kind, message) = match exit.code.and_then(|position| steps.get((position as usize).checked_sub(1)?)) {
            Some(FileStep::Write { path, .. } | FileStep::MakeExecutable { path }) => {
                (Kind::Failed, format!("failed to transfer file to {path}: {cause}"))
            }
            Some(FileStep::MakeDirectory { path }) => (
                Kind::Unreachable,
                format!(
                    "Failed to create temporary directory {path}: {cause}. Point ansible_remote_tmp to a place that is writable"
                ),
            ),
            _ => (Kind::Failed, cause),
        };
        Err(Error::new(kind, message).at(&place.node.label))
    }
}
