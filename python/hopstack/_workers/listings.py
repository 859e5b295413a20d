"""A plugin loader lists each directory once, and so misses a plugin that a later task writes there."""

from __future__ import annotations

from ansible.plugins.loader import get_all_plugin_loaders

from .safety import BUILTIN


class Listings:
    def __init__(self) -> None:
        self._listed = [(plugins, set(plugins._searched_paths)) for _, plugins in get_all_plugin_loaders()]

    def forget_newer(self) -> None:
        """Has the loaders list again what they have listed since, except ansible-core's own directories."""
        for plugins, listed in self._listed:
            plugins._searched_paths -= {
                path for path in plugins._searched_paths - listed if not path.startswith(BUILTIN)
            }
