"""Brings hopstack into the main process when only its connection is configured.

Ansible loads a collection's connection plugin in each worker alone, so every task would import hopstack again.
"""

from __future__ import annotations

import functools
import importlib
import os
import sys
from typing import Any

from ansible.utils.display import Display

from . import settings, versions

MODULE = "hopstack._workers.builtin_strategies"


class _Invitation:
    """Unpickling it asks for the import just before the next fork.

    The results thread, which unpickles it, must not import: a worker forked meanwhile would inherit a held lock.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(os.register_at_fork, before=functools.partial(importlib.import_module, MODULE)), ()


@functools.cache
def send() -> None:
    queue = Display()._final_q
    if queue and MODULE not in sys.modules and versions.KNOWN and settings.value("caches"):
        queue.send_display("debug", _Invitation())
