//! Private servers, keys and agents in a temporary directory.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hopstack::error::{Error, Kind, Result};
use hopstack::process::{Input, Output, Process};
use hopstack::ssh::{Dialer, Login, Session, Transport};
use tempfile::TempDir;

pub const DEADLINE: Duration = Duration::from_secs(30);
pub const TRANSPORTS: [Transport; 2] = [Transport::Russh, Transport::System];
/// The password of the account `guest`, which exists only inside a server's mount namespace.
pub const PASSWORD: &str = "canary 'pw' $x";
const PASSWORD_HASH: &str =
    "$6$lab$/KvEvVBQ5TgzZcg5GvCAifw9qa4G89AqTkPdMtXYNdWiIc8458DcX65Y4AuDT9Syr9pbL4znNpjI3/cF5QQ3f/";

/// A child that is killed when dropped, or when the test's thread dies.
pub struct Daemon(pub Child);

impl Daemon {
    pub fn start(command: &mut Command) -> Self {
        #[cfg(target_os = "linux")]
        // SAFETY: prctl is async-signal-safe, and the closure allocates nothing.
        unsafe {
            command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(nix::sys::signal::SIGKILL)?));
        }
        Self(command.stdin(Stdio::null()).stdout(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Server {
    pub port: u16,
    log: String,
    daemon: Daemon,
}

impl Server {
    /// How many lines of the log hold `text`.
    pub fn count(&self, text: &str) -> usize {
        fs::read_to_string(&self.log).unwrap_or_default().lines().filter(|line| line.contains(text)).count()
    }

    /// The last line of the log that holds `text`.
    pub fn last(&self, text: &str) -> String {
        fs::read_to_string(&self.log).unwrap().lines().rfind(|line| line.contains(text)).unwrap().into()
    }

    pub fn logins(&self) -> usize {
        self.count("Accepted ") - self.count("Accepted key") - self.count("Accepted certificate")
    }

    pub async fn expect(&self, text: &str, count: usize) {
        until(&format!("{count} times {text:?} in the log"), || self.count(text) == count).await;
    }

    /// Waits until every login has ended.
    pub async fn deserted(&self) {
        let mut children = Command::new("pgrep");
        children.args(["-P", &self.daemon.0.id().to_string()]);
        until("the end of every login", || children.output().unwrap().stdout.is_empty()).await;
    }
}

/// Holds the host key `host`, the authorized key `id` and the client's `config`.
pub struct Lab {
    directory: TempDir,
    pub dialer: Arc<Dialer>,
}

impl Lab {
    pub fn new() -> Self {
        let directory = tempfile::Builder::new().prefix("ssh").tempdir().unwrap();
        fs::set_permissions(&directory, fs::Permissions::from_mode(0o711)).unwrap();
        let lab = Self { dialer: Dialer::new(directory.path().join("private")), directory };
        lab.sh("mkdir -m 700 private");
        lab.key("host", "-t ed25519");
        lab.key("id", "-t ed25519");
        lab.sh("cp id.pub authorized");
        lab.write("known", &format!("* {}", lab.read("host.pub")));
        lab.configure("");
        lab
    }

    /// As a new run, which has learnt nothing of any host.
    pub fn forget(&mut self) {
        self.dialer = Dialer::new(self.sh("mktemp -d \"$PWD/XXX\"").trim().into());
    }

    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.directory.path().display())
    }

    /// Replaces `@/` with the directory.
    pub fn expand(&self, text: &str) -> String {
        text.replace("@/", &self.path(""))
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), self.expand(text)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn sh(&self, script: &str) -> String {
        let output = Command::new("sh").args(["-ec", script]).current_dir(&self.directory).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn key(&self, name: &str, options: &str) {
        self.sh(&format!("ssh-keygen -q -N '' -C '' {options} -f '{name}'"));
    }

    /// Writes the client's ssh_config. What follows `text` keeps ssh away from the user's own files.
    pub fn configure(&self, text: &str) {
        let isolation = "Match all\nUserKnownHostsFile @/known\nGlobalKnownHostsFile @/global\nUpdateHostKeys no\n";
        let key = if text.contains("IdentityFile") { "" } else { "IdentityFile @/id\n" };
        self.write("config", &format!("{text}\n{isolation}{key}"));
    }

    pub fn login(&self, server: &Server) -> Login {
        Login {
            host: "127.0.0.1".into(),
            port: Some(server.port),
            host_key_checking: true,
            ssh_executable: "ssh".into(),
            ssh_args: self.expand("-F @/config"),
            control_path_dir: self.path("masters"),
            timeout: 10,
            ..Login::default()
        }
    }

    pub async fn dial(&self, login: &Login) -> Result<Session> {
        self.start_dial(login.clone()).await.unwrap()
    }

    pub fn start_dial(&self, login: Login) -> tokio::task::JoinHandle<Result<Session>> {
        let dialer = self.dialer.clone();
        tokio::spawn(async move {
            tokio::time::timeout(DEADLINE, dialer.dial(&login, None, None)).await.expect("the dial hangs")
        })
    }

    /// Logs in, shows that a command runs, and returns the transport.
    pub async fn works(&self, login: &Login) -> String {
        let session = self.dial(login).await.unwrap();
        assert_eq!(stdout(&session, "echo ok").await, "ok\n");
        session.transport()
    }

    pub async fn fails(&self, login: &Login, kind: Kind, words: &[&str]) -> Error {
        expect_error(self.dial(login).await, kind, words)
    }

    /// An agent that holds the keys which `ssh-add ARGUMENTS` gives it, and its socket.
    pub async fn agent(&self, name: &str, arguments: &str) -> (Daemon, Option<String>) {
        let socket = self.path(name);
        let daemon = Daemon::start(Command::new("ssh-agent").args(["-D", "-a", &socket]).stderr(Stdio::null()));
        until("the agent", || std::os::unix::net::UnixStream::connect(&socket).is_ok()).await;
        self.sh(&format!("SSH_AUTH_SOCK={socket} ssh-add {arguments}"));
        (daemon, Some(socket))
    }

    /// Starts an sshd with `options` in front of the defaults. Those leave out `sntrup761`, which is slow.
    pub async fn server(&self, options: &str) -> Server {
        let program = std::env::var("HOPSTACK_TEST_SSHD").unwrap_or("/usr/sbin/sshd".into());
        assert!(fs::exists(&program).unwrap(), "install openssh-server, or set HOPSTACK_TEST_SSHD");
        // Another test may take a free port before sshd does.
        for _ in 0..5 {
            let port = free_port();
            let (config, log) = (format!("sshd{port}"), self.path(&format!("sshd{port}.log")));
            let defaults = "HostKey @/host\nAuthorizedKeysFile @/authorized\nStrictModes no\nPermitUserRC no\n\
                PidFile none\nLogLevel VERBOSE\nKbdInteractiveAuthentication no\nListenAddress 127.0.0.1\n\
                KexAlgorithms -sntrup*";
            self.write(&config, &format!("Port {port}\n{options}\n{defaults}\n"));
            let mut command = if is_root() { self.with_own_accounts(&program) } else { Command::new(&program) };
            let daemon = Daemon::start(command.args(["-D", "-f", &self.path(&config), "-E", &log]));
            let mut server = Server { port, log, daemon };
            let listening = format!("listening on 127.0.0.1 port {port}");
            let mut ended = false;
            until("sshd", || {
                ended = server.daemon.0.try_wait().unwrap().is_some();
                ended || server.count(&listening) > 0
            })
            .await;
            if !ended {
                return server;
            }
        }
        panic!("sshd does not start: {}", self.sh("cat sshd*.log"));
    }

    /// Runs `program` in a mount namespace that has its own accounts, PAM rules and `/run`.
    fn with_own_accounts(&self, program: &str) -> Command {
        if self.read("passwd").is_empty() {
            self.write("passwd", "root:x:0:0::@/:/bin/sh\nsshd:x:900:900::/:/bin/false\nguest:x:901:901::/:/bin/sh\n");
            self.write("shadow", &format!("root:*:20000::::::\nguest:{PASSWORD_HASH}:20000::::::\n"));
            self.sh("mkdir pam");
            let rules =
                "auth required pam_unix.so nodelay\naccount required pam_permit.so\nsession required pam_permit.so\n";
            self.write("pam/other", rules);
        }
        let script = "mount --bind @/passwd /etc/passwd; mount --bind @/shadow /etc/shadow; \
            mount --bind @/pam /etc/pam.d; mount -t tmpfs none /run; mkdir -m 755 /run/sshd; exec \"$@\"";
        let mut command = Command::new("unshare");
        command.args(["--mount", "sh", "-ec", &self.expand(script), "sh", program]);
        command
    }
}

pub fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub fn expect_error<T>(result: Result<T>, kind: Kind, words: &[&str]) -> Error {
    let Err(error) = result else { panic!("expected an error with {words:?}") };
    assert_eq!(error.kind, kind, "{error}");
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{words:?} in {error}");
    assert!(!error.to_string().contains('\n') && !error.to_string().contains("canary"), "{error}");
    error
}

pub async fn until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < DEADLINE, "timed out waiting for {what}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

pub async fn next(process: &mut Process) -> Output {
    tokio::time::timeout(DEADLINE, process.next()).await.expect("the process is silent")
}

/// Stdout, stderr and the last event.
pub async fn collect(process: &mut Process) -> (String, String, Output) {
    let (mut out, mut err) = (String::new(), String::new());
    loop {
        match next(process).await {
            Output::Stdout(data) => out += &String::from_utf8_lossy(&data),
            Output::Stderr(data) => err += &String::from_utf8_lossy(&data),
            last => return (out, err, last),
        }
    }
}

pub async fn run(session: &Session, command: &str) -> (String, String, Output) {
    let mut process = session.spawn(command.as_bytes(), None).await.unwrap();
    process.send(Input::Eof).await;
    collect(&mut process).await
}

pub async fn stdout(session: &Session, command: &str) -> String {
    let (out, err, last) = run(session, command).await;
    assert_eq!(last, Output::Exit(0), "{command}: {out}{err}");
    out
}

/// Reads stdout until it holds `text`.
pub async fn read_until(process: &mut Process, text: &str) -> String {
    let mut out = String::new();
    while !out.contains(text) {
        match next(process).await {
            Output::Stdout(data) => out += &String::from_utf8_lossy(&data),
            other => panic!("{other:?} after {out:?}, before {text:?}"),
        }
    }
    out
}
