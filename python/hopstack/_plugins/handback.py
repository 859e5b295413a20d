"""Gives a connection back to the plugin that ours stands in for, where ours cannot do the same."""

from __future__ import annotations

import time
from typing import Any

from ansible import constants as C
from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.loader import connection_loader
from ansible.utils.display import Display

from . import call_log, settings, versions
from .inventory import Scope
from .osa import PLUGIN as OSA

# The first of each pair wins.
VIA, CONTAINER = ["hopstack_via", "mitogen_via"], ["hopstack_container_name", "mitogen_container_name"]


def to_original(connection: Any, scope: Scope) -> bool:
    """Turns `connection` into an instance of the original plugin if need be, and says whether it did."""
    builtin = connection.plugin in ("ssh", "local")
    name = connection.requested
    # Ansible takes the default of `ansible_connection` from the name that a plugin is loaded by.
    if builtin and (name or "").removeprefix("ansible.legacy.") != connection.plugin:
        name = f"ansible.builtin.{connection.plugin}"
    if connection._shell.SHELL_FAMILY != "sh":
        reason: str | None = f"the shell type is {connection._shell.SHELL_FAMILY}"
    elif connection.plugin == "local" and versions.keeps_the_terminal():
        reason = "a local task may use the terminal, and the broker has none"
    elif builtin or not name or name.startswith("hopstack.core."):
        return False
    else:
        reason = _foreign_option(name, connection.plugin, scope)
    if connection.requested == OSA and connection_loader.has_plugin(OSA):
        name = OSA
    if not reason or not name or not connection_loader.has_plugin(name):
        return False

    host = scope.variables.get("inventory_hostname")
    if variable := route_variable(connection.plugin, scope):
        raise AnsibleConnectionFailure(
            f"{host} has {variable}, which {name} cannot follow, and needs that plugin: {reason}"
        )
    Display().vvv(f"hopstack leaves this connection to {name}: {reason}", host=host)
    if path := call_log.path():
        call_log.append(path, time.time(), {"reason": reason}, host=host, task="", route=name, kind="declined")

    args, kwargs = connection._constructor_arguments
    original, become = connection_loader.get(name, *args, **kwargs | {"task_uuid": None}), connection.become
    if become:
        del become.build_become_command
    connection.__class__, connection.__dict__ = type(original), original.__dict__
    connection.set_become_plugin(become)
    return True


def route_variable(plugin: str, scope: Scope) -> str | None:
    """A variable that says where the host is, and that the original of our `plugin` would ignore."""
    for variables in {"local": (), "ssh": (VIA,)}.get(plugin, (VIA, CONTAINER)):
        variable, value = next(iter(scope.rendered(variables).items()), ("", None))
        if str(value).strip().lower() not in ("", "none", "false"):
            return variable
    return None


def _foreign_option(name: str, plugin: str, scope: Scope) -> str | None:
    original = connection_loader.get(name, class_only=True)
    if not original:
        return None
    for option, definition in C.config.get_configuration_definitions("connection", original._load_name).items():
        if option not in settings.CONTAINERS[plugin] and option != "pipelining":
            variables = scope.rendered([variable["name"] for variable in definition.get("vars") or ()])
            value, origin = C.config.get_config_value_and_origin(
                option, plugin_type="connection", plugin_name=original._load_name, variables=variables
            )
            if origin != "default" and value != definition.get("default"):
                return f"its option {option} is set"
    return None
