"""Notices code that may count on its process being thrown away."""

from __future__ import annotations

import fnmatch
import functools
from collections.abc import Callable
from types import BuiltinMethodType
from typing import Any

from ansible.plugins import loader as loaders
from jinja2.runtime import Context

from hopstack._compat import fact_cache, plugins, variables
from hopstack._compat.patches import Patches
from hopstack._compat.plugins import JINJA_LOADERS
from hopstack._compat.version import BUILTIN
from hopstack._connection import settings

# These have been read. They keep nothing that a later call can see, and leave their process alone.
SAFE = (
    *("hopstack.core.*", "ansible.builtin.ssh", "ansible.builtin.local", "openstack.config_template.config_template"),
    *(f"ansible.utils.{name}" for name in ("ipaddr", "ipmath", "ipsubnet", "ipv4", "ipv6", "ipwrap", "ip4_hex")),
    *(f"ansible.utils.{name}" for name in ("nthhost", "next_nth_usable", "previous_nth_usable", "hwaddr", "macaddr")),
    *(f"ansible.utils.{name}" for name in ("network_in_network", "network_in_usable")),
    *(f"ansible.posix.{name}" for name in ("csh", "fish", "patch", "synchronize")),
    *(f"community.general.{name}" for name in ("dict_kv", "json_query", "lists_mergeby")),
    *(f"openstack.osa.{name}" for name in ("deprecated", "rejectattr", "splitlines", "string_2_int")),
)
# The same, for filters whose short names any role could use: the modules that define them.
SAFE_MODULES = tuple(
    f"kolla_ansible.{name}"
    for name in (
        "database_shards",
        "filters",
        "fluentd_filters",
        "kolla_address",
        "kolla_url",
        "put_address_in_context",
    )
)
# A task reaches any other kind of plugin through one of these.
LOADERS = (
    *JINJA_LOADERS,
    *(loaders.action_loader, loaders.become_loader, loaders.connection_loader),
    *(loaders.lookup_loader, loaders.shell_loader),
)


@functools.cache
def is_listed(name: str) -> bool:
    patterns = (*SAFE, *(settings.value("safe_plugins") or ()))
    return any(fnmatch.fnmatchcase(name, pattern.strip()) for pattern in patterns)


def unknown_vars_plugins() -> list[str]:
    """Ansible asks a vars plugin about a task's host in the main process. A reused worker would ask its own copy."""
    return [name for name in plugins.vars_plugins() if name != variables.VARS_PLUGIN and not is_listed(name)]


def unknown_fact_cache(variable_manager: Any) -> list[str]:
    """A plugin may keep more than facts. A reused worker would then act on an old copy of that, or store it."""
    plugin = fact_cache.plugin(variable_manager)
    name = plugin.ansible_name
    is_safe = plugins.path(plugin).startswith(BUILTIN) or name in fact_cache.SAFE or is_listed(name)
    return [] if is_safe else [name]


def _unless_safe(name: str, path: str) -> str | None:
    # Other builtin connections, such as paramiko, keep their sockets in globals.
    is_builtin = path.startswith(BUILTIN) and not path.startswith(f"{BUILTIN}plugins/connection")
    return None if is_builtin or is_listed(name) else name


def unknown_found(found: Any) -> str | None:
    """The name of the plugin that a loader has found, unless that is safe."""
    path = found.plugin_resolved_path
    return _unless_safe(found.resolved_fqcn, path) if path else None


def unknown_loaded(loader: Any, loaded: Any) -> str | None:
    """The name of the plugin that a loader has given, unless that is safe."""
    if not loaded.object:
        return None
    if loader in JINJA_LOADERS:
        if getattr(loaded.object.j2_function, "__module__", None) in SAFE_MODULES:
            return None
        return _unless_safe(loaded.object.ansible_name, plugins.path(loaded.object))
    return unknown_found(loaded.plugin_load_context)


def watch_shared_values(patches: Patches, exposed: Callable[[], None]) -> None:
    """A template gets a copy of a list or dictionary, but a set itself, which its methods can change."""

    def wrapper(original: Callable[..., Any]) -> Callable[..., Any]:
        def call(context: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
            if type(function) is BuiltinMethodType and isinstance(function.__self__, set):
                exposed()
            return original(context, function, *args, **kwargs)

        return call

    patches.wrap(Context, "call", wrapper)
    variables.watch_exposure(patches, exposed)
