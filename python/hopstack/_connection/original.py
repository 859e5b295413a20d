"""Gives a connection back to the plugin that ours stands in for, where ours cannot do the same."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

from ansible import constants as C
from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.loader import connection_loader
from ansible.utils.display import Display

from hopstack import _core
from hopstack._compat.connection import keeps_the_terminal
from hopstack._compat.plugins import load_name

from . import call_log, settings
from .inventory import Scope
from .osa import PLUGIN as OSA

# The first of each pair wins.
VIA, CONTAINER = ["hopstack_via", "mitogen_via"], ["hopstack_container_name", "mitogen_container_name"]
# Options of an original that only choose how it gets to the same result.
MEANS = ("pipelining", "mount_detection", "ignore_mount_errors", "disable_root_check")
# Ansible itself has a part in these, so they need not be alike in the two tables.
SHARED = ("remote_addr", "remote_user", "container_timeout")


def needed(plugin: str, requested: str | None, shell: str, scope: Scope) -> str | None:
    """The name of the plugin that has to do this task, if ours cannot."""
    builtin, name = plugin in ("ssh", "local"), requested
    # Ansible takes the default of `ansible_connection` from the name that a plugin is loaded by.
    if builtin and (name or "").removeprefix("ansible.legacy.") != plugin:
        name = f"ansible.builtin.{plugin}"
    if shell != "sh":
        reason: str | None = f"the shell type is {shell}"
    elif plugin in ("local", "chroot") and not route_variable(plugin, scope) and keeps_the_terminal():
        reason = "a local task may use the terminal, and the broker has none"
    elif builtin or not name or name.startswith("hopstack.core."):
        return None
    else:
        reason = _foreign_option(name, plugin, scope)
    if requested == OSA and connection_loader.has_plugin(OSA):
        name = OSA
    if not reason or not name or not connection_loader.has_plugin(name):
        return None

    host = scope.variables.get("inventory_hostname")
    if variable := route_variable(plugin, scope):
        raise AnsibleConnectionFailure(
            f"{host} has {variable}, which {name} cannot follow, and needs that plugin: {reason}"
        )
    report(str(host), name, reason)
    return name


def report(host: str, name: str, reason: str) -> None:
    Display().vvv(f"hopstack leaves this connection to {name}: {reason}", host=host)
    if path := call_log.path():
        call_log.decline(path, host, name, reason)


def for_route(route: _core.Route, requested: str | None) -> str | None:
    """The plugin that reaches the end of this route over SSH, if one is installed."""
    hops = route.hops()
    if [hop["kind"] for hop in hops].count("ssh") != 1 or hops[0]["kind"] != "ssh":
        return None
    is_osas = hops[0]["decided_by"].startswith("physical_host ")
    if (is_osas or (requested == OSA and len(hops) == 1)) and connection_loader.has_plugin(OSA):
        return OSA
    return "ansible.builtin.ssh" if len(hops) == 1 else None


def takes_refusal_for_unreachable(name: str | None) -> bool:
    """The plugins of containers.podman do since its 1.19, for a container that is not there."""
    original = name and connection_loader.get(name, class_only=True)
    return bool(original) and hasattr(sys.modules[original.__module__], "ContainerNotFoundError")


def route_variable(plugin: str, scope: Scope) -> str | None:
    """A variable that says where the host is, and that the original of our `plugin` would ignore."""
    for variables in {"local": (), "ssh": (VIA,)}.get(plugin, (VIA, CONTAINER)):
        variable, value = next(iter(scope.rendered(variables).items()), ("", None))
        if str(value).strip().lower() not in ("", "none", "false"):
            return variable
    return None


def _foreign_option(name: str, plugin: str, scope: Scope) -> str | None:
    """An option that is set, and that the installed release of the original reads otherwise than ours."""
    original = connection_loader.get(name, class_only=True)
    if not original:
        return None
    theirs, ours = _set_options(load_name(original), scope), _set_options(settings.register(plugin), scope)
    # Its releases differ in the commands that they run as this user.
    if plugin == "buildah" and ours.get("remote_user", "root") != "root" and not route_variable(plugin, scope):
        return "its option remote_user is set"
    if isinstance(theirs.get("kubectl_kubeconfig"), Mapping):
        return "its option kubectl_kubeconfig is the content of a file"
    for option in {**theirs, **settings.CONTAINERS[plugin]}:
        if option in SHARED and option in settings.CONTAINERS[plugin]:
            continue
        if option not in MEANS and theirs.get(option) != ours.get(option):
            return f"its option {option} is set"
    return None


def _set_options(plugin: str, scope: Scope) -> dict[str, Any]:
    found = {}
    for option, definition in C.config.get_configuration_definitions("connection", plugin).items():
        variables = scope.rendered([variable["name"] for variable in definition.get("vars") or ()])
        value, origin = C.config.get_config_value_and_origin(
            option, plugin_type="connection", plugin_name=plugin, variables=variables
        )
        if origin != "default" and value not in (definition.get("default"), None, ""):
            found[option] = value
    return found
