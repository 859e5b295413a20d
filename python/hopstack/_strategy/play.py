"""What the main process does for the length of a play, in both modes."""

from __future__ import annotations

import gc

from ansible.executor.process.worker import WorkerProcess
from ansible.utils.display import Display

from hopstack import _speedups
from hopstack._compat.patches import Patches
from hopstack._connection import broker, call_log
from hopstack._pool import failed_fork

from .collector import Collector

_plays: list[Patches] = []
_collector = Collector()


def has_begun() -> bool:
    return bool(_plays)


def begin(patches: Patches) -> None:
    """Undoing the patches ends it."""
    _plays.append(patches)
    patches.on_undo(_plays.pop)
    _collector.freeze(patches)
    call_log.path()
    broker.log_path()
    patches.wrap(WorkerProcess, "start", failed_fork.reporting)
    for name in _speedups.names():
        _speedups.attempt(name, patches)
    gc.freeze()


def warn_of_lost_speedups() -> None:
    """Ansible shows a warning once, however often it is given."""
    if lost := ", ".join(name for name, off in _speedups.all_off().items() if off.is_unexpected):
        Display().warning(f"hopstack runs without these speed-ups: {lost}. `hopstack doctor` says why.")
