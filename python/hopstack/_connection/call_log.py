"""The record of calls: which took the fast path, which did not and why, and where their time went."""

from __future__ import annotations

import functools
import json
import time
from typing import TYPE_CHECKING, Any

from ansible.utils.display import Display

from hopstack._compat import secrets

from . import settings

if TYPE_CHECKING:
    from hopstack._protocol import Call, Measures

UNFINISHED: Measures = {
    "fast": False,
    "reason": None,
    "fix": None,
    "system_ssh": None,
    "round_trips": 0,
    "connect_seconds": 0.0,
    "remote_seconds": 0.0,
}
USERS_TEXT = ("host", "task", "route", "reason", "system_ssh")

_own_path: str | None = None
_configured_path = functools.cache(lambda: settings.file("call_log"))


def path() -> str | None:
    return _own_path or _configured_path()


def write_to(own_path: str) -> None:
    """For this process and its forks, whatever the setting says."""
    global _own_path  # noqa: PLW0603
    _own_path = own_path


def decline(path: str, host: str, connection: str, reason: str) -> None:
    append(path, time.time(), {**UNFINISHED, "reason": reason}, host=host, task="", route=connection, kind="declined")


def _masked(record: dict[str, Any]) -> Any:
    return {name: secrets.masked(value) if name in USERS_TEXT and value else value for name, value in record.items()}


def append(path: str, start: float, measures: Measures, **call: str) -> None:
    record = {
        **call,
        **{name: measures.get(name) for name in UNFINISHED},
        "start": start,
        "seconds": time.time() - start,
    }
    try:
        # One write, so that the lines of different workers do not mix.
        with open(path, "ab", buffering=0) as log:
            log.write(json.dumps(_masked(record)).encode() + b"\n")
    except OSError as error:
        # The call has been made, and its task needs the result.
        Display().warning(f"hopstack cannot write the call_log {path}: {error.strerror}")


def read(path: str, offset: int = 0) -> list[Call]:
    """With the secrets masked that have become known since."""
    with open(path, "rb") as log:
        log.seek(offset)
        return [_masked(json.loads(line)) for line in log]
