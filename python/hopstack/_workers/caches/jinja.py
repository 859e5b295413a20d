"""Compiled Jinja, by source and by every option that the compiler reads."""

from __future__ import annotations

import marshal
import threading
from collections.abc import Callable
from operator import attrgetter
from types import CodeType
from typing import Any

from ansible.plugins.loader import filter_loader, test_loader
from jinja2 import nodes
from jinja2.environment import TemplateExpression

from .. import versions
from ..patches import Patches
from .shared import SharedCache

MAX_ENTRIES = 4096
_syntax = attrgetter(
    *(f"{part}_{end}_string" for part in ("block", "variable", "comment") for end in ("start", "end")),
    *("line_statement_prefix", "line_comment_prefix", "trim_blocks", "lstrip_blocks", "newline_sequence"),
    *("keep_trailing_newline", "optimized", "autoescape", "is_async"),
)


class _Cache(threading.local):
    """One for each thread, since a callback may render a template in the results thread."""

    def __init__(self, shared: SharedCache) -> None:
        self._shared = shared
        self._codes: dict[tuple[Any, ...], CodeType | None] = {}
        self._last: CodeType | None = None
        self._folded = False

    def note_folding(self, *_: Any, **__: Any) -> None:
        """The compiler ran a filter on constants, as in `{{ 9 | random }}`. That is a rendered value."""
        self._folded = True

    def _code(self, environment: Any, source: str, detail: object, compile_it: Callable[[], object]) -> CodeType | None:
        key = (
            # Not the text itself, whose class and tags differ from one use to the next.
            source.encode(errors="surrogatepass"),
            detail,
            type(environment).__name__,
            _syntax(environment),
            tuple(environment.extensions),
            versions.escapes_backslashes(),
            len(filter_loader._extra_dirs) + len(test_loader._extra_dirs),
        )
        if key not in self._codes:

            def compute() -> bytes:
                self._folded = False
                compile_it()
                return marshal.dumps(None if self._folded else self._last)

            if len(self._codes) >= MAX_ENTRIES:
                self._codes.clear()
            self._codes[key] = marshal.loads(self._shared.get(ascii(key).encode(), compute))
        return self._codes[key]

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


def install(patches: Patches, shared: SharedCache) -> None:
    cache = _Cache(shared)
    patches.after(nodes._FilterTestCommon, "as_const", cache.note_folding)
    environment = versions.jinja_environment()
    patches.wrap(environment, "compile", cache.wrap_compile, "self", "source", "name", "filename")
    patches.wrap(environment, "compile_expression", cache.wrap_compile_expression, "self", "source")
