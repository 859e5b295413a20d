//! `ProxyJump`, `ProxyCommand` and the hop in front.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use hopstack::error::{Cause, Kind, Result};
use hopstack::process::{Output, Process};
use hopstack::ssh::{Login, Session, Transport, Tunnel};

use crate::lab::*;
use crate::processes::echo;
use crate::relay::{Relay, State};

fn jumping(lab: &Lab, server: &Server, chain: &str) -> Login {
    Login { ssh_common_args: format!("-o ProxyJump={chain}"), ..lab.login(server) }
}

#[tokio::test]
async fn a_chain_is_shared_and_ends_with_its_last_user() {
    let lab = Lab::new();
    let (outer, inner, server) = (lab.server("").await, lab.server("").await, lab.server("").await);
    lab.configure(&format!("Host inner\nHostName 127.0.0.1\nPort {}", inner.port));
    let login = jumping(&lab, &server, &format!("{}@127.0.0.1:{},inner", lab.sh("id -un").trim(), outer.port));
    let (a, b) = tokio::join!(lab.dial(&login), lab.dial(&login));
    assert_eq!(lab.works(&login).await, "russh");
    assert_eq!((outer.logins(), inner.logins(), server.logins()), (1, 1, 3));
    drop(a);
    assert_eq!(stdout(&b.unwrap(), "echo still").await, "still\n");
    for each in [&server, &inner, &outer] {
        each.deserted().await;
    }
    lab.works(&login).await;
    assert_eq!(outer.logins(), 2);
}

#[tokio::test]
async fn a_jump_host_has_its_own_options() {
    let mut lab = Lab::new();
    let (bastion, server) = (lab.server("").await, lab.server("").await);
    let login = jumping(&lab, &server, &format!("127.0.0.1:{}", bastion.port));
    lab.configure("IdentityFile @/absent");
    let with_key = Login { private_key_file: Some(lab.path("id")), ..login.clone() };
    let error = lab.fails(&with_key, Kind::Refused, &["jump host", "Permission denied", "ProxyJump"]).await;
    assert!(!error.to_string().contains("ansible_"), "{error}");
    lab.forget();
    lab.configure(&format!("Host bastion\nHostName 127.0.0.1\nPort {}\nBindAddress 127.0.0.1", bastion.port));
    assert!(lab.works(&jumping(&lab, &server, "bastion")).await.contains("BindAddress for the jump host bastion"));
    lab.write("known", "");
    lab.fails(&Login { host_key_checking: false, ..login }, Kind::Refused, &["jump host", "Host key verification"])
        .await;
}

#[tokio::test]
async fn faults_on_the_way_are_named() {
    let lab = Lab::new();
    let (closed, server) = (lab.server("AllowTcpForwarding no").await, lab.server("").await);
    let through = |port: u16| jumping(&lab, &server, &format!("127.0.0.1:{port}"));
    let error = lab.fails(&through(closed.port), Kind::Refused, &["administratively prohibited"]).await;
    assert_eq!(error.cause, Cause::ForwardingForbidden);
    lab.fails(&through(1), Kind::Unreachable, &["jump host", "port 1: Connection refused"]).await;
    let absent = Login { port: Some(1), ..through(server.port) };
    lab.fails(&absent, Kind::Unreachable, &["port 1: Connection refused", "ansible_port"]).await;
    lab.configure(
        "Host left\nProxyJump right\nHost right\nProxyJump left\nHost *\nHostName 127.0.0.1\nHost left\nPort 1",
    );
    let (left, right) =
        (lab.start_dial(jumping(&lab, &server, "left")), lab.start_dial(jumping(&lab, &server, "right")));
    expect_error(left.await.unwrap(), Kind::Refused, &["left -> right -> left"]);
    expect_error(right.await.unwrap(), Kind::Refused, &["right -> left -> right"]);
}

#[tokio::test]
async fn a_lost_jump_host_ends_those_behind_it_and_is_dialled_anew() {
    let lab = Lab::new();
    let server = lab.server("").await;
    let relay = Relay::to(server.port, Duration::ZERO).await;
    let login = jumping(&lab, &server, &format!("127.0.0.1:{}", relay.port));
    let session = lab.dial(&login).await.unwrap();
    let mut process = session.spawn(b"cat", None).await.unwrap();
    relay.state.send_replace(State::Cut);
    assert!(matches!(next(&mut process).await, Output::Lost(_)));
    relay.state.send_replace(State::Open);
    lab.works(&login).await;
}

#[tokio::test]
async fn a_silent_jump_host_is_dialled_anew_while_others_still_hold_it() {
    let lab = Lab::new();
    let server = lab.server("").await;
    let relay = Relay::to(server.port, Duration::ZERO).await;
    let login = Login { timeout: 2, ..jumping(&lab, &server, &format!("127.0.0.1:{}", relay.port)) };
    let _held = lab.dial(&login).await.unwrap();
    relay.freeze_open_connections().await;
    assert_eq!(lab.works(&login).await, "russh");
}

#[tokio::test]
async fn heavy_traffic_both_ways_crosses_rekeys_on_a_shared_bastion() {
    let lab = Lab::new();
    let (bastion, server) = (lab.server("LogLevel DEBUG1").await, lab.server("LogLevel DEBUG1").await);
    lab.configure("RekeyLimit 8M");
    let login = jumping(&lab, &server, &format!("127.0.0.1:{}", bastion.port));
    let transfer = || async { echo(&lab.dial(&login).await.unwrap(), 48 << 20).await };
    tokio::join!(transfer(), transfer(), transfer(), transfer());
    assert_eq!(bastion.logins(), 1);
    assert!(bastion.count("NEWKEYS received") > 4 && server.count("NEWKEYS received") > 8);
}

#[tokio::test]
async fn a_proxy_command_gets_tokens_and_is_reaped() {
    let lab = Lab::new();
    let server = lab.server("").await;
    lab.write("proxy", "echo $$ > @/pid; echo \"$@\" > @/tokens; ssh -F @/config -W $1:$2 -p $2 $1; exec sleep 60");
    lab.configure("Host alias\nHostName 127.0.0.1\nProxyCommand sh @/proxy %h %p %n '100%%  sure'");
    assert_eq!(lab.works(&Login { host: "alias".into(), ..lab.login(&server) }).await, "russh");
    assert_eq!(lab.read("tokens"), format!("127.0.0.1 {} alias 100%  sure\n", server.port));
    let pid = nix::unistd::Pid::from_raw(lab.read("pid").trim().parse().unwrap());
    until("the end of the proxy", || nix::sys::signal::kill(pid, None).is_err()).await;

    lab.configure("ProxyCommand sh -c 'printf \"no\\nroute\\n\" >&2; exit 3'");
    lab.fails(&lab.login(&server), Kind::Unreachable, &["status 3: no route"]).await;
    for garbage in ["yes", "cat /dev/zero", "sh -c 'echo SSH-2.0-x; yes'"] {
        lab.configure(&format!("ProxyCommand {garbage}"));
        let login = Login { transport: Transport::Russh, ..lab.login(&server) };
        lab.fails(&login, Kind::Unreachable, &["connection to 127.0.0.1"]).await;
        lab.fails(&lab.login(&server), Kind::Unreachable, &["check ansible_host"]).await;
    }
}

struct Front(Session, String);

impl Tunnel for Front {
    fn id(&self) -> u64 {
        1
    }

    fn connect<'a>(&'a self, host: &'a str, port: u16) -> Pin<Box<dyn Future<Output = Result<Process>> + Send + 'a>> {
        Box::pin(self.0.connect(host, port))
    }

    fn proxy_command(&self) -> String {
        self.1.clone()
    }

    fn has_forbidden_any(&self) -> bool {
        self.0.has_forbidden_any()
    }
}

#[tokio::test]
async fn a_tunnel_replaces_every_other_proxy() {
    let lab = Lab::new();
    let (bastion, server) = (lab.server("").await, lab.server("").await);
    let command = lab.expand(&format!("ssh -F @/config -W %h:%p -p {} 127.0.0.1", bastion.port));
    for (transport, proxy) in [
        (Transport::Russh, "-aJ 127.0.0.1:1"),
        (Transport::Russh, "-o ProxyCommand=false"),
        (Transport::System, "-J127.0.0.1:1"),
        (Transport::System, "-o ProxyJump=127.0.0.1:1"),
    ] {
        let front = Front(lab.dial(&Login { transport, ..lab.login(&bastion) }).await.unwrap(), command.clone());
        let login = Login { transport, ssh_common_args: proxy.into(), ..lab.login(&server) };
        let session = lab.dialer.dial(&login, Some(Arc::new(front)), None).await.unwrap();
        assert_eq!(stdout(&session, "echo ok").await, "ok\n");
    }
    bastion.deserted().await;
}

#[tokio::test]
async fn a_tunnel_that_forbids_forwarding_says_so_behind_the_system_ssh() {
    let lab = Lab::new();
    let (bastion, server) = (lab.server("AllowTcpForwarding no").await, lab.server("").await);
    let front = Front(lab.dial(&lab.login(&bastion)).await.unwrap(), "false".into());
    // As the broker does for the ProxyCommand, which then fails.
    assert!(front.connect("127.0.0.1", server.port).await.is_err());
    let login = Login { transport: Transport::System, ..lab.login(&server) };
    let error =
        expect_error(lab.dialer.dial(&login, Some(Arc::new(front)), None).await, Kind::Refused, &["prohibited"]);
    assert_eq!(error.cause, Cause::ForwardingForbidden);
}
