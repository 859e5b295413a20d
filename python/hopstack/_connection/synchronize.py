"""Gives `ansible.posix.synchronize` a remote shell that follows the route."""

from __future__ import annotations

import shlex
from typing import Any

from ansible.errors import AnsibleError

from hopstack._compat.connection import pending_defaults

from . import broker
from .answers import Answers
from .target import Target

ACTIONS = ("synchronize", "ansible.posix.synchronize", "ansible.legacy.synchronize", "ansible.builtin.synchronize")
OWN_LOGIN = ("dest_port", "private_key", "set_remote_user", "ssh_args")


def redirect(keywords: dict[str, Any], target: Target, become: Any) -> bool:
    """Changes the task's arguments, unless they say for themselves where rsync is to connect, or how."""
    arguments = pending_defaults(keywords, "ansible.posix.synchronize") | keywords["args"]
    options = arguments.get("rsync_opts") or []
    options = options.split(",") if isinstance(options, str) else list(options)
    remote = str(arguments.get("src" if arguments.get("mode") == "pull" else "dest"))
    kinds = [hop["kind"] for hop in target.route.hops()]
    is_direct = kinds == ["ssh"]
    if (
        not len(target.route)
        or ":" in remote
        or any(str(option).startswith(("--rsh", "-e")) for option in options)
        or (is_direct and any(arguments.get(name) is not None for name in OWN_LOGIN))
    ):
        return False
    # As under `ssh`, a task with an `rsync_path` of its own sees to its own privileges.
    become = None if arguments.get("rsync_path") else become
    try:
        # Only a request makes an agent check that it is fresh, and the helper names a node, which cannot be redialled.
        target.call(
            "command", {"command": {"command": {"command": b":"}, "stream": False, "once": False}}, become=become
        )
        place = target.describe(become)[0]
        # With no agent to keep them, the privileges come from the `sudo` that the action puts in `rsync_path`.
        needs_sudo = become and not place["agent"]
        place = target.describe()[0] if needs_sudo else place
    except AnsibleError:
        if not is_direct:
            raise
        # rsync's own `ssh` then gives the task its result, which `until` and `failed_when` can act on.
        return False
    if not place["agent"] and "become" in kinds:
        target.answers = Answers(target.escalations)
    shell = shlex.join([*broker.helper(), "rsh", str(place["node"]), target.answers.address if target.answers else "-"])
    keywords["args"].update(rsync_opts=[*options, f"--rsh={shlex.quote(shell)}"], use_ssh_args=False)
    if not needs_sudo:
        keywords["args"]["rsync_path"] = arguments.get("rsync_path") or "rsync"
    return True
