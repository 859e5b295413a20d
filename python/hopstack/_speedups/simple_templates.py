"""Saves the template engine text with no template in it, a line such as `/etc/{{ name }}`, and `when: name`.

Each name must hold a whole number or text that needs no rendering. In a condition it may also hold a boolean.
"""

from __future__ import annotations

import functools
import operator
import re
import sys
from collections import ChainMap
from collections.abc import Callable
from typing import Any

from hopstack._compat.patches import Patches

from . import Speedup

_PLACEHOLDER = re.compile(r"\{\{ *([A-Za-z_]\w*) *\}\}", re.ASCII)
_MORE_SYNTAX = re.compile(r"^#|[{\r]")
# Jinja does not take these for variables.
_RESERVED = frozenset(("true", "false", "none", "True", "False", "None", "not", "self"))
_INERT_TAGS = frozenset(("Origin", "TrustedAsTemplate"))
_name_of = operator.attrgetter("__name__")


@functools.lru_cache(maxsize=4096)
def _pieces(template: str) -> list[str] | None:
    """Text and names in turn."""
    pieces = _PLACEHOLDER.split(template)
    is_simple = pieces[1:] and not _MORE_SYNTAX.search("".join(pieces)) and _RESERVED.isdisjoint(pieces[1::2])
    return pieces if is_simple else None


def _has_inert_tags(value: Any) -> bool:
    """Only the tags of a value's origin and of its trust have no effect when it is read."""
    tags = getattr(value, "_ansible_tags_mapping", None)
    return tags is not None and _INERT_TAGS.issuperset(map(_name_of, tags))


def _is_literal(value: Any) -> bool:
    """Whether this is text that rendering would give back."""
    is_plain = type(value) is str or (isinstance(value, str) and _has_inert_tags(value))
    return is_plain and "{" not in value and not value.startswith("#")


def _is_plain(value: Any) -> bool:
    is_number = type(value) is int or (isinstance(value, int) and _has_inert_tags(value))
    # Python refuses to write out a very long number.
    return value.bit_length() <= 64 if is_number else _is_literal(value)


def _holds_raw_values(variables: Any) -> bool:
    """Ansible's lazy dictionaries render a value when it is read."""
    return type(variables) is dict or (type(variables) is ChainMap and all(map(_holds_raw_values, variables.maps)))


def _filled(pieces: list[str] | None, variables: Any) -> Any:
    """None if Jinja is needed."""
    values = list(map(variables.get, pieces[1::2])) if pieces and _holds_raw_values(variables) else [None]
    if not (pieces and all(map(_is_plain, values))):
        return None
    # A name by itself gives its value, with its type and its tags.
    if pieces[::2] == ["", ""]:
        return values[0]
    filled = pieces.copy()
    filled[1::2] = map(str, values)
    return "".join(filled)


def _renderer(engine: Any, original: Callable[..., Any]) -> Callable[..., Any]:
    usual, lazy, stop = engine.TemplateOptions.DEFAULT, engine.LazyOptions.DEFAULT, engine.TemplateMode.STOP_ON_TEMPLATE

    def would_render(text: str, kwargs: dict[str, Any]) -> bool:
        """Ansible also calls `template` to learn whether a value has one, and to copy a value as it is."""
        outer = engine.TemplateContext.current(optional=True)
        return (
            engine.TrustedAsTemplate in getattr(text, "_ansible_tags_mapping", ())
            and kwargs.get("mode") is not stop
            and kwargs.get("lazy_options", lazy).template
            and not (outer and outer.stop_on_template)
        )

    def template(templar: Any, variable: Any, **kwargs: Any) -> Any:
        options = kwargs.get("options", usual)
        # With other overrides, a template may begin with something else than a brace.
        is_text = isinstance(variable, str) and options.overrides is usual.overrides
        if is_text and _is_literal(variable):
            return variable
        if is_text and "\n" not in variable and would_render(variable, kwargs):
            result = _filled(_pieces(variable), templar._variables)
            if result is not None:
                return templar._post_render_mutation(variable, result, options)
        return original(templar, variable, **kwargs)

    return template


def _plain_value(expression: str, variables: Any) -> Any:
    """None unless the expression is a name whose value needs no work."""
    is_name = expression.isascii() and expression.isidentifier() and expression not in _RESERVED
    value = variables.get(expression) if is_name and _holds_raw_values(variables) else None
    return value if type(value) is bool or _is_plain(value) else None


def _expression_compiler(original: Callable[..., Any]) -> Callable[..., Any]:
    """For a condition such as `when: enabled`."""

    def compile_expression(templar: Any, expression: str, options: Any) -> Any:
        def evaluate(variables: Any) -> Any:
            value = _plain_value(expression, variables)
            return original(templar, expression, options)(variables) if value is None else value

        return evaluate if expression.isidentifier() else original(templar, expression, options)

    return compile_expression


def install(patches: Patches) -> str | None:
    engine = sys.modules["ansible._internal._templating._engine"]
    if engine._TemplateConfig.jinja_extensions:
        return "a Jinja extension may rewrite any template"
    patches.wrap(engine.TemplateEngine, "template", functools.partial(_renderer, engine))
    patches.wrap(engine.TemplateEngine, "_compile_expression", _expression_compiler)
    return None


SPEEDUP = Speedup(
    {
        "ansible._internal._templating._engine": """TemplateEngine.template TemplateEngine._compile_expression
            TemplateEngine._compile_template TemplateEngine._trust_check TemplateEngine._post_render_mutation
            TemplateEngine._finalize_top_level_template_result""",
        "ansible._internal._templating._jinja_bits": """AnsibleContext AnsibleEnvironment.concat AnsibleTemplate
            AnsibleTemplateExpression _new_context _ansible_finalize is_possibly_template""",
    },
    install,
    since=(2, 19),
)
