"""Variables with a deprecation tag. For each task, Ansible makes tagged copies of all facts, or of all variables."""

from __future__ import annotations

import types
from collections.abc import Callable
from typing import Any

from ansible.vars import manager

from ..patches import Patches

MAX_ENTRIES = 65536
MAX_LENGTH = 1024


def _remembering(tag: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """By identity, and only what cannot change. The entry keeps its value alive, so the id is not used again."""
    tagged: dict[int, tuple[Any, Any]] = {}

    def tag_once(value: Any) -> Any:
        if entry := tagged.get(id(value)):
            return entry[1]
        result = tag(value)
        if value is None or isinstance(value, int | float) or (isinstance(value, str) and len(value) <= MAX_LENGTH):
            if len(tagged) >= MAX_ENTRIES:
                tagged.clear()
            tagged[id(value)] = value, result
        return result

    return tag_once


def install(patches: Patches) -> None:
    if hasattr(manager, "_deprecate_top_level_fact"):
        patches.wrap(manager, "_deprecate_top_level_fact", _remembering, "value")
    if hasattr(manager, "_DEPRECATE_VARS"):
        patches.wrap(manager, "_DEPRECATE_VARS", lambda tag: types.SimpleNamespace(tag=_remembering(tag.tag)))
