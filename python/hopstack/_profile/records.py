"""What is measured of a run. `src/profile/timeline.rs` describes the fields."""

from __future__ import annotations

import contextlib
import json
import tempfile
from typing import Generic, TypedDict, TypeVar

from ansible import constants as C

from hopstack._protocol import Call

Record = TypeVar("Record")


class Reading(TypedDict):
    variables: float
    templating: float
    results: float
    cpu: float


class Task(TypedDict):
    name: str
    action: str
    role: str | None
    play: str
    looped_option: str | None
    is_throttled: bool
    is_gathering: bool


class Span(TypedDict):
    host: str
    task: int
    start: float
    end: float
    begins_a_play: bool
    before: Reading
    after: Reading


class Job(TypedDict):
    host: str
    start: float
    end: float
    is_first: bool
    spent: Reading
    waits: list[tuple[float, float]]


class Throwaway(TypedDict):
    cause: str
    is_plugin: bool
    count: int


class Timeline(TypedDict):
    start: float
    end: float
    forks: int
    cores: int
    tasks: list[Task]
    spans: list[Span]
    jobs: list[Job]
    calls: list[Call]
    throwaways: list[Throwaway]
    off: list[tuple[str, str]]


class Ledger(Generic[Record]):
    """A list in a file that has no name, so that forks can add to it and a long run takes no memory."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile("a+b", buffering=0, dir=C.DEFAULT_LOCAL_TMP)  # noqa: SIM115

    def append(self, record: Record) -> None:
        # A full disk must not cost a task its result.
        with contextlib.suppress(OSError):
            self._file.write(json.dumps(record).encode() + b"\n")

    def read(self) -> list[Record]:
        self._file.seek(0)
        return [json.loads(line) for line in self._file.read().splitlines()]
