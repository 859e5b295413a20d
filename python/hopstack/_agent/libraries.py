"""Third-party libraries that a module imports, which a separate agent can keep warm."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys

from .fingerprint import Fingerprint

# Below this many modules, importing them again is cheaper than one more agent.
WORTH_WARMING = 50
# These read the machine's state in native code, or patch the process, when they are imported.
NEVER_WARM = frozenset(
    ("apt", "apt_pkg", "dbus", "dnf", "eventlet", "gevent", "gi", "grpc", "libdnf", "libdnf5", "rpm", "selinux", "yum")
)


def imported(inherited: int) -> list[str]:
    """The third-party modules in this fork, if they are worth keeping warm. It began with `inherited` modules."""
    # To look at each would copy a page for most of them.
    if len(sys.modules) - inherited < WORTH_WARMING:
        return []
    names = [
        name
        for name, module in list(sys.modules.items())
        if "-packages/" in str(getattr(module, "__dict__", {}).get("__file__")) and not name.startswith("ansible")
    ]
    return names if len(names) >= WORTH_WARMING and NEVER_WARM.isdisjoint(names) else []


def _resources() -> tuple[object, ...]:
    return len(os.listdir("/proc/self/task")), sorted(os.listdir("/proc/self/fd"))


def preload(names: list[str], fingerprint: Fingerprint) -> str | None:
    """Imports the modules, and returns the reason if this process is then unfit to fork."""
    before, known = _resources(), set(sys.modules)
    opened: set[str] = set()
    recording = True

    def record(event: str, arguments: tuple[object, ...]) -> None:
        if recording and event == "open" and isinstance(arguments[0], str):
            opened.add(arguments[0])

    sys.addaudithook(record)
    for name in names:
        with contextlib.suppress(Exception, SystemExit):
            importlib.import_module(name)
    recording = False
    added = [module for name, module in list(sys.modules.items()) if name not in known]
    sources = {getattr(module, "__dict__", {}).get("__file__") for module in added}
    read = {path for path in opened if "__pycache__" not in path and not path.startswith(("/proc", "/sys", "/dev"))}
    fingerprint.add(read | {path for path in sources if isinstance(path, str)})
    return None if _resources() == before else "importing it starts a thread or leaves a file open"
