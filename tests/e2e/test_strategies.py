"""The three strategies, alone and among Ansible's own, and the connections that they leave alone."""

import json
import os
import re
import subprocess

import pytest
from fixtures import FIXTURES, record, same_as_stock
from harness import CORES, NEWEST, OLDEST, read_calls, venv
from harness.programs import Programs

# infra1's first task ends only when infra2 has got to its second, which `linear` would never let it.
OVERTAKING = """
    - hosts: hosts
      gather_facts: false
      strategy: {strategy}
      tasks:
        - wait_for: {{path: "{gate}", timeout: 100}}
          delegate_to: localhost
          when: inventory_hostname == 'infra1'
        - {{copy: {{content: open, dest: "{gate}"}}, delegate_to: localhost, when: inventory_hostname == 'infra2'}}
        - {{name: {strategy}, command: hostname}}
"""
STEPS = """
    - hosts: hosts
      gather_facts: false
      strategy: {strategy}
      serial: {serial}
      tasks:
        - {{name: {name}, command: hostname, notify: Handler}}
        - {{name: {name}, command: hostname}}
      handlers: [{{name: Handler, ping: }}]
"""


def hosts_in_order(run, task):
    return [row["result"]["stdout"] for row in run.rows if row["task"] == task]


def test_strategies_mix_in_one_run(player, tmp_path):
    playbook = "".join(
        [
            STEPS.format(name="serial", strategy="hopstack.core.linear", serial=1),
            OVERTAKING.format(strategy="hopstack.core.free", gate=tmp_path / "free"),
            STEPS.format(name="builtin", strategy="ansible.builtin.linear", serial=2),
            OVERTAKING.format(strategy="hopstack.core.host_pinned", gate=tmp_path / "pinned"),
        ]
    )
    ours = record(player, playbook)
    assert hosts_in_order(ours, "serial") == ["infra1", "infra1", "infra2", "infra2"]
    assert sorted(hosts_in_order(ours, "builtin")) == ["infra1", "infra1", "infra2", "infra2"]
    assert sum(row["task"] == "Handler" for row in ours.rows) == 4
    tasks = [call.task for call in ours.run.modules]
    names = "serial", "hopstack.core.free", "builtin", "hopstack.core.host_pinned"
    assert [tasks.count(name) for name in names] == [4, 2, 0, 2]


@pytest.mark.parametrize("core", CORES)
def test_callbacks_take_each_strategy_for_the_builtin_one(play, core):
    def output(prefix, callback, strategy):
        tasks = [{"name": name, "ping": None} for name in ("First", "Second")]
        plays = [{"hosts": "hosts", "gather_facts": False, "strategy": prefix + strategy, "tasks": tasks}]
        env = {"ANSIBLE_STDOUT_CALLBACK": callback, "ANSIBLE_DEPRECATION_WARNINGS": "false"}
        mode = "hopstack" if prefix else "stock"
        return play(json.dumps(plays, indent=1), "--forks=2", mode=mode, core=core, env=env).output

    # The JSON has one entry for each task where hosts move in step, and else one for each host too.
    for strategy, entries in (("linear", 2), ("free", 4)):
        for prefix in ("", "hopstack.core."):
            assert output(prefix, "ansible.posix.json", strategy).count('"task": {') == entries
    # Where they do not, a task's banner comes with its results, and never with none.
    for strategy in ("free", "host_pinned"):
        sections = output("hopstack.core.", "default", strategy).split("TASK [")[1:]
        assert len(sections) >= 2 and all("ok: [" in section for section in sections)


def test_host_pinned_finishes_a_host_before_the_next(player):
    ours = record(player, STEPS.format(name="step", strategy="hopstack.core.host_pinned", serial=2), "--forks=1")
    assert hosts_in_order(ours, "step") == ["infra1", "infra1", "infra2", "infra2"]


def test_the_transport_under_builtin_strategies(player):
    names = "linear", "free", "host_pinned"
    playbook = "".join(STEPS.format(name=name, strategy=name, serial=2) for name in names)
    ours = record(player, playbook.replace("hosts: hosts", "hosts: infra1-svc1"), mode="transport")
    assert [hosts_in_order(ours, name) for name in names] == [["infra1-svc1"] * 2] * 3
    assert len(ours.run.modules) == 9
    assert "WARNING" not in ours.run.output


def test_ad_hoc(lab, tmp_path):
    log = tmp_path / "calls"
    output = Programs(lab, tmp_path).output("ansible", "infra1-svc1", "-a", "hostname", env={"HOPSTACK_CALL_LOG": log})
    assert output.splitlines()[-1] == "infra1-svc1"
    assert [call.fast for call in read_calls(log) if call.kind == "module"] == [True]


def test_other_connections_and_shells_are_left_alone(player, lab):
    inventory = f"""
        ours ansible_host=10.213.0.11
        exotic ansible_host=10.213.0.12 ansible_shell_type=exotic
        switch ansible_connection=device
        windows ansible_connection=device ansible_shell_type=powershell
        [all:vars]
        ansible_user=root
        ansible_ssh_private_key_file={lab.key}
        ansible_python_interpreter=/usr/bin/python3
    """
    playbook = FIXTURES / "foreign.yml"
    modes = "transport", "hopstack"
    ours = same_as_stock(player, playbook, inventory=inventory, modes=modes, fallbacks="the shell type is exotic")
    assert "powershell" in ours.every("Raw")["windows"]["stdout"]
    assert ours.every("Module")["switch"]["answered_by"] == "device"
    assert {call.host for call in ours.run.calls if call.kind != "declined"} == {"ours"}


@pytest.mark.parametrize("core", CORES)
def test_callbacks_see_the_connections_name_as_under_stock(play, tmp_path, core):
    (tmp_path / "names.py").write_text(
        "from ansible.plugins.callback import CallbackBase\n"
        "class CallbackModule(CallbackBase):\n"
        "    CALLBACK_VERSION, CALLBACK_TYPE = 2.0, 'aggregate'\n"
        "    def v2_runner_on_ok(self, result): print('NAME', result._task.connection, flush=True)\n"
    )
    names = [prefix + name for name in ("local", "ssh") for prefix in ("", "ansible.legacy.", "ansible.builtin.")]
    tasks = [{"ping": None, "vars": {"ansible_connection": name}} for name in names]
    # These need no container, since `debug` does not connect.
    tasks += [{"debug": None, "connection": name} for name in ("podman", "containers.podman.podman")]
    playbook = json.dumps([{"hosts": "infra1", "gather_facts": False, "tasks": tasks}], indent=1)
    env = {"ANSIBLE_CALLBACK_PLUGINS": tmp_path}
    stock, ours = (
        re.findall(r"NAME (\S+)", play(playbook, mode=mode, core=core, env=env).output)
        for mode in ("stock", "hopstack")
    )
    assert ours == stock and len(ours) == len(tasks)


WITH_A_TERMINAL = {
    OLDEST: "- shell: true </dev/tty",
    NEWEST: """
        - {shell: "! true </dev/tty"}
        - shell: true </dev/tty
          failed_when: _task.result.rc != 0 or ansible_connection != 'local'
          vars: {ansible_worker_session_isolation: "no"}
        - {shell: "! true </dev/tty"}
    """,
}


@pytest.mark.parametrize(("core", "fast"), [(OLDEST, [False]), (NEWEST, [True, False, True])])
@pytest.mark.parametrize("strategy", ["linear", "hopstack.core.linear"])
def test_a_local_task_has_the_terminal_where_stock_gives_it(lab, tmp_path, strategy, core, fast):
    (tmp_path / "tasks.yml").write_text(WITH_A_TERMINAL[core])
    (tmp_path / "play.yml").write_text("""
        - hosts: here
          connection: local
          gather_facts: false
          vars: {hopstack_via: ignored, ansible_python_interpreter: /usr/bin/python3}
          tasks: [import_tasks: tasks.yml]
    """)
    log = tmp_path / "calls"
    env = {**os.environ, "ANSIBLE_STRATEGY": strategy, "HOPSTACK_CALL_LOG": str(log), "LC_ALL": "C.UTF-8"}
    argv = [
        "setsid",
        "--ctty",
        "--wait",
        *lab.argv("run", venv(core) / "bin/ansible-playbook", "-ihere,", tmp_path / "play.yml"),
    ]
    ours, theirs = os.openpty()
    with open(ours, "rb"), open(theirs, "rb") as terminal:
        run = subprocess.run(argv, stdin=terminal, capture_output=True, text=True, env=env, timeout=120, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    if strategy != "linear":
        assert [call.fast for call in read_calls(log)] == fast
