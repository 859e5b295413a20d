"""The caches for a play under one of Ansible's own strategies. `_plugins/invitation.py` has this imported."""

from __future__ import annotations

import contextlib
import os

from ansible.plugins.strategy import StrategyBase

from . import speedups

_main_process = os.getpid()


def _before_fork() -> None:
    if os.getpid() == _main_process and not speedups.are_on():
        stack = contextlib.ExitStack()
        patches = stack.enter_context(speedups.for_one_play())
        patches.after(StrategyBase, "cleanup", lambda _: stack.close())


os.register_at_fork(before=_before_fork)
_before_fork()
