"""One timed run of a playbook."""

import os
import re
import signal
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from harness import Lab, Player, wait_for
from harness.lab import OUR_PROCESSES


@dataclass(frozen=True)
class Sample:
    wall: float
    cpu: float
    changed: int


def busy_seconds() -> float:
    """CPU time of the whole machine, which counts the targets and whatever outlives ansible-playbook."""
    user, nice, system, _idle, _iowait, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")


def measure(lab: Lab, playbook: Path, args: list[str], engine: str, core: str, env: dict[str, str]) -> Sample:
    """Raises AssertionError if the run fails, or if one of hopstack's calls falls back."""
    with closing(Player(lab)) as player:
        cpu, wall = busy_seconds(), time.monotonic()
        try:
            run = player.start(playbook, *args, mode=engine, core=core, env=env)
            result = run.finish(1800)
            wall, cpu = time.monotonic() - wall, busy_seconds() - cpu
        finally:
            hang_up(lab)
    result.check()
    return Sample(wall, cpu, sum(map(int, re.findall(r" changed=(\d+) ", result.output))))


def hang_up(lab: Lab) -> None:
    """End the lab's ssh control masters, so that every run starts with no connection and nothing else running."""
    masters = f"ssh: {lab.dir}/control/"
    for pid in lab.processes(masters):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
    wait_for(lambda: not lab.processes(masters, *OUR_PROCESSES))
