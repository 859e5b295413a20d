"""The record of calls: which took the fast path, which did not and why, and where their time went."""

from __future__ import annotations

import json
import time
from typing import Any

MEASURES = {"fast": False, "reason": None, "round_trips": 0, "connect_seconds": 0.0, "remote_seconds": 0.0}


def append(path: str, start: float, outcome: dict[str, Any], **call: Any) -> None:
    record = call | {name: outcome.get(name, default) for name, default in MEASURES.items()}
    record |= {"start": start, "seconds": time.time() - start}
    # One write, so that the lines of different workers do not mix.
    with open(path, "ab", buffering=0) as log:
        log.write(json.dumps(record).encode() + b"\n")


def read(path: str, offset: int = 0) -> list[dict[str, Any]]:
    with open(path, "rb") as log:
        log.seek(offset)
        return [json.loads(line) for line in log]
