"""What goes into the core's comparison, as `src/compare/runs.rs` defines it."""

from __future__ import annotations

from typing import TypedDict


class Record(TypedDict):
    """One task's result on one host."""

    place: Place
    id: str
    status: str
    result: str
    no_log: bool
    is_rendered: bool


class Place(TypedDict):
    play: str
    task: str
    host: str
    source: str
