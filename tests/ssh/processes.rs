//! Commands, terminals and sockets, on both transports.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hopstack::error::Kind;
use hopstack::process::{Input, Output, Terminal};
use hopstack::ssh::{Login, Session, Transport};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::lab::*;
use crate::relay::{Relay, State};

/// Sends `size` bytes through `cat`, and checks what comes back while it does.
pub async fn echo(session: &Session, size: usize) {
    const PIECE: usize = 65_521;
    let pattern: Bytes = (0..3 * PIECE).map(|index| (index % PIECE * 31 % 251) as u8).collect();
    let mut process = session.spawn(b"cat", None).await.unwrap();
    let (input, piece) = (process.input.clone(), pattern.slice(..PIECE));
    tokio::spawn(async move {
        for _ in 0..size / PIECE {
            input.send(Input::Data(piece.clone())).await.unwrap();
        }
        input.send(Input::Eof).await.unwrap();
    });
    let mut received = 0;
    loop {
        match next(&mut process).await {
            Output::Stdout(data) => {
                for part in data.chunks(PIECE) {
                    assert!(pattern[received % PIECE..].starts_with(part), "wrong data at {received}");
                    received += part.len();
                }
            }
            last => return assert_eq!((last, received), (Output::Exit(0), size / PIECE * PIECE)),
        }
    }
}

#[tokio::test]
async fn commands_give_their_output_and_status_over_one_login() {
    let lab = Lab::new();
    let server = lab.server("").await;
    lab.configure("RekeyLimit 100G 1h");
    for transport in TRANSPORTS {
        let session = lab.dial(&Login { transport, ..lab.login(&server) }).await.unwrap();
        assert_eq!(
            run(&session, "echo out; echo err >&2; exit 7").await,
            ("out\n".into(), "err\n".into(), Output::Exit(7))
        );
        assert_eq!(run(&session, "exit 255").await.2, Output::Exit(255));
        assert_eq!(run(&session, "kill -9 $$").await.2, Output::Exit(255));
        let mut raw = session.spawn(b"printf '\xff' | od -An -tx1", None).await.unwrap();
        assert_eq!(collect(&mut raw).await.0.trim(), "ff");
        echo(&session, 8 << 20).await;
    }
    assert_eq!(server.logins(), 2);
}

#[tokio::test]
async fn a_terminal_has_a_name_and_a_size() {
    if !is_root() {
        return eprintln!("skipped: sshd needs root to hand out a terminal");
    }
    let lab = Lab::new();
    let server = lab.server("").await;
    let terminal = Terminal { name: "vt220".into(), columns: 100, rows: 30 };
    let script = b"stty -echo; echo $TERM $(stty size); read line; echo \"<$line>\"; \
        until [ \"$(stty size)\" = '40 120' ]; do sleep 0.01; done; echo resized";
    for transport in TRANSPORTS {
        let session = lab.dial(&Login { transport, ..lab.login(&server) }).await.unwrap();
        let mut process = session.spawn(script, Some(&terminal)).await.unwrap();
        read_until(&mut process, "vt220 30 100\r").await;
        process.send(Input::Data("~.\n".into())).await;
        read_until(&mut process, "<~.>\r\n").await;
        process.send(Input::Resize { columns: 120, rows: 40 }).await;
        assert_eq!(collect(&mut process).await, ("resized\r\n".into(), String::new(), Output::Exit(0)));
    }
}

#[tokio::test]
async fn sockets_open_from_the_far_side() {
    let lab = Lab::new();
    let (server, closed) = (lab.server("").await, lab.server("AllowTcpForwarding no").await);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    for transport in TRANSPORTS {
        let session = lab.dial(&Login { transport, ..lab.login(&server) }).await.unwrap();
        let mut socket = session.connect("127.0.0.1", port).await.unwrap();
        socket.send(Input::Data("a".into())).await;
        let (mut peer, _) = listener.accept().await.unwrap();
        assert_eq!(peer.read_u8().await.unwrap(), b'a');
        peer.write_all(b"b").await.unwrap();
        drop(peer);
        assert_eq!(collect(&mut socket).await, ("b".into(), String::new(), Output::Exit(0)));
        expect_error(session.connect("127.0.0.1", 1).await, Kind::Unreachable, &["Connection refused"]);
        let session = lab.dial(&Login { transport, ..lab.login(&closed) }).await.unwrap();
        expect_error(session.connect("127.0.0.1", port).await, Kind::Refused, &["administratively prohibited"]);
    }
}

#[tokio::test]
async fn a_connection_lives_as_long_as_its_session_or_a_process() {
    let lab = Lab::new();
    let server = lab.server("").await;
    for transport in TRANSPORTS {
        let session = lab.dial(&Login { transport, ..lab.login(&server) }).await.unwrap();
        let mut kept = session.spawn(b"cat", None).await.unwrap();
        let mut dropped =
            session.spawn(lab.expand("echo ready; cat; echo ended > @/end").as_bytes(), None).await.unwrap();
        drop(session);
        lab.write("end", "");
        read_until(&mut dropped, "ready").await;
        drop(dropped.output);
        until("the end of the dropped process", || lab.read("end") == "ended\n").await;
        kept.send(Input::Data("alive".into())).await;
        read_until(&mut kept, "alive").await;
        drop(kept);
        server.deserted().await;
    }
}

#[tokio::test]
async fn a_broken_connection_loses_its_processes_and_starts_no_more() {
    let lab = Lab::new();
    let server = lab.server("").await;
    for transport in TRANSPORTS {
        let relay = Relay::to(server.port, Duration::ZERO).await;
        let session = lab.dial(&Login { transport, port: Some(relay.port), ..lab.login(&server) }).await.unwrap();
        let mut process = session.spawn(b"echo ready; cat", None).await.unwrap();
        read_until(&mut process, "ready\n").await;
        relay.state.send_replace(State::Cut);
        let last = next(&mut process).await;
        assert!(matches!(&last, Output::Lost(cause) if !cause.is_empty()), "{last:?}");
        assert!(session.is_closed());
        expect_error(session.spawn(b"true", None).await, Kind::NotStarted, &[]);
        expect_error(session.connect("127.0.0.1", server.port).await, Kind::NotStarted, &[]);
    }
}

#[tokio::test]
async fn endless_output_that_nobody_reads_costs_only_its_own_channel() {
    let lab = Lab::new();
    let server = lab.server("").await;
    let session = lab.dial(&lab.login(&server)).await.unwrap();
    let mut other = session.spawn(b"cat", None).await.unwrap();
    let mut flood = session.spawn(lab.expand("cat /dev/zero; echo ended > @/end").as_bytes(), None).await.unwrap();
    while lab.read("end").is_empty() {
        other.send(Input::Data("x".into())).await;
        read_until(&mut other, "x").await;
    }
    let (kept, _, last) = collect(&mut flood).await;
    assert!(kept.len() < 33 << 20 && matches!(&last, Output::Lost(cause) if cause.contains("not read")), "{last:?}");
    echo(&session, 1 << 20).await;
}

#[tokio::test]
async fn a_late_reader_and_a_command_that_reads_nothing_lose_nothing() {
    let lab = Lab::new();
    let server = lab.server("").await;
    let session = lab.dial(&lab.login(&server)).await.unwrap();
    let deaf = session.spawn(lab.expand("while [ -d @/ ]; do sleep 0.1; done").as_bytes(), None).await.unwrap();
    let input = deaf.input.clone();
    tokio::spawn(async move { while input.send(Input::Data(vec![0; 65536].into())).await.is_ok() {} });
    let script = lab.expand("head -c 20000000 /dev/zero; echo ended > @/end");
    let mut late = session.spawn(script.as_bytes(), None).await.unwrap();
    until("the end of the output", || !lab.read("end").is_empty()).await;
    echo(&session, 4 << 20).await;
    let (out, _, last) = collect(&mut late).await;
    assert_eq!((out.len(), last), (20_000_000, Output::Exit(0)));
}

#[tokio::test]
async fn sessions_beyond_the_servers_limit_get_further_connections() {
    let lab = Lab::new();
    for (transport, limit, count, logins) in [(Transport::Russh, 2, 7, 4), (Transport::System, 10, 12, 2)] {
        let server = lab.server(&format!("MaxSessions {limit}")).await;
        let session = Arc::new(lab.dial(&Login { transport, ..lab.login(&server) }).await.unwrap());
        let spawn = |session: Arc<Session>| tokio::spawn(async move { session.spawn(b"echo ready; cat", None).await });
        let mut running = Vec::new();
        for started in (0..count).map(|_| spawn(session.clone())).collect::<Vec<_>>() {
            let mut process = started.await.unwrap().unwrap();
            read_until(&mut process, "ready").await;
            running.push(process);
        }
        assert_eq!(server.logins(), logins);
        drop((session, running));
        server.deserted().await;
    }
    let server = lab.server("MaxSessions 0").await;
    let session = lab.dial(&lab.login(&server)).await.unwrap();
    expect_error(session.spawn(b"true", None).await, Kind::Refused, &["MaxSessions"]);
}
