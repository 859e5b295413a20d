"""What `hopstack doctor` finds. These fields are its JSON output, which is a public interface."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal


@dataclass
class Problem:
    severity: Literal["error", "warning"]
    message: str
    fix: str
    hosts: list[str] = field(default_factory=list)


@dataclass
class Hop:
    host: str
    text: str
    # None for a hop that was not tried, since one before it failed.
    reached: bool | None = None
    transport: str | None = None
    python: str | None = None
    connect_seconds: float | None = None
    round_trip_seconds: float | None = None


@dataclass
class Host:
    name: str
    status: Literal["fast", "slow", "failed", "unreachable", "left alone"] = "unreachable"
    reason: str | None = None
    hops: list[Hop] = field(default_factory=list)
