"""Puts our connections in the place of the usual ones, for the length of a play."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import ansible
from ansible.plugins.loader import connection_loader

from hopstack import _core

from . import broker


def _is_overridden(name: str) -> bool:
    """Whether a short name is that of a plugin that came with the playbook."""
    if "." in name.removeprefix("ansible.legacy.") or name.startswith(("setns", "mitogen_")):
        return False
    found = connection_loader.find_plugin_with_context(name)
    return bool(found.resolved and not found.plugin_resolved_collection) and not found.plugin_resolved_path.startswith(
        os.path.dirname(ansible.__file__)
    )


def loader(original: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps `connection_loader.get_with_context`."""

    def get_with_context(name: str, *args: Any, **kwargs: Any) -> Any:
        # Only the connection of a task, or of `meta: reset_connection`. Those that plugins make are their own affair.
        is_for_task = kwargs.get("task_uuid", args and os.getpid() == broker.controller())
        plugin = _core.plugin_for(name) if is_for_task and isinstance(name, str) else None
        if plugin is None or _is_overridden(name):
            return original(name, *args, **kwargs)
        loaded = original(f"hopstack.core.{plugin}", *args, **kwargs)
        connection = loaded.object
        connection.requested = name
        is_builtin = plugin in ("ssh", "local") and "." not in name.removeprefix("ansible.legacy.")
        connection.ansible_name = f"ansible.builtin.{name.removeprefix('ansible.legacy.')}" if is_builtin else name
        connection.ansible_aliases = [connection.ansible_name, name]
        return loaded

    return get_with_context
