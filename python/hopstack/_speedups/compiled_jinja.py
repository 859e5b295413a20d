"""Saves compiling a template again, in any worker or play. The key is the source and each option of the compiler.

A template in which the compiler ran a filter is not kept, since that result is a rendered value.
"""

from __future__ import annotations

import marshal
import sys
import threading
from collections.abc import Callable
from operator import attrgetter
from types import CodeType
from typing import Any

from jinja2 import nodes
from jinja2.compiler import CodeGenerator
from jinja2.environment import TemplateExpression

from hopstack._compat.patches import Patches
from hopstack._compat.templating import jinja_environment
from hopstack._compat.version import VERSION

from . import Speedup
from ._shared import SharedCache, cache_for

MAX_ENTRIES = 4096
_syntax = attrgetter(
    *(f"{part}_{end}_string" for part in ("block", "variable", "comment") for end in ("start", "end")),
    *("line_statement_prefix", "line_comment_prefix", "trim_blocks", "lstrip_blocks", "newline_sequence"),
    *("keep_trailing_newline", "optimized", "autoescape", "is_async"),
)


# Whether it is a filter and not a test, and its name.
Plugin = tuple[bool, str]


def escapes_backslashes() -> bool:
    """From 2.19 on, the lexer takes this option from the context. Before that, the source is changed."""
    if VERSION < (2, 19):
        return False
    context = sys.modules["ansible._internal._templating._jinja_bits"]._TemplateCompileContext.current(optional=True)
    return bool(context and context.escape_backslashes)


def _convention(environment: Any, plugin: Plugin) -> str | None:
    """All that compiled code knows of a plugin: that it is there, and what it wants before its arguments."""
    is_filter, name = plugin
    try:
        function = (environment.filters if is_filter else environment.tests)[name]
    except Exception:
        return None
    return str(getattr(function, "jinja_pass_arg", ""))


class _Cache(threading.local):
    """One for each thread, since a callback may render a template in the results thread."""

    def __init__(self, shared: SharedCache) -> None:
        self._shared = shared
        self._codes: dict[tuple[Any, ...], tuple[CodeType | None, dict[Plugin, str | None]]] = {}
        self._plugins: set[Plugin] = set()
        self._last: CodeType | None = None
        self._folded = False

    def note_folding(self, *_: Any, **__: Any) -> None:
        """The compiler ran a filter on constants, as in `{{ 9 | random }}`. That is a rendered value."""
        self._folded = True

    def note_plugin(self, _: Any, node: Any, frame: Any, is_filter: bool) -> None:
        self._plugins.add((is_filter, str(node.name)))

    def _code(self, environment: Any, source: str, detail: object, compile_it: Callable[[], object]) -> CodeType | None:
        key = (
            # Not the text itself, whose class and tags differ from one use to the next.
            source.encode(errors="surrogatepass"),
            detail,
            type(environment).__name__,
            _syntax(environment),
            tuple(environment.extensions),
            escapes_backslashes(),
        )
        if key not in self._codes:
            fresh: list[CodeType | None] = []

            def compute() -> bytes:
                outer, self._plugins, self._folded = self._plugins, set(), False
                try:
                    compile_it()
                finally:
                    plugins, self._plugins = self._plugins, outer
                fresh.append(self._last)
                code = None if self._folded else self._last
                return marshal.dumps((code, {plugin: _convention(environment, plugin) for plugin in plugins}))

            if len(self._codes) >= MAX_ENTRIES:
                self._codes.clear()
            self._codes[key] = marshal.loads(self._shared.get(ascii(key).encode(), compute))
            # To compile it again would run its filters again.
            if fresh:
                return fresh[0]
        code, conventions = self._codes[key]
        # A task may have added or rewritten one.
        return code if all(_convention(environment, plugin) == was for plugin, was in conventions.items()) else None

    def wrap_compile(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def compile_now(*args: Any, **kwargs: Any) -> Any:
            self._last = original(*args, **kwargs)
            return self._last

        def compile_cached(environment: Any, source: Any, *args: Any, **kwargs: Any) -> Any:
            is_plain = isinstance(source, str) and len(args) <= 2 and not kwargs
            code = is_plain and self._code(environment, source, args, lambda: compile_now(environment, source, *args))
            return code or compile_now(environment, source, *args, **kwargs)

        return compile_cached

    def wrap_compile_expression(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def compile_expression(environment: Any, source: str, undefined_to_none: bool = True) -> Any:
            code = self._code(environment, source, "expression", lambda: original(environment, source))
            if code is None:
                return original(environment, source, undefined_to_none)
            template = environment.template_class.from_code(environment, code, environment.make_globals(None))
            return TemplateExpression(template, undefined_to_none)

        return compile_expression


def install(patches: Patches) -> None:
    cache = _Cache(cache_for(__name__))
    patches.after(nodes._FilterTestCommon, "as_const", cache.note_folding)
    patches.after(CodeGenerator, "_filter_test_common", cache.note_plugin)
    patches.wrap(jinja_environment(), "compile", cache.wrap_compile)
    patches.wrap(jinja_environment(), "compile_expression", cache.wrap_compile_expression)


SPEEDUP = Speedup(
    {
        "ansible._internal._templating._jinja_bits": """AnsibleEnvironment.__init__ AnsibleCodeGenerator AnsibleLexer
            AnsibleEnvironment.compile_expression""",
        "ansible.template": "AnsibleEnvironment",
        "jinja2.compiler": "CodeGenerator._filter_test_common",
        "jinja2.environment": "Environment.compile Environment.compile_expression",
        "jinja2.nodes": "_FilterTestCommon.as_const",
    },
    install,
)
