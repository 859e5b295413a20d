"""Saves parsing, finding and compressing `module_utils` again for each module. The key is each file's content."""

from __future__ import annotations

import ast
import collections
import contextlib
import dataclasses
import datetime
import functools
import io
import re
import types
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from ansible.executor import module_common
from ansible.utils.display import Display

from hopstack import _core
from hopstack._compat.patches import Patches
from hopstack._compat.plugins import Listings
from hopstack._compat.version import BUILTIN, VERSION

from . import Speedup
from ._shared import SharedCache, cache_for

# Ansible also looks for these names in a file's syntax tree.
MORE_THAN_IMPORTS = (b"METADATA", b"EmbedManager")

# These outlast a play, as Ansible's own cache of whole payloads does.
_trees: dict[bytes, Any] = {}
_located: dict[tuple[Any, ...], dict[str, Any]] = {}
_found: dict[tuple[Any, ...], dict[str, Any]] = {}


def packing_arguments() -> tuple[Any, ...]:
    """The last arguments of `recursive_finder`."""
    if VERSION < (2, 19):
        return ()
    from ansible._internal._ansiballz._builder import ExtensionManager

    return datetime.datetime.now(datetime.timezone.utc), ExtensionManager()


def _imports(statements: list[Any], nesting: str = "") -> Iterator[str]:
    """To Ansible, an import that is not at the top level is optional. From 2.21 on, it overlooks one in a `match`."""
    for statement in statements:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            yield nesting + ast.unparse(statement)
        for field in ("body", "handlers", "orelse", "finalbody"):
            yield from _imports(getattr(statement, field, []), nesting or "if 1: ")
        yield from _imports(getattr(statement, "cases", []), "match 1:\n case 1: ")


def parsed_imports(source: bytes, filename: str) -> bytes:
    return "\n".join(_imports(ast.parse(source, filename).body)).encode()


def _has_more_than_imports(source: bytes) -> bool:
    """Whole names only: `six`, which is in most payloads, has `_BUNDLED_METADATA`."""
    return any(name in source and re.search(rb"\b%s\b" % name, source) for name in MORE_THAN_IMPORTS)


def _import_parser(shared: SharedCache) -> Callable[..., Any]:
    """Ansible parses all of module_utils again for each module, only to find the imports."""

    def parse(source: Any, filename: str, mode: str, flags: int = 0) -> Any:
        is_scan = flags == ast.PyCF_ONLY_AST and isinstance(source, bytes)
        if not is_scan or (source not in _trees and _has_more_than_imports(source)):
            return compile(source, filename, mode, flags, dont_inherit=True)
        if source not in _trees:
            # Any other file is parsed, so that a syntax error in it is reported.
            imports = _core.imports(source) if filename.startswith(BUILTIN) else None
            if imports is None:
                imports = shared.get(b"imports " + source, lambda: parsed_imports(source, filename))
            _trees[source] = ast.parse(imports, filename)
        return _trees[source]

    return parse


def _locator(locate: Callable[..., Any]) -> Callable[..., Any]:
    """Where only ansible-core has module_utils, they are the same files for every module."""

    def locate_once(
        locator: Any, name: tuple[str, ...], is_ambiguous: bool, mu_paths: list[str], child_is_redirected: bool
    ) -> None:
        key = (name, is_ambiguous, child_is_redirected, *mu_paths)
        if key in _located:
            vars(locator).update(_located[key])
            return
        locate(locator, name, is_ambiguous, mu_paths, child_is_redirected)
        if not locator.redirected and all(path.startswith(BUILTIN) for path in mu_paths):
            _located[key] = dict(vars(locator))

    return locate_once


def _finder(find: Callable[..., Any]) -> Callable[..., Any]:
    """`content` is the source, or a syntax tree that `_import_parser` keeps."""

    def find_once(finder: Any, name: str, content: Any, is_pkg_init: bool = False) -> None:
        key = (name, content, is_pkg_init)
        if key not in _found:
            find(finder, *key)
            _found[key] = vars(finder)
        vars(finder).update(_found[key])

    return find_once


def _by_first_bytes(is_binary: Callable[[bytes], bool]) -> Callable[[bytes], bool]:
    cached = functools.lru_cache(maxsize=128)(is_binary)
    return lambda b_module_data: cached(b_module_data[:1024])


def _as_tuple(entry: Any) -> Any:
    """Ansible sorts its queue of these anew for each one."""
    fields = dataclasses.fields(entry)
    defaults = [field.default for field in fields if field.default is not dataclasses.MISSING]
    kind = collections.namedtuple("Entry", [field.name for field in fields], defaults=defaults)  # type: ignore[misc]
    return type("Entry", (kind,), {name: part for name, part in vars(entry).items() if isinstance(part, classmethod)})


@functools.cache
def _deflated(data: bytes) -> tuple[bytes, int]:
    """The files of an archive cross the network once, so the default level's extra time buys little."""
    deflater = zlib.compressobj(1, wbits=-zlib.MAX_WBITS)
    return deflater.compress(data) + deflater.flush(), zlib.crc32(data)


class _QuickZip(zipfile.ZipFile):
    def writestr(self, info: Any, data: Any, *more: Any) -> None:
        if more or not isinstance(data, bytes) or getattr(info, "compress_type", None) != zipfile.ZIP_DEFLATED:
            super().writestr(info, data, *more)
            return
        assert self.fp
        stored, info.CRC = _deflated(data)
        info.file_size, info.compress_size, info.header_offset = len(data), len(stored), self.start_dir
        self.start_dir += self.fp.write(info.FileHeader() + stored)
        self.filelist.append(info)
        self.NameToInfo[info.filename] = info


@functools.cache
def _pack_what_all_share() -> None:
    """Here, so that no worker has to. A file that is at fault is reported by the task that needs it."""
    with contextlib.suppress(Exception), _QuickZip(io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        module_common.recursive_finder("none", "ansible.modules.none", b"", archive, *packing_arguments())


def install(patches: Patches) -> None:
    patches.add(module_common, "compile", _import_parser(cache_for(__name__)))
    patches.wrap(
        module_common,
        "NEW_STYLE_PYTHON_MODULE_RE",
        lambda pattern: types.SimpleNamespace(search=functools.lru_cache(maxsize=128)(pattern.search)),
    )
    patches.wrap(module_common, "_is_binary", _by_first_bytes)
    patches.wrap(module_common.LegacyModuleUtilLocator, "__init__", _locator)
    patches.wrap(module_common.ModuleDepFinder, "__init__", _finder)
    if VERSION >= (2, 19):
        patches.wrap(module_common, "_ModuleUtilsProcessEntry", _as_tuple)
    patches.override(module_common, "zipfile", ZipFile=_QuickZip)
    # At this verbosity Ansible names each file that it packs.
    if Display().verbosity < 5:
        listings = Listings()
        _pack_what_all_share()
        listings.forget_newer()


SPEEDUP = Speedup(
    {
        "ansible.executor.module_common": """recursive_finder ModuleDepFinder LegacyModuleUtilLocator
            ModuleUtilLocatorBase _ModuleUtilsProcessEntry _compile_module_ast _get_module_metadata _is_binary
            _add_module_to_zip _find_module_utils _make_zinfo NEW_STYLE_PYTHON_MODULE_RE""",
        "ansible.plugins.loader": "PluginLoader._find_plugin_legacy",
    },
    install,
)
