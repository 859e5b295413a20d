"""The code from outside ansible-core that a worker has imported, and that a new fork would import afresh."""

from __future__ import annotations

import os
import random
import sys
from collections.abc import Callable, Iterable
from importlib.machinery import EXTENSION_SUFFIXES
from types import ModuleType

from hopstack._compat import plugins
from hopstack._compat.imports import drop, file_of
from hopstack._compat.patches import Patches
from hopstack._compat.version import BUILTIN

from . import installed
from .safety import LOADERS

COLLECTIONS = "ansible_collections."
_TRUSTED = (f"{COLLECTIONS}hopstack.", f"{COLLECTIONS}ansible.builtin")


def _directories(name: str) -> list[str]:
    return list(getattr(sys.modules.get(name), "__dict__", {}).get("__path__") or ())


def _repeatable(names: set[str]) -> set[str]:
    """Those that can be imported again: plugins, and whole libraries that have no compiled part."""
    packages = {name: name.partition(".")[0] for name in names}
    compiled = {packages[name] for name in names if file_of(name).endswith(tuple(EXTENSION_SUFFIXES))}
    whole = names - compiled - sys.stdlib_module_names
    return {
        name
        for name in names
        if (packages[name] in whole or name.startswith((COLLECTIONS, "ansible.plugins.")))
        and not name.startswith(_TRUSTED)
        and not file_of(name).startswith(BUILTIN)
    }


class Imports:
    def __init__(self, patches: Patches) -> None:
        # The names of modules: from earlier jobs, and from this one.
        self.older: set[str] = set()
        self._newer: set[str] = set()
        self._has_imported = self.has_seeded = False
        # For the main process, which replaces this worker when one of these paths changes.
        self.unsent: dict[str, installed.Stamp] = {}
        self._seen = set(sys.modules)
        plugins.wrap_imports(patches, self._record)

    def _record(self, name: str, path: str, load: Callable[[], ModuleType]) -> ModuleType:
        if path.startswith(BUILTIN) or name.startswith(_TRUSTED):
            return load()
        self._has_imported = True
        self._watch([path])
        modules, search_path, seed = set(sys.modules), set(sys.path), random.getstate()
        try:
            return load()
        finally:
            self.has_seeded |= random.getstate() != seed
            names = _repeatable(sys.modules.keys() - modules)
            self._newer |= names
            self._watch(set(sys.path) - search_path)
            self._watch(directory for name in names for directory in _directories(name))
            # An installer changes a library's directories.
            self._watch(file for file in map(file_of, names) if "-packages/" not in file and os.path.isfile(file))

    def _watch(self, paths: Iterable[str]) -> None:
        for path in paths:
            self.unsent.setdefault(path, installed.stamp(path))

    def end_job(self) -> bool:
        """Whether the job has imported a plugin or a collection."""
        if len(sys.modules) != len(self._seen):
            before, self._seen = self._seen, set(sys.modules)
            for name in self._seen - before:
                if name.startswith(COLLECTIONS) and name.count(".") == 2 and not name.startswith(_TRUSTED):
                    self._has_imported = True
                    self._watch(f"{directory}/meta/runtime.yml" for directory in _directories(name))
        self.older |= self._newer
        self._newer.clear()
        has_imported, self._has_imported = self._has_imported, False
        return has_imported

    def forget_older(self) -> bool:
        """Has Python and Ansible import again what earlier jobs did. Tells whether there was any."""
        names, self.older = self.older, set()
        modules = {name: sys.modules[name] for name in names if name in sys.modules}
        drop(modules)
        for loader in LOADERS:
            plugins.forget(loader, modules.values())
        return bool(modules)
