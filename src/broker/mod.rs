//! The broker: one process a run, which holds the tree of live hops for every worker.

mod anew;
mod call;
pub mod directory;
mod effects;
mod fallback;
pub mod log;
mod machines;
mod module;
pub mod protocol;
mod running;
mod scratch;
pub mod session;
mod transfer;
pub mod tree;
mod walk;

use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit};
use nix::sys::stat::{Mode, umask};
use nix::unistd::Pid;
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tracing::info;

use crate::hop::Node;
use crate::payload::{Archives, Bytecode};
use crate::ssh::Dialer;
use tree::Place;

/// Long enough for an `ssh` that ignores the end of its input to be killed.
const TEARDOWN: Duration = Duration::from_millis(2500);

pub struct Broker {
    controller: Arc<Place>,
    /// That of `ansible-playbook`.
    process: Pid,
    machines: machines::Machines,
    lingering: running::Lingering,
    dialer: Arc<Dialer>,
    archives: Archives,
    bytecode: Bytecode,
    /// Shell text that starts a helper process for this broker.
    helper: String,
    max_logins: usize,
    umask: u32,
}

impl Broker {
    /// Routes start at `controller`. The channel closes once the broker is dropped, and reads for no task any more.
    pub fn new(
        controller: Arc<Node>,
        process: Pid,
        directory: PathBuf,
        helper: String,
        bytecode: Bytecode,
    ) -> std::io::Result<(Self, mpsc::Receiver<()>)> {
        let mask = umask(Mode::empty());
        umask(mask);
        let descriptors = getrlimit(Resource::RLIMIT_NOFILE)?.0 as usize;
        let (lingering, lingered) = mpsc::channel(1);
        let broker = Self {
            controller: Place::new(controller),
            process,
            machines: Default::default(),
            lingering,
            dialer: Dialer::new(directory),
            archives: Archives::default(),
            bytecode,
            helper,
            // A hop holds up to four descriptors, and workers and dials need their share.
            max_logins: (descriptors / 6).clamp(8, 512),
            umask: mask.bits() as _,
        };
        Ok((broker, lingered))
    }
}

/// Serves until the process `controller` has ended. Stdin is the listening socket, and stdout the directory's lock.
pub fn serve(
    directory: PathBuf,
    controller: i32,
    helper: String,
    archives: Archives,
    bytecode: Bytecode,
    log: Option<PathBuf>,
) -> std::io::Result<()> {
    let listener = std::os::unix::net::UnixListener::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    listener.set_nonblocking(true)?;
    let _lock: OwnedFd = std::io::stdout().as_fd().try_clone_to_owned()?;
    let null = std::fs::File::options().read(true).write(true).open("/dev/null")?;
    nix::unistd::dup2_stdin(&null)?;
    nix::unistd::dup2_stdout(&null)?;
    // The run goes on without a log. The broker has no terminal, so it is the controller that warns of that.
    let _ = log.as_deref().map(log::start);
    info!(pid = std::process::id(), controller, "the broker has started");

    #[cfg(target_env = "gnu")]
    keep_freed_buffers();
    let process = Pid::from_raw(controller);
    let (broker, mut lingered) = Broker::new(Node::controller(None), process, directory.clone(), helper, bytecode)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(16).build()?;
    let served = runtime.block_on(async {
        let own = directory.clone();
        tokio::task::spawn_blocking(move || directory::sweep(&own));
        accept(Arc::new(Broker { archives, ..broker }), UnixListener::from_std(listener)?, process).await
    });
    runtime.block_on(async {
        lingered.recv().await;
        // Every hop has been dropped. Their tasks close them, and end.
        let start = std::time::Instant::now();
        while tokio::runtime::Handle::current().metrics().num_alive_tasks() > 0 && start.elapsed() < TEARDOWN {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    });
    runtime.shutdown_background();
    let _ = std::fs::remove_dir_all(&directory);
    info!(pid = std::process::id(), "the broker has ended");
    served
}

/// Left alone, glibc gives a transfer's buffers back to the kernel as they drain, and the next ones fault in page by page.
#[cfg(target_env = "gnu")]
fn keep_freed_buffers() {
    const WINDOW: libc::c_int = crate::wire::frame::WINDOW as _;
    // SAFETY: mallopt takes no pointers, and no other thread runs yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 2 * WINDOW);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 * WINDOW);
    }
}

async fn accept(broker: Arc<Broker>, listener: UnixListener, controller: Pid) -> std::io::Result<()> {
    let mut sessions = JoinSet::new();
    let mut terminated = signal(SignalKind::terminate())?;
    let mut ticks = tokio::time::interval(Duration::from_secs(1));
    let mut controller_ended = std::pin::pin!(ended(controller));
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((socket, _)) if socket.peer_cred().is_ok_and(|peer| peer.uid() == nix::unistd::geteuid().as_raw()) => {
                    sessions.spawn(session::serve(broker.clone(), socket));
                }
                Ok(_) => {}
                // Out of descriptors, most likely.
                Err(_) => {
                    broker.controller.make_room(broker.max_logins / 2);
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
            },
            Some(_) = sessions.join_next() => {}
            _ = ticks.tick() => broker.controller.evict_idle(),
            _ = terminated.recv() => return Ok(()),
            () = &mut controller_ended => return Ok(()),
        }
    }
}

/// Watches the process itself: orphaned workers keep its pipes open.
async fn ended(process: Pid) {
    #[cfg(target_os = "linux")]
    {
        use std::os::fd::FromRawFd;
        // SAFETY: pidfd_open takes no pointers.
        let fd = unsafe { libc::syscall(libc::SYS_pidfd_open, process.as_raw(), 0) };
        // SAFETY: a result that is not negative is a new descriptor, which nothing else owns or closes.
        let pidfd = (fd >= 0).then(|| unsafe { tokio::io::unix::AsyncFd::register(OwnedFd::from_raw_fd(fd as _)) });
        if let Some(Ok(pidfd)) = pidfd {
            let _ = pidfd.readable().await;
            return;
        }
    }
    while nix::sys::signal::kill(process, None).is_ok() {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
