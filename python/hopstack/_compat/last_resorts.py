"""The two places where Ansible leaves hopstack no proper way in."""

from __future__ import annotations

import functools
import importlib
import os
from typing import Any

from ansible.utils.display import Display


class _Import:
    def __init__(self, module: str) -> None:
        self._module = module

    def __reduce__(self) -> tuple[object, ...]:
        load = functools.partial(importlib.import_module, self._module)
        return functools.partial(os.register_at_fork, before=load), ()


def import_in_main_process(module: str) -> None:
    """Has the main process import a module just before its next fork.

    Under a builtin strategy, Ansible loads a connection plugin in workers alone, and nothing of ours in the main
    process. A worker's only way there is the queue of results, so this sends a message whose unpickling asks for the
    import. The thread that unpickles it must not import: a worker forked meanwhile would inherit a held lock.
    """
    if queue := Display()._final_q:
        queue.send_display("debug", _Import(module))


def turn_into(connection: Any, other: Any) -> None:
    """Makes one connection plugin's instance into another's.

    Ansible picks the plugin before it shows the plugin the task's variables, and only those tell whether ours can do
    the job. By then the executor holds the instance, and has no way to take another.
    """
    connection.__class__, connection.__dict__ = type(other), other.__dict__
