"""The callback `hopstack.core.profile`, and what `-vvv` says."""

import json
import re
import time

import pytest
from harness import CORES, NEWEST, OLDEST
from harness.programs import Programs

PLAYBOOK = """
- hosts: infra1:infra1-svc1
  gather_facts: false
  tasks:
    - {name: Nap, ansible.builtin.shell: "sleep 1 # hunter2"}
    - {name: Stock, ansible.builtin.ping: {data: hunter2}, vars: {hopstack_enabled: false}}
    - {name: Skip, ansible.builtin.ping: {}, when: false}
"""
SPLIT = """
- name: Site <b>
  hosts: infra1
  gather_facts: false
  roles: [counting]
  tasks:
    - pause: {seconds: 1}
    - {command: echo, register: said, until: said.attempts | default(0) == 2, delay: 1}
    - debug: {msg: "{{ lookup('pipe', 'sleep 1') }} hunter2"}
"""
WAVES = """
- hosts: all_containers
  gather_facts: false
  tasks: [command: sleep 2, command: sleep 2]
"""
COUNTING = "class FilterModule:\n    def filters(self):\n        return {'counted': len}\n"
TRANSPORT = {"ANSIBLE_STRATEGY": None, "ANSIBLE_TRANSPORT": "hopstack.core.ssh"}
PROFILE = {"ANSIBLE_CALLBACKS_ENABLED": "hopstack.core.profile", "HOPSTACK_PROFILE_TRACE": "trace.json"}


def seconds_by_name(summary, indent):
    found = re.findall(rf"^ {{{indent}}}([a-z-]+) +([\d.]+) s", summary, re.MULTILINE)
    return {name: float(value) for name, value in found}


def length(summary):
    return float(re.search(r"Where ([\d.]+) s", summary)[1])


@pytest.mark.parametrize(
    ("core", "engine"),
    [(core, TRANSPORT if core == "2.19" else {}) for core in CORES],
)
def test_summary_and_trace(lab, tmp_path, core, engine):
    programs = Programs(lab, tmp_path)
    output = programs.output("ansible-playbook", programs.write("play.yml", PLAYBOOK), core=core, env=PROFILE | engine)
    summary, trace = output.partition("HOPSTACK PROFILE")[2], (tmp_path / "trace.json").read_text()
    assert "hunter2" not in summary + trace

    seconds = seconds_by_name(summary, 2)
    assert list(seconds) == ["controller", "connecting", "network", "module"]
    assert sum(seconds.values()) == pytest.approx(length(summary), abs=0.03)
    assert seconds["module"] >= 0.99
    assert seconds["connecting"] > 0
    slowest = {name: float(value) for value, name in re.findall(r"([\d.]+) s  (\w+) \(infra1", summary)}
    assert list(slowest.values()) == sorted(slowest.values(), reverse=True)
    assert slowest["Nap"] >= 1
    assert (
        "Fast path: 2 of 4 module calls.\nFallback: hopstack_enabled is false\n  Stock (infra1, infra1-svc1)" in summary
    )

    events = json.loads(trace)["traceEvents"]
    tracks = {event["args"]["name"]: event["tid"] for event in events if event["name"] == "thread_name"}
    assert set(tracks) == {"infra1", "infra1-svc1"}
    for track in tracks.values():
        own = [event for event in events if event["ph"] == "X" and event["tid"] == track]
        nap, *others = (event for event in own if event["cat"] == "task")
        assert [task["name"] for task in (nap, *others)] == ["Nap", "Stock", "Skip"]
        module = next(event for event in own if event["name"] == "module" and event["dur"] >= 1e6)
        assert nap["ts"] <= module["ts"] <= module["ts"] + module["dur"] <= nap["ts"] + nap["dur"]


@pytest.mark.parametrize(("core", "engine"), [(core, {}) for core in CORES] + [("2.19", TRANSPORT)])
def test_the_controllers_share_the_totals_and_the_page(programs, tmp_path, core, engine):
    programs.write("roles/counting/filter_plugins/counting.py", COUNTING)
    programs.write("roles/counting/tasks/main.yml", "- debug: {msg: \"{{ 'ab' | counted }}\"}\n" * 2)
    env, began = PROFILE | engine | {"HOPSTACK_PROFILE_HTML": "run.html"}, time.time()
    output = programs.output("ansible-playbook", programs.write("play.yml", SPLIT), core=core, env=env)
    summary, page = output.partition("HOPSTACK PROFILE")[2], (tmp_path / "run.html").read_text()

    parts = seconds_by_name(summary, 4)
    assert list(parts) == ["start-up", "variables", "templating", "results", "waiting", "other"]
    assert sum(parts.values()) == pytest.approx(seconds_by_name(summary, 2)["controller"], abs=0.04)
    assert length(summary) < time.time() - began
    assert parts["waiting"] >= 1.99 and parts["templating"] >= 0.99 and parts["start-up"] > 0.2, summary
    for row in ("5 tasks +5 runs  Site <b>", "2 tasks +2 runs  counting", "3 tasks +3 runs  debug"):
        assert re.search(f"% +{row}$", summary, re.MULTILINE), summary
    # Transport mode forks for every task.
    assert bool(re.search(r"throwaway process, because of:\n +2 runs  \S*counted\n", summary)) != bool(engine), summary
    assert "<th>Site &lt;b&gt;</th>" in page
    assert "hunter2" not in summary + page


def test_more_forks_gain_about_what_the_advice_says(play):
    before = play(WAVES, "--forks=2", env=PROFILE).output
    stake, forks = re.search(r"at stake:\n +([\d.]+) s +\d+%  Set forks = (\d+)", before).groups()
    after = play(WAVES, f"--forks={forks}", env=PROFILE).output
    assert "Set forks" not in after

    def playing(output):
        return length(output) - seconds_by_name(output, 4)["start-up"]

    assert playing(before) - playing(after) == pytest.approx(float(stake), rel=0.35)


def test_advice_on_facts_a_loop_and_a_fallback(programs):
    """Modules of the same names take the place of the real ones, so that each costs enough on any machine."""
    module = """#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule
import time
time.sleep(0.3)
print('{"ansible_facts": {"slow": true}}')
raise SystemExit
"""
    for name in ("setup", "apt"):
        programs.write(f"library/{name}.py", module)
    playbook = """
        - hosts: infra1
        - hosts: infra1
        - hosts: infra1
          tasks:
            - {name: Install, apt: {name: "{{ item }}"}, loop: [a, b, c]}
            - {name: Others, apt: {name: "{{ item }}"}, loop: [a, b, c], environment: {OWN: "{{ item }}"}}
            - block: [command: sleep 0.5, command: sleep 0.5, command: sleep 0.5]
              vars: {hopstack_enabled: false}
            - {ping: , loop: [1, 2]}
        """
    output = programs.output("ansible-playbook", programs.write("play.yml", playbook), env=PROFILE)
    advice = output.partition("with the time at stake:")[2]
    assert "Set gathering = smart" in advice and "gathered again 2 times" in advice, output
    stake = re.search(r"([\d.]+) s .* Remove hopstack_enabled: false.* 3 calls left the fast path", advice)
    assert stake and float(stake[1]) <= 0.75, output
    assert 'whole list to `name` in the task "Install"' in advice and "Others" not in advice, output


def test_own_call_log_unwritable_trace_and_verbose_route(play, tmp_path):
    log = tmp_path / "calls.jsonl"
    log.write_text('{"from": "an earlier run"}\n')
    env = PROFILE | {"HOPSTACK_CALL_LOG": log, "HOPSTACK_PROFILE_TRACE": tmp_path / "missing/trace.json"}
    playbook = "- hosts: infra1-svc1\n  gather_facts: false\n  tasks: [ping: {}]\n"
    output = play(playbook, "-vvv", env=env, modules=False).output
    assert "Fast path: 1 of 1 module calls." in output
    assert "cannot write the trace" in output
    assert log.read_text().startswith('{"from": "an earlier run"}\n{"host": "infra1-svc1"')
    routes = [line for line in output.splitlines() if "hopstack route" in line]
    assert routes == ["<infra1-svc1> hopstack route: ssh root@10.213.0.11 -> lxc root@infra1-svc1"]


def test_empty_settings_name_no_file_and_the_profiles_log_is_no_variable_of_a_task(play):
    env = PROFILE | {"HOPSTACK_CALL_LOG": "", "HOPSTACK_PROFILE_TRACE": ""}
    playbook = """
        - hosts: localhost
          gather_facts: false
          tasks: [shell: test -z "$HOPSTACK_CALL_LOG"]
        """
    output = play(playbook, env=env, modules=False).output
    assert "Fast path: 1 of 1 module calls." in output
    assert "cannot write" not in output and "Trace:" not in output


def test_a_call_log_that_cannot_be_written_costs_no_result(play, tmp_path):
    playbook = "- hosts: infra1-svc1\n  gather_facts: false\n  tasks: [ping: {}]\n"
    output = play(playbook, "-v", env={"HOPSTACK_CALL_LOG": tmp_path}, modules=False).output
    assert '"ping": "pong"' in output
    assert "hopstack cannot write the call_log" in output


@pytest.mark.parametrize("core", [OLDEST, NEWEST])
def test_a_relative_path_in_ansible_cfg_starts_from_that_file(play, tmp_path, core):
    (tmp_path / "ansible.cfg").write_text("[hopstack]\nprofile_trace = trace.json\n")
    playbook = "- hosts: infra1-svc1\n  gather_facts: false\n  tasks: [ping: {}]\n"
    env = {"ANSIBLE_CALLBACKS_ENABLED": "hopstack.core.profile", "ANSIBLE_CONFIG": tmp_path / "ansible.cfg"}
    play(playbook, env=env, core=core)
    assert json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
