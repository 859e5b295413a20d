"""Loads ansible-core's filters and tests ahead of the workers, unless a task may yet install what they import."""

from __future__ import annotations

import importlib
import os
import warnings
from typing import Any

from ansible.plugins.loader import filter_loader, test_loader

from . import versions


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
    return not any(map(os.path.isdir, (*loader._extra_dirs, *loader.config)))


def preload() -> None:
    environment = versions.jinja_environment()()
    environment.parse("")
    if _has_only_builtins(filter_loader) and _has_passlib():
        environment.filters.get("bool")
        environment.filters.get("list")
    if _has_only_builtins(test_loader):
        environment.tests.get("changed")
