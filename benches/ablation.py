"""Turn each speed-up off in turn on the real workloads, and print the share of CPU time that it saves.

A virtual machine's speed drifts by more than most speed-ups save. So the runs that are compared happen at the same
time, each in a lab of its own, and one of them has every speed-up on.
"""

import argparse
import os
import signal
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from statistics import mean
from typing import NamedTuple

from harness import CORES, Lab
from hopstack import _speedups

from .rows import ROWS, Row
from .stage import Stage, staged
from .usage import cpu_seconds

REAL = ("cloud", "kolla", "debops", "hostvars")
# No speed-up, but measured as one: its row gives what a run saves by going without the profile callback.
NO_PROFILE = "no_profile"


class Cost(NamedTuple):
    controller: float
    # With the targets.
    whole: float
    round_trips: int


def run(stage: Stage, off: str) -> Cost:
    job, before = stage.job("hopstack"), cpu_seconds(stage.lab.cgroup)
    env = {"ANSIBLE_CALLBACKS_ENABLED": "hopstack.core.profile"} if off == NO_PROFILE else {"HOPSTACK_DISABLE": off}
    sample = stage.measure(replace(job, env={**job.env, **env}))
    return Cost(sample.cpu, cpu_seconds(stage.lab.cgroup) - before, sample.round_trips)


def ablate(row: Row, names: list[str], args: argparse.Namespace) -> dict[str, list[tuple[Cost, Cost]]]:
    """For each speed-up and round, the cost with it and without."""
    costs = defaultdict(list)
    labs = [Lab(f"{Lab().name}-ablation{number}") for number in range(args.labs)]
    with ExitStack() as stack, ThreadPoolExecutor(len(labs)) as threads:
        for lab in labs:
            stack.callback(lab.down)
        row = replace(row, fallbacks=("warm_interpreter is off",))
        stages = list(threads.map(lambda lab: stack.enter_context(staged(lab, row, args.core)), labs))
        list(threads.map(lambda stage: stage.converge("hopstack"), stages))
        for start in [*range(0, len(names), len(labs) - 1)] * args.rounds:
            batch = names[start : start + len(labs) - 1]
            # No lab always has the same part.
            stages.append(stages.pop(0))
            on, *off = threads.map(run, stages, ["", *batch])
            for name, cost in zip(batch, off, strict=True):
                costs[name].append((on, cost))
                print(f"{row.name} {name}: {cell([(on, cost)])}", file=sys.stderr)
    return costs


def cell(pairs: list[tuple[Cost, Cost]]) -> str:
    controller, whole = (mean(1 - on[part] / off[part] for on, off in pairs) for part in (0, 1))
    trips = round(mean(off.round_trips - on.round_trips for on, off in pairs))
    return f"{controller:.1%} / {whole:.1%} / {trips}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench-ablation", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SPEEDUP", help="default: all. Commas join some that go together")
    parser.add_argument("--workload", action="append", choices=ROWS, help=f"repeatable; default: {', '.join(REAL)}")
    parser.add_argument("--core", choices=CORES, default="2.19")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--labs", type=int, default=3, help="runs at a time (3)")
    args = parser.parse_args()
    if unknown := set(",".join(args.names).split(",")) - {"", NO_PROFILE, *_speedups.names()}:
        parser.error(f"unknown speed-up: {', '.join(sorted(unknown))}")
    if args.rounds < 1 or args.labs < 2:
        parser.error("there must be at least 1 round and 2 labs")
    if os.geteuid():
        parser.error("the lab needs root")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    names = args.names or _speedups.names()
    rows = [ROWS[name] for name in args.workload or REAL if args.core in ROWS[name].cores]
    core = tuple(map(int, args.core.split(".")))
    for name in [name for name in names if name in _speedups.names() and _speedups.module(name).SPEEDUP.since > core]:
        print(f"{name} needs a later --core, and is left out.")
        names = [other for other in names if other != name]
    results = [ablate(row, names, args) for row in rows]
    print("Saved: the share of the controller's CPU time / of all CPU time / round trips\n")
    lines = [["Speed-up", *(row.title for row in rows)], ["---", *["---:"] * len(rows)]]
    lines += [[f"`{name}`", *(cell(costs[name]) for costs in results)] for name in names]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines))


if __name__ == "__main__":
    main()
