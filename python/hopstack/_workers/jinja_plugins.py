"""Loads ansible-core's filters and tests ahead of the workers, unless a task may yet install what they import."""

from __future__ import annotations

import importlib
import os
import warnings
from collections.abc import Callable
from typing import Any

from ansible.plugins.loader import filter_loader, test_loader

from . import versions
from .patches import Patches


def _has_passlib() -> bool:
    """Ansible looks for it once, when its filters are imported."""
    # It imports `crypt`, which is deprecated.
    with warnings.catch_warnings(action="ignore"):
        try:
            importlib.import_module("passlib.hash")
        except Exception:
            return False
    return True


def _has_only_builtins(loader: Any) -> bool:
    """To find one short name, Ansible imports every plugin in every directory."""
    return not any(map(os.path.isdir, (*loader._extra_dirs, *map(os.path.expanduser, loader.config))))


def _hold_ready(patches: Patches, loader: Any, plugins: Any, *names: str) -> None:
    """The loader gets them when it would have read its directories, so that a task can still add one."""
    if loader._cached_non_collection_wrappers or not _has_only_builtins(loader):
        return
    paths = loader._paths
    for name in names:
        plugins.get(name)
    ready, loader._cached_non_collection_wrappers, loader._paths = loader._cached_non_collection_wrappers, {}, paths

    def wrapper(_: Any) -> Callable[..., None]:
        def ensure_non_collection_wrappers(*args: Any, **kwargs: Any) -> None:
            if not loader._cached_non_collection_wrappers and _has_only_builtins(loader):
                loader._cached_non_collection_wrappers = ready
            type(loader)._ensure_non_collection_wrappers(loader, *args, **kwargs)

        return ensure_non_collection_wrappers

    patches.wrap(loader, "_ensure_non_collection_wrappers", wrapper)


def preload(patches: Patches) -> None:
    environment = versions.jinja_environment()()
    environment.parse("")
    if _has_passlib():
        _hold_ready(patches, filter_loader, environment.filters, "bool", "list")
    _hold_ready(patches, test_loader, environment.tests, "changed")
