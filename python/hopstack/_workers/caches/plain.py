"""Shorter ways for values that need no work, from 2.19 on: text with no template in it, and a copy of a list."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from .. import versions
from ..patches import Patches


def _renderer(usual: Any, original: Callable[..., Any]) -> Callable[..., Any]:
    def template(templar: Any, variable: Any, **kwargs: Any) -> Any:
        # With other overrides, a template may begin with something else than a brace.
        if versions.is_literal(variable) and ("options" not in kwargs or kwargs["options"].overrides is usual):
            return variable
        return original(templar, variable, **kwargs)

    return template


def _resolver(original: Callable[..., Any]) -> Callable[..., Any]:
    """A task has no `module_defaults`, as a rule."""

    def resolve_to_container(templar: Any, variable: Any, *args: Any, **kwargs: Any) -> Any:
        return {} if type(variable) is dict and not variable else original(templar, variable, *args, **kwargs)

    return resolve_to_container


def _copier(kind: Any, original: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def copy(values: Any) -> Any:
        if type(values) is kind and versions.has_inert_tags(values):
            return kind._instance_factory(values, values._ansible_tags_mapping)
        return original(values)

    return copy


def install(patches: Patches) -> None:
    if engine := sys.modules.get("ansible._internal._templating._engine"):
        renderer = partial(_renderer, engine.TemplateOptions.DEFAULT.overrides)
        patches.wrap(engine.TemplateEngine, "template", renderer, "self", "variable", "options")
        patches.wrap(engine.TemplateEngine, "resolve_to_container", _resolver, "self", "variable")
        kind = sys.modules["ansible.module_utils._internal._datatag"]._AnsibleTaggedList
        patches.wrap(kind, "__copy__", partial(_copier, kind), "self")
