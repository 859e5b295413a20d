"""A plugin loader lists each directory once, and Python remembers a missing one. Both miss what a later task writes."""

from __future__ import annotations

import sys

from ansible.plugins.loader import get_all_plugin_loaders

from .safety import BUILTIN


class Listings:
    def __init__(self) -> None:
        self._listed = [(plugins, set(plugins._searched_paths)) for _, plugins in get_all_plugin_loaders()]
        self._tried = set(sys.path_importer_cache)

    def forget_newer(self) -> None:
        """Has the loaders list again what they have listed since, except ansible-core's own directories."""
        for plugins, listed in self._listed:
            plugins._searched_paths -= {
                path for path in plugins._searched_paths - listed if not path.startswith(BUILTIN)
            }
        for path in sys.path_importer_cache.keys() - self._tried:
            if sys.path_importer_cache[path] is None and not path.startswith(BUILTIN):
                del sys.path_importer_cache[path]
            else:
                self._tried.add(path)
