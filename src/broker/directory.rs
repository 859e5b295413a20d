//! The broker's private directory, which holds its socket. A running broker holds the lock in it.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

pub const PREFIX: &str = "hopstack-broker-";

pub fn socket(directory: &Path) -> PathBuf {
    directory.join("socket")
}

/// Fails unless no one else can enter the directory.
pub fn verify(directory: &Path) -> io::Result<()> {
    let found = fs::symlink_metadata(directory)?;
    if found.is_dir() && found.uid() == nix::unistd::geteuid().as_raw() && found.mode() & 0o077 == 0 {
        return Ok(());
    }
    Err(io::Error::other(format!("{} is not a directory that is ours alone", directory.display())))
}

/// Makes the directory, and locks it unless a broker, or a worker that is starting one, has.
pub fn claim(directory: &Path) -> io::Result<Option<File>> {
    match fs::DirBuilder::new().mode(0o700).create(directory) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => try_lock(directory),
    }
}

fn try_lock(directory: &Path) -> io::Result<Option<File>> {
    verify(directory)?;
    let lock = File::options().append(true).create(true).open(directory.join("lock"))?;
    match lock.try_lock() {
        Ok(()) => Ok(Some(lock)),
        Err(fs::TryLockError::WouldBlock) => Ok(None),
        Err(fs::TryLockError::Error(error)) => Err(error),
    }
}

/// Removes the directories that killed brokers left beside `own`.
pub fn sweep(own: &Path) {
    for entry in own.parent().and_then(|parent| fs::read_dir(parent).ok()).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && let Ok(Some(_lock)) = try_lock(&entry.path())
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
