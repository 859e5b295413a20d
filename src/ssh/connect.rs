//! The way to a server on russh: a socket, a `ProxyCommand`, a jump host or the hop in front.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpSocket, TcpStream};
use tokio::time::timeout;

use super::config::Config;
use super::connection::{Connection, Plan};
use super::dialer::Dial;
use super::identities::Files;
use super::known_hosts::KnownHosts;
use super::pacing::{Door, Turn};
use super::stream::Stream;
use super::text::{CHECK_ADDRESS, forwarding_failed, os_error};
use super::{Dialer, Failure, Login, Transport, algorithms, arguments, jump, support};
use crate::error::{Cause, Error, Result};
use crate::local;
use crate::process::Process;

const TIMED_OUT: &str = "Connection timed out";

pub async fn log_in(dial: &Dial<'_>) -> std::result::Result<Arc<Connection>, Failure> {
    let Dial { dialer, login, config, through, .. } = *dial;
    if let Some(what) = support::missing(dial).await {
        return Err(Failure::Needs(what));
    }
    let mut files = Files::load(config)?;
    if let Some(key) = files.unsupported.take().filter(|_| login.transport != Transport::Russh) {
        return Err(Failure::Needs(key));
    }
    let known = KnownHosts::load(dial)?;
    let settings = algorithms::settings(dial, &known).await?;

    let (host, port) = (config.host(), config.port());
    let (stream, turn) = if let Some(tunnel) = through {
        let turn = dialer.pacer.turn(Door::Tunnel(tunnel.id(), host.into(), port)).await;
        (forwarded(config, tunnel.connect(host, port)).await?, turn)
    } else if let Some(chain) = config.get("proxyjump") {
        let jump = jump::shared(dial, chain).await?;
        let turn = dialer.pacer.turn(Door::Jump(chain.into(), host.into(), port)).await;
        let mut opened = forwarded(config, jump.connect(host, port)).await;
        // The login that others share may have been lost or gone silent since they last used it.
        if opened.is_err() && !jump.answers().await {
            opened = forwarded(config, jump::shared(dial, chain).await?.connect(host, port)).await;
        }
        (opened?, turn)
    } else if let Some(template) = config.get("proxycommand") {
        let turn = dialer.pacer.turn(Door::Jump(template.into(), host.into(), port)).await;
        (proxy(login, config, template)?, turn)
    } else {
        direct(dialer, config).await?
    };
    let plan = Plan { dial, files, known, settings };
    // Boxed here, so that a dial which waits for its turn does not yet pay for the handshake's state.
    Box::pin(Connection::establish(plan, stream, turn)).await
}

/// `NotStarted` says that the way here has closed, so that the caller follows the route again.
async fn forwarded(config: &Config, opening: impl Future<Output = Result<Process>>) -> Result<Stream> {
    let timed_out = |_| forwarding_failed(config.host(), config.port(), false, TIMED_OUT).because(Cause::TimedOut);
    timeout(config.timeout, opening).await.map_err(timed_out)?.map(Stream::process)
}

fn proxy(login: &Login, config: &Config, template: &str) -> Result<Stream> {
    let shell = std::env::var("SHELL").ok().filter(|shell| !shell.is_empty()).unwrap_or("/bin/sh".into());
    let mut command = arguments::command(&shell, login);
    command.arg("-c").arg(format!("exec {}", config.shell_command(template)?));
    let failed = |error| Error::unreachable(format!("cannot run {shell} for the ProxyCommand: {}", os_error(&error)));
    local::spawn(command, None).map(Stream::process).map_err(failed)
}

/// The host's addresses, in the resolver's order.
pub async fn addresses(config: &Config) -> Result<Vec<SocketAddr>> {
    let host = config.host();
    let failed = |cause: &str| {
        Error::unreachable(format!("Could not resolve hostname {host}: {cause}")).with_advice("check ansible_host")
    };
    let found = tokio::net::lookup_host((host, config.port())).await;
    let found = found.map_err(|error| failed(os_error(&error).rsplit(": ").next().unwrap_or_default()))?;
    let family = config.get("addressfamily");
    let found: Vec<_> =
        found.filter(|address| family != Some(if address.is_ipv4() { "inet6" } else { "inet" })).collect();
    if found.is_empty() { Err(failed("it has no address in the AddressFamily")) } else { Ok(found) }
}

async fn direct(dialer: &Dialer, config: &Config) -> Result<(Stream, Turn)> {
    let addresses = addresses(config).await?;
    let (mut text, mut cause) = (String::new(), Cause::Other);
    for attempt in 0..config.attempts() {
        if attempt > 0 {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        for &address in &addresses {
            let turn = dialer.pacer.turn(Door::Address(address)).await;
            (text, cause) = match timeout(config.timeout, socket(config, address)).await {
                Ok(Ok(socket)) => return Ok((Stream::socket(socket), turn)),
                Ok(Err(error)) => (os_error(&error), Cause::Other),
                Err(_) => (TIMED_OUT.into(), Cause::TimedOut),
            };
        }
    }
    let error = Error::unreachable(format!("connect to host {} port {}: {text}", config.host(), config.port()));
    Err(error.because(cause).with_advice(CHECK_ADDRESS))
}

async fn socket(config: &Config, address: SocketAddr) -> std::io::Result<TcpStream> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_nodelay(true)?;
    socket.set_keepalive(config.is_on("tcpkeepalive"))?;
    socket.connect(address).await
}
