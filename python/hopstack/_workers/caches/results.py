"""Shorter ways for a result from a worker to a callback. From 2.19 on, each piece of a task's text has tags."""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Callable, Container, MutableMapping, MutableSequence
from multiprocessing.reduction import ForkingPickler
from typing import Any

from ansible.executor import task_result
from ansible.utils import vars as variables

from .. import versions
from ..patches import Patches

_NATIVE = frozenset((str, int, float, bool, type(None)))


@functools.lru_cache(maxsize=4096)
def _tags(origin: tuple[Any, ...] | None, is_trusted: bool) -> Any:
    """Ansible never changes a value's tags, so equal ones can be the same ones."""
    mapping, origin_kind, trust_kind = versions.tag_classes()
    tags = [origin_kind(**dict(zip(_names(origin_kind), origin, strict=True)))] if origin else []
    return mapping((type(tag), tag) for tag in tags + [trust_kind()] * is_trusted)


def _names(kind: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)]


@functools.cache
def reducers() -> dict[type, Callable[[Any], Any]]:
    """For pickles that stay within the run."""
    if not versions.tag_classes():
        return {}
    mapping, origin, trust = versions.tag_classes()
    parts = operator.attrgetter(*_names(origin))
    usual = {origin, trust}

    def reduce(tags: Any) -> Any:
        if not usual.issuperset(tags):
            return mapping, (dict(tags),)
        return _tags, (parts(tags[origin]) if origin in tags else None, trust in tags)

    return {mapping: reduce}


def _transformer(original: Callable[..., Any]) -> Callable[..., Any]:
    """Most of a result is native already."""

    def transform_to_native_types(value: Any, redact: bool = True) -> Any:
        def native(part: Any) -> Any:
            kind = type(part)
            if kind is dict and _NATIVE.issuperset(map(type, part)):
                return {key: item if type(item) in _NATIVE else native(item) for key, item in part.items()}
            if kind is list:
                return [item if type(item) in _NATIVE else native(item) for item in part]
            return original(part, redact)

        return native(value)

    return transform_to_native_types


def _stripper(original: Callable[..., Any]) -> Callable[..., Any]:
    """Until 2.21, Ansible asks two abstract classes about every number and text in a result."""

    def strip_internal_keys(dirty: Any, exceptions: Container[str] = ()) -> Any:
        if type(dirty) not in (dict, list):
            return original(dirty, exceptions)
        if type(dirty) is dict:
            for key in [key for key in dirty if isinstance(key, str) and key.startswith("_ansible_")]:
                if key not in exceptions:
                    del dirty[key]
        for part in dirty.values() if type(dirty) is dict else dirty:
            if type(part) not in _NATIVE and isinstance(part, (dict, list, MutableMapping, MutableSequence)):
                strip_internal_keys(part, exceptions)
        return dirty

    return strip_internal_keys


def install(patches: Patches) -> None:
    for kind, reducer in reducers().items():
        patches.enter(ForkingPickler._extra_reducers, kind, reducer)  # type: ignore[attr-defined]
    if hasattr(variables, "transform_to_native_types"):
        patches.wrap(variables, "transform_to_native_types", _transformer, "value", "redact")
    if hasattr(task_result, "strip_internal_keys"):
        patches.wrap(task_result, "strip_internal_keys", _stripper, "dirty", "exceptions")
