"""Checks of the installation and of Ansible's settings. They connect to nothing."""

from __future__ import annotations

import importlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from ansible import constants as C
from ansible import context
from ansible.errors import AnsibleError

from hopstack import _speedups
from hopstack._connection import reasons

from .findings import Problem
from .main import COLLECTION

STRATEGIES = tuple(f"hopstack.core.{name}" for name in ("linear", "free", "host_pinned"))
DEFAULT_FORKS = 5


def collection() -> Problem | None:
    try:
        found = Path(importlib.import_module("ansible_collections.hopstack.core").__path__[0]).resolve()
    except ImportError:
        fix = f"Set collections_scan_sys_path = true, or add {COLLECTION.parents[2]} to collections_path."
        return Problem("error", "Ansible does not find the collection hopstack.core", fix)
    if found == COLLECTION:
        return None
    return Problem("error", f"{found} hides the collection that came with hopstack", f"Remove {found}.")


def require_collection() -> None:
    if problem := collection():
        raise AnsibleError(f"{problem.message}. {problem.fix}")


def is_transport_only() -> bool:
    return C.DEFAULT_STRATEGY not in STRATEGIES and context.CLIARGS["connection"].startswith("hopstack.core.")


def settings(hosts: int) -> Iterator[Problem]:
    if lost := [name for name, off in _speedups.all_off().items() if off.is_unexpected]:
        yield Problem("warning", f"these speed-ups are off: {', '.join(lost)}", reasons.RESTORE_SPEEDUP)

    strategy, use_ours = C.DEFAULT_STRATEGY, _change("DEFAULT_STRATEGY", "strategy", STRATEGIES[0])
    if "mitogen" in strategy:
        yield Problem("error", f"the strategy is still Mitogen's {strategy}", use_ours)
    elif strategy.startswith("hopstack") and strategy not in STRATEGIES:
        yield Problem("error", f"hopstack has no strategy {strategy}", use_ours)
    elif strategy not in STRATEGIES and not is_transport_only():
        yield Problem("error", "playbooks do not use hopstack: neither the strategy nor the transport is set", use_ours)

    if not shutil.which("ssh"):
        fix = "Install the OpenSSH client. hopstack reads its configuration with `ssh -G`."
        yield Problem("warning", "there is no ssh on PATH", fix)
    if C.DEFAULT_FORKS <= DEFAULT_FORKS < hosts:
        message = f"forks is {C.DEFAULT_FORKS}, so the {hosts} hosts take turns"
        yield Problem("warning", message, _change("DEFAULT_FORKS", "forks", min(hosts, 50)))
    if not hosts:
        yield Problem("warning", "the inventory is empty, so no route was checked", "Name an inventory with -i.")


def _change(setting: str, key: str, value: object) -> str:
    """Advice that names the place where the setting is made now."""
    origin = C.config.get_config_value_and_origin(setting)[1]
    if origin.startswith("env"):
        return f"Export ANSIBLE_{key.upper()}={value}."
    return f"Set {key} = {value} under [defaults] in {C.CONFIG_FILE or 'ansible.cfg'}."
