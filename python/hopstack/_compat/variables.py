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


def findings() -> tuple[dict[str, list[str]], set[str]]:
    """The variable files that Ansible has found for each `NAME.DIRECTORY`, and the directories that it has missed."""
    if VARS_PLUGIN not in vars_plugins():
        return {}, set()
    names = vars_loader.get(VARS_PLUGIN).get_vars.__globals__
    return names["FOUND"], names["NAK"]


def disk_caches(loader: Any) -> list[Any]:
    """Where Ansible keeps the files that it has parsed, and then its findings."""
    return [loader._FILE_CACHE, *findings()]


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
