"""Notices code that may count on its process being thrown away."""

from __future__ import annotations

import fnmatch
import os
from collections.abc import Callable
from typing import Any

import ansible
from ansible.plugins.loader import action_loader, connection_loader, lookup_loader

from . import versions
from .patches import Patches

BUILTIN = os.path.dirname(ansible.__file__) + os.sep
SAFE = ("hopstack.core.*", "openstack.config_template.config_template", "ansible.builtin.ssh", "ansible.builtin.local")

# A worker's verdict on a job.
REUSABLE, SPENT, SPENT_BY_ACTION = b"r", b"s", b"a"


class Safety:
    def __init__(self, more_safe: list[str]) -> None:
        self.verdict = REUSABLE
        self._safe = (*SAFE, *(pattern.strip() for pattern in more_safe))
        # These last as long as the worker.
        patches = Patches()
        for loader in (action_loader, connection_loader, lookup_loader):
            patches.wrap(loader, "get_with_context", self._watch)
        versions.watch_shared_variables(patches, self._spend)

    def _spend(self) -> None:
        self.verdict = SPENT if self.verdict == REUSABLE else self.verdict

    def _watch(self, load: Callable[..., Any]) -> Callable[..., Any]:
        def get_with_context(name: str, *args: Any, **kwargs: Any) -> Any:
            loaded = load(name, *args, **kwargs)
            if loaded.object and not kwargs.get("class_only") and not self._is_safe(loaded.plugin_load_context):
                self._spend()
                if "task" in kwargs:
                    self.verdict = SPENT_BY_ACTION
            return loaded

        return get_with_context

    def _is_safe(self, found: Any) -> bool:
        path = found.plugin_resolved_path
        # Other builtin connections, such as paramiko, keep their sockets in globals.
        if path.startswith(BUILTIN) and not path.startswith(f"{BUILTIN}plugins/connection"):
            return True
        return any(fnmatch.fnmatchcase(found.resolved_fqcn, pattern) for pattern in self._safe)
