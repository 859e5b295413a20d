"""Loads ansible-core's filters and tests ahead of the workers, though a task may yet install what they import."""

from __future__ import annotations

import importlib
import os
from types import ModuleType
from typing import Any

from ansible.plugins.loader import filter_loader, test_loader

from . import versions
from .patches import Patches


class _HasPasslib:
    """Stands for a flag that Ansible sets on import, and looks again when it is first read."""

    def __init__(self, encrypt: ModuleType) -> None:
        self._encrypt = encrypt

    def __bool__(self) -> bool:
        if isinstance(self._encrypt.PASSLIB_AVAILABLE, _HasPasslib):
            importlib.reload(self._encrypt)
        return bool(self._encrypt.PASSLIB_AVAILABLE)


def _has_only_builtins(loader: Any) -> bool:
    """To find one short name, Ansible imports every plugin in every directory."""
    return not any(map(os.path.isdir, (*loader._extra_dirs, *loader.config)))


def preload(patches: Patches) -> None:
    environment = versions.jinja_environment()()
    environment.parse("")
    if _has_only_builtins(filter_loader):
        encrypt = importlib.import_module("ansible.utils.encrypt")
        if not encrypt.PASSLIB_AVAILABLE:
            patches.add(encrypt, "PASSLIB_AVAILABLE", _HasPasslib(encrypt))
        environment.filters.get("bool")
        environment.filters.get("list")
    if _has_only_builtins(test_loader):
        environment.tests.get("changed")
