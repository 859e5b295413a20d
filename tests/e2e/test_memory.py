"""The pool's memory stays near that of stock Ansible's forks."""

import re
from pathlib import Path

import pytest
from harness import ROOT
from harness.pool import EVERY_CORE, LOCAL, counts, write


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


def read(path):
    try:
        return Path(path).read_text()
    except OSError:
        return ""


def peak(run):
    """Of the summed proportional sizes of the main process and its workers."""
    sizes = []
    while not run.ends_within(0.2) and len(sizes) < 5000:
        processes = [run.pid, *read(f"/proc/{run.pid}/task/{run.pid}/children").split()]
        figures = "".join(read(f"/proc/{pid}/smaps_rollup") for pid in processes)
        sizes.append(sum(map(int, re.findall(r"\nPss: +(\d+)", figures))))
    run.finish(1).check(modules=False)
    return max(sizes)


REGISTERS = """
    - hosts: all
      gather_facts: false
      tasks:
    """ + "".join(
    f"    - {{shell: seq -f %0100g 5000; sleep 1, register: r{number % 2}}}\n    " for number in range(12)
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("playbook", "inventory"),
    [
        (REGISTERS, LOCAL.replace("1:4", "1:10")),
        (ROOT / "benches/workloads/hostvars.yml", ROOT / "benches/workloads/hostvars-inventory"),
    ],
    ids=["registers", "hostvars"],
)
def test_the_peak_is_within_one_and_a_half_times_stocks(start, playbook, inventory):
    stock, ours = (peak(start(playbook, inventory=inventory, mode=mode)) for mode in ("stock", "hopstack"))
    assert ours <= 1.5 * stock
