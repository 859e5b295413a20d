"""Shorter ways through the keywords of tasks, blocks and play contexts, which Ansible reads very often."""

from __future__ import annotations

import copy
import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from ansible.playbook import attribute, base
from ansible.playbook.block import Block
from ansible.playbook.handler import Handler
from ansible.playbook.loop_control import LoopControl
from ansible.playbook.play_context import PlayContext
from ansible.playbook.task import Task
from ansible.playbook.task_include import TaskInclude

from .. import versions
from ..patches import Patches

Sentinel = base.Sentinel
_IMMUTABLE = (str, int, float, type, type(None))
_ALSO_COPIED = ("_loader", "_variable_manager", "_origin", "_validated", "_finalized", "_uuid", "_ds")
_PLAIN_TYPES = {"bool": bool, "int": int, "string": str, "list": list}


class _Keyword(NamedTuple):
    name: str
    # Where the value is stored. Ansible formats this name anew at each access.
    slot: str
    field: Any
    # A stored value is the answer: no code of the class has a say, and no ancestor adds to it.
    is_stored: bool
    inherits: bool


@functools.cache
def _keyword(kind: type, name: str) -> _Keyword:
    field = next(vars(owner)[name] for owner in kind.__mro__ if name in vars(owner))
    inherits = isinstance(field, attribute.FieldAttribute) and hasattr(kind, "_get_parent_attribute")
    is_stored = isinstance(field, attribute.Attribute) and not hasattr(kind, f"_get_attr_{name}")
    return _Keyword(name, sys.intern(f"_{name}"), field, is_stored and not (inherits and field.extend), inherits)


@functools.cache
def _keywords(kind: Any) -> list[_Keyword]:
    return [_keyword(kind, name) for name in kind.fattributes]


def _getter(original: Callable[..., Any]) -> Callable[..., Any]:
    def get(field: Any, owner: Any, kind: Any = None) -> Any:
        if owner is not None:
            _, slot, _, is_stored, inherits = _keyword(kind, field.name)
            if is_stored:
                value = getattr(owner, slot, Sentinel)
                if value is not Sentinel:
                    return value
                if not inherits and not callable(field.default):
                    return field.default
        return original(field, owner, kind)

    return get


def _setter(original: Callable[..., None]) -> Callable[..., None]:
    def set_value(field: Any, owner: Any, value: Any) -> None:
        if field.alias is None:
            setattr(owner, _keyword(owner.__class__, field.name).slot, value)
        else:
            original(field, owner, value)

    return set_value


def _copier(original: Callable[..., Any]) -> Callable[..., Any]:
    def copy_keywords(owner: Any) -> Any:
        try:
            twin = type(owner)()
        except RecursionError:
            return original(owner)
        old, new = vars(owner), vars(twin)
        for _, slot, _, _, _ in _keywords(owner.__class__):
            value = old.get(slot, Sentinel)
            new[slot] = value if value is Sentinel or isinstance(value, _IMMUTABLE) else copy.copy(value)
        for name in _ALSO_COPIED:
            if name in old:
                new[name] = old[name]
        return twin

    return copy_keywords


@functools.cache
def _plan(kind: Any, is_rendered: bool) -> list[tuple[str, str, bool, type | None]]:
    """Each keyword that can matter, its slot, whether it is required, and the type of value that may need no work."""
    return [
        (
            name,
            slot if is_stored else "",
            field.required,
            None if field.static or hasattr(kind, f"_post_validate_{name}") else _PLAIN_TYPES.get(field.isa),
        )
        for name, slot, field, is_stored, _ in _keywords(kind)
        if is_rendered or field.static or field.required or field.always_post_validate
        # Ansible warns of a template in any other static keyword, and does nothing else with them.
        if not (field.static and name == "vars")
    ]


def _is_final(value: Any, plain: type | None) -> bool:
    """Whether rendering and conversion would give this value back."""
    if plain is str:
        return versions.is_plain_text(value) and "{" not in value and not value.startswith("#")
    return type(value) is plain and not (plain is list and value)


def _validator(original: Callable[..., None]) -> Callable[..., None]:
    def post_validate(owner: Any, templar: Any) -> None:
        if getattr(owner, "statically_loaded", False):
            original(owner, templar)
            return
        stored = vars(owner)
        for name, slot, required, plain in _plan(owner.__class__, owner._post_validate_object):
            value = held = stored.get(slot, Sentinel)
            if value is Sentinel:
                value = getattr(owner, name)
            if value is None and not required:
                continue
            if not _is_final(value, plain):
                value = owner.post_validate_attribute(name, templar=templar)
            elif plain is list:
                value = []
            if value is not Sentinel and (value is not held or stored.get(slot) is not held):
                setattr(owner, name, value)
        owner._finalized = True

    return post_validate


def install(patches: Patches) -> None:
    names: tuple[str, ...] = ("name", "hasattr", "getattr", "Sentinel", "default", "callable", "setattr")
    patches.replace(attribute.Attribute, "__get__", _getter, names)
    names = ("getattr", "name", "Sentinel", "_get_parent_attribute", "AttributeError", "hasattr", "default", "callable")
    patches.replace(attribute.FieldAttribute, "__get__", _getter, names)
    patches.replace(attribute.Attribute, "__set__", _setter, ("setattr", "name", "alias"))
    kind = base.FieldAttributeBase
    names = ("fattributes", "post_validate_attribute", "Sentinel", "setattr", "_finalized")
    patches.replace(kind, "post_validate", _validator, names)
    names = ("__class__", "RecursionError", "AnsibleError", "fattributes", "setattr", "shallowcopy", "getattr")
    patches.replace(kind, "copy", _copier, (*names, "Sentinel", "hasattr", *_ALSO_COPIED))
    # Worked out here, so that no fork has to.
    for kind in (Block, Handler, LoopControl, PlayContext, Task, TaskInclude):
        _plan(kind, getattr(kind, "_post_validate_object", False))
