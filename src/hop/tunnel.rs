//! TCP connections from a node, which carry the SSH login behind it.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Node, Way};
use crate::error::{Cause, Error, Result};
use crate::process::Process;
use crate::ssh::Tunnel;
use crate::wire::message::{Open, Operation};

pub struct NodeTunnel {
    pub node: Arc<Node>,
    /// The command that reaches this node through the broker. The host and port follow it.
    pub helper: String,
    /// The SSH server there does not forward connections.
    pub forbidden: AtomicBool,
}

impl Node {
    pub async fn connect(&self, host: &str, port: u16) -> Result<Process> {
        match &self.way {
            Way::Ssh(session) => session.connect(host, port).await.map_err(|error| error.at(&self.label)),
            Way::Agent(link) => {
                let request = Open { check: false, operation: Operation::Connect { host, port } };
                Ok(link.open(&request, &[]).await?.started().await?.process)
            }
            _ => Err(Error::unreachable("SSH from here needs Python, or an sshd that allows TCP forwarding")
                .with_advice("check AllowTcpForwarding there, or hopstack_via")
                .at(&self.label)),
        }
    }
}

impl Tunnel for NodeTunnel {
    fn id(&self) -> u64 {
        self.node.id
    }

    fn connect<'a>(&'a self, host: &'a str, port: u16) -> Pin<Box<dyn Future<Output = Result<Process>> + Send + 'a>> {
        Box::pin(async move {
            let connected = self.node.connect(host, port).await;
            if connected.as_ref().is_err_and(|error| error.cause == Cause::ForwardingForbidden) {
                self.forbidden.store(true, Ordering::Relaxed);
            }
            connected
        })
    }

    fn proxy_command(&self) -> String {
        format!("{} '%h' %p", self.helper.replace('%', "%%"))
    }

    fn has_forbidden_any(&self) -> bool {
        matches!(&self.node.way, Way::Ssh(session) if session.has_forbidden_any())
    }
}
