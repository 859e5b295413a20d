"""Spares an agent the standard modules that `module_utils.basic` imports, and few modules use."""

from __future__ import annotations

import _thread
import abc
import contextlib
import importlib
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from types import ModuleType
from typing import Any, Callable, Iterator, Sequence

# Importing one of these changes nothing outside itself.
NAMES = ["argparse", "ast", "decimal", "inspect", "linecache", "logging", "pathlib", "platform", "shutil", "tempfile"]
NAMES += ["textwrap", "tokenize", "traceback"]
# What a standard module imports, and hardly uses. `shutil` only looks whether the codecs are there.
_CODECS = ["bz2", "lzma"]
_WITHIN = {"pathlib": ["urllib.parse"], "shutil": _CODECS, "subprocess": ["threading"], "tempfile": _CODECS}
# `import` asks for these of a module that it finds in `sys.modules`, and `abc` of one in a class's body.
_PROBES = ("__spec__", "__path__", "__isabstractmethod__")
_PATH = tuple(sys.path)
_path_lock = _thread.RLock()


def _is_abstract(kind: Any) -> bool:
    """Also for a class that is being made, whose abstract methods Python has not listed yet."""
    if not isinstance(kind, type) or "__abstractmethods__" in vars(kind) or not isinstance(kind, abc.ABCMeta):
        return isinstance(kind, type) and bool(getattr(kind, "__abstractmethods__", ()))
    inherited = (name for base in kind.__bases__ for name in getattr(base, "__abstractmethods__", ()))
    members = (*vars(kind).values(), *(getattr(kind, name, None) for name in inherited))
    return any(getattr(member, "__isabstractmethod__", False) for member in members)


# What is used of a module while others are being imported.
AT_HAND: dict[tuple[str, str], Any] = {
    # Every fork would have to reset `threading`.
    ("threading", "Lock"): _thread.allocate_lock,
    ("inspect", "isabstract"): _is_abstract,
    ("ast", "literal_eval"): lambda text: load("ast").literal_eval(text),
    ("urllib.parse", "quote_from_bytes"): lambda *args: load("urllib.parse").quote_from_bytes(*args),
}


class _StandIn(ModuleType):
    """Imports the real module when it is first used, and passes everything on."""

    def __getattribute__(self, name: str) -> Any:
        module = _name_of(self)
        if name in _PROBES and sys.modules.get(module) is self:
            raise AttributeError(name)
        return AT_HAND.get((module, name)) or getattr(load(module), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(load(_name_of(self)), name, value)

    def __delattr__(self, name: str) -> None:
        delattr(load(_name_of(self)), name)


def _name_of(stand_in: _StandIn) -> str:
    return str(ModuleType.__getattribute__(stand_in, "__name__"))


def _withdraw(name: str) -> None:
    if type(sys.modules.get(name)) is _StandIn:
        del sys.modules[name]


@contextlib.contextmanager
def _first_path() -> Iterator[None]:
    """Under Ansible's wrapper these imports come before a module can change the path."""
    with _path_lock:
        changed, sys.path = sys.path, list(_PATH)
        try:
            yield
        finally:
            sys.path = changed


def load(name: str) -> Any:
    """The real standard module."""
    _withdraw(name)
    if name in sys.modules:
        return importlib.import_module(name)
    with _first_path():
        within = [inner for inner in _WITHIN.get(name, ()) if inner not in _CODECS or find_spec(f"_{inner}")]
        with stand_ins(within):
            return importlib.import_module(name)


class _Watcher:
    """A finder that has `action` follow the first import of one module."""

    def __init__(self, name: str, action: Callable[[], None]) -> None:
        self._name: str | None = name
        self._action = action

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, _PATH) if name == self._name else None
        if spec and spec.loader:
            # The modules of a zip file share their loader.
            loader, spec.loader = spec.loader, load("copy").copy(spec.loader)

            def exec_module(module: ModuleType) -> None:
                with _first_path():
                    loader.exec_module(module)
                    self._action()
                self._name = None

            spec.loader.exec_module = exec_module
        return spec


def after_import(name: str, action: Callable[[], None]) -> None:
    """Calls `action` as soon as this standard module is there, before whoever imports it can use it."""
    if name in sys.modules:
        action()
    else:
        sys.meta_path.insert(0, _Watcher(name, action))


@contextlib.contextmanager
def stand_ins(names: Sequence[str] = NAMES) -> Iterator[None]:
    """Code imported in here gets stand-ins. A module's own `import`, which comes later, gets the real thing."""
    for name in names:
        package, _, part = name.rpartition(".")
        module = sys.modules.setdefault(name, _StandIn(name))
        # A module may import only the package, and count on another's having imported the part.
        if package:
            setattr(importlib.import_module(package), part, module)
    try:
        yield
    finally:
        for name in names:
            _withdraw(name)
