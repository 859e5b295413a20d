"""Third-party libraries that a module imports, which a separate agent can keep warm."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import sys
from typing import Iterable

from ..relay.fingerprint import Fingerprint

# Below this many modules, importing them again is cheaper than one more agent.
WORTH_WARMING = 50
# The packages that are known to keep no seed, time or id from their import: openstacksdk and what it imports.
# What they read then from files is in the fingerprint, and each environment and directory has an agent of its own.
CHECKED = (
    "_distutils_hack certifi charset_normalizer decorator dogpile idna iso8601 jmespath jsonpatch jsonpointer "
    "keystoneauth1 openstack os_service_types pbr platformdirs psutil requests requestsexceptions stevedore "
    "typing_extensions urllib3 yaml"
)


def _third_party(names: Iterable[str]) -> list[str]:
    files = {name: str(getattr(sys.modules[name], "__dict__", {}).get("__file__")) for name in names}
    return [name for name, file in files.items() if "-packages/" in file and not name.startswith("ansible")]


def _is_checked(name: str) -> bool:
    return name.partition(".")[0] in CHECKED.split()


def surroundings() -> object:
    """A module that changes these may import other libraries than an agent would, or set them up otherwise."""
    return [path for path in sys.path if not path.endswith("_payload.zip")], dict(os.environb)


def refresh() -> None:
    """In a fork. urllib3 tries at its import whether the machine has IPv6, which a task may since have turned on."""
    connection = vars(sys.modules.get("urllib3.util.connection", sys))
    if "_has_ipv6" in connection:
        connection["HAS_IPV6"] = connection["_has_ipv6"]("::1")


def imported(inherited: int) -> list[str]:
    """The third-party modules in this fork, if they are worth keeping warm. It began with `inherited` modules."""
    # To look at each would copy a page for most of them.
    if len(sys.modules) - inherited < WORTH_WARMING:
        return []
    names = list(filter(_is_checked, _third_party(list(sys.modules))))
    return names if len(names) >= WORTH_WARMING else []


def _resources() -> tuple[object, ...]:
    """What forks would share, and the import of another release of a checked package might make."""
    kinds = {("random", "Random"), ("ssl", "SSLContext")}
    own = getattr(sys.modules.get("random"), "_inst", None)
    held = [found for found in gc.get_objects() if (type(found).__module__, type(found).__name__) in kinds]
    count = sum(found is not own for found in held)
    return len(os.listdir("/proc/self/task")), sorted(os.listdir("/proc/self/fd")), count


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
    added = [name for name in list(sys.modules) if name not in known]
    sources = {getattr(sys.modules[name], "__dict__", {}).get("__file__") for name in added}
    read = {path for path in opened if "__pycache__" not in path and not path.startswith(("/proc", "/sys", "/dev"))}
    fingerprint.add(read | {path for path in sources if isinstance(path, str)})
    if not all(map(_is_checked, _third_party(added))) or not fingerprint.is_whole:
        return "it imports a package that is not checked, or reads a file that cannot be watched"
    return None if _resources() == before else "importing it leaves a thread, a file, a generator or certificates"
