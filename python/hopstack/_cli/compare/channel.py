"""What the command and one run say to each other. It goes over a socket, so no result or password touches a disk."""

from __future__ import annotations

from dataclasses import dataclass

from .records import Record


@dataclass
class Orders:
    """The only message to a run."""

    argv: list[str]
    # The default strategy of a run with hopstack. None for a run without.
    strategy: str | None
    call_log: str
    # What the user has answered in earlier runs.
    answers: dict[str, object]
    # The command's own standard input and error, as descriptors of the run.
    terminal: tuple[int, int]


@dataclass
class Asking:
    """The run is about to use the terminal."""


@dataclass
class Answered:
    question: str
    answer: object
    seconds: float


@dataclass
class Registered:
    """Ansible has learnt of these secrets."""

    secrets: list[str]


@dataclass
class Recorded:
    record: Record


@dataclass
class Started:
    task: str


@dataclass
class Finished:
    """Ansible has come to a playbook's recap."""
