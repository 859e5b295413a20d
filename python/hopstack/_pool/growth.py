"""How much memory a worker may come to hold beyond what a new fork would."""

from __future__ import annotations

import resource
import sys

MIN_ALLOWANCE = 8 * 1024 * 1024
# Of the main process's size, for all workers together.
SHARE = 0.25
_PAGE = resource.getpagesize()
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def _sum(path: str, field: bytes) -> int:
    """Without /proc there is only the peak size, which on Linux also counts the program that started Ansible."""
    try:
        with open(path, "rb") as file:
            return sum(int(line.split()[1]) * 1024 for line in file if line.startswith(field))
    except OSError:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _RSS_UNIT


def allowance(workers: int) -> int:
    """For each, in bytes. The main process asks."""
    return max(MIN_ALLOWANCE, int(_sum("/proc/self/status", b"VmRSS:") * SHARE / workers))


def _private() -> int:
    """Unlike the resident size, this counts the pages that a fork has copied."""
    return _sum("/proc/self/smaps_rollup", b"Private_Dirty:")


class Growth:
    """In a worker, since the end of its first job. Measuring is dear, so it waits until enough pages have faulted."""

    def __init__(self, allowed: int) -> None:
        self._allowed = allowed
        self._limit = self._next_look = 0

    def is_too_much(self) -> bool:
        faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        if faults < self._next_look:
            return False
        size = _private()
        self._limit = self._limit or size + self._allowed
        self._next_look = faults + max(self._limit - size, self._allowed // 8) // _PAGE
        return size > self._limit
