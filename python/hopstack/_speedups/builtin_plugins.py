"""Saves searching ansible-core's own directories again for a filter, a test or a module. No task changes those.

Each task asks anew for `default` and the like, and Ansible loads all its own filters to learn that they are Jinja's.
"""

from __future__ import annotations

import functools
import glob
from collections.abc import Callable
from typing import Any

from ansible.plugins import loader as loaders
from ansible.utils.collection_loader._collection_finder import AnsibleCollectionRef, _get_collection_metadata

from hopstack._compat.patches import Patches
from hopstack._compat.plugins import JINJA_LOADERS, path
from hopstack._compat.version import BUILTIN

from . import Speedup

# By loader and full name. All names that no builtin plugin has share one entry.
_found: dict[tuple[Any, str | None], Any] = {}
_builtin_files = functools.cache(lambda pattern: tuple(glob.iglob(pattern)))


def _searching_once(loader: Any, load: Callable[..., Any]) -> Callable[..., Any]:
    # These may warn, or lead to a collection.
    routed = _get_collection_metadata("ansible.builtin")["plugin_routing"].get(loader.type, {})

    def get_with_context(name: str, *args: Any, **kwargs: Any) -> Any:
        short = name.removeprefix("ansible.builtin.")
        if args or kwargs or not short.isidentifier() or short in routed:
            return load(name, *args, **kwargs)
        loader._ensure_non_collection_wrappers()
        listed = loader._cached_non_collection_wrappers
        # The builtin plugins are listed last, unless a broken one before them has cut the list short.
        if name in listed or not path(next(reversed(listed.values()))).startswith(BUILTIN):
            return load(name)
        key = loader, str(name) if short in listed else None
        if key not in _found:
            _found[key] = load(name)
        return _found[key]

    return get_with_context


def _files(pattern: str) -> Any:
    return iter(_builtin_files(pattern)) if pattern.startswith(BUILTIN) else glob.iglob(pattern)


def install(patches: Patches) -> None:
    for loader in JINJA_LOADERS:
        patches.wrap(loader, "get_with_context", functools.partial(_searching_once, loader))
    patches.override(loaders, "glob", iglob=_files)
    for name in ("from_fqcr", "legacy_plugin_dir_to_plugin_type"):
        patches.wrap(AnsibleCollectionRef, name, lambda parse: staticmethod(functools.lru_cache(maxsize=1024)(parse)))


SPEEDUP = Speedup(
    {
        "ansible.plugins.loader": """Jinja2Loader.get_with_context Jinja2Loader._ensure_non_collection_wrappers
            PluginLoader._find_fq_plugin PluginLoader._get_paths_with_context PluginLoader.all get_fqcr_and_name""",
        "ansible.utils.collection_loader._collection_finder": "AnsibleCollectionRef",
    },
    install,
)
