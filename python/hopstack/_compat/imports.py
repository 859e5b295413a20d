"""Python's table of imported modules."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any


def _members(name: str) -> dict[str, Any]:
    """Some modules import more when they are asked for an attribute that they lack."""
    return getattr(sys.modules.get(name), "__dict__", {})


def file_of(name: str) -> str:
    return _members(name).get("__file__") or ""


def drop(modules: Mapping[str, ModuleType]) -> None:
    """The next import of each runs its code again."""
    for name in modules:
        del sys.modules[name]
    for name, module in modules.items():
        parent, _, child = name.rpartition(".")
        if _members(parent).get(child) is module:
            del _members(parent)[child]


def restore(modules: Mapping[str, ModuleType]) -> None:
    for name, module in modules.items():
        parent, _, child = name.rpartition(".")
        sys.modules[name] = _members(parent)[child] = module
