"""Spares an agent the standard modules that `module_utils.basic` imports, and few modules use."""

from __future__ import annotations

import _thread
import contextlib
import importlib
import sys
from types import ModuleType
from typing import Any, Iterator

# Importing one of these changes nothing outside itself.
NAMES = frozenset(
    "argparse decimal linecache logging platform shutil tempfile textwrap tokenize traceback".split()  # noqa: SIM905
)
# `import` asks for these of a module that it finds in `sys.modules`.
_PROBES = ("__spec__", "__path__")
_PATH = tuple(sys.path)
_path_lock = _thread.RLock()


class _StandIn(ModuleType):
    """Imports the real module when it is first used, and passes everything on."""

    def __getattribute__(self, name: str) -> Any:
        if name in _PROBES and sys.modules.get(_name_of(self)) is self:
            raise AttributeError(name)
        return getattr(_real(self), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(_real(self), name, value)

    def __delattr__(self, name: str) -> None:
        delattr(_real(self), name)


def _name_of(stand_in: _StandIn) -> str:
    return str(ModuleType.__getattribute__(stand_in, "__name__"))


def _withdraw(name: str) -> None:
    if type(sys.modules.get(name)) is _StandIn:
        del sys.modules[name]


def _real(stand_in: _StandIn) -> ModuleType:
    name = _name_of(stand_in)
    _withdraw(name)
    if name in sys.modules:
        return importlib.import_module(name)
    # Under Ansible's wrapper this import comes before a module can change the path.
    with _path_lock:
        changed, sys.path = sys.path, list(_PATH)
        try:
            return importlib.import_module(name)
        finally:
            sys.path = changed


@contextlib.contextmanager
def stand_ins() -> Iterator[None]:
    """Code imported in here gets stand-ins. A module's own `import`, which comes later, gets the real thing."""
    for name in NAMES:
        sys.modules.setdefault(name, _StandIn(name))
    try:
        yield
    finally:
        for name in NAMES:
            _withdraw(name)
