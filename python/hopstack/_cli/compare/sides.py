"""The user's own set-up, with hopstack put in, or taken out wherever it is named."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.playbook.play import Play
from ansible.plugins.loader import connection_loader, strategy_loader

from hopstack import _core
from hopstack._compat import commands
from hopstack._compat.patches import Patches
from hopstack._connection import call_log, original, osa
from hopstack._connection.inventory import Scope

OURS = "hopstack.core."
NEEDS_HOPSTACK = "cannot be reached without hopstack"


def strategy_with(strategy: str, transport: str) -> str:
    """The one setting that a user would make, unless the set-up has hopstack's strategy or transport already."""
    if strategy.startswith(OURS) or transport.startswith(OURS):
        return strategy
    return _counterpart(strategy) or f"{OURS}linear"


def _counterpart(strategy: str) -> str | None:
    kind = re.fullmatch(r"(?:ansible\.builtin\.|ansible\.legacy\.|mitogen_)?(linear|free|host_pinned)", strategy)
    return OURS + kind[1] if kind else None


def strategy_without(name: str) -> str:
    return name.removeprefix(OURS)


def connection_without(name: str) -> str:
    if not name.startswith(OURS):
        return name
    short = name.removeprefix(OURS)
    # Outside a container, OpenStack-Ansible's plugin is `ssh`. Ansible knows the other short names.
    if short == "ssh" and connection_loader.has_plugin(osa.PLUGIN):
        return osa.PLUGIN
    return "community.general.incus" if short == "incus" else short


def put_in(patches: Patches, strategy: str, log: str) -> None:
    patches.add(Play.fattributes["strategy"], "default", strategy)
    call_log.write_to(log)
    if strategy.startswith(OURS):
        # A play may name its own.
        patches.wrap(strategy_loader, "get", _renamed(lambda name: _counterpart(name) or name))


def _renamed(rename: Callable[[str], str]) -> Callable[..., Any]:
    return lambda load: lambda name, *args, **kwargs: load(rename(name), *args, **kwargs)


def take_out(patches: Patches, log: str) -> None:
    def check(variables: dict[str, Any], templar: Any, name: str) -> None:
        if cause := _needs_hopstack(name, Scope(variables, templar)):
            call_log.decline(log, variables["inventory_hostname"], name, cause)
            raise AnsibleConnectionFailure(f"{NEEDS_HOPSTACK}: {cause}")

    patches.wrap(strategy_loader, "get", _renamed(strategy_without))
    patches.wrap(connection_loader, "get_with_context", _renamed(connection_without))
    commands.before_each_connection(patches, check)


def _needs_hopstack(connection: str, scope: Scope) -> str | None:
    """Stock Ansible would ignore a route's variables, and run the task on whatever else has that address or name."""
    plugin = _core.plugin_for(connection)
    if plugin is None:
        return None
    variable = original.route_variable(plugin, scope)
    has_mitogen = "ansible_mitogen.strategy" in sys.modules
    if variable and not (has_mitogen and variable.startswith("mitogen_")):
        return f"Ansible does not follow {variable}"
    if has_mitogen or connection_loader.has_plugin(connection_without(connection)):
        return None
    return f"Ansible has no connection {connection_without(connection)}"
