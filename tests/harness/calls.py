"""The log that hopstack writes to HOPSTACK_CALL_LOG, one JSON object a call."""

import json
from pathlib import Path
from types import SimpleNamespace


class Call(SimpleNamespace):
    host: str
    task: str
    route: str
    kind: str
    fast: bool
    reason: str | None
    round_trips: int
    start: float
    seconds: float
    connect_seconds: float
    remote_seconds: float


def read_calls(path: Path) -> list[Call]:
    """The calls so far. A line that is still being written is left out."""
    text = path.read_text() if path.exists() else ""
    return [Call(**json.loads(line)) for line in text.split("\n")[:-1]]
