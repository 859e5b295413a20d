"""Every difference between the versions of ansible-core that concerns connections."""

from __future__ import annotations

import functools
import multiprocessing
import os
from typing import Any

from ansible import errors
from ansible.plugins.connection import ConnectionBase
from ansible.release import __version__
from ansible.utils.display import Display

VERSION = tuple(int(part) for part in __version__.split(".")[:2])
KNOWN = (2, 18) <= VERSION <= (2, 21)
UNKNOWN_VERSION = f"hopstack does not know ansible-core {__version__}"

# From 2.19 on, a variable that renders to `omit` raises this, and counts as not set.
Omitted: type[Exception] = getattr(errors, "AnsibleValueOmittedError", type("Omitted", (Exception,), {}))


def warn_if_unknown() -> None:
    if not KNOWN:
        Display().warning(f"{UNKNOWN_VERSION}: routes work, but tasks run at stock speed. Upgrade hopstack.")


def keeps_the_terminal() -> bool:
    """A worker does on 2.18, and from 2.21 on with `worker_session_isolation = false`."""
    if multiprocessing.parent_process() is None or os.getsid(0) == os.getpid():
        return False
    try:
        os.close(os.open(os.ctermid(), os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True


# The first releases of 2.18 render a connection's variables themselves, and give it nothing else of the task's.
SHOWS_VARIABLES = hasattr(ConnectionBase, "_resolve_option_variables")


@functools.cache
def show_variables(kind: type[Any]) -> None:
    """Has those releases call `_resolve_option_variables` of this kind of connection, as later ones do."""
    from ansible.executor.task_executor import TaskExecutor

    original = TaskExecutor._set_connection_options

    def set_connection_options(executor: Any, variables: Any, templar: Any) -> Any:
        if isinstance(executor._connection, kind):
            executor._connection._resolve_option_variables(variables, templar)
        return original(executor, variables, templar)

    TaskExecutor._set_connection_options = set_connection_options


def templar_for(variables: dict[str, Any]) -> Any:
    """On those releases, `meta: reset_connection` gives all the host's variables as options, and no templar."""
    from ansible.template import Templar

    return Templar(loader=variables["hostvars"]._loader, variables=variables)


def plain(value: Any) -> Any:
    """2.18 leaves a vaulted value encrypted until it is used as text."""
    return str(value) if getattr(value, "__ENCRYPTED__", False) else value


def is_pipelining_refused(become: Any) -> bool:
    """2.18 refuses pipelining for `su` by name, and a connection has no say."""
    return VERSION < (2, 19) and become is not None and become.name == "su"


def pending_defaults(keywords: dict[str, Any], action: str) -> dict[str, Any]:
    """2.18 adds `module_defaults` to a task's arguments only after the connection has seen them."""
    layers = keywords.get("module_defaults") or () if VERSION < (2, 19) else ()
    return {name: value for layer in layers for name, value in (layer.get(action) or {}).items()}


def add_key_to_agent(options: dict[str, Any]) -> str | None:
    """From 2.19 on, `private_key` goes into Ansible's own ssh-agent. Returns the file of its public half."""
    if not options.get("private_key"):
        return None
    from ansible.plugins.connection.ssh import Connection

    stock = object.__new__(Connection)
    stock._options, stock._populated_agent, stock.host = options, None, options["host"]
    try:
        return str(stock._populate_agent())
    except Exception as error:
        raise errors.AnsibleAuthenticationFailure("Failed to add configured private key into ssh-agent.") from error
