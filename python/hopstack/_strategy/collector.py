"""Keeps the garbage collector off the inventory and the playbook, which live as long as the play."""

from __future__ import annotations

import gc
import time

from hopstack._compat.patches import Patches

# Of the main process's time.
SHARE = 0.01


class Collector:
    """Ansible's objects for a play are in cycles. Each later play would freeze them again, and none would ever go."""

    def __init__(self) -> None:
        # Until one is timed, a collection is taken to be that of a large site.
        self._cost, self._last = 0.5, time.monotonic()

    def freeze(self, patches: Patches) -> None:
        if (began := time.monotonic()) > self._last + self._cost / SHARE:
            gc.collect()
            self._last = time.monotonic()
            self._cost = self._last - began
        patches.on_undo(gc.unfreeze)
        gc.freeze()
