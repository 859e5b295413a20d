"""What our three strategies add to the builtin ones."""

from __future__ import annotations

import contextlib
import gc
from typing import Any

from ansible.plugins.loader import action_loader, become_loader, connection_loader, shell_loader

from hopstack._plugins import settings, takeover, versions

from . import versions as worker_versions
from .patches import Patches


class Accelerated:
    def run(self, iterator: Any, play_context: Any) -> Any:
        versions.warn_if_unknown()
        with contextlib.ExitStack() as stack:
            patches = Patches()
            stack.callback(patches.undo)
            if versions.KNOWN and settings.value("caches"):
                from . import caches, lean_stat

                caches.install(patches)
                lean_stat.install(patches)
            _preload()
            patches.wrap(connection_loader, "get_with_context", takeover.loader)
            if versions.KNOWN and settings.value("pool"):
                from .pool import Pool

                stack.callback(Pool(patches, self, iterator._play).close)
                # The inventory and the playbook live as long as the play, so collections need not visit them.
                gc.freeze()
                stack.callback(gc.unfreeze)
            return super().run(iterator, play_context)  # type: ignore[misc]


def _preload() -> None:
    """Loads here, once, what every worker would otherwise load for itself."""
    for plugin in ("ssh", "local"):
        connection_loader.get(f"hopstack.core.{plugin}", class_only=True)
    shell_loader.get("sh", class_only=True)
    become_loader.get("sudo", class_only=True)
    action_loader.get("ansible.legacy.normal", class_only=True)
    if versions.KNOWN:
        worker_versions.preload()
