"""The pool's memory stays near that of stock Ansible's forks."""

import re

import pytest
from harness import ROOT
from harness.pool import EVERY_CORE, LOCAL, counts, write

from benches.measure import Job, measure


@pytest.mark.parametrize("core", EVERY_CORE)
def test_a_worker_that_has_grown_is_replaced(play, tmp_path, core):
    files = {
        "filter_plugins/hoard.py": """
            kept = []
            class FilterModule:
                filters = lambda self: {"hoard": lambda size: kept.append(b"x" * size) or len(kept)}
            """,
        "play.yml": """
            - hosts: all
              gather_facts: false
              vars: {size: 40000000}
              tasks: [debug: {msg: "kept {{ size | hoard }}"}]
            """,
    }
    options = {"inventory": LOCAL, "env": {"HOPSTACK_SAFE_PLUGINS": "hoard"}, "core": core, "modules": False}
    result = play(write(tmp_path, files), "-vvv", "-f1", **options)
    assert re.findall(r'"kept (\d)"', result.output) == ["1", "2", "1", "2"]


@pytest.mark.parametrize("core", EVERY_CORE)
def test_a_large_result_reaches_the_next_task_by_a_new_fork(play, core):
    playbook = """
        - hosts: h1
          gather_facts: false
          tasks:
            - {set_fact: {large: "{{ 'x' * 12000000 }}"}, no_log: true}
            - assert: {that: large | length == 12000000}
            - debug:
        """
    assert counts(play(playbook, "-vvv", inventory=LOCAL, core=core, modules=False)) == (3, 2)


def registers(tasks):
    lines = (f"  - {{shell: seq -f %0100g 5000, register: r{number % 2}}}\n" for number in range(tasks))
    return "- hosts: all\n  gather_facts: false\n  tasks:\n" + "".join(lines)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("playbook", "inventory"),
    [
        (registers(12), LOCAL.replace("1:4", "1:10")),
        (registers(120), LOCAL.replace("1:4", "1:10")),
        (registers(12), LOCAL.replace("1:4", "1:100")),
        (ROOT / "benches/workloads/hostvars.yml", ROOT / "benches/workloads/hostvars-inventory"),
    ],
    ids=["registers", "ten times as long", "ten times the hosts", "hostvars"],
)
def test_the_peak_is_within_one_and_a_half_times_stocks(lab, tmp_path, playbook, inventory):
    """Of all processes on the controller, with the broker and local agents."""
    if isinstance(playbook, str):
        playbook = write(tmp_path, {"play.yml": playbook, "hosts": inventory})
        inventory = tmp_path / "hosts"
    jobs = [Job(playbook, [], mode, "2.19", {"INVENTORY": inventory}) for mode in ("stock", "hopstack")]
    stock, ours = (measure(lab, job, modules=False).megabytes for job in jobs)
    print(f"stock {stock:.0f} MB, hopstack {ours:.0f} MB")
    assert ours <= 1.5 * stock
