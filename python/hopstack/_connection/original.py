"""Gives a connection back to the plugin that ours stands in for, where ours cannot do the same."""

from __future__ import annotations

from ansible import constants as C
from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.loader import connection_loader
from ansible.utils.display import Display

from hopstack._compat.connection import keeps_the_terminal
from hopstack._compat.plugins import load_name

from . import call_log, settings
from .inventory import Scope
from .osa import PLUGIN as OSA

# The first of each pair wins.
VIA, CONTAINER = ["hopstack_via", "mitogen_via"], ["hopstack_container_name", "mitogen_container_name"]


def needed(plugin: str, requested: str | None, shell: str, scope: Scope) -> str | None:
    """The name of the plugin that has to do this task, if ours cannot."""
    builtin, name = plugin in ("ssh", "local"), requested
    # Ansible takes the default of `ansible_connection` from the name that a plugin is loaded by.
    if builtin and (name or "").removeprefix("ansible.legacy.") != plugin:
        name = f"ansible.builtin.{plugin}"
    if shell != "sh":
        reason: str | None = f"the shell type is {shell}"
    elif plugin == "local" and keeps_the_terminal():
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
    Display().vvv(f"hopstack leaves this connection to {name}: {reason}", host=host)
    if path := call_log.path():
        call_log.decline(path, str(host), name, reason)
    return name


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
    for option, definition in C.config.get_configuration_definitions("connection", load_name(original)).items():
        if option not in settings.CONTAINERS[plugin] and option != "pipelining":
            variables = scope.rendered([variable["name"] for variable in definition.get("vars") or ()])
            value, origin = C.config.get_config_value_and_origin(
                option, plugin_type="connection", plugin_name=load_name(original), variables=variables
            )
            if origin != "default" and value != definition.get("default"):
                return f"its option {option} is set"
    return None
