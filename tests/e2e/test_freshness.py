"""A task sees the machine as the tasks before it left it, and its neighbours keep their agents."""

from contextlib import closing

import pytest
from fixtures import FIXTURES, UNFINISHED, record, same_as_stock
from harness import NEWEST, OLDEST, Lab, Player, wait_for
from harness.scenes import tasks


@pytest.mark.needs_bash
def test_changes_to_the_machine(player):
    ours = same_as_stock(player, FIXTURES / "freshness.yml", fallbacks=[UNFINISHED, "is a wrapper"])
    slow = [call.task for call in ours.run.modules if not call.fast]
    assert slow == [*["Interpreter"] * 3, "Fails once sudoers wants a password"]
    seen = [row["result"]["value"] for row in ours.rows if row["task"].startswith("After a change")]
    assert [view["versions"] for view in seen[:3]] == [[None, None], [1, None], [22, 1]]
    assert len(seen[3]["groups"]) == len(seen[2]["groups"]) + 1
    assert (seen[4]["files"], seen[6]["variable"], seen[7]["node"]) == (777, "yes", "renamed")
    assert ours.values("Login") == [None, "yes"]
    assert ours.values("Interpreter") == [[0, "/usr/bin/python3"], [1, "/usr/bin/python3"], [0, "/srv/fresh/python"]]


def test_a_container_comes_and_goes(player, lab, mode):
    try:
        ours = record(player, FIXTURES / "lifecycle.yml", mode=mode, fallbacks=UNFINISHED)
    finally:
        lab.on("infra2", "lxc-stop -k -n newcomer; rm -rf /var/lib/lxc/newcomer")
    assert all(call.fast or call.task.startswith(("Fails", "wait_for_connection")) for call in ours.run.modules)
    names, visited, agents = zip(*ours.values("Visit"), strict=True)
    assert set(names) == {"newcomer"}
    assert visited == (False, True, True, True, True, False)
    assert agents[0] == agents[1]
    assert len(set(agents)) == 5
    neighbours = [(row["host"], row["result"]["value"]) for row in ours.rows if row["task"] == "Neighbours"]
    assert sorted(neighbours[:2]) == sorted(neighbours[2:])


@pytest.mark.slow
def test_reboot(lab, mode):
    playbook = """
        - hosts: hosts
          gather_facts: false
          tasks:
            - &look {snippet: {value: "[os.getppid(), open('/proc/1/stat').read().split()[21]]"}, register: before}
            - {reboot: {reboot_timeout: 200}, when: inventory_hostname == 'infra2'}
            - {<<: *look, register: after}
            - assert: {that: "(before.value == after.value) == (inventory_hostname == 'infra1')"}
    """
    own = Lab(f"{lab.name}-reboot")

    def plug_in_until_finished():
        # A host comes back with a new interface, which is not on the lab's bridge.
        own.on("localhost", "ip link set infra2 master br-lab up", check=False)
        return run.poll() is not None

    try:
        own.up(2, 0)
        with closing(Player(own)) as player:
            run = player.start(playbook, mode=mode, env={"ANSIBLE_LIBRARY": FIXTURES / "library"})
            wait_for(plug_in_until_finished, 300)
            run.finish().check(fallbacks=UNFINISHED)
    finally:
        own.down()


@pytest.mark.parametrize("core", [OLDEST, "2.19", NEWEST])
def test_only_ansibles_own_modules_are_believed_to_have_changed_nothing(player, tmp_path, core):
    """Up to 2.18, a module from a playbook's library has a name like theirs."""
    checks = {}
    for task in ("stat: {path: /}", "snippet: {value: '1'}"):
        log = tmp_path / task[:4]
        record(player, tasks("infra1", f"- {task}\n- ping:"), core=core, env={"HOPSTACK_BROKER_LOG": log})
        checks[task[:4]] = log.read_text().count("a new login is the same")
    assert checks == {"stat": 0, "snip": 1}
