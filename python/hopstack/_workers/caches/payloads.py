"""The steps of building a module's payload that depend on the content of files alone."""

from __future__ import annotations

import ast
import functools
import types
import zipfile
from collections.abc import Callable, Iterator
from typing import Any

from ansible.executor import module_common

from hopstack import _core

from ..patches import Patches
from ..safety import BUILTIN
from .shared import SharedCache

# Ansible also looks for these in a file's syntax tree.
MORE_THAN_IMPORTS = (b"METADATA", b"EmbedManager")


def _imports(statements: list[Any], nested: bool) -> Iterator[str]:
    for statement in statements:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            # To Ansible, an import that is not at the top level is optional.
            yield ("if 1: " if nested else "") + ast.unparse(statement)
        for field in ("body", "handlers", "orelse", "finalbody", "cases"):
            yield from _imports(getattr(statement, field, ()), nested=True)  # type: ignore[arg-type]


def parsed_imports(source: bytes, filename: str) -> bytes:
    return "\n".join(_imports(ast.parse(source, filename).body, nested=False)).encode()


def _import_parser(shared: SharedCache) -> Callable[..., Any]:
    """Ansible parses all of module_utils again for each module, only to find the imports."""

    def parse(source: Any, filename: str, mode: str, flags: int = 0) -> Any:
        if (
            flags == ast.PyCF_ONLY_AST
            and isinstance(source, bytes)
            and not any(word in source for word in MORE_THAN_IMPORTS)
        ):
            whole = source
            # Any other file is parsed, so that a syntax error in it is reported.
            source = _core.imports(whole) if filename.startswith(BUILTIN) else None
            if source is None:
                source = shared.get(b"imports " + whole, lambda: parsed_imports(whole, filename))
        return compile(source, filename, mode, flags, dont_inherit=True)

    return parse


def _locator(locate: Callable[..., Any]) -> Callable[..., Any]:
    """Where only ansible-core has module_utils, they are the same files for every module."""
    found: dict[tuple[Any, ...], dict[str, Any]] = {}

    def locate_once(
        locator: Any, name: tuple[str, ...], is_ambiguous: bool, mu_paths: list[str], child_is_redirected: bool
    ) -> None:
        key = (name, is_ambiguous, child_is_redirected, *mu_paths)
        if key in found:
            vars(locator).update(found[key])
            return
        locate(locator, name, is_ambiguous, mu_paths, child_is_redirected)
        if not locator.redirected and all(path.startswith(BUILTIN) for path in mu_paths):
            found[key] = dict(vars(locator))

    return locate_once


class _QuickZip(zipfile.ZipFile):
    """The files of an archive cross the network once, so the default level's extra time buys little."""

    def writestr(self, name: Any, data: Any, compress_type: int | None = None, compresslevel: int | None = 1) -> None:
        super().writestr(name, data, compress_type, compresslevel)


def install(patches: Patches, shared: SharedCache) -> None:
    patches.add(module_common, "compile", _import_parser(shared))
    patches.wrap(
        module_common,
        "NEW_STYLE_PYTHON_MODULE_RE",
        lambda pattern: types.SimpleNamespace(search=functools.lru_cache(maxsize=128)(pattern.search)),
    )
    parameters = ("self", "fq_name_parts", "is_ambiguous", "mu_paths", "child_is_redirected")
    patches.wrap(module_common.LegacyModuleUtilLocator, "__init__", _locator, *parameters)
    patches.add(module_common, "zipfile", types.SimpleNamespace(**vars(zipfile) | {"ZipFile": _QuickZip}))
