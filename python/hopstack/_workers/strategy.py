"""What our three strategies add to the builtin ones."""

from __future__ import annotations

import contextlib
from typing import Any

from ansible.plugins.loader import connection_loader
from ansible.utils.display import Display

from hopstack._plugins import settings, takeover, versions

from . import speedups
from .patches import Patches
from .versions import callbacks, fact_cache_holder


class Accelerated:
    # The name of the strategy that this one extends.
    builtin: str

    def __init__(self, tqm: Any) -> None:
        super().__init__(tqm)  # type: ignore[call-arg]
        # Ansible warns of a third-party strategy between here and `run`.
        self._early_patches = speedups.before_the_play()

    def run(self, iterator: Any, play_context: Any) -> Any:
        versions.warn_if_unknown()
        with contextlib.ExitStack() as stack:
            stack.callback(self._early_patches.undo)
            patches = stack.enter_context(speedups.for_one_play())
            patches.wrap(connection_loader, "get_with_context", takeover.loader)
            self._pass_for_builtin(patches, iterator._play)
            if versions.KNOWN and settings.value("pool"):
                from .pool import Pool

                if hasattr(*fact_cache_holder(self._variable_manager)):  # type: ignore[attr-defined]
                    stack.callback(Pool(patches, self, iterator._play).close)
                else:
                    Display().vvv("hopstack forks for each task: the fact cache has failed to load")
            return super().run(iterator, play_context)  # type: ignore[misc]

    def _pass_for_builtin(self, patches: Patches, play: Any) -> None:
        """The debugger and callbacks tell from a strategy's name whether hosts move in step."""
        patches.add(play, "_strategy", self.builtin)
        # The JSON callbacks of `ansible.posix` have looked already, before Ansible loaded this strategy.
        for callback in callbacks(self._tqm):  # type: ignore[attr-defined]
            if hasattr(callback, "_is_lockstep"):
                patches.add(callback, "_is_lockstep", self.builtin == "linear")
