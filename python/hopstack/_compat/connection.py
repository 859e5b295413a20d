"""Ansible's side of a connection plugin."""

from __future__ import annotations

import functools
import multiprocessing
import os
from collections.abc import Mapping
from typing import Any

from ansible import constants as C
from ansible import errors
from ansible.plugins.connection import ConnectionBase
from ansible.utils.display import Display
from ansible.utils.fqcn import add_internal_fqcns

from . import last_resorts
from .patches import Patches
from .version import VERSION

# Releases before 2.17.8, and the first two of 2.18, render a connection's variables themselves,
# and give it nothing else of the task's.
_SHOWS_VARIABLES = hasattr(ConnectionBase, "_resolve_option_variables")
# From 2.19 on, a variable that renders to `omit` raises this, and counts as not set.
Omitted: type[Exception] = getattr(errors, "AnsibleValueOmittedError", type("Omitted", (Exception,), {}))


class Base(ConnectionBase):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.shell, self.play_context = self._shell, self._play_context
        if not _SHOWS_VARIABLES:
            _show_variables()

    def take_variables(self, variables: dict[str, Any], templar: Any) -> dict[str, Any]:
        """For each task and loop item, with the delegate's variables under `delegate_to`. Returns the options' own."""
        raise NotImplementedError

    def successor(self) -> Any:
        """Another plugin's connection, if that is to take the place of this one."""

    def _resolve_option_variables(self, variables: dict[str, Any], templar: Any) -> dict[str, Any]:
        found = self.take_variables(variables, templar)
        if not (other := self.successor()):
            return found
        last_resorts.turn_into(self, other)
        return dict(self._resolve_option_variables(variables, templar)) if _SHOWS_VARIABLES else {}

    def set_options(self, task_keys: Any = None, var_options: Any = None, direct: Any = None) -> None:
        # On those releases, `meta: reset_connection` gives all the host's variables as options, and no templar.
        if not _SHOWS_VARIABLES and "hostvars" in (var_options or ()):
            from ansible.template import Templar

            var_options = self.take_variables(var_options, Templar(var_options["hostvars"]._loader, var_options))
        super().set_options(task_keys=task_keys, var_options=var_options, direct=direct)
        self._connected = True

    def _connect(self) -> Base:
        super()._connect()
        return self


@functools.cache
def _show_variables() -> None:
    """Has those releases call `_resolve_option_variables` of our connections, as later ones do."""
    from ansible.executor.task_executor import TaskExecutor

    def show(executor: Any, variables: dict[str, Any], templar: Any) -> None:
        if isinstance(executor._connection, Base):
            executor._connection._resolve_option_variables(variables, templar)

    Patches().before(TaskExecutor, "_set_connection_options", show)


def templar_like(model: Any, variables: Mapping[str, Any]) -> Any:
    return type(model)(loader=model._loader, variables=variables)


def is_action(action: object, *names: str) -> bool:
    """Whether it is one of these builtin actions."""
    return action in add_internal_fqcns(names)


def is_verbose(level: int) -> bool:
    """From 2.17 on, the log file has a level of its own."""
    return bool(max(Display().verbosity, getattr(Display(), "log_verbosity", 0)) >= level)


def is_remote_status(stdout: bytes, stderr: bytes) -> bool:
    """Whether Ansible's `ssh` would take a status of 255 with this output for the command's own."""
    from ansible.plugins.connection import ssh

    return any(sign in stdout or sign in stderr for sign in ssh.b_NOT_SSH_ERRORS)


def keeps_the_terminal() -> bool:
    """A worker does up to 2.18, and from 2.21 on with `worker_session_isolation = false`."""
    if multiprocessing.parent_process() is None or os.getsid(0) == os.getpid():
        return False
    try:
        os.close(os.open(os.ctermid(), os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True


def leave_the_terminal_if_workers_do() -> None:
    if VERSION >= (2, 19) and getattr(C, "WORKER_SESSION_ISOLATION", True):
        os.setsid()


def plain(value: Any) -> Any:
    """Up to 2.18, Ansible leaves a vaulted value encrypted until it is used as text."""
    return str(value) if getattr(value, "__ENCRYPTED__", False) else value


def is_pipelining_refused(become: Any) -> bool:
    """Up to 2.18, Ansible refuses pipelining for `su` by name, and a connection has no say."""
    return VERSION < (2, 19) and become is not None and become.name == "su"


def pending_defaults(keywords: dict[str, Any], action: str) -> dict[str, Any]:
    """Up to 2.18, `module_defaults` join a task's arguments only after the connection has seen them."""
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
