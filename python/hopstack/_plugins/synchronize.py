"""Gives `ansible.posix.synchronize` a remote shell that follows the route."""

from __future__ import annotations

import shlex
from typing import Any

from . import broker
from .target import Target

ACTIONS = ("synchronize", "ansible.posix.synchronize", "ansible.legacy.synchronize", "ansible.builtin.synchronize")
OWN_LOGIN = ("dest_port", "private_key", "set_remote_user", "ssh_args")


def redirect(arguments: dict[str, Any], target: Target, become: Any) -> bool:
    """Changes the task's arguments, unless they say for themselves where rsync is to connect, or how."""
    options = arguments.get("rsync_opts") or []
    options = options.split(",") if isinstance(options, str) else list(options)
    remote = str(arguments.get("src" if arguments.get("mode") == "pull" else "dest"))
    is_direct = [hop["kind"] for hop in target.route.hops()] == ["ssh"]
    if (
        not len(target.route)
        or ":" in remote
        or any(str(option).startswith(("--rsh", "-e")) for option in options)
        or (is_direct and any(arguments.get(name) is not None for name in OWN_LOGIN))
    ):
        return False
    # As under `ssh`, a task with an `rsync_path` of its own sees to its own privileges.
    node = target.describe(None if arguments.get("rsync_path") else become)["node"]
    shell = shlex.join([*broker.helper(), "rsh", str(node)])
    arguments["rsync_opts"] = [*options, f"--rsh={shlex.quote(shell)}"]
    arguments["rsync_path"] = arguments.get("rsync_path") or "rsync"
    arguments.pop("use_ssh_args", None)
    return True
