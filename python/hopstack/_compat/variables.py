"""Where Ansible keeps variables, and the files that they come from."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from typing import Any

from ansible.plugins.loader import vars_loader

from .patches import Patches
from .plugins import vars_plugins
from .version import VERSION

VARS_PLUGIN = "ansible.builtin.host_group_vars"


def watch_stores(patches: Patches, manager: Any, note: Callable[[str, str, Iterable[str]], None]) -> None:
    """`note` gets the store, the host and the names of each variable that a task registers, sets or includes."""
    patches.after(manager, "set_host_variable", lambda host, varname, value: note("_vars_cache", host, [varname]))
    patches.after(
        manager, "set_nonpersistent_facts", lambda host, facts: note("_nonpersistent_fact_cache", host, facts)
    )


def stored(manager: Any, store: str, host: str) -> dict[str, Any]:
    variables: dict[str, Any] = getattr(manager, store)[host]
    return variables


def disk_caches(loader: Any) -> list[Any]:
    """Where Ansible keeps the files that it has parsed, and then the variable files that it has found or missed."""
    plugin = vars_loader.get(VARS_PLUGIN) if VARS_PLUGIN in vars_plugins() else None
    return [loader._FILE_CACHE, *(plugin.get_vars.__globals__[name] for name in ("FOUND", "NAK") if plugin)]


def first_findings(manager: Any) -> Callable[[], None]:
    """Returns what makes Ansible forget the implicit localhost's first name, and that there was no `sshpass`."""
    inventory = manager._inventory._inventory
    localhost = inventory.localhost

    def forget() -> None:
        inventory.localhost = localhost
        if ssh := sys.modules.get("ansible.plugins.connection.ssh"):
            vars(ssh)["SSHPASS_AVAILABLE"] = None

    return forget


def watch_exposure(patches: Patches, exposed: Callable[[], None]) -> None:
    """Up to 2.18, `vars` gives a template the play's own lists and dictionaries, which it can change."""
    if VERSION < (2, 19):
        from ansible.template.vars import AnsibleJ2Vars

        patches.after(AnsibleJ2Vars, "__getitem__", lambda _, name: exposed() if name == "vars" else None)
