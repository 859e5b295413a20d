"""What our three strategies add to the builtin ones."""

from __future__ import annotations

from typing import Any

from ansible.plugins.loader import connection_loader

from hopstack import _speedups
from hopstack._compat.patches import Patches
from hopstack._compat.workers import Strategy, release_workers
from hopstack._connection import takeover

from . import play


def _start_pool(patches: Patches, strategy: Strategy) -> str | None:
    from hopstack._pool import pool

    return pool.install(patches, strategy)


class Accelerated:
    # The name of the strategy that this one extends.
    builtin: str

    def run(self, iterator: Any, play_context: Any) -> Any:
        patches, strategy = Patches(), Strategy(self, iterator)
        try:
            play.begin(patches)
            patches.wrap(connection_loader, "get_with_context", takeover.loader)
            strategy.pass_for(patches, self.builtin)
            _speedups.attempt("pool", patches, lambda own: _start_pool(own, strategy))
            play.warn_of_lost_speedups()
            return super().run(iterator, play_context)  # type: ignore[misc]
        finally:
            patches.undo()

    def cleanup(self) -> None:
        super().cleanup()  # type: ignore[misc]
        release_workers(self)
