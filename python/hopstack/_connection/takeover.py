"""Puts our connections in the place of the usual ones, for the length of a play."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from ansible.plugins.loader import connection_loader

from hopstack import _core
from hopstack._compat.version import BUILTIN

from . import broker


def _by_short_name(name: str) -> Any:
    """What Ansible finds under this name, if it is a short one."""
    if "." in name.removeprefix("ansible.legacy.") or name.startswith(("setns", "mitogen_")):
        return None
    found = connection_loader.find_plugin_with_context(name)
    return found if found.resolved else None


def _came_with_the_playbook(found: Any) -> bool:
    is_ansibles = found.plugin_resolved_path.startswith(BUILTIN)
    return not found.plugin_resolved_collection and not is_ansibles


def loader(original: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps `connection_loader.get_with_context`."""

    def get_with_context(name: str, *args: Any, **kwargs: Any) -> Any:
        # Only the connection of a task, or of `meta: reset_connection`. Those that plugins make are their own affair.
        is_for_task = kwargs.get("task_uuid", args and os.getpid() == broker.controller())
        plugin = _core.plugin_for(name) if is_for_task and isinstance(name, str) else None
        found = plugin and _by_short_name(name)
        if plugin is None or (found and _came_with_the_playbook(found)):
            return original(name, *args, **kwargs)
        loaded = original(f"hopstack.core.{plugin}", *args, **kwargs)
        connection = loaded.object
        connection.requested = name
        connection.ansible_name = found.resolved_fqcn if found else name
        connection.ansible_aliases = [connection.ansible_name, name]
        return loaded

    return get_with_context
