"""One timed run of a playbook."""

import os
import re
import signal
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from harness import Lab, Player, wait_for
from harness.lab import OUR_PROCESSES

from .usage import cpu_seconds, new_cgroup, peak_memory


@dataclass(frozen=True)
class Job:
    """All that a run is given. `mode` is an engine of tests/lab/play."""

    playbook: Path
    args: Sequence[str]
    mode: str
    core: str
    env: Mapping[str, str]


@dataclass(frozen=True)
class Sample:
    """CPU time and memory are the controller's. The calls are those of modules, and only hopstack logs them."""

    wall: float
    cpu: float
    megabytes: float
    changed: int = 0
    calls: int = 0
    fast_calls: int = 0
    round_trips: int = 0


def measure(lab: Lab, job: Job, fallbacks: Sequence[str] = (), modules: bool = True) -> Sample:
    """Raises AssertionError as `Result.check` does."""
    with closing(Player(lab)) as player, new_cgroup(lab.cgroup / "controller") as cgroup:
        env = {**job.env, "LAB_CGROUP": cgroup.name}
        try:
            with peak_memory(cgroup) as peak:
                started = time.monotonic()
                run = player.start(job.playbook, *job.args, mode=job.mode, core=job.core, env=env)
                run.ends_within(1800)
                wall = time.monotonic() - started
            result = run.finish(0)
        finally:
            player.stop()
            hang_up(lab)
        cpu = cpu_seconds(cgroup)
    result.check(fallbacks=fallbacks, modules=modules)
    changed = sum(map(int, re.findall(r" changed=(\d+) ", result.output)))
    fast, trips = sum(call.fast for call in result.modules), sum(call.round_trips for call in result.calls)
    return Sample(wall, cpu, peak.megabytes, changed, len(result.modules), fast, trips)


def hang_up(lab: Lab) -> None:
    """End the lab's ssh control masters, so that every run starts with no connection and nothing else running."""
    masters = f"ssh: {lab.dir}/control/"
    for pid in lab.processes(masters):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
    wait_for(lambda: not lab.processes(masters, *OUR_PROCESSES))
