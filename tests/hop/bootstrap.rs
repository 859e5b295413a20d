//! The start of a relay.

use hopstack::hop::{self, Way};

use crate::agent::container;
use crate::{behind, call};

#[tokio::test]
async fn a_relay_keeps_what_its_login_gave_it() {
    let (mut host, node) = behind(&[container("web")]).await;
    let starting = call("", async |caller| hop::start_relay(&node, caller).await.ok().unwrap());
    let (relay, _guest) = tokio::join!(starting, async {
        let request = host.start().await;
        request.log_in("uid=0").await;
        request.into_agent().await
    });
    assert_eq!((relay.uid, relay.link().unwrap().hello.machine.as_str()), (Some(0), "guest"));

    for (login, is_same) in [("uid=0", true), ("uid=0 groups=adm", false)] {
        let describing = call("", async |caller| hop::describe_anew(&node, caller).await.ok().unwrap());
        let (described, ()) = tokio::join!(describing, async {
            let request = host.start().await;
            request.log_in(login).await;
            request.exit(0).await;
        });
        assert_eq!(relay.login.get() == Some(&described), is_same, "{login}");
    }
}

#[tokio::test]
async fn a_hop_without_python_is_a_shell_whose_user_is_known() {
    let (mut host, node) = behind(&[container("web")]).await;
    let starting = call("", async |caller| hop::start_relay(&node, caller).await.ok().unwrap());
    let (relay, ()) = tokio::join!(starting, async {
        let request = host.start().await;
        request.log_in("uid=1000").await;
        request.stdout(&format!("{} 1000\n", request.markers()[2])).await;
        request.exit(0).await;
    });
    assert!(matches!(relay.way, Way::Shell(hop::Lack::Python)));
    assert_eq!(relay.uid, Some(1000));
}
