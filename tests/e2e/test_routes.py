"""Stacks of hops, and the forms of a via."""

from contextlib import ExitStack

from harness import ROOT
from harness.faults import during, kill, sleepers
from harness.scenes import (
    CONTROLLER,
    LANDS,
    ONE,
    TRANSFERS,
    TWO,
    blob,
    cases,
    changed,
    file,
    named,
    proxy,
    script,
    sshd,
    tasks,
)

NESTED = """
    lxc.uts.name = inner
    lxc.net.0.type = empty
    lxc.init.cmd = /bin/sleep infinity
    lxc.mount.auto = proc:rw
    lxc.apparmor.profile = unchanged
    lxc.autodev = 0
    lxc.console.path = none
"""


def test_bastion_bastion_host_sudo_container_container_user(lab, play, mode, tmp_path):
    setns = named(mode, "setns")
    rows = f"""
        inner ansible_connection={setns} mitogen_kind=lxc mitogen_via=outer ansible_user=deploy want=deploy@inner
        [others]
        second ansible_host={TWO} ansible_user=deploy mitogen_via=infra1
        third ansible_host={ONE} ansible_user=ops ansible_become_password=ops-login mitogen_via=second
        outer ansible_connection={setns} mitogen_kind=lxc ansible_host=infra1-svc3 mitogen_via=root@third
    """
    become = "- {command: id -un, become: true, become_user: app, register: got, failed_when: got.stdout != 'app'}"
    start = "mkdir /var/lib/lxc/inner; cp /tmp/inner /var/lib/lxc/inner/config; lxc-start -n inner"
    with (
        file(lab, "infra1-svc3", "/tmp/inner", NESTED),
        changed(lab, "infra1-svc3", start, "lxc-stop -k -n inner; rm -r /var/lib/lxc/inner"),
    ):
        playbook = LANDS + TRANSFERS + tasks("inner", become)
        result = play(playbook, *blob(tmp_path), mode=mode, inventory=cases(lab, rows))
    assert result.modules[0].route == (
        f"ssh root@{ONE} -> ssh deploy@{TWO} -> ssh ops@{ONE} -> sudo to root"
        " -> lxc root@infra1-svc3 -> lxc deploy@inner"
    )


def test_forms_of_via(lab, play, mode):
    rows = f"""
        plain hopstack_via=infra1 peer={ONE}
        as-user mitogen_via=app@infra1 peer={ONE}
        spaced hopstack_via=" infra1 " peer={ONE}
        turned-off mitogen_via=infra1 hopstack_via= peer={CONTROLLER}
        none mitogen_via=None peer={CONTROLLER}
        from-here hopstack_via=localhost peer={CONTROLLER}
        system hopstack_via=infra1 hopstack_ssh_transport=system peer={ONE}
        from-system hopstack_via=by-ssh peer={ONE}
        unforwarded hopstack_via=strict peer={ONE}
        system-unforwarded hopstack_via=stricter hopstack_ssh_transport=system peer={ONE}
        [cases:vars]
        ansible_host={TWO}
        want=root@infra2
        [others]
        by-ssh ansible_host={ONE} hopstack_ssh_transport=system
        strict ansible_host={ONE} ansible_port=2222
        stricter ansible_host={ONE} ansible_port=2222 ansible_user=deploy
    """
    later = f"""
        - set_fact: {{hopstack_via: infra1}}
        - add_host: {{name: added, ansible_host: {ONE}, hopstack_via: none}}
        - add_host: {{name: behind, ansible_host: {ONE}, hopstack_via: turned-off}}
        - shell: echo $SSH_CONNECTION
          delegate_to: "{{{{ item.0 }}}}"
          loop: [[none, {ONE}], [behind, {TWO}], [added, {CONTROLLER}], [plain, {ONE}], [infra2, {CONTROLLER}]]
          register: got
          failed_when: got.stdout.split()[0] != item.1
    """
    with sshd(lab, "infra1", "AllowTcpForwarding=no") as logged:
        play(LANDS + tasks("none", later), mode=mode, inventory=cases(lab, rows))
        assert logged("Accepted publickey") == 2


def test_one_connection_and_one_session_for_a_login(lab, play, mode):
    text = """
        - command: id -un
          become: true
          become_user: "{{ item }}"
          loop: [app, ops]
          register: got
          failed_when: got.stdout != item
        - {ping: , delegate_to: "{{ physical_host }}"}
    """
    with sshd(lab, "infra1", "MaxSessions=1") as logged:
        play(tasks("infra1-*", text), "-e", "ansible_port=2222", mode=mode)
        assert (logged("Accepted publickey"), logged("Starting session")) == (1, 1)
        # On the host, `raw` and the check of the login each need a session, and so a further connection here.
        play(tasks("infra1*", f'{text}    - raw: "true"'), "-e", "ansible_port=2222", mode=mode)


def test_logins_and_attaches_start_side_by_side(lab, start):
    """Each is held up until all of its kind have begun."""
    attach = '#!/bin/sh\nsleep 6002\nexec /usr/bin/lxc-attach "$@"'
    with ExitStack() as stack:
        for host in ("infra1", "infra2"):
            stack.enter_context(file(lab, host, "/etc/ssh/sshrc", "sleep 6001"))
            stack.enter_context(file(lab, host, "/usr/local/bin/lxc-attach", attach, "755"))
        stack.callback(lambda: kill([*sleepers(lab, 6001), *sleepers(lab, 6002)]))
        run = start(tasks("infra*-svc*", "- ping:"), "-T", 120)
        for seconds, count in ((6001, 2), (6002, 6)):
            during(run, lambda seconds=seconds, count=count: len(sleepers(lab, seconds)) == count)
            kill(sleepers(lab, seconds))
        assert len(run.finish().check().modules) == 6


def test_site_on_a_mitogen_inventory(lab, play):
    hosts = "infra1-svc2,infra2-svc3"
    result = play(
        ROOT / "benches/workloads/site.yml", "-l", hosts, inventory=lab.dir / "inventory-mitogen.ini", timeout=400
    )
    assert {call.host for call in result.modules} >= set(hosts.split(","))


def test_delegating_to_its_own_container_is_no_loop_and_a_real_loop_is_named(lab, play):
    rows = """
        guest ansible_connection=setns mitogen_kind=lxc mitogen_via=infra1 ansible_host=infra1-svc1
        a mitogen_via=b
        b mitogen_via=a
    """
    text = """
        - {setup: {gather_subset: ["!all", "!min", platform]}, delegate_to: guest, delegate_facts: true}
        - assert: {that: [hostvars.guest.ansible_facts.hostname == 'infra1-svc1', ansible_facts == dict()]}
        - {raw: id, delegate_to: a, ignore_unreachable: true, register: got}
        - assert: {that: "'a -> b -> a.' in got.msg"}
    """
    play(tasks("infra1", text), inventory=cases(lab, rows))


def test_a_delegate_is_not_dialled_with_the_delegating_hosts_arguments(lab, play, tmp_path):
    rows = f"proxied ansible_host={ONE} ansible_ssh_common_args='-o ProxyCommand=\"{proxy(tmp_path)} %h %p\"'"
    text = f"""
        - ping:
        - shell: echo $SSH_CONNECTION
          delegate_to: infra2
          register: got
          failed_when: got.stdout.split()[0] != '{CONTROLLER}'
    """
    play(tasks("proxied", text), inventory=cases(lab, rows))
    assert (tmp_path / "used").read_text().split() == [ONE]


def test_a_templated_via_is_a_hop_only_when_it_names_one(lab, play, mode):
    rows = f"""
        jumps jump=True peer={ONE}
        direct jump=False peer={CONTROLLER}
        [cases:vars]
        ansible_host={TWO}
        want=root@infra2
        mitogen_via={{{{ 'infra1' if jump else none }}}}
    """
    play(LANDS, mode=mode, inventory=cases(lab, rows))


def test_synchronize_lands_in_the_container_and_not_on_its_host(lab, play, tmp_path):
    (tmp_path / "leaf").write_text("green")
    with changed(lab, "infra1-svc1", "", "rm -rf /srv/tree"):
        text = f"- ping:\n- ansible.posix.synchronize: {{src: {tmp_path}/, dest: /srv/tree}}"
        play(tasks("infra1-svc1", text))
        assert lab.on("infra1-svc1", "cat /srv/tree/leaf") == "green"
    assert lab.on("infra1", "ls /srv").count("tree") == 0


def test_a_plays_hops_start_in_parallel(lab, start, mode, tmp_path):
    """No dial goes on until both have begun, and no login in a container until all three have."""
    held = script(tmp_path / "held", f'sleep 6003; exec {proxy(tmp_path)} "$@"')
    guests = ["infra1-svc1", "infra1-svc2", "infra2-svc1"]
    with ExitStack() as stack:
        for guest in guests:
            stack.enter_context(changed(lab, guest, "echo sleep 6004 >>~app/.profile", "sed -i '$d' ~app/.profile"))
        rows = "".join(f"{guest} container_user=app\n" for guest in guests)
        rows += f"[all:vars]\nansible_ssh_common_args='-o ProxyCommand=\"{held} %h %p\"'"
        run = start(tasks("cases", "- ping:"), "-T300", inventory=cases(lab, rows), mode=mode)
        for seconds, count in ((6003, 2), (6004, 3)):
            during(run, lambda seconds=seconds, count=count: len(sleepers(lab, seconds)) == count)
            kill(sleepers(lab, seconds))
        assert len(run.finish().check().modules) == 3
