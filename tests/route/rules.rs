//! The rules of `docs/routes.md`, one row each. The target is always `t`.

use hopstack::route::Refused;

use crate::table::{Table, text};

fn check(rows: &[(&str, &str)]) {
    for (inventory, expected) in rows {
        let found = Table::new(inventory).resolve("t").map_or_else(|error| error.to_string(), |route| text(&route));
        assert_eq!(found, *expected, "{inventory}");
    }
}

#[test]
fn the_connection_picks_the_last_hop() {
    check(&[
        ("t", "ssh t"),
        ("t ansible_host=a ansible_ssh_host=b", "ssh b"),
        ("t ansible_connection=local hopstack_via=t container_name=c physical_host=p", ""),
        ("t ansible_connection=community.docker.docker ansible_host=a", "docker a"),
        ("t ansible_connection=docker ansible_host=a mitogen_container_name=m", "docker m"),
        ("t ansible_connection=podman mitogen_container_name=m hopstack_container_name=7", "podman 7"),
        ("t ansible_connection=lxd ansible_host=a.example", "lxd a"),
        ("t ansible_connection=lxc", "lxc t"),
        ("t ansible_connection=setns mitogen_kind=LXC", "sudo to root, lxc t"),
        (
            "t ansible_connection=setns mitogen_kind=machinectl mitogen_via=b; b ansible_user=root",
            "ssh root@b, machinectl t",
        ),
    ]);
}

#[test]
fn a_via_goes_in_front() {
    check(&[
        ("t mitogen_via=a; a hopstack_via=b ansible_user=u; b", "ssh b, ssh u@a, ssh t"),
        ("t mitogen_via=app@a; a ansible_become_method=su", "ssh a, su to app, ssh t"),
        ("t mitogen_via=me@example@a; a", "ssh a, sudo to me@example, ssh t"),
        ("t mitogen_via=root@a; a ansible_user=root", "ssh root@a, ssh t"),
        ("t mitogen_via=su:app@a; a ansible_become_method=doas", "ssh a, su to app, ssh t"),
        ("t mitogen_via=su:root@a; a ansible_user=root", "ssh root@a, ssh t"),
        ("t mitogen_via=su:@a; a", "ssh a, ssh t"),
        ("t ansible_connection=smart mitogen_via=a; a ansible_connection=smart", "ssh a, ssh t"),
        ("t ansible_connection=machinectl mitogen_via=a; a ansible_user=root", "ssh root@a, machinectl t"),
        ("t mitogen_via=\"false\"", "ssh t"),
        ("t mitogen_via=a hopstack_via=b; a; b", "ssh b, ssh t"),
        ("t mitogen_via=a hopstack_via=; a", "ssh t"),
        ("t mitogen_via=null", "ssh t"),
        ("t mitogen_via=false", "ssh t"),
        ("t mitogen_via=None", "ssh t"),
        ("t mitogen_via=a; a ansible_connection=local", "ssh t"),
    ]);
}

#[test]
fn osa_containers_and_their_guards() {
    let inside =
        |more: &str| format!("t container_name=c physical_host=p {more}; p ansible_host=pa ansible_user=root; b");
    check(&[
        (&inside(""), "ssh root@pa, lxc root@c"),
        (&inside(r#"physical_host_addrs={"p":"x"}"#), "ssh root@x, lxc root@c"),
        (&inside(r#"physical_host_addrs={"p":"x"} physical_host_addr=y"#), "ssh root@y, lxc root@c"),
        (&inside("ansible_user=ops container_user=app"), "ssh ops@pa, sudo to root, lxc app@c"),
        (&inside("mitogen_via=p"), "ssh root@pa, lxc root@c"),
        (&inside("mitogen_via=b"), "ssh b, ssh root@pa, lxc root@c"),
        (&inside("ansible_connection=openstack.osa.ssh"), "ssh root@pa, lxc root@c"),
        (&inside("ansible_connection=ssh"), "ssh t"),
        (&inside("ansible_host=pa"), "ssh pa"),
        (&inside("ansible_host=c"), "ssh c"),
        ("t container_name=p physical_host=p", "ssh t"),
        ("t container_name=c physical_host=t", "ssh t"),
        ("t container_name=[1]", "ssh t"),
        ("t container_name=c physical_host=absent", "ssh absent, sudo to root, lxc root@c"),
        ("t container_name=c physical_host=p; p ansible_connection=local", "sudo to root, lxc root@c"),
    ]);
}

#[test]
fn a_refusal_is_what_the_replaced_plugin_makes_of_it() {
    use Refused::{Failed, Result, Unreachable};
    for (inventory, expected) in [
        ("t container_name=c physical_host=p", &[Unreachable, Result, Result][..]),
        ("t mitogen_via=a; a container_name=c physical_host=p", &[Unreachable; 4]),
        ("t ansible_connection=docker", &[Result]),
        ("t ansible_connection=podman", &[Result]),
        ("t ansible_connection=lxc", &[Failed]),
        ("t ansible_connection=lxd", &[Unreachable]),
        ("t ansible_connection=docker mitogen_via=a; a", &[Unreachable; 2]),
        ("t ansible_connection=setns mitogen_kind=lxc", &[Unreachable; 2]),
    ] {
        let found: Vec<_> = Table::new(inventory).resolve("t").unwrap().iter().map(|step| step.when_refused).collect();
        assert_eq!(found, expected, "{inventory}");
    }
}

#[test]
fn errors_name_the_variable() {
    let kinds = "and setns needs one of lxc, lxd, incus, docker, podman, machinectl";
    check(&[
        ("t mitogen_via=u@x", r#"mitogen_via of t names "x", which is not in the inventory"#),
        ("t mitogen_via=[1]", "mitogen_via of t must be one name, and is [1]"),
        ("t ansible_connection=setns mitogen_kind=jail", &format!(r#"mitogen_kind of t is "jail", {kinds}"#)),
        ("t ansible_connection=setns", &format!("mitogen_kind of t is not set, {kinds}")),
        (
            "t mitogen_via=w; w ansible_connection=winrm",
            "a route cannot pass through w: ansible_connection of w is winrm",
        ),
        ("t mitogen_via=t", "the route is a loop: t -> t. Change mitogen_via of t"),
        ("t mitogen_via=a; a hopstack_via=t", "the route is a loop: t -> a -> t. Change mitogen_via of t"),
        (
            "t mitogen_via=a; a mitogen_via=b; b mitogen_via=a",
            "the route is a loop: t -> a -> b -> a. Change mitogen_via of b",
        ),
    ]);
}

#[test]
fn sixteen_hops_are_the_limit() {
    let chain = |hops: usize| {
        let rows: String = (1..hops).map(|host| format!("{host} mitogen_via={};", host + 1)).collect();
        Table::new(&format!("{rows}{hops}")).resolve("1").map(|route| route.len())
    };
    assert_eq!(chain(16), Ok(16));
    assert!(chain(17).unwrap_err().to_string().starts_with("the route has 17 hops, and the limit is 16: 1 -> 2 -> "));
}
