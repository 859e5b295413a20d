//! What Ansible's settings and ssh_config mean.

use hopstack::error::Kind;
use hopstack::ssh::{Login, Transport};

use crate::lab::*;

#[tokio::test]
async fn the_first_value_of_an_option_wins_in_ansibles_order() {
    let lab = Lab::new();
    let server = lab.server("").await;
    let (good, login) = (format!("-o Port={}", server.port), lab.login(&server));
    lab.configure("Host alias\nHostName 127.0.0.1\nPort 1\nUser nobody");
    let remote_user = Some(lab.sh("id -un").trim().into());
    let login = Login { host: "alias".into(), remote_user, ssh_extra_args: "-o Port=1 -l nobody".into(), ..login };
    lab.works(&login).await;
    lab.works(&Login { port: Some(1), ssh_args: format!("{} {good}", login.ssh_args), ..login.clone() }).await;
    lab.works(&Login { port: None, ssh_common_args: good, ..login }).await;
}

#[tokio::test]
async fn bad_settings_are_reported_and_names_stay_data() {
    let lab = Lab::new();
    let server = lab.server("").await;
    let login = lab.login(&server);
    let with = |arguments: &str| Login { ssh_common_args: arguments.into(), ..login.clone() };
    lab.fails(&with("-o Nonsense=1"), Kind::Refused, &["Bad configuration option: nonsense"]).await;
    lab.fails(&with("-o 'User"), Kind::Failed, &["quote", "ansible_ssh_common_args"]).await;
    lab.fails(&with("-o IdentityFile=%z"), Kind::Refused, &["%z"]).await;
    for name in ["absent", "absent/ssh"] {
        let missing = Login { ssh_executable: lab.path(name), ..login.clone() };
        lab.fails(&missing, Kind::Failed, &["ansible_ssh_executable"]).await;
    }
    for host in ["-oProxyCommand=touch @/ran", "x;touch @/ran", "$(touch @/ran)"] {
        let odd = Login { host: lab.expand(host), ..with("-o 'ProxyCommand=true %h'") };
        lab.fails(&odd, Kind::Refused, &["invalid characters", "ansible_host"]).await;
    }
    let odd = Login { remote_user: Some(lab.expand("`touch @/ran`")), ..with("-o 'ProxyCommand=true %r'") };
    lab.fails(&odd, Kind::Refused, &["invalid characters", "ansible_user"]).await;
    assert!(!std::fs::exists(lab.path("ran")).unwrap());
}

#[tokio::test]
async fn variables_are_sent() {
    let lab = Lab::new();
    let server = lab.server("AcceptEnv CARGO_* GIVEN").await;
    lab.configure("SendEnv CARGO_PKG_N?M*\nSetEnv \"GIVEN=a b=c\"");
    let expected = format!("{},,a b=c\n", std::env::var("CARGO_PKG_NAME").unwrap_or_default());
    for transport in TRANSPORTS {
        let session = lab.dial(&Login { transport, ..lab.login(&server) }).await.unwrap();
        assert_eq!(stdout(&session, "echo \"$CARGO_PKG_NAME,$CARGO_PKG_VERSION,$GIVEN\"").await, expected);
    }
}

#[tokio::test]
async fn algorithms_come_from_the_options() {
    let lab = Lab::new();
    let server = lab.server("LogLevel DEBUG1").await;
    lab.works(&Login { ssh_extra_args: "-C".into(), ..lab.login(&server) }).await;
    server.expect("-gcm@openssh.com MAC: <implicit> compression: none", 2).await;
    lab.configure("Ciphers aes192-ctr\nMACs umac-64@openssh.com,hmac-sha2-512\nKexAlgorithms ecdh-sha2-nistp256");
    assert_eq!(lab.works(&lab.login(&server)).await, "russh");
    server.expect("cipher: aes192-ctr MAC: hmac-sha2-512 ", 2).await;
    server.expect("kex: algorithm: ecdh-sha2-nistp256", 1).await;
}

#[tokio::test]
async fn a_server_with_no_algorithm_of_russhs_is_reached_by_ssh() {
    let lab = Lab::new();
    let server = lab.server("Ciphers aes128-ctr\nMACs umac-64@openssh.com").await;
    assert!(lab.works(&lab.login(&server)).await.contains("umac-64"));
    lab.fails(&Login { transport: Transport::Russh, ..lab.login(&server) }, Kind::Refused, &["umac-64"]).await;
}

#[tokio::test]
async fn persistence_is_what_ssh_would_do() {
    let lab = Lab::new();
    let server = lab.server("").await;
    let cases = [
        ("-C -o ControlMaster=auto -o ControlPersist=2m", 120),
        ("-o ControlMaster=auto -o ControlPersist=yes", u64::MAX),
        ("-o ControlMaster=auto -o ControlPersist=60s -o ControlPath=none", 0),
        ("-o ControlMaster=no -o ControlPersist=60s", 0),
        ("", 0),
    ];
    for (arguments, seconds) in cases {
        let session = lab.dial(&Login { ssh_extra_args: arguments.into(), ..lab.login(&server) }).await.unwrap();
        assert_eq!(session.persistence().as_secs(), seconds, "{arguments}");
    }
}

#[tokio::test]
async fn a_server_that_offers_a_post_quantum_key_exchange_gets_it() {
    let lab = Lab::new();
    let server =
        lab.server("LogLevel DEBUG1\nKexAlgorithms curve25519-sha256,sntrup761x25519-sha512@openssh.com").await;
    assert_eq!(lab.works(&lab.login(&server)).await, "russh");
    assert!(server.last("kex: algorithm").contains("sntrup761"));
}

#[tokio::test]
async fn options_are_those_of_a_session_that_runs_a_command() {
    let lab = Lab::new();
    let server = lab.server("").await;
    lab.configure("Match sessiontype exec\nIdentityFile @/id\nMatch all\nIdentityFile @/absent");
    if !lab.sh("ssh -G -F config host >/dev/null 2>&1 || echo unknown").is_empty() {
        return eprintln!("skipped: `Match sessiontype` came with OpenSSH 10.0");
    }
    for transport in TRANSPORTS {
        lab.works(&Login { transport, ..lab.login(&server) }).await;
    }
}
