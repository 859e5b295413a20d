"""Transfers that are cut, that never end, or that crawl."""

import os
import re
import sys
from pathlib import Path

import pytest
from harness.faults import (
    CUT_SHORT,
    ENV,
    FILES,
    agents,
    broker,
    changed,
    container,
    during,
    failures,
    filled_files,
    inventory,
    kill,
    partial_files,
    sleepers,
    sshd_session,
    unfinished_file,
)


def figure(pid, file, name):
    return int(re.search(rf"{name}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text())[1])


@pytest.mark.parametrize("victim", ["sshd", "broker", "agent"])
def test_a_cut_transfer_keeps_the_good_file(lab, start, tmp_path, victim):
    playbook = """
        - hosts: cast
          gather_facts: false
          tasks:
            - direct: {put: "{{ put | d([]) }}", fetch: "{{ fetch | d([]) }}", run: "{{ run | d('') }}"}
              ignore_unreachable: true
              ignore_errors: true
            - shell: test "$(cat /root/good)" = good
    """
    good = tmp_path / "fetched/good"
    good.parent.mkdir()
    good.write_text("good")
    cast = inventory(
        lab,
        up=container("infra1-svc1", put=f'["{tmp_path}/pipe", "/root/good"]'),
        down=container("infra1-svc1", fetch=f'["/root/pipe", "{good}"]'),
        source=container("infra1-svc1", run="exec 1<>/root/pipe; echo the first part; sleep 6001"),
    )

    def is_fetching():
        return any(file.startswith(str(good.parent)) for file in filled_files(broker(lab, run)))

    # With a writer from the start, the pipe does not end before its first part.
    pipe = "echo good >/root/good; mkfifo /root/pipe; sleep 6002 3<>/root/pipe >/dev/null 2>&1 &"
    with changed(lab, "infra1-svc1", pipe, "rm /root/good /root/pipe"), unfinished_file(tmp_path / "pipe"):
        try:
            run = start(playbook, inventory=cast, env=ENV)
            [task] = during(run, lambda: sleepers(lab, 6001))
            during(run, lambda: partial_files(lab) and is_fetching())
            kill([{"sshd": sshd_session(task), "broker": broker(lab, run), "agent": agents(task)[-1]}[victim]])
            assert len(failures(run.finish().check(fallbacks=CUT_SHORT).output)) == 3
        finally:
            kill(sleepers(lab, 6001) + sleepers(lab, 6002))
    assert list(good.parent.iterdir()) == [good] and good.read_text() == "good"
    if victim == "agent":
        # Its command outlived it and kept its directories, which are now the next agent's to remove.
        again = """
            - hosts: up
              gather_facts: false
              tasks:
                - ping:
        """
        start(again, inventory=cast, env=ENV).finish().check()
    lab.wait_until_clean(5, lambda: partial_files(lab))


def test_bulk_transfers_and_a_stalled_one_starve_no_other_task(lab, start, tmp_path):
    playbook = """
        - hosts: cast
          gather_facts: false
          strategy: hopstack.core.free
          tasks:
            - direct: {put: "{{ put | d([]) }}", fetch: "{{ fetch | d([]) }}", run: "{{ run | d('') }}"}
              when: inventory_hostname != 'small'
            - {ping: , loop: "{{ range(5000) | list }}"}
    """
    cast = inventory(
        lab,
        up=container("infra1-svc1", put='["/dev/zero", "/dev/null"]'),
        down=container("infra1-svc1", fetch='["/dev/zero", "/dev/null"]'),
        stalled=container("infra1-svc1", fetch=f'["/dev/zero", "{tmp_path}/pipe"]'),
        marker=container("infra1-svc1", run="sleep 6001"),
        small=container("infra1-svc1"),
    )
    with unfinished_file(tmp_path / "pipe"):
        run = start(playbook, inventory=cast, env=ENV)
        [task] = during(run, lambda: sleepers(lab, 6001))
        relays, ours = agents(task), broker(lab, run)
        during(run, lambda: run.calls and min(figure(ours, "io", name) for name in ("rchar", "wchar")) > 64 << 20)
        before = len(run.calls)
        calls = during(run, lambda: run.calls[before + 20 :] and run.calls[before:])
        assert all(call.host == "small" and call.fast and call.seconds < 3 for call in calls), calls
        assert figure(ours, "status", "VmHWM") < 100_000
        assert all(figure(relay, "status", "VmHWM") < 60_000 for relay in relays)
        run.kill()
        # As under stock Ansible, the marker's command outlives the controller, and its agent waits for it.
        kill([task])
        lab.wait_until_clean(10)


@pytest.mark.slow
def test_large_files_and_output_with_become_in_a_container(lab, play, tmp_path):
    """With become, `fetch` reads the file as a module's output. The last task checks the agent's peak size."""
    playbook = """
        - hosts: infra1-svc1
          gather_facts: false
          become: true
          vars: {container_user: deploy}
          tasks:
            - copy: {src: "{{ blob }}", dest: /root/blob}
            - fetch: {src: /root/blob, dest: "{{ blob }}.back", flat: true}
            - {raw: "awk '/VmHWM/ { exit $2 > 60000 }' /proc/$PPID/status"}
    """
    blob = tmp_path / "blob"
    with blob.open("wb") as file:
        file.writelines(os.urandom(1 << 20) for _ in range(1024))
    with changed(lab, "infra1-svc1", "", "rm -f /root/blob"):
        play(playbook, "-e", f"blob={blob}", timeout=600)
    assert blob.with_suffix(".back").stat().st_size == 1 << 30


@pytest.mark.slow
def test_a_slow_line_is_not_taken_for_a_silent_one(lab, play):
    playbook = """
        - hosts: infra1
          gather_facts: false
          tasks:
            - {command: {cmd: wc -c, stdin: "{{ 'x' * 2499999 }}"}, register: n, failed_when: n.stdout != '2500000'}
    """
    proxy = f"-o 'ProxyCommand={sys.executable} {FILES}/slow_line.py %h %p'"
    [call] = play(playbook, env={"HOPSTACK_HEARTBEAT_TIMEOUT": 6, "ANSIBLE_SSH_COMMON_ARGS": proxy}).modules
    assert call.seconds > 6
