"""The playbooks of tests/cases, which assert for themselves."""

import pytest
from harness import CASES, CORES, PINNED_CORES

ALWAYS_BOTH_MODES = True
PLAYBOOKS = sorted(CASES.glob("*.yml"))


@pytest.mark.parametrize("playbook", PLAYBOOKS, ids=lambda path: path.stem)
def test_case(play, mode, playbook):
    fallbacks = ["async"] if playbook.stem == "async" else []
    play(playbook, mode=mode, fallbacks=fallbacks, modules=playbook.stem != "real-cycle")


@pytest.mark.parametrize("core", [core for core in (*CORES, *PINNED_CORES) if core != "2.19"])
def test_every_case_in_one_run(play, core):
    result = play(*PLAYBOOKS, core=core, fallbacks=["async"], timeout=300)
    assert sum(call.fast for call in result.modules) >= 0.95 * len(result.modules)
    assert "hopstack runs without" not in result.output


@pytest.mark.parametrize("core", [*CORES, *PINNED_CORES])
def test_transport_mode_on_every_version(play, core):
    """2.19.0 itself sends a result twice, and hangs, if it ends a worker that has not left `send_task_result`."""
    waits_for_workers = {"ANSIBLE_WORKER_SHUTDOWN_POLL_COUNT": 300}
    play(CASES / "osa-inventory.yml", CASES / "sudo-password.yml", mode="transport", core=core, env=waits_for_workers)


@pytest.mark.parametrize("core", [*CORES, *PINNED_CORES])
def test_a_reset_reaches_the_container_on_every_version(play, core):
    playbook = """
        - hosts: infra1-svc1
          gather_facts: false
          tasks:
            - {shell: &agent ps -o ppid= $PPID, register: before}
            - meta: reset_connection
            - {shell: *agent, register: after, failed_when: after.stdout == before.stdout}
    """
    play(playbook, core=core)
