"""However a run ends, its started tasks run to their end, and then nothing is left behind."""

import json
import os
import signal

import pytest
from harness import CORES, wait_for
from harness.faults import (
    ENV,
    agents,
    broker,
    changed,
    container,
    during,
    frozen,
    inventory,
    kill,
    partial_files,
    partitioned,
    sleepers,
    unfinished_file,
)

SIGNALS = pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda s: s.name)
HOLD = "- {hosts: '%s', gather_facts: false, tasks: [direct: {run: '%s'}]}\n"


def assert_clean(lab, run, seconds=10):
    """Once the tasks have ended. Workers have the playbook's argv, and a module's children none of our names."""

    def others():
        kill(sleepers(lab, 6001) + sleepers(lab, 6002))
        return [*lab.processes(str(run.dir), "sleep 600").values(), *partial_files(lab)]

    lab.wait_until_clean(seconds, others)


def test_a_normal_end_leaves_only_jobs_and_daemons(lab, start, mode):
    playbook = """
        - hosts: infra1-svc1,infra2
          gather_facts: false
          tasks:
            - copy: {content: "{{ item }}", dest: "{{ item }}", validate: grep good %s}
              loop: [/root/good, /root/bad, /missing/directory]
              ignore_errors: true
            - {file: {path: /root/good, state: absent}}
            - {shell: "sleep 7001 >/dev/null 2>&1 &", become: true, become_user: app}
            - {command: sleep 7002, async: 120, poll: 0}
            - {ping: , delegate_to: localhost, connection: hopstack.core.local}
    """
    run = start(playbook, mode=mode)
    try:
        run.finish().check(fallbacks=["async"])
        wait_for(lambda: len(sleepers(lab, 7002)) == 2, 60)
        wait_for(lambda: not lab.processes("hopstack-agent", "hopstack-broker"), 5)
        assert len(sleepers(lab, 7001)) == len(sleepers(lab, 7002)) == 2
    finally:
        kill(sleepers(lab, 7001) + sleepers(lab, 7002))
    # A job removes its own directory when it ends.
    assert_clean(lab, run, 30)


@SIGNALS
def test_a_signal_during_start_up(lab, start, mode, number, tmp_path):
    """Ansible's own worker can lose a signal just after its fork, so in transport mode none connects until all run."""
    count = "{{ ansible_play_batch | length }}"
    meet = f"cd {tmp_path}; touch {{{{ inventory_hostname }}}}; until [ $(ls | wc -l) = {count} ]; do sleep .01; done"
    wait = '{{ lookup("pipe", meet) }}' * (mode == "transport")
    run = start(HOLD % ("all", f"{wait}sleep 6001"), "-f100", "-e", json.dumps({"meet": meet}), mode=mode, env=ENV)
    during(run, lambda: broker(lab, run))
    run.send_signal(number)
    assert_clean(lab, run)


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("task", ["ping: ", "{ping: , debugger: never}"], ids=["pooled", "single-use"])
def test_a_signal_ends_a_worker_that_has_only_just_been_forked(start, tmp_path, core, name, task):
    """Under Ansible's own start of a worker, the signal is lost and the task runs."""
    (tmp_path / "early.py").write_text(f"""
import os, signal
from ansible.plugins.callback import CallbackBase
class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "aggregate", "early"
    def v2_playbook_on_start(self, playbook):
        os.register_at_fork(after_in_child=lambda: os.kill(os.getpid(), signal.{name}))
""")
    playbook = f"- {{hosts: infra1, gather_facts: false, tasks: [{task}]}}\n"
    result = start(playbook, env={"ANSIBLE_CALLBACK_PLUGINS": tmp_path}, core=core).finish()
    assert "dead state" in result.output and not result.calls, result.output


@SIGNALS
def test_a_signal_during_logins_tasks_and_transfers(lab, start, mode, number, tmp_path):
    playbook = """
        - hosts: working
          gather_facts: false
          tasks:
            - shell: sleep 7001 >/dev/null 2>&1 &
            - {command: sleep 7002, async: 600, poll: 0, vars: {ansible_become: false}}
        - hosts: cast
          gather_facts: false
          tasks:
            - direct:
                put: "{{ [pipe, 'upload'] if inventory_hostname == 'uploading' else [] }}"
                run: sleep 6001; touch /var/tmp/ended-{{ inventory_hostname }}
    """
    cast = inventory(
        lab,
        working=container("infra1-svc1", ansible_become=True, ansible_become_user="app"),
        unprivileged={"ansible_host": "10.213.0.12", "ansible_user": "deploy", "ansible_become": True},
        uploading=container("infra1-svc2", ansible_remote_tmp="$HOME/.ansible/tmp"),
        logging_in=container("infra1-svc3", container_user="app"),
        system_ssh={"ansible_host": "10.213.0.12", "hopstack_ssh_transport": "system"},
    )
    slow_login = changed(lab, "infra1-svc3", "echo exec sleep 6002 >>~app/.profile", "sed -i '$d' ~app/.profile")
    with slow_login, unfinished_file(tmp_path / "pipe") as pipe:
        run = start(playbook, "-e", f"pipe={pipe}", mode=mode, inventory=cast, env=ENV)
        during(run, lambda: len(sleepers(lab, 6001)) == 3 and sleepers(lab, 6002) and partial_files(lab))
        during(run, lambda: sleepers(lab, 7002))
        assert len(lab.leftovers()) > 5
        run.send_signal(number)
        try:
            wait_for(lambda: not [*lab.processes("hopstack-broker", str(run.dir)), *partial_files(lab)], 10)
            assert len(sleepers(lab, 6001)) == 3
            kill(sleepers(lab, 6001) + sleepers(lab, 6002))
            wait_for(lambda: not lab.processes("hopstack-agent", "sleep 600"), 10)
            lab.on("infra1-svc1", "rm /var/tmp/ended-working")
            lab.on("infra2", "rm /var/tmp/ended-unprivileged /var/tmp/ended-system_ssh")
            assert sleepers(lab, 7001) and sleepers(lab, 7002)
            [_of_the_job] = lab.leftovers()
        finally:
            kill(sleepers(lab, 7001) + sleepers(lab, 7002))
        assert_clean(lab, run, 30)


def test_an_interrupted_module_removes_its_own_files(lab, start):
    """`lineinfile` validates a file in the module's own directory. The other worker is idle."""
    playbook = """
        - hosts: infra1-svc1,infra2
          gather_facts: false
          tasks:
            - lineinfile: {path: /etc/hosts, line: new, validate: "sh -c 'sleep 6001' %s"}
              when: inventory_hostname != 'infra2'
    """
    run = start(playbook, "-e", "ansible_remote_tmp=/srv/interrupted")
    during(run, lambda: sleepers(lab, 6001))
    assert lab.on("infra1-svc1", "ls /srv/interrupted").startswith("ansible-moduletmp")
    run.send_signal(signal.SIGINT)
    run.finish()
    assert_clean(lab, run)
    lab.on("infra1-svc1", "rmdir /srv/interrupted")


@pytest.mark.parametrize(
    ("number", "survives"), [(signal.SIGINT, False), (signal.SIGKILL, True)], ids=["ctrl-c", "kill"]
)
def test_only_ctrl_c_ends_a_local_task_and_hangs_up_on_raw(lab, start, number, survives):
    playbook = """
        - hosts: localhost,infra1,infra1-svc1
          gather_facts: false
          strategy: hopstack.core.free
          tasks:
            - {command: sleep 6001, when: inventory_hostname == 'localhost'}
            - {raw: sleep 6001, when: inventory_hostname != 'localhost'}
    """
    run = start(playbook)
    during(run, lambda: len(sleepers(lab, 6001)) == 3)
    # Up to 2.18, stock Ansible's `ssh` and local tasks are in the group, and would not survive a SIGKILL to it.
    (os.kill if survives else os.killpg)(run.pid, number)
    wait_for(lambda: not lab.processes(f"{run.dir}/playbook.yml"), 30)
    if survives:
        # Another run has come and gone, so the broker has long known.
        start(HOLD % ("infra2", "true"), env=ENV).finish().check()
        assert len(sleepers(lab, 6001)) == 3
    else:
        # No hang-up gets past `su`, under OpenStack-Ansible's plugin either.
        wait_for(lambda: len(sleepers(lab, 6001)) == 1, 10)
        assert lab.on("infra1-svc1", "pgrep -cx sleep") == "1"
    assert_clean(lab, run)


def test_agents_end_when_the_controller_vanishes(lab, start):
    heartbeat = 5
    env = ENV | {"HOPSTACK_HEARTBEAT_TIMEOUT": heartbeat}
    runs = [start(HOLD % ("infra1-svc1", "sleep 6001"), mode=mode, env=env) for mode in ("hopstack", "transport")]
    during(runs[0], lambda: len(sleepers(lab, 6001)) == 2)
    with partitioned(lab, "10.213.0.11"):
        for run in runs:
            run.kill()
        assert_clean(lab, runs[0], 2 * heartbeat + 5)


def test_the_next_run_sweeps_after_killed_processes_and_spares_a_live_run(lab, start, mode):
    def directories():
        return {path for path in lab.leftovers() if path.startswith("/")}

    live = start(HOLD % ("infra1-svc1", "sleep 6002; ls -d ~/.ansible/tmp/ansible-tmp-*"), mode=mode, env=ENV)
    shared = ENV | {"TMPDIR": live.dir / "tmp"}
    during(live, lambda: sleepers(lab, 6002))
    in_use, ancestry = directories(), lab.processes("hopstack-agent")

    killed = start(HOLD % ("infra1-svc1", "sleep 6001"), mode=mode, env=shared)
    [task] = during(killed, lambda: sleepers(lab, 6001))
    with frozen([killed.pid, *lab.processes(str(killed.dir))]):
        kill([agents(task)[-1], *lab.processes(f" {killed.pid} /"), *lab.processes(str(killed.dir))])
    assert len(in_use) == 2 and len(directories()) >= 4

    start(HOLD % ("infra1-svc1", "true"), mode=mode, env=shared).finish().check()
    wait_for(lambda: len(directories() - in_use) == 1, 5)

    # The killed agent's directory was still in use.
    kill([task])
    wait_for(lambda: len(lab.processes("hopstack-agent")) == len(ancestry), 30)
    start(HOLD % ("infra1-svc1", "true"), mode=mode, env=shared).finish().check()
    wait_for(lambda: directories() == in_use, 5)
    kill(sleepers(lab, 6002))
    live.finish().check()
    assert_clean(lab, live)
