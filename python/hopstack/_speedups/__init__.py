"""The registry. Each file here is one speed-up: its name is the file's, and its docstring says what it saves.

A speed-up is on only if every function that it declares has checked source (`_compat/source.py`).
"""

from __future__ import annotations

import functools
import importlib
import pkgutil
from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

from ansible.errors import AnsibleOptionsError
from ansible.utils.display import Display

from hopstack._compat import source
from hopstack._compat.patches import Patches
from hopstack._compat.version import OLDEST, VERSION
from hopstack._connection import settings


class Speedup(NamedTuple):
    """Each file has one, as `SPEEDUP`."""

    # Those that it replaces, bypasses or relies on, in any version.
    functions: source.Functions
    # For a play. It may return a reason not to be on. Without it, another package does the work, and asks `why_off`.
    install: Callable[[Patches], str | None] | None = None
    # The setting that turns it off along with others.
    switch: str | None = "caches"
    needs: str | None = None
    since: tuple[int, int] = OLDEST


class Off(NamedTuple):
    reason: str
    # Neither a setting nor an older ansible-core explains it, so the user is warned.
    is_unexpected: bool = False


_failures: dict[str, Off] = {}


@functools.cache
def names() -> list[str]:
    return [found.name for found in pkgutil.iter_modules(__path__) if not found.name.startswith("_")]


def module(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")


@functools.cache
def _disabled() -> set[str]:
    disabled = {name.strip() for name in settings.value("disable")} - {""}
    for unknown in sorted(disabled.difference(names())):
        places = "HOPSTACK_DISABLE or disable under [hopstack]"
        raise AnsibleOptionsError(f"{places} names {unknown!r}. The speed-ups are: {', '.join(names())}")
    return disabled


@functools.cache
def _judge(name: str) -> Off | None:
    if name in _disabled():
        return Off("the setting `disable` names it")
    if name not in names():
        return Off("it is not installed")
    try:
        speedup: Speedup = module(name).SPEEDUP
        changed = source.unchecked(speedup.functions)
    except Exception as error:
        return Off(f"it cannot be loaded: {error!r}", True)
    if speedup.switch and not settings.value(speedup.switch):
        return Off(f"the setting `{speedup.switch}` is false")
    if speedup.since > VERSION:
        return Off("it is for ansible-core {}.{} and later".format(*speedup.since))
    if changed:
        return Off(f"hopstack has not checked this version of {', '.join(changed)}", True)
    needed = why_off(speedup.needs) if speedup.needs else None
    return needed and needed._replace(reason=f"it needs {speedup.needs}")


def why_off(name: str) -> Off | None:
    return _failures.get(name) or _judge(name)


def all_off() -> dict[str, Off]:
    return {name: off for name in names() if (off := why_off(name))}


def attempt(name: str, patches: Patches, install: Callable[[Patches], str | None] | None = None) -> None:
    """Installs a speed-up if it is on. If that raises, it is undone and stays off."""
    if why_off(name) or not (install := install or module(name).SPEEDUP.install):
        return
    own = Patches()
    try:
        off = Off(reason) if (reason := install(own)) else None
    except Exception as error:
        off = Off(f"it cannot be installed: {error!r}", True)
    if off:
        own.undo()
        Display().vvv(f"hopstack runs without {name}: {off.reason}")
        _failures[name] = off
        _judge.cache_clear()
    patches.on_undo(own.undo)
