//! Logins with a password. The account lives in the server's mount namespace, so these tests need root.

use hopstack::error::Kind;
use hopstack::ssh::{Login, Transport};

use crate::lab::*;

const INTERACTIVE: &str = "UsePAM yes\nKbdInteractiveAuthentication yes";

fn guest(lab: &Lab, server: &Server, transport: Transport, password: &str) -> Login {
    Login { remote_user: Some("guest".into()), password: Some(password.into()), transport, ..lab.login(server) }
}

fn lab() -> Option<Lab> {
    if !is_root() {
        eprintln!("skipped: only root can give sshd an account with a password");
        return None;
    }
    let lab = Lab::new();
    lab.configure("IdentityFile @/absent");
    Some(lab)
}

#[tokio::test]
async fn a_password_logs_in_by_either_method_and_is_tried_once() {
    let Some(lab) = lab() else { return };
    for (options, method) in [("", "password"), (INTERACTIVE, "keyboard-interactive/pam")] {
        let server = lab.server(options).await;
        for transport in TRANSPORTS {
            let wrong = Login { reconnection_retries: 2, ..guest(&lab, &server, transport, "canary") };
            lab.fails(&wrong, Kind::Refused, &["guest@127.0.0.1: Permission denied", "ansible_password"]).await;
            if transport == Transport::Russh {
                server.deserted().await;
                assert_eq!(server.count("Failed password") + server.count("Failed keyboard"), 1);
            }
            lab.works(&guest(&lab, &server, transport, PASSWORD)).await;
        }
        server.expect(&format!("Accepted {method} for guest"), 2).await;
    }
}

#[tokio::test]
async fn the_options_choose_the_method_and_the_prompt() {
    let Some(lab) = lab() else { return };
    let server = lab.server(INTERACTIVE).await;
    let login = guest(&lab, &server, Transport::Auto, PASSWORD);
    lab.works(&Login { ssh_extra_args: "-o PreferredAuthentications=password".into(), ..login.clone() }).await;
    server.expect("Accepted password", 1).await;
    lab.fails(&Login { ssh_extra_args: "-o BatchMode=yes".into(), ..login.clone() }, Kind::Refused, &["denied"]).await;
    let ssh_extra_args = "-o PasswordAuthentication=no".into();
    let token = Login { sshpass_prompt: Some("Token".into()), ssh_extra_args, ..login };
    lab.fails(&token, Kind::Refused, &["no answer to the prompt \"Password:\""]).await;
}

#[tokio::test]
async fn a_login_may_need_a_key_and_a_password_in_either_order() {
    let Some(lab) = lab() else { return };
    lab.configure("");
    for methods in ["publickey,password", "password,publickey"] {
        let server = lab.server(&format!("AuthenticationMethods {methods}")).await;
        let login = guest(&lab, &server, Transport::Auto, PASSWORD);
        assert_eq!(lab.works(&login).await, "russh");
        lab.fails(&Login { password: None, ..login }, Kind::Refused, &["Permission denied (password)"]).await;
    }
}

#[tokio::test]
async fn a_changed_host_key_gets_no_password() {
    let Some(lab) = lab() else { return };
    let server = lab.server(INTERACTIVE).await;
    lab.write("known", &format!("* {}", lab.read("id.pub")));
    for transport in TRANSPORTS {
        let login = Login { host_key_checking: false, ..guest(&lab, &server, transport, PASSWORD) };
        lab.fails(&login, Kind::Refused, &["Permission denied"]).await;
    }
    assert_eq!(server.count("password for") + server.count("keyboard-interactive"), 0);
}

#[tokio::test]
async fn the_systems_ssh_gets_the_password_in_no_argument_variable_or_file() {
    let Some(lab) = lab() else { return };
    let server = lab.server("").await;
    lab.write(
        "wrapper",
        "#!/bin/sh\n{ echo \"$@\"; env; find @/private -type f -exec cat {} +; } >> @/seen\nexec ssh \"$@\"\n",
    );
    lab.sh("chmod +x wrapper");
    lab.works(&Login { ssh_executable: lab.path("wrapper"), ..guest(&lab, &server, Transport::Auto, PASSWORD) }).await;
    let seen = lab.read("seen");
    assert!(seen.contains("SSH_ASKPASS=") && !seen.contains("canary"), "{seen}");
    until("an empty directory", || lab.sh("ls private").is_empty()).await;
}
