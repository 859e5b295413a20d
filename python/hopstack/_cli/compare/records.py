"""What goes into the core's comparison and what comes out, as `src/compare/runs.rs` defines it."""

from __future__ import annotations

from typing import NotRequired, TypedDict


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


Field = TypedDict("Field", {"field": str, "without": NotRequired[object], "with": NotRequired[object]})


class Difference(Place):
    status: dict[str, str]
    fields: list[Field]
    no_log: bool
    error: NotRequired[str]


class Comparison(TypedDict):
    results: int
    differences: list[Difference]
    worsened: list[Difference]
    changed_at_first: list[Place]
    changed_each_time: list[Place]
