"""A run in Chrome's trace event format, with a track for each host."""

from __future__ import annotations

from collections.abc import Iterator

from .timeline import Timeline, phases

DETAILS = ("route", "fast", "reason", "round_trips")


def events(run: Timeline) -> Iterator[dict[str, object]]:
    hosts = sorted({task.host for task in run.tasks} | {call["host"] for call in run.calls})
    tracks = {host: number for number, host in enumerate(hosts, 2)}

    def event(host: str, category: str, name: str, start: float, end: float) -> dict[str, object]:
        # Both ends are rounded, and not the length, so that what nests in seconds nests in microseconds.
        first, last = (round((moment - run.start) * 1e6) for moment in (start, end))
        return {
            "ph": "X",
            "pid": 1,
            "tid": tracks[host],
            "cat": category,
            "name": name,
            "ts": first,
            "dur": last - first,
        }

    yield {"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "ansible"}}
    for host, track in tracks.items():
        yield {"ph": "M", "pid": 1, "tid": track, "name": "thread_name", "args": {"name": host}}
    for task in run.tasks:
        yield event(task.host, "task", task.name, task.start, task.end)
    for call in run.calls:
        end = call["start"] + call["seconds"]
        details = {name: call.get(name) for name in DETAILS}
        yield event(call["host"], "call", f"{call['kind']} call", call["start"], end) | {"args": details}
        for name, start, finish in phases(call):
            yield event(call["host"], "phase", name, min(start, end), min(finish, end))
