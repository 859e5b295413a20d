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


def peak(lab, mode, playbook, inventory):
    """Of all processes on the controller, with the broker and local agents."""
    megabytes = measure(lab, Job(playbook, [], mode, "2.19", {"INVENTORY": inventory}), modules=False).megabytes
    print(f"{mode}: {megabytes:.0f} MB")
    return megabytes


@pytest.mark.slow
@pytest.mark.parametrize(("hosts", "tasks"), [(10, 120), (100, 12)])
def test_large_results_take_at_most_one_and_a_half_times_stocks_memory(lab, tmp_path, hosts, tasks):
    """Stock Ansible runs only the start of the play. Its peak can only be higher for the whole."""
    files = {"play.yml": registers(tasks), "start.yml": registers(200 // hosts)}
    write(tmp_path, {**files, "hosts": LOCAL.replace("1:4", f"1:{hosts}")})
    stock = peak(lab, "stock", tmp_path / "start.yml", tmp_path / "hosts")
    assert peak(lab, "hopstack", tmp_path / "play.yml", tmp_path / "hosts") <= 1.5 * stock


@pytest.mark.slow
def test_other_hosts_variables_take_at_most_one_and_a_half_times_stocks_memory(lab):
    files = ROOT / "benches/workloads/hostvars.yml", ROOT / "benches/workloads/hostvars-inventory"
    assert peak(lab, "hopstack", *files) <= 1.5 * peak(lab, "stock", *files)
