"""What the tests, the benchmark and the conformance run share: the lab, and real ansible-playbook runs in it."""

from .calls import Call, read_calls
from .lab import Lab
from .paths import CASES, CORES, NEWEST, OLDEST, PINNED_CORES, ROOT, WORK, venv
from .player import Player, Result, Run
from .waiting import wait_for

__all__ = [
    "CASES",
    "CORES",
    "NEWEST",
    "OLDEST",
    "PINNED_CORES",
    "ROOT",
    "WORK",
    "Call",
    "Lab",
    "Player",
    "Result",
    "Run",
    "read_calls",
    "venv",
    "wait_for",
]
