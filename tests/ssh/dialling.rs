//! Addresses, timeouts, retries and pacing.

use std::net::{Ipv6Addr, SocketAddr};
use std::time::{Duration, Instant};

use hopstack::error::{Cause, Kind};
use hopstack::process::{Input, Output};
use hopstack::ssh::{Login, Transport};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use crate::lab::*;
use crate::relay::{Relay, State};

/// A listener whose queue is full, so that further connections get no answer.
async fn black_hole(address: SocketAddr) -> (TcpListener, Vec<TcpStream>) {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }.unwrap();
    socket.bind(address).unwrap();
    let (listener, mut queued) = (socket.listen(1).unwrap(), Vec::new());
    let address = listener.local_addr().unwrap();
    while let Ok(stream) = tokio::time::timeout(Duration::from_millis(100), TcpStream::connect(address)).await {
        queued.push(stream.unwrap());
    }
    (listener, queued)
}

#[tokio::test]
async fn a_host_that_is_down_or_silent_is_unreachable() {
    let lab = Lab::new();
    let server = lab.server("").await;
    let hole = black_hole(([127, 0, 0, 1], 0).into()).await;
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let other_protocol = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let wrong_port = other_protocol.local_addr().unwrap().port();
    tokio::spawn(async move {
        let mut open = Vec::new();
        while let Ok((mut stream, _)) = other_protocol.accept().await {
            stream.write_all(b"220 ready for SSH-\r\n").await.unwrap();
            open.push(stream);
        }
    });
    let cases = [
        (wrong_port, "Connection timed out during banner"),
        (1, "Connection refused"),
        (hole.0.local_addr().unwrap().port(), "Connection timed out"),
        (silent.local_addr().unwrap().port(), "Connection timed out during banner"),
    ];
    let logins = cases.iter().flat_map(|&(port, cause)| {
        TRANSPORTS.map(|transport| (Login { port: Some(port), timeout: 1, transport, ..lab.login(&server) }, cause))
    });
    let dials: Vec<_> = logins.map(|(login, cause)| (lab.start_dial(login), cause)).collect();
    for (dial, cause) in dials {
        let error = expect_error(dial.await.unwrap(), Kind::Unreachable, &[cause, "ansible_port"]);
        assert_eq!(error.cause == Cause::TimedOut, cause != "Connection refused", "{error}");
    }
}

#[tokio::test]
async fn authentication_is_limited_by_keepalives_alone() {
    let lab = Lab::new();
    let server = lab.server("").await;
    let _mute_agent = tokio::net::UnixListener::bind(lab.path("agent")).unwrap();
    lab.configure("ServerAliveInterval 1\nServerAliveCountMax 1");
    let login = Login { auth_sock: Some(lab.path("agent")), timeout: 1, ..lab.login(&server) };
    lab.fails(&login, Kind::Unreachable, &["timed out during authentication"]).await;
    server.expect("Connection closed by", 1).await;

    lab.write("slow", "#!/bin/sh\nsleep 4; cat @/id.pub\n");
    let slow =
        lab.server("AuthorizedKeysFile none\nAuthorizedKeysCommand /bin/sh @/slow\nAuthorizedKeysCommandUser root");
    lab.configure("");
    if is_root() {
        assert_eq!(lab.works(&Login { timeout: 1, ..lab.login(&slow.await) }).await, "russh");
    }
}

/// Each proxy goes on only once all have started.
#[tokio::test]
async fn logins_through_one_proxy_command_to_different_hosts_do_not_wait_for_each_other() {
    let lab = Lab::new();
    let server = lab.server("MaxStartups 100").await;
    let wait = "echo >> @/started; until [ $(wc -l < @/started) -ge 12 ]; do sleep 0.05; done";
    lab.write("proxy", &format!("{wait}; exec ssh -F @/config -W 127.0.0.1:$1 -p $1 127.0.0.1"));
    lab.configure("Host host*\nProxyCommand sh @/proxy %p");
    for transport in TRANSPORTS {
        lab.write("started", "");
        let login = |n| Login { host: format!("host{n}"), transport, timeout: 30, ..lab.login(&server) };
        for dial in Vec::from_iter((0..12).map(|n| lab.start_dial(login(n)))) {
            dial.await.unwrap().unwrap();
        }
    }
}

#[tokio::test]
async fn logins_that_a_busy_bastion_drops_take_turns() {
    let lab = Lab::new();
    let (bastion, server) = (lab.server("").await, lab.server("MaxStartups 100").await);
    lab.configure(&format!("Host host*\nProxyCommand ssh -F @/config -W 127.0.0.1:%p -p {} 127.0.0.1", bastion.port));
    let login = |n| Login { host: format!("host{n}"), timeout: 30, ..lab.login(&server) };
    for dial in Vec::from_iter((0..30).map(|n| lab.start_dial(login(n)))) {
        dial.await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn ipv6_and_the_address_family() {
    if TcpListener::bind("[::1]:0").await.is_err() {
        return eprintln!("skipped: loopback has no IPv6 address");
    }
    let lab = Lab::new();
    let server = lab.server("ListenAddress ::1").await;
    let login = Login { host: "::1".into(), ..lab.login(&server) };
    assert_eq!(lab.works(&login).await, "russh");
    lab.works(&Login { ssh_extra_args: format!("-J [::1]:{}", server.port), ..lab.login(&server) }).await;
    lab.fails(&Login { ssh_extra_args: "-4".into(), ..login }, Kind::Unreachable, &["Could not resolve hostname"])
        .await;
}

/// The test runs itself again in a mount namespace, where a name has two addresses.
#[tokio::test]
async fn a_dead_address_costs_one_timeout() {
    if !is_root() || TcpListener::bind("[::1]:0").await.is_err() {
        return eprintln!("skipped: this needs root, and IPv6 on loopback");
    }
    let lab = Lab::new();
    if std::env::var_os("HOPSTACK_TEST_HOSTS").is_none() {
        lab.write("hosts", "::1 dual\n127.0.0.1 dual\n");
        let test = std::env::current_exe().unwrap();
        let script = format!("mount --bind hosts /etc/hosts; exec \"{}\" a_dead_address >&2", test.display());
        lab.sh(&format!("HOPSTACK_TEST_HOSTS=1 unshare --mount sh -ec '{script}'"));
        return;
    }
    let server = lab.server("").await;
    let _hole = black_hole((Ipv6Addr::LOCALHOST, server.port).into()).await;
    let start = Instant::now();
    lab.works(&Login { host: "dual".into(), timeout: 2, ..lab.login(&server) }).await;
    assert!(start.elapsed() >= Duration::from_secs(2));
}

#[tokio::test]
async fn an_unreachable_host_is_dialled_again() {
    let lab = Lab::new();
    let server = lab.server("").await;
    lab.write(
        "proxy",
        "echo >> @/tries; [ $(wc -l < @/tries) -gt 2 ] || exit 1; exec ssh -F @/config -W $1:$2 -p $2 $1",
    );
    let ssh_common_args = lab.expand("-o 'ProxyCommand=sh @/proxy %h %p'");
    let login = Login { ssh_common_args, reconnection_retries: 1, ..lab.login(&server) };
    lab.fails(&login, Kind::Unreachable, &["ProxyCommand ended with status 1"]).await;
    lab.write("tries", "");
    let start = Instant::now();
    lab.works(&Login { reconnection_retries: 5, ..login }).await;
    assert_eq!(lab.read("tries").len(), 3);
    assert!(start.elapsed() >= Duration::from_secs(1));
}

#[tokio::test]
async fn a_default_sshd_drops_none_of_many_dials() {
    let lab = Lab::new();
    let (bastion, server) = (lab.server("").await, lab.server("").await);
    let slow = Relay::to(server.port, Duration::from_millis(10)).await;
    let direct = Login { port: Some(slow.port), ..lab.login(&server) };
    let jumping = Login { ssh_extra_args: format!("-J 127.0.0.1:{}", bastion.port), ..direct.clone() };
    let system = Login { transport: Transport::System, ..direct.clone() };
    for (login, count) in [(direct, 40), (jumping, 40), (system, 20)] {
        let dials: Vec<_> = (0..count).map(|_| lab.start_dial(login.clone())).collect();
        let mut sessions = Vec::new();
        for dial in dials {
            sessions.push(dial.await.unwrap().unwrap());
        }
    }
    assert_eq!((server.count("MaxStartups"), server.logins(), bastion.logins()), (0, 100, 1));
}

#[tokio::test]
async fn waiting_for_a_turn_does_not_count_against_the_timeout() {
    let lab = Lab::new();
    let server = lab.server("").await;
    let slow = Relay::to(server.port, Duration::from_millis(100)).await;
    let login = Login { port: Some(slow.port), timeout: 2, ..lab.login(&server) };
    let start = Instant::now();
    for dial in (0..25).map(|_| lab.start_dial(login.clone())).collect::<Vec<_>>() {
        dial.await.unwrap().unwrap();
    }
    assert!(start.elapsed() > Duration::from_secs(2));
}

#[tokio::test]
async fn a_login_and_a_command_take_seven_round_trips() {
    let lab = Lab::new();
    lab.key("rsa", "-t rsa -b 2048");
    lab.sh("cp rsa.pub authorized");
    let server = lab.server("").await;
    let slow = Relay::to(server.port, Duration::from_millis(200)).await;
    lab.works(&Login { port: Some(slow.port), private_key_file: Some(lab.path("rsa")), ..lab.login(&server) }).await;
    assert_eq!(slow.round_trips(), 7);
}

#[tokio::test]
async fn the_brokers_keepalive_applies_where_the_user_has_none() {
    let lab = Lab::new();
    let server = lab.server("").await;
    let relay = Relay::to(server.port, Duration::ZERO).await;
    let mut processes = Vec::new();
    for transport in [Transport::Russh, Transport::System] {
        let login = Login { port: Some(relay.port), keepalive: 1, transport, ..lab.login(&server) };
        let mut process = lab.dial(&login).await.unwrap().spawn(b"echo ready; cat", None).await.unwrap();
        read_until(&mut process, "ready").await;
        processes.push(process);
    }
    relay.state.send_replace(State::Frozen);
    for mut process in processes {
        let last = next(&mut process).await;
        assert!(matches!(&last, Output::Lost(cause) if cause.contains("not responding")), "{last:?}");
    }
}

#[tokio::test]
async fn keepalives_notice_a_partition_and_spare_a_silent_command() {
    let lab = Lab::new();
    let server = lab.server("").await;
    lab.configure("ServerAliveInterval 1\nServerAliveCountMax 1");
    let relay = Relay::to(server.port, Duration::ZERO).await;
    let healthy = lab.dial(&Login { timeout: 2, ..lab.login(&server) }).await.unwrap();
    let mut waiting = healthy.spawn(b"cat", None).await.unwrap();
    let mut victims = Vec::new();
    for (transport, uploads) in [(Transport::Russh, false), (Transport::Russh, true), (Transport::System, false)] {
        let session =
            lab.dial(&Login { port: Some(relay.port), timeout: 2, transport, ..lab.login(&server) }).await.unwrap();
        let mut process = session.spawn(b"echo ready; cat > /dev/null", None).await.unwrap();
        read_until(&mut process, "ready").await;
        if uploads {
            let (input, data) = (process.input.clone(), bytes::Bytes::from(vec![0; 65536]));
            tokio::spawn(async move { while input.send(Input::Data(data.clone())).await.is_ok() {} });
        }
        victims.push((session, process));
    }
    relay.state.send_replace(State::Frozen);
    for (session, mut process) in victims {
        let last = next(&mut process).await;
        assert!(matches!(&last, Output::Lost(cause) if cause.contains("not responding")), "{last:?}");
        assert!(session.is_closed());
    }
    waiting.send(Input::Data("alive".into())).await;
    read_until(&mut waiting, "alive").await;
}

#[tokio::test]
async fn a_crowd_that_a_bastion_refuses_is_not_sent_again() {
    let lab = Lab::new();
    let server = lab.server("").await;
    let wait = "echo >> @/tries; until [ $(wc -l < @/tries) -ge 12 ]; do sleep 0.05; done";
    lab.write("proxy", &format!("{wait}; echo 'Permission denied, please try again.' >&2; exit 5"));
    lab.configure("ProxyCommand sh @/proxy");
    for dial in Vec::from_iter((0..12).map(|n| lab.start_dial(Login { host: format!("h{n}"), ..lab.login(&server) }))) {
        expect_error(dial.await.unwrap(), Kind::Unreachable, &["Permission denied"]);
    }
    assert_eq!(lab.read("tries").len(), 12);
}
