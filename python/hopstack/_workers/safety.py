"""Notices code that may count on its process being thrown away."""

from __future__ import annotations

import fnmatch
import functools
import os
from collections.abc import Callable
from typing import Any

import ansible
from ansible.plugins.loader import action_loader, connection_loader, lookup_loader, vars_loader
from ansible.utils.display import Display

from hopstack._plugins import settings

from . import versions
from .patches import Patches

BUILTIN = os.path.dirname(ansible.__file__) + os.sep
SAFE = ("hopstack.core.*", "openstack.config_template.config_template", "ansible.builtin.ssh", "ansible.builtin.local")

# A worker's verdict on a job.
REUSABLE, SPENT, SPENT_BY_ACTION = b"r", b"s", b"a"


@functools.cache
def is_listed(name: str) -> bool:
    patterns = (*SAFE, *(settings.value("safe_plugins") or ()))
    return any(fnmatch.fnmatchcase(name, pattern.strip()) for pattern in patterns)


def unknown_vars_plugins() -> list[str]:
    """Ansible asks a vars plugin about a task's host in the main process. A reused worker would ask its own copy."""
    names = vars_loader._plugin_instance_cache or ()
    return [name for name in names if name != versions.VARS_PLUGIN and not is_listed(name)]


def unknown_fact_cache(variable_manager: Any) -> list[str]:
    """A plugin may keep more than facts. A reused worker would then act on an old copy of that, or store it."""
    plugin = getattr(*versions.fact_cache_holder(variable_manager))
    name = plugin.ansible_name
    is_safe = plugin._original_path.startswith(BUILTIN) or name in versions.SAFE_CACHES or is_listed(name)
    return [] if is_safe else [name]


class Safety:
    def __init__(self) -> None:
        self.verdict = REUSABLE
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
                unknown = loaded.plugin_load_context.resolved_fqcn
                Display().vvv(f"hopstack does not reuse this worker: {unknown} is not in safe_plugins")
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
        return is_listed(found.resolved_fqcn)
