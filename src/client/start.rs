//! Finds the run's broker, and starts it if this worker is the first to need it.

use std::io::{self, ErrorKind};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::broker::directory;

pub struct BrokerAddress {
    pub directory: PathBuf,
    /// The command that runs the broker. A helper process has none: it only joins.
    pub command: Vec<String>,
}

impl BrokerAddress {
    pub fn connect(&self) -> io::Result<UnixStream> {
        let path = directory::socket(&self.directory);
        let start = Instant::now();
        loop {
            let connected = directory::verify(&self.directory).and_then(|()| UnixStream::connect(&path));
            match connected {
                Ok(socket) => return socket.set_read_timeout(Some(Duration::from_millis(200))).map(|()| socket),
                Err(error) if self.command.is_empty() || start.elapsed() > Duration::from_secs(10) => {
                    return Err(error);
                }
                Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => {
                    return Err(error);
                }
                Err(_) => {}
            }
            match self.start() {
                // Another run's broker swept the new directory before it was locked.
                Err(error) if error.kind() == ErrorKind::NotFound && !self.directory.exists() => {}
                started => started?,
            }
        }
    }

    fn start(&self) -> io::Result<()> {
        let Some(lock) = directory::claim(&self.directory)? else {
            std::thread::sleep(Duration::from_millis(1));
            return Ok(());
        };
        // The socket listens before the broker exists, so no one has to wait for it to come up.
        let path = directory::socket(&self.directory);
        let _ = std::fs::remove_file(&path);
        let listener = std::os::fd::OwnedFd::from(UnixListener::bind(&path)?);
        let mut broker = Command::new(&self.command[0]);
        broker.args(&self.command[1..]).stdin(listener).stdout(lock).stderr(Stdio::null());
        // SAFETY: setsid, fork and _exit are async-signal-safe.
        unsafe {
            // In its own session and no one's child: a signalled worker kills its process group.
            broker.pre_exec(|| {
                nix::unistd::setsid()?;
                if nix::unistd::fork()?.is_parent() {
                    libc::_exit(0);
                }
                Ok(())
            });
        }
        broker.spawn()?.wait().map(drop)
    }
}
