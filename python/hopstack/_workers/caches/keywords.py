"""Shorter ways through the keywords of tasks, blocks and play contexts, which Ansible reads very often."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from ansible.playbook import attribute, base

from ..patches import Patches

Sentinel = base.Sentinel
_IMMUTABLE = (str, int, float, type, type(None))
_PLAIN_TYPES = {"bool": bool, "int": int, "string": str}


class _Slots(dict[str, str]):
    """The name under which each keyword's value is stored. Ansible formats it anew at each access."""

    def __missing__(self, name: str) -> str:
        slot = self[name] = sys.intern(f"_{name}")
        return slot


_slots = _Slots()


@functools.cache
def _is_stored(kind: type, name: str, inherits: bool) -> bool:
    """Whether this class has no code of its own behind the keyword."""
    return not hasattr(kind, f"_get_attr_{name}") and not (inherits and hasattr(kind, "_get_parent_attribute"))


def _getter(inherits: bool) -> Callable[[Any], Any]:
    def wrapper(original: Callable[..., Any]) -> Callable[..., Any]:
        def get(field: Any, owner: Any, kind: Any = None) -> Any:
            if owner is not None and (
                (inherits and getattr(owner, "_squashed", False)) or _is_stored(kind, field.name, inherits)
            ):
                value = getattr(owner, _slots[field.name], Sentinel)
                if value is not Sentinel:
                    return value
                if not callable(field.default):
                    return field.default
            return original(field, owner, kind)

        return get

    return wrapper


def _setter(original: Callable[..., None]) -> Callable[..., None]:
    def set_value(field: Any, owner: Any, value: Any) -> None:
        if field.alias is None:
            setattr(owner, _slots[field.name], value)
        else:
            original(field, owner, value)

    return set_value


@functools.cache
def _plan(kind: Any, is_rendered: bool) -> list[tuple[str, bool, type | None]]:
    """Each keyword that can matter, whether it is required, and the type of value that needs no work."""
    return [
        (
            name,
            field.required,
            None if field.static or hasattr(kind, f"_post_validate_{name}") else _PLAIN_TYPES.get(field.isa),
        )
        for name, field in kind.fattributes.items()
        if is_rendered or field.static or field.required or field.always_post_validate
    ]


def _validator(original: Callable[..., None]) -> Callable[..., None]:
    def post_validate(owner: Any, templar: Any) -> None:
        if getattr(owner, "statically_loaded", False):
            original(owner, templar)
            return
        for name, required, plain in _plan(owner.__class__, owner._post_validate_object):
            value = getattr(owner, name)
            if value is None and not required:
                continue
            if type(value) is not plain or (isinstance(value, str) and ("{" in value or value.startswith("#"))):
                value = owner.post_validate_attribute(name, templar=templar)
            if value is not Sentinel:
                setattr(owner, name, value)
        owner._finalized = True

    return post_validate


def install(patches: Patches) -> None:
    names: tuple[str, ...] = ("name", "hasattr", "getattr", "Sentinel", "default", "callable", "setattr")
    patches.replace(attribute.Attribute, "__get__", _getter(False), names)
    names = ("getattr", "name", "Sentinel", "_get_parent_attribute", "AttributeError", "hasattr", "default", "callable")
    patches.replace(attribute.FieldAttribute, "__get__", _getter(True), names)
    patches.replace(attribute.Attribute, "__set__", _setter, ("setattr", "name", "alias"))
    names = ("fattributes", "post_validate_attribute", "Sentinel", "setattr", "_finalized")
    patches.replace(base.FieldAttributeBase, "post_validate", _validator, names)
    patches.wrap(
        base, "shallowcopy", lambda copy: lambda value: value if isinstance(value, _IMMUTABLE) else copy(value)
    )
