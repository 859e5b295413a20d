"""Spares Jinja, from 2.19 on, a line with names in it and an expression that is a name, if the values need no work."""

from __future__ import annotations

import functools
import re
import sys
from collections import ChainMap
from collections.abc import Callable
from typing import Any

from .. import versions
from ..patches import Patches

_PLACEHOLDER = re.compile(r"\{\{ *([A-Za-z_]\w*) *\}\}", re.ASCII)
_MORE_SYNTAX = re.compile(r"^#|[{\r]")
# Jinja does not take these for variables.
_RESERVED = frozenset(("true", "false", "none", "True", "False", "None", "not", "self"))


@functools.lru_cache(maxsize=4096)
def _pieces(template: str) -> list[str] | None:
    """Text and names in turn."""
    pieces = _PLACEHOLDER.split(template)
    is_simple = pieces[1:] and not _MORE_SYNTAX.search("".join(pieces)) and _RESERVED.isdisjoint(pieces[1::2])
    return pieces if is_simple else None


def _is_plain(value: Any) -> bool:
    is_number = type(value) is int or (isinstance(value, int) and versions.has_inert_tags(value))
    return is_number or versions.is_literal(value)


def _holds_raw_values(variables: Any) -> bool:
    """Ansible's lazy dictionaries render a value when it is read."""
    return type(variables) is dict or (type(variables) is ChainMap and all(map(_holds_raw_values, variables.maps)))


def _compiler(usual: Any, original: Callable[..., Any]) -> Callable[..., Any]:
    def compile_template(templar: Any, template: str, options: Any) -> Any:
        pieces = _pieces(template) if options.overrides is usual and "\n" not in template else None
        if not pieces:
            return original(templar, template, options)

        def render(variables: Any) -> Any:
            values = list(map(variables.get, pieces[1::2])) if _holds_raw_values(variables) else [None]
            if not all(map(_is_plain, values)):
                return original(templar, template, options)(variables)
            # A name by itself gives its value, with its type and its tags.
            if pieces[::2] == ["", ""]:
                return values[0]
            filled = pieces.copy()
            filled[1::2] = map(str, values)
            return "".join(filled)

        return render

    return compile_template


def _expression_compiler(original: Callable[..., Any]) -> Callable[..., Any]:
    """For a condition such as `when: enabled` and, from 2.21 on, the label of each loop item."""

    def compile_expression(templar: Any, expression: str, options: Any) -> Any:
        if not (expression.isascii() and expression.isidentifier()) or expression in _RESERVED:
            return original(templar, expression, options)

        def evaluate(variables: Any) -> Any:
            value = variables.get(expression) if _holds_raw_values(variables) else None
            if type(value) is bool or _is_plain(value):
                return value
            return original(templar, expression, options)(variables)

        return evaluate

    return compile_expression


def install(patches: Patches) -> None:
    engine = sys.modules.get("ansible._internal._templating._engine")
    # An extension may rewrite any source.
    if engine and not engine._TemplateConfig.jinja_extensions:
        compiler = functools.partial(_compiler, engine.TemplateOptions.DEFAULT.overrides)
        patches.wrap(engine.TemplateEngine, "_compile_template", compiler, "self", "template", "options")
        parameters = ("self", "expression", "options")
        patches.wrap(engine.TemplateEngine, "_compile_expression", _expression_compiler, *parameters)
