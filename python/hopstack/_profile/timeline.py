"""A run as spans of time on each host."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from hopstack._protocol import Call

PHASES = ("controller", "connecting", "network", "module")


@dataclass
class Span:
    """One task on one host."""

    host: str
    uuid: str
    name: str
    start: float
    end: float


@dataclass
class Timeline:
    start: float
    end: float
    tasks: list[Span]
    calls: list[Call]

    def shares(self) -> dict[str, float]:
        """The run's seconds by phase. Each moment is divided equally among the hosts that are busy in it."""
        spans = [("task", task.start, task.end) for task in self.tasks]
        spans += [phase for call in self.calls for phase in phases(call)]
        changes = sorted(change for name, start, end in spans for change in ((start, name, 1), (end, name, -1)))
        seconds = dict.fromkeys(PHASES, 0.0)
        busy: Counter[str] = Counter()
        now = self.start
        for moment, name, step in [*changes, (self.end, "task", 0)]:
            elapsed = min(max(moment, now), self.end) - now
            in_calls = sum(busy[phase] for phase in PHASES[1:])
            hosts = max(busy["task"], in_calls, 1)
            busy["controller"] = hosts - in_calls
            for phase in PHASES:
                seconds[phase] += elapsed * busy[phase] / hosts
            busy[name] += step
            now += elapsed
        return seconds


def phases(call: Call) -> Iterator[tuple[str, float, float]]:
    """Only their lengths are measured. The network's is laid half before the module and half after it."""
    connecting = min(call["connect_seconds"], call["seconds"])
    module = min(call["remote_seconds"], call["seconds"] - connecting)
    network = call["seconds"] - connecting - module
    parts = [("network", network / 2), ("module", module), ("network", network / 2)]
    start = call["start"]
    for name, length in [("connecting", connecting), *(parts if module else [("network", network)])]:
        if length > 0:
            yield name, start, start + length
            start += length
