"""The CPU time and the memory of the processes in one cgroup."""

import re
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from harness import wait_for

# The kernel walks a process's page tables for its PSS. Samples are spaced so that they take this share of one core.
SAMPLING_SHARE = 0.02
SHORTEST_PAUSE = 0.05


@dataclass
class Peak:
    megabytes: float = 0


def cpu_seconds(cgroup: Path) -> float:
    """This counts the processes that have ended, whoever reaped them."""
    fields = dict(line.split() for line in (cgroup / "cpu.stat").read_text().splitlines())
    return int(fields["usage_usec"]) / 1e6


def pss_megabytes(pids: Iterable[int]) -> float:
    """The memory of these processes together, with each shared page counted once."""
    kilobytes = 0
    for pid in pids:
        with suppress(FileNotFoundError, ProcessLookupError):
            rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
            kilobytes += sum(map(int, re.findall(r"^Pss:\s*(\d+) kB", rollup, re.MULTILINE)))
    return kilobytes * 1024 / 1e6


def members(cgroup: Path) -> set[int]:
    return set(map(int, (cgroup / "cgroup.procs").read_text().split()))


@contextmanager
def peak_memory(cgroup: Path) -> Iterator[Peak]:
    """Sampled, since the cgroup's own peak counts the page cache and needs the memory controller."""
    peak, done = Peak(), threading.Event()

    def sample() -> None:
        pause = SHORTEST_PAUSE
        while not done.wait(pause):
            started = time.thread_time()
            peak.megabytes = max(peak.megabytes, pss_megabytes(members(cgroup)))
            pause = max(SHORTEST_PAUSE, (time.thread_time() - started) / SAMPLING_SHARE)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield peak
    finally:
        done.set()
        sampler.join()


@contextmanager
def new_cgroup(path: Path) -> Iterator[Path]:
    """Whatever is still in it at the end is killed."""
    path.mkdir()
    try:
        yield path
    finally:
        (path / "cgroup.kill").write_text("1")
        wait_for(lambda: "populated 0" in (path / "cgroup.events").read_text())
        path.rmdir()
