"""The text that ends a run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from .timeline import Span, Timeline


def lines(run: Timeline, slowest: int) -> Iterator[str]:
    total = run.end - run.start
    if run.calls:
        yield f"Where {total:.2f} s went:"
        for phase, seconds in run.shares().items():
            yield f"  {phase:<10} {seconds:8.2f} s {seconds / total:4.0%}"
    else:
        yield f"The run took {total:.2f} s, and no task went through hopstack. `hopstack doctor` checks the settings."
    if run.tasks and slowest > 0:
        yield "Slowest tasks, each on its slowest host:"
        for task in _slowest(run.tasks)[:slowest]:
            yield f"  {task.end - task.start:8.2f} s  {task.name} ({task.host})"
    if run.calls:
        yield from _fallbacks(run)


def _slowest(tasks: list[Span]) -> list[Span]:
    worst: dict[str, Span] = {}
    for task in sorted(tasks, key=lambda task: task.start - task.end):
        worst.setdefault(task.uuid, task)
    return list(worst.values())


def _fallbacks(run: Timeline) -> Iterator[str]:
    modules = [call for call in run.calls if call["kind"] == "module"]
    yield f"Fast path: {sum(call['fast'] for call in modules)} of {len(modules)} module calls."
    reasons: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for call in run.calls:
        if call["reason"]:
            what = f"connection left to {call['route']}" if call["kind"] == "declined" else call["task"]
            reasons[call["reason"]][what].add(call["host"])
    for reason, tasks in reasons.items():
        yield f"Fallback: {reason}"
        for task, hosts in tasks.items():
            more = f" and {len(hosts) - 3} more" if len(hosts) > 3 else ""
            yield f"  {task} ({', '.join(sorted(hosts)[:3])}{more})"
