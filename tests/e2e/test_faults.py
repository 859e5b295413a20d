"""A fault costs its task alone: the task ends, names the hop and is not run again, and the next one reconnects."""

import resource
import time
from contextlib import ExitStack

import pytest
from harness import OLDEST, wait_for
from harness.faults import (
    CUT_SHORT,
    ENV,
    EVENTUALLY,
    agents,
    ancestors,
    broker,
    changed,
    container,
    during,
    failures,
    frozen,
    inventory,
    kill,
    partitioned,
    sleepers,
    sshd_session,
)

HEARTBEAT = 6
ENGINES = pytest.mark.parametrize(
    "engine", ["hopstack", *(pytest.param(other, marks=pytest.mark.slow) for other in ("transport", "system"))]
)
# Each host notes that it has started, and sleeps until the test ends that. Then it shows what it has noted.
ROUND = """
- hosts: %s
  gather_facts: false
  tasks:
    - shell: echo >>/var/tmp/starts-{{ inventory_hostname }}; sleep {{ nap }}; true
      ignore_unreachable: true
      ignore_errors: true
    - shell: wc -l </var/tmp/starts-{{ inventory_hostname }}; rm /var/tmp/starts-{{ inventory_hostname }}
      register: starts
      failed_when: starts.stdout != '1'
"""


@ENGINES
def test_kills(lab, start, engine):
    def stop_container(_):
        lab.on("infra1", "lxc-stop --kill -n infra1-svc3; lxc-start -n infra1-svc3")
        # A module that is killed leaves its own directory, as under stock Ansible.
        lab.on("infra1-svc3", "rmdir ~app/.ansible/tmp/ansible-moduletmp-*")

    # The fault, who else must not notice it, and the hop that the message names. In the container, the task has
    # the status of the killed command, as under OpenStack-Ansible's plugin.
    faults = [
        (lambda task: kill([agents(task)[2]]), "sibling,stranger", None),
        (lambda task: kill([agents(task)[1]]), "sibling,stranger", None),
        (stop_container, "sibling,stranger", None),
        (lambda task: kill([agents(task)[0]]), "stranger", "infra1 (ssh root@10.213.0.11)"),
        (lambda task: kill([sshd_session(task)]), "stranger", "infra1 (ssh root@10.213.0.11)"),
        (lambda _: kill([broker(lab, run)]), "", "broker on the controller"),
    ]
    cast = inventory(
        lab,
        victim=container("infra1-svc3", nap=6001, ansible_become=True, ansible_become_user="app"),
        sibling=container("infra1-svc2", nap=6002),
        stranger=container("infra2-svc1", nap=6002),
    )
    playbook = "".join(ROUND % f"victim,{others}" for _, others, _ in faults)
    run = start(playbook, mode=engine, inventory=cast, env=ENV | {"ANSIBLE_SSH_RETRIES": 3})
    for count, (fault, others, hop) in enumerate(faults, 1):
        bystanders = len(others.split(",")) if others else 0
        [task] = during(run, lambda n=bystanders: len(sleepers(lab, 6002)) == n and sleepers(lab, 6001))
        fault(task)
        host, result = during(run, lambda count=count: failures(run.output)[count - 1 :], 15)[0]
        assert host == "victim", result
        if hop:
            assert result["unreachable"] and hop in result["msg"] and "was not sent again" in result["msg"], result
        else:
            assert result["rc"] == 137, result
        assert (task in sleepers(lab, 6001)) == (fault is not stop_container)
        assert len(sleepers(lab, 6002)) == bystanders
        kill([task, *sleepers(lab, 6002)])
    assert len(failures(run.finish().check(fallbacks=CUT_SHORT).output)) == len(faults)


@ENGINES
def test_silences(lab, start, engine):
    """The frozen processes stay so to the end, so the next task has to get past them."""
    second = {"ansible_host": "10.213.0.12"}
    cast = inventory(
        lab,
        cut_off=container("infra1-svc1", nap=6001),
        frozen_agent=container("infra2-svc1", nap=6002),
        frozen_host=second | {"ansible_user": "deploy", "nap": 6003},
        behind=second | {"hopstack_via": "bastion", "nap": 6004},
        bastion=second | {"ansible_user": "ops"},
        # It shares a connection with `frozen_agent`, and prints nothing for longer than the timeout.
        quiet=container("infra2-svc2", nap=6005),
    )
    named = {
        "cut_off": "infra1 (ssh root@10.213.0.11)",
        "frozen_agent": "(lxc root@infra2-svc1)",
        "frozen_host": "frozen_host (ssh deploy@10.213.0.12)",
        "behind": "behind (ssh root@10.213.0.12)",
    }
    env = ENV | {"HOPSTACK_HEARTBEAT_TIMEOUT": HEARTBEAT}
    run = start(ROUND % "cast,!bastion", mode=engine, inventory=cast, env=env)
    tasks = {nap: during(run, lambda nap=nap: sleepers(lab, nap))[0] for nap in range(6001, 6006)}
    login = ancestors(tasks[6003])
    stopped = [agents(tasks[6002])[-1], *login[: login.index(sshd_session(tasks[6003])) + 1]]
    with ExitStack() as stack:
        stack.enter_context(frozen([*stopped, *lab.processes("sshd: ops")]))
        with partitioned(lab, "10.213.0.11"):
            began = time.monotonic()
            during(run, lambda: len(failures(run.output)) >= len(named))
            assert time.monotonic() - began < HEARTBEAT + 4
        assert sleepers(lab, 6005)
        kill([tasks[6005]])
        results = dict(failures(run.finish().check(fallbacks=CUT_SHORT).output))
    assert results.keys() == named.keys()
    for host, hop in named.items():
        assert f"{hop}: no answer for {HEARTBEAT} seconds (hopstack_heartbeat_timeout)" in results[host]["msg"]


def test_a_task_with_a_temporary_directory_waits_for_one_timeout(lab, start):
    playbook = "- {hosts: infra1-svc1, gather_facts: false, tasks: [direct: {run: sleep 6001}]}\n"
    run = start(playbook, env=ENV | {"HOPSTACK_HEARTBEAT_TIMEOUT": 3, "ANSIBLE_TIMEOUT": 600})
    during(run, lambda: sleepers(lab, 6001))
    with partitioned(lab, "10.213.0.11"):
        [(_, result)] = failures(run.finish(60).check(4, CUT_SHORT, modules=False).output)
    assert "no answer for 3 seconds" in result["msg"]


def test_a_silent_task_outlasts_every_timeout(play):
    playbook = (
        "- {hosts: infra1-svc1, gather_facts: false, tasks: [{command: sleep 10, become: true, become_user: app}]}\n"
    )
    [call] = play(playbook, env={"HOPSTACK_HEARTBEAT_TIMEOUT": 4, "HOPSTACK_IDLE_TIMEOUT": 1}).modules
    assert call.seconds > 10


def test_a_login_that_trickles_for_ever_is_given_up(lab, start):
    cast = inventory(lab, dotty=container("infra1-svc3", container_user="app"))
    profile = "echo 'while printf .; do sleep 0.2; done' >>~app/.profile"
    with changed(lab, "infra1-svc3", profile, "sed -i '$d' ~app/.profile"):
        playbook = "- {hosts: cast, gather_facts: false, tasks: [ping: ]}\n"
        run = start(playbook, inventory=cast, env={"HOPSTACK_HEARTBEAT_TIMEOUT": 3})
        [(_, result)] = failures(run.finish(60).check(4, CUT_SHORT, modules=False).output)
    assert "(lxc app@infra1-svc3): no answer for 3 seconds" in result["msg"]


def test_a_full_disk(lab, play, tmp_path):
    (tmp_path / "large").write_bytes(bytes(4 << 20))
    playbook = """
        - hosts: infra1-svc1,infra1-svc2
          gather_facts: false
          vars: {ansible_remote_tmp: /mnt/tmp}
          tasks:
            - copy: {content: good, dest: /mnt/file}
            - {copy: {src: "{{ large }}", dest: /mnt/file}, ignore_errors: true}
            - {shell: "! cat /dev/zero >/mnt/ballast", when: inventory_hostname == 'infra1-svc1'}
            - {copy: {content: small, dest: /mnt/file}, ignore_errors: true}
            - {shell: "cat /mnt/file; ls -A /mnt/tmp", register: left}
            - assert: {that: "left.stdout == ('good' if inventory_hostname == 'infra1-svc1' else 'small')"}
    """
    with (
        changed(lab, "infra1-svc1", "mount -t tmpfs -o size=1m tmpfs /mnt", "umount -l /mnt"),
        changed(lab, "infra1-svc2", "mount -t tmpfs -o size=16m tmpfs /mnt", "umount -l /mnt"),
    ):
        output = play(playbook, "-e", f"large={tmp_path}/large", fallbacks=CUT_SHORT).output
    assert [host for host, _ in failures(output)] == ["infra1-svc1"] * 2
    for _, result in failures(output):
        assert "(lxc root@infra1-svc1)" in result["msg"] and "No space left on device" in result["msg"]


def test_idle_hops_are_closed_and_dialled_again(lab, start):
    playbook = """
        - hosts: infra1-svc1
          gather_facts: false
          tasks: [ping: , {command: sleep 6001, delegate_to: infra2, failed_when: false}, ping: ]
    """
    run = start(playbook, env={"HOPSTACK_IDLE_TIMEOUT": 1})
    [task] = during(run, lambda: sleepers(lab, 6001))
    wait_for(lambda: lab.processes("hopstack-agent").keys() <= set(ancestors(task)), EVENTUALLY)
    kill([task])
    run.finish().check()


@pytest.mark.parametrize("core", [OLDEST, "2.19"])
def test_batches_give_their_descriptors_back(lab, start, mode, core):
    """The limit leaves room for ten logins, and for the workers of a few batches."""
    playbook = """
        - {hosts: cast, gather_facts: false, serial: 4, tasks: [raw: "true"]}
        - {hosts: host0, gather_facts: false, tasks: [ping: ]}
    """
    hosts = {
        f"host{n}": {"ansible_host": "10.213.0.11", "ansible_ssh_extra_args": f"-oHostKeyAlias=h{n}"} for n in range(40)
    }
    run = start(playbook, inventory=inventory(lab, **hosts), mode=mode, core=core)
    resource.prlimit(run.pid, resource.RLIMIT_NOFILE, (64, 64))
    assert len(run.finish(300).check().calls) == 41
