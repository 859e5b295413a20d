//! Files, in both directions, in bounded memory. A file takes its name only once it is whole.

use std::ffi::OsStr;
use std::hash::{BuildHasher, RandomState};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bytes::BytesMut;
use nix::fcntl::{AT_FDCWD, AtFlags};
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;

use super::call::{Attempt, lost};
use crate::error::{Error, Result};
use crate::hop::shell::quote;
use crate::hop::{self, Failure, Node};
use crate::process::{CHUNK, Input, Output, Process};
use crate::wire::message::{Command, Operation};

fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn beside(file: &Path) -> PathBuf {
    file.with_file_name(format!(".hopstack-{:016x}", RandomState::new().hash_one(0)))
}

fn failed(node: &Node, from: &[u8], to: &[u8], cause: impl std::fmt::Display) -> Error {
    let (from, to) = (path(from).display(), path(to).display());
    Error::failed(format!("failed to transfer file {from} to {to}: {cause}")).at(&node.label)
}

/// A file on its way. Where the system allows, it has no name until it is whole, so a killed broker leaves nothing.
struct Partial(PathBuf);

impl Partial {
    async fn create(&self) -> std::io::Result<File> {
        let mut options = File::options();
        options.write(true).mode(0o600);
        #[cfg(target_os = "linux")]
        if let Some(directory) = self.0.parent().filter(|_| Path::new("/proc/self/fd").exists())
            && let Ok(file) = options.clone().custom_flags(libc::O_TMPFILE).open(directory).await
        {
            return Ok(file);
        }
        options.create_new(true).open(&self.0).await
    }

    fn commit(&self, file: &File, destination: &Path) -> std::io::Result<()> {
        if !self.0.exists() {
            let nameless = format!("/proc/self/fd/{}", file.as_raw_fd());
            nix::unistd::linkat(AT_FDCWD, Path::new(&nameless), AT_FDCWD, &self.0, AtFlags::AT_SYMLINK_FOLLOW)?;
        }
        std::fs::rename(&self.0, destination)
    }
}

impl Drop for Partial {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

impl Attempt<'_> {
    pub async fn put(&mut self, node: &Node, local: &[u8], remote: &[u8]) -> std::result::Result<(), Failure> {
        let failed = |cause: String| failed(node, local, remote, cause);
        let file = File::open(path(local)).await.map_err(|error| failed(error.to_string()))?;
        let metadata = file.metadata().await.map_err(Error::from)?;
        let caller = self.walk.caller;
        let Process { input, mut output } = match node.link() {
            Some(link) => {
                let operation = Operation::Put { path: remote, mode: metadata.permissions().mode() & 0o777 };
                link.open(&caller.open(node, operation), &[]).await?.started().await?.process
            }
            None => {
                let (size, partial) = (metadata.len(), quote(beside(path(remote)).as_os_str().as_bytes()));
                let rest = format!(
                    "; trap 'rm -f -- \"$t\"' EXIT; trap exit HUP TERM; cat >\"$t\" && [ $(wc -c <\"$t\") -eq {size} ] && mv -f -- \"$t\" "
                );
                let command = Command {
                    command: [b"t=", &partial[..], rest.as_bytes(), &quote(remote)].concat(),
                    ..Command::default()
                };
                hop::launch(node, &command, Some(size), caller).await?
            }
        };
        self.outcome.round_trips += 1;
        self.settle().await?;
        let ending = tokio::select! {
            ending = receive(node, &mut output, None) => ending?,
            Err(error) = send(file, &input) => Err(error.to_string()),
        };
        Ok(ending.map_err(failed)?)
    }

    pub async fn fetch(&mut self, node: &Node, remote: &[u8], local: &[u8]) -> std::result::Result<(), Failure> {
        let failed = |cause: String| failed(node, remote, local, cause);
        let caller = self.walk.caller;
        let (mut process, exit) = match node.link() {
            Some(link) => {
                let stream =
                    link.open(&caller.open(node, Operation::Fetch { path: remote }), &[]).await?.started().await?;
                (stream.process, Some(stream.exit))
            }
            None => {
                let command = Command { command: [b"cat -- ", &quote(remote)[..]].concat(), ..Command::default() };
                (hop::launch(node, &command, None, caller).await?, None)
            }
        };
        self.settle().await?;
        let destination = std::fs::canonicalize(path(local)).unwrap_or_else(|_| path(local).into());
        let old = std::fs::metadata(&destination).ok();
        // A device or a pipe is written in place.
        let partial = old.as_ref().is_none_or(|old| old.is_file()).then(|| Partial(beside(&destination)));
        let opened = match &partial {
            Some(partial) => partial.create().await,
            None => File::options().write(true).open(&destination).await,
        };
        let mut file = opened.map_err(|error| failed(error.to_string()))?;
        receive(node, &mut process.output, Some(&mut file)).await?.map_err(failed)?;
        let finish = async {
            file.flush().await?;
            let Some(partial) = &partial else { return Ok(()) };
            // As sftp does: a new file gets the remote one's mode, and an old one keeps its own.
            let remote_mode = exit.and_then(|mut exit| exit.try_recv().ok()?.mode).unwrap_or(0o666);
            let new_mode = (remote_mode & 0o777 | 0o200) & !self.walk.broker.umask;
            file.set_permissions(old.map_or(PermissionsExt::from_mode(new_mode), |old| old.permissions())).await?;
            partial.commit(&file, &destination)
        };
        Ok(finish.await.map_err(|error| failed(error.to_string()))?)
    }
}

async fn send(mut file: File, input: &mpsc::Sender<Input>) -> std::io::Result<()> {
    loop {
        let mut buffer = BytesMut::with_capacity(4 * CHUNK);
        let ended = file.read_buf(&mut buffer).await? == 0;
        if input.send(if ended { Input::Eof } else { Input::Data(buffer.freeze()) }).await.is_err() || ended {
            return Ok(());
        }
    }
}

/// The inner error is why the transfer failed while the hop stayed up.
async fn receive(
    node: &Node,
    output: &mut mpsc::Receiver<Output>,
    mut file: Option<&mut File>,
) -> Result<std::result::Result<(), String>> {
    let mut complaint = Vec::new();
    loop {
        match output.recv().await.unwrap_or_else(|| Output::Lost("the connection closed".into())) {
            Output::Stdout(data) => {
                if let Some(file) = &mut file
                    && let Err(error) = file.write_all(&data).await
                {
                    return Ok(Err(error.to_string()));
                }
            }
            Output::Stderr(data) => complaint.extend(data.iter().take(1000_usize.saturating_sub(complaint.len()))),
            Output::Exit(0) => return Ok(Ok(())),
            Output::Exit(_) => return Ok(Err(String::from_utf8_lossy(&complaint).trim().into())),
            Output::Lost(cause) => return Err(lost(node, cause)),
        }
    }
}
