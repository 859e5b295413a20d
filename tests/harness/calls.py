"""The log that hopstack writes to HOPSTACK_CALL_LOG, one JSON object a call."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import SimpleNamespace


class Call(SimpleNamespace):
    host: str
    task: str
    route: str
    kind: str
    fast: bool
    reason: str | None
    fix: str | None
    system_ssh: str | None
    round_trips: int
    start: float
    seconds: float
    connect_seconds: float
    remote_seconds: float


def read_calls(path: Path) -> list[Call]:
    """The calls so far. A line that is still being written is left out."""
    text = path.read_text() if path.exists() else ""
    return [Call(**json.loads(line)) for line in text.split("\n")[:-1]]


def fell_back(calls: Iterable[Call], allowed: Sequence[str]) -> list[tuple[Call, str]]:
    """The calls that left the fast path for a reason that matches none of the patterns, each with that reason."""
    return [
        (call, call.reason or "no reason given")
        for call in calls
        if (call.reason or (call.kind == "module" and not call.fast))
        and not any(re.search(pattern, call.reason or "") for pattern in allowed)
    ]
