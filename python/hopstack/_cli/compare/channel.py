"""What the command and one run say to each other. It goes over a socket, so no result or password touches a disk."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass
class Orders:
    """The only message to a run."""

    argv: list[str]
    # The default strategy of a run with hopstack, and its call log. None for a run without.
    hopstack: tuple[str, str] | None
    # What the user has answered in earlier runs.
    answers: dict[str, Any]
    # The command's own standard input and error, as descriptors of the run.
    terminal: tuple[int, int]


@dataclass
class Asking:
    """The run is about to use the terminal."""


@dataclass
class Answered:
    question: str
    answer: Any
    seconds: float


@dataclass
class Recorded:
    """One task's result on one host, as `Record` of `src/compare/runs.rs`."""

    record: dict[str, Any]


@dataclass
class Started:
    task: str


@dataclass
class Finished:
    """Ansible has come to a playbook's recap."""
