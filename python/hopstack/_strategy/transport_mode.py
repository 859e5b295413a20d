"""Begins each play under one of Ansible's own strategies. `connections.py` has the main process import this."""

from __future__ import annotations

import os

from ansible.plugins.strategy import StrategyBase

from hopstack._compat.patches import Patches
from hopstack._compat.workers import release_workers

from . import play

_main_process = os.getpid()


def _before_fork() -> None:
    if os.getpid() == _main_process and not play.has_begun():
        patches = Patches()
        patches.after(StrategyBase, "cleanup", release_workers)
        patches.after(StrategyBase, "cleanup", lambda _: patches.undo())
        play.begin(patches)
        play.warn_of_lost_speedups()


os.register_at_fork(before=_before_fork)
_before_fork()
