//! Logins with keys, certificates and agents.

use hopstack::error::Kind;
use hopstack::ssh::Login;

use crate::lab::*;

#[tokio::test]
async fn a_key_file_or_the_agent_logs_in() {
    let lab = Lab::new();
    let server = lab.server("").await;
    let (_agent, auth_sock) = lab.agent("agent", "id").await;
    for transport in TRANSPORTS {
        lab.configure("");
        let login = Login { transport, ..lab.login(&server) };
        let session = lab.dial(&login).await.unwrap();
        read_until(&mut session.connect("127.0.0.1", server.port).await.unwrap(), "SSH-2.0").await;
        drop(session);
        lab.configure("IdentityFile @/absent");
        lab.fails(&login, Kind::Refused, &["Permission denied (publickey", "ansible_user"]).await;
        lab.works(&Login { auth_sock: auth_sock.clone(), ..login }).await;
    }
    server.deserted().await;
    server.expect("Accepted publickey", 4).await;
}
