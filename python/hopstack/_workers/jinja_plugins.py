"""Loads ansible-core's filters and tests ahead of the workers, though a task may yet install what they import."""

from __future__ import annotations

import importlib
import os
import sys
from typing import Any

from ansible.plugins.loader import filter_loader, test_loader

from . import versions

ENCRYPT = "ansible.utils.encrypt"


class _HasPasslib:
    """Stands for a flag that Ansible sets on import, and looks again when it is first read."""

    def __bool__(self) -> bool:
        known = vars(sys.modules[ENCRYPT])
        if known["PASSLIB_AVAILABLE"] is self:
            # A reload would also replace the classes, which a plugin may have imported.
            fresh = {"__name__": ENCRYPT}
            exec(known["__spec__"].loader.get_code(ENCRYPT), fresh)
            known.update({name: fresh[name] for name in fresh if name not in known or name.startswith("PASSLIB_")})
        return bool(known["PASSLIB_AVAILABLE"])


def _import_encrypt() -> None:
    """The import outlasts the play, so the stand-in does too."""
    if ENCRYPT not in sys.modules:
        known = vars(importlib.import_module(ENCRYPT))
        known["PASSLIB_AVAILABLE"] = known["PASSLIB_AVAILABLE"] or _HasPasslib()


def _has_only_builtins(loader: Any) -> bool:
    """To find one short name, Ansible imports every plugin in every directory."""
    return not any(map(os.path.isdir, (*loader._extra_dirs, *loader.config)))


def preload() -> None:
    environment = versions.jinja_environment()()
    environment.parse("")
    if _has_only_builtins(filter_loader):
        _import_encrypt()
        environment.filters.get("bool")
        environment.filters.get("list")
    if _has_only_builtins(test_loader):
        environment.tests.get("changed")
