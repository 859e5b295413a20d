"""Saves steps in reading, copying and validating a task's keywords, where those steps would give the value back."""

from __future__ import annotations

import copy
import functools
import sys
from collections.abc import Callable
from typing import Any

from ansible.playbook import attribute, base
from ansible.playbook.block import Block
from ansible.playbook.handler import Handler
from ansible.playbook.loop_control import LoopControl
from ansible.playbook.play_context import PlayContext
from ansible.playbook.task import Task
from ansible.playbook.task_include import TaskInclude

from hopstack._compat.patches import Patches
from hopstack._compat.templating import is_literal
from hopstack._compat.version import VERSION

from . import Speedup

Sentinel = base.Sentinel
_IMMUTABLE = frozenset((bool, str, int, float, type, type(None)))
_PLAIN_FIELDS = (attribute.Attribute, attribute.FieldAttribute, attribute.NonInheritableFieldAttribute)
_CONTAINERS = frozenset((list, dict))
_ALSO_COPIED = ("_loader", "_variable_manager", "_origin", "_validated", "_finalized", "_uuid", "_ds")
_PLAIN_TYPES = {"bool": bool, "int": int, "float": float, "string": str, "list": list}


class _Keywords(dict[str, tuple[str, bool, bool]]):
    """Of one class. For each name: where the value is stored, whether that is the answer, and whether it is inherited.

    A stored value is the answer unless code of the class has a say, or an ancestor adds to it.
    """

    def __init__(self, kind: type) -> None:
        self._kind = kind

    def __missing__(self, name: str) -> tuple[str, bool, bool]:
        kind = self._kind
        field = next(vars(owner)[name] for owner in kind.__mro__ if name in vars(owner))
        inherits = isinstance(field, attribute.FieldAttribute) and hasattr(kind, "_get_parent_attribute")
        is_stored = type(field) in _PLAIN_FIELDS and not hasattr(kind, f"_get_attr_{name}")
        # Ansible formats the slot's name anew at each access.
        self[name] = sys.intern(f"_{name}"), is_stored and not (inherits and field.extend), inherits
        return self[name]


_keywords = functools.cache(_Keywords)


@functools.cache
def _slots(kind: Any) -> list[str]:
    return [_keywords(kind)[name][0] for name in kind.fattributes]


@functools.cache
def _simple_slots(kind: Any) -> dict[str, str | None]:
    """For each keyword, the slot if setting and getting it is nothing but that."""
    return {
        name: slot if is_stored and not field.alias and field.isa != "class" else None
        for name, field in kind.fattributes.items()
        for slot, is_stored, _ in [_keywords(kind)[name]]
    }


def _getter(original: Callable[..., Any]) -> Callable[..., Any]:
    def get(field: Any, owner: Any, kind: Any = None) -> Any:
        if owner is not None:
            slot, is_stored, inherits = _keywords(kind)[field.name]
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
            setattr(owner, _keywords(owner.__class__)[field.name][0], value)
        else:
            original(field, owner, value)

    return set_value


def _copier(original: Callable[..., Any]) -> Callable[..., Any]:
    # Its constructor reads the command line, and sets a dozen keywords that a copy then replaces.
    new_context = vars(PlayContext())

    def blank(kind: type) -> Any:
        if kind is not PlayContext:
            return kind()
        context: Any = object.__new__(kind)
        vars(context).update(new_context)
        return context

    def copy_keywords(owner: Any) -> Any:
        try:
            twin = blank(type(owner))
        except RecursionError:
            return original(owner)
        old, new = vars(owner), vars(twin)
        for slot in _slots(owner.__class__):
            value = old.get(slot, Sentinel)
            if type(value) in _CONTAINERS:
                value = value.copy()
            elif type(value) not in _IMMUTABLE and not isinstance(value, str | int):
                value = copy.copy(value)
            new[slot] = value
        for name in _ALSO_COPIED:
            if name in old:
                new[name] = old[name]
        return twin

    return copy_keywords


def _dump(owner: Any) -> dict[str, Any]:
    stored, values = vars(owner), {}
    for name, slot in _simple_slots(owner.__class__).items():
        value = stored.get(slot, Sentinel)
        if value is Sentinel:
            value = getattr(owner, name)
            if not slot and isinstance(value, base.FieldAttributeBase):
                value = getattr(value, "serialize" if VERSION < (2, 20) else "dump_attrs")()
        values[name] = value
    return values


def _loader(original: Callable[..., None]) -> Callable[..., None]:
    def from_attrs(owner: Any, attrs: dict[str, Any]) -> None:
        stored, slots, others = vars(owner), _simple_slots(owner.__class__), {}
        for name, value in attrs.items():
            if slot := slots.get(name):
                stored[slot] = value
            else:
                others[name] = value
        original(owner, others)

    return from_attrs


def _returns_the_value(self: Any, attribute: Any, value: Any, templar: Any) -> Any:
    return value


def _plain_type(kind: Any, name: str, field: Any) -> type | None:
    """The type of value that may need no work."""
    method = getattr(kind, f"_post_validate_{name}", _returns_the_value)
    return _PLAIN_TYPES.get(field.isa) if method.__code__.co_code == _returns_the_value.__code__.co_code else None


@functools.cache
def _plan(kind: Any, is_rendered: bool) -> list[tuple[str, str, bool, bool, type | None]]:
    """Each keyword that can matter, its slot, whether it is required or static, and its plain type."""
    return [
        (name, slot if is_stored else "", field.required, field.static, _plain_type(kind, name, field))
        for name, field in kind.fattributes.items()
        for slot, is_stored, _ in [_keywords(kind)[name]]
        if is_rendered or field.static or field.required or field.always_post_validate
        # Ansible warns of a template in any other static keyword, and does nothing else with them.
        if not (field.static and name == "vars")
    ]


def _is_final(value: Any, plain: type | None) -> bool:
    """Whether rendering and conversion would give this value back."""
    if plain is str:
        return is_literal(value)
    return type(value) is plain and not (plain is list and value)


def _validator(original: Callable[..., None]) -> Callable[..., None]:
    def post_validate(owner: Any, templar: Any) -> None:
        if getattr(owner, "statically_loaded", False):
            original(owner, templar)
            return
        stored = vars(owner)
        for name, slot, required, static, plain in _plan(owner.__class__, owner._post_validate_object):
            value = held = stored.get(slot, Sentinel)
            if value is Sentinel:
                value = getattr(owner, name)
            if value is None and not required:
                continue
            if static and (_is_final(value, str) or _is_final(value, list)):
                continue
            if static or not _is_final(value, plain):
                value = owner.post_validate_attribute(name, templar=templar)
            elif plain is list:
                value = []
            if value is not Sentinel and (value is not held or stored.get(slot) is not held):
                setattr(owner, name, value)
        owner._finalized = True

    return post_validate


def install(patches: Patches) -> None:
    patches.wrap(attribute.Attribute, "__get__", _getter)
    patches.wrap(attribute.FieldAttribute, "__get__", _getter)
    patches.wrap(attribute.Attribute, "__set__", _setter)
    patches.add(base.FieldAttributeBase, "dump_attrs", _dump)
    patches.wrap(base.FieldAttributeBase, "from_attrs", _loader)
    if VERSION >= (2, 19):
        patches.wrap(base.FieldAttributeBase, "post_validate", _validator)
        patches.wrap(base.FieldAttributeBase, "copy", _copier)
    # Worked out here, so that no fork has to.
    for kind in (Block, Handler, LoopControl, PlayContext, Task, TaskInclude):
        _plan(kind, getattr(kind, "_post_validate_object", False))
        _slots(kind), _simple_slots(kind)


SPEEDUP = Speedup(
    {
        "ansible.playbook.attribute": "Attribute.__get__ Attribute.__set__ FieldAttribute.__get__",
        "ansible.playbook.base": """FieldAttributeBase.copy FieldAttributeBase.dump_attrs FieldAttributeBase.from_attrs
            FieldAttributeBase.post_validate FieldAttributeBase.post_validate_attribute
            FieldAttributeBase.get_validated_value FieldAttributeBase._get_validated_value""",
        "ansible.playbook.play_context": "PlayContext.__init__",
    },
    install,
)
