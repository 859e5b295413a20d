"""Saves making tagged copies of all facts and variables for each task. Only values that cannot change are kept."""

from __future__ import annotations

import types
from collections.abc import Callable
from typing import Any

from ansible.vars import manager

from hopstack._compat.patches import Patches

from . import Speedup

MAX_ENTRIES = 65536
MAX_LENGTH = 1024


def _remembering(tag: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """By identity, and only what cannot change. An entry keeps its object alive, so the id is not used again."""
    tagged: dict[int, tuple[Any, Any]] = {}
    # For the tags of a list or dictionary, those of its copy. Ansible shares these between objects too.
    merged: dict[int, tuple[Any, Any]] = {}
    copies = {kind: type(tag(plain())) for plain in (list, dict) for kind in (plain, type(tag(plain())))}

    def tag_copy(value: Any) -> Any:
        tags = getattr(value, "_ansible_tags_mapping", None)
        if id(tags) not in merged:
            _make_room(merged)[id(tags)] = tags, tag(value)._ansible_tags_mapping
        result = copies[type(value)](value)
        result._ansible_tags_mapping = merged[id(tags)][1]
        return result

    def tag_once(value: Any) -> Any:
        if entry := tagged.get(id(value)):
            return entry[1]
        if type(value) in copies:
            return tag_copy(value)
        result = tag(value)
        if value is None or isinstance(value, int | float) or (isinstance(value, str) and len(value) <= MAX_LENGTH):
            _make_room(tagged)[id(value)] = value, result
        return result

    # In 2.19 facts get no tag.
    return tag if copies[list] is list else tag_once


def _make_room(cache: dict[int, Any]) -> dict[int, Any]:
    if len(cache) >= MAX_ENTRIES:
        cache.clear()
    return cache


def install(patches: Patches) -> None:
    if hasattr(manager, "_deprecate_top_level_fact"):
        patches.wrap(manager, "_deprecate_top_level_fact", _remembering)
    if hasattr(manager, "_DEPRECATE_VARS"):
        patches.wrap(manager, "_DEPRECATE_VARS", lambda tag: types.SimpleNamespace(tag=_remembering(tag.tag)))


SPEEDUP = Speedup(
    {"ansible.vars.manager": "_deprecate_top_level_fact _DEPRECATE_VARS VariableManager.get_vars"},
    install,
    since=(2, 20),
)
