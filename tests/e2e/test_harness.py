"""The harness notices what the other tests count on it to notice."""

import json
import shutil
import signal
from pathlib import Path

import pytest
from harness import ROOT, wait_for

from benches.measure import Job, measure


@pytest.mark.parametrize("name", ["infra1", "infra2-svc3", "aio1"])
def test_leftovers_are_found(lab, name):
    before = set(lab.leftovers())
    assert lab.on(name, "hostname") == name
    pid = lab.on(name, "touch /tmp/hopstack-x; bash -c 'exec -a hopstack-agent sleep 60' >/dev/null 2>&1 & echo $!")
    try:
        wait_for(lambda: len(set(lab.leftovers()) - before) == 2)
    finally:
        lab.on(name, f"rm /tmp/hopstack-x; kill {pid}")
    wait_for(lambda: set(lab.leftovers()) <= before)


def test_a_run_is_ansible_playbook_itself(start):
    playbook = """
        - hosts: localhost
          gather_facts: false
          tasks: [wait_for_connection: {delay: 60}]
    """
    run = start(playbook, mode="stock")
    wait_for(lambda: "TASK" in run.output, 60)
    assert Path(f"/proc/{run.pid}/comm").read_text().startswith("ansible-playboo")
    run.send_signal(signal.SIGTERM)
    assert run.finish().rc != 0


def test_attach_reaches_containers_and_hosts(play, tmp_path):
    playbook = """
        - hosts: infra1, infra2-svc1
          gather_facts: false
          tasks:
            - copy: {content: "{{ inventory_hostname }}", dest: /tmp/attached}
            - fetch: {src: /tmp/attached, dest: "{{ back }}/{{ inventory_hostname }}", flat: true}
            - shell: rm /tmp/attached; hostname
              register: own
              failed_when: own.stdout != inventory_hostname
            - command: id -un
              become: true
              become_user: app
              delegate_to: infra1-svc2
              register: user
              failed_when: user.stdout != 'app'
    """
    play(playbook, "-e", f"back={tmp_path}/back", mode="attach")
    fetched = {path.name: path.read_text() for path in (tmp_path / "back").iterdir()}
    assert fetched == {"infra1": "infra1", "infra2-svc1": "infra2-svc1"}


def test_measure_counts_the_controller_and_not_the_targets(lab, tmp_path):
    burn = "import time\nheld = b'x' * 400_000_000\nwhile time.process_time() < 5:\n    pass\n"

    def burning_on(host):
        task = {"command": {"cmd": "/usr/bin/python3", "stdin": burn}}
        (tmp_path / "burn.yml").write_text(json.dumps([{"hosts": host, "gather_facts": False, "tasks": [task]}]))
        return measure(lab, Job(tmp_path / "burn.yml", [], "stock", "2.19", {}))

    here, there = burning_on("localhost"), burning_on("infra1")
    assert there.cpu < here.cpu - 2.5 and here.cpu > 5
    assert 0 < there.megabytes < 400 < here.megabytes
    assert (here.changed, there.changed) == (1, 1)


def test_conformance_swaps_our_strategies_in(play, tmp_path):
    names = ["linear", "free", "host_pinned", "ansible.builtin.linear"]
    plays = [
        {"hosts": "infra1", "gather_facts": False, "strategy": name, "tasks": [{"name": name, "ping": None}]}
        for name in names
    ]
    shutil.copy(ROOT / "tests/conformance/swap_strategy.py", tmp_path)
    result = play(json.dumps(plays, indent=1), env={"ANSIBLE_CALLBACK_PLUGINS": tmp_path})
    assert [call.task for call in result.modules] == names
