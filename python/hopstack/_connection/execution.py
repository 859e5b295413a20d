"""Turns a command that an action has built into the call that runs it, or answers it with none."""

from __future__ import annotations

import contextlib
import os
import re
import time
from typing import TYPE_CHECKING

from ansible.errors import AnsibleError
from ansible.utils.display import Display

from hopstack import _core
from hopstack._compat import connection as compat
from hopstack._compat import plugins

from . import reasons
from .become import expands_variables, never_asks
from .commands import Built
from .reasons import Reason
from .target import Result, Target

if TYPE_CHECKING:
    from hopstack import _protocol

    from .connection import Connection

display = Display()
# The wrapper, the job's id and its time limit. Commands that set the wrapper's permissions name it too.
STARTS_JOB = re.compile(r"/async_wrapper\.py\S* j\d+ \d+ ")
# The routes and users for which this process has seen sudo take Ansible's own command, and refuse ours.
_particular: set[tuple[str, str]] = set()


def remove(target: Target, path: str) -> None:
    # If the broker has gone, the task has said so.
    if target.scratch.release(path):
        with contextlib.suppress(AnsibleError):
            target.send({"remove": {"path": path}})


class Execution:
    def __init__(self, connection: Connection, text: str, data: bytes, sudoable: bool) -> None:
        self._connection, self._target = connection, connection.target
        self._text, self._data, self._sudoable = text, data, sudoable
        self._escalated = connection.recorder.take("become", text)
        # The plugin draws a new one for each command that it builds, ours too.
        self._success = os.fsencode(connection.become.success) if self._escalated else b""

    def run(self) -> Result:
        result, target = self._either_way(), self._target
        if target.outcome and target.outcome["is_become_refused"] and target.reason != reasons.OWN_BECOME:
            target.tell(f"{target.name}: become was refused. {reasons.CHECK_BECOME}")
        return result

    def _either_way(self) -> Result:
        become = self._connection.become
        if not (self._escalated and never_asks(become)):
            return self._our_way()
        # sudoers, or the user's shell, may take Ansible's own command and no other.
        place = str(self._target.route), str(become.get_option("become_user"))
        if place in _particular and (result := self._as_built()):
            return result
        _particular.discard(place)
        try:
            ours = self._our_way()
        except AnsibleError:
            if not (isinstance(self._target.fault, _core.PasswordRefused) and (result := self._as_built())):
                raise
        else:
            if not (
                self._target.outcome and self._target.outcome["is_become_refused"] and (result := self._as_built())
            ):
                return ours
        _particular.add(place)
        return result

    def _as_built(self) -> Result | None:
        """With its own become command. None if that has run nothing."""
        target, start = self._target, time.time()
        action = self._as_command({"command": os.fsencode(self._text)})
        outcome, stdout, stderr = target.send(action, self._data, scratch=target.scratch.take())
        if self._success not in stdout:
            return None
        target.reason, target.fault = reasons.OWN_BECOME, None
        outcome["reason"], outcome["fix"] = target.reason
        target.log("command", start, outcome)
        return outcome["code"], stdout, stderr

    def _our_way(self) -> Result:
        connection, escalated, data = self._connection, self._escalated, self._data
        text = escalated.arguments[0] if escalated else self._text
        built = connection.recorder.take("shell", text) or connection.recorder.take("module", text)
        if built and not escalated and (answer := self._answer(built)) is not None:
            return 0, answer, b""

        shell, directory = connection.shell, getattr(connection, "cwd", None)
        is_for_login = not escalated and not text.startswith(f"{shell.executable} -c ")
        is_wrapped = escalated and shell.executable
        command: _protocol.Command = {
            "command": os.fsencode(f"{shell.executable} -c {shell.quote(text)}" if is_wrapped else text),
            "login_shell": connection.plugin in ("ssh", "setns") and is_for_login,
            "directory": os.fsencode(directory) if directory else None,
        }
        become = connection.become if escalated else None
        module = built if built and built.method == "build_module_command" else None
        is_job = bool(connection.keywords.get("async_val") and STARTS_JOB.search(text))
        reason = (connection.why_not_fast() or self._why_not_forked(is_job)) if module or is_job else None
        is_expanded = bool(become and "$" in text and expands_variables(become))
        if module and is_expanded:
            reason = reason or reasons.EXPANDED
        if module and not reason:
            return self._target.call("module", {"module": self._as_module(module, command)}, data, become)
        # kubectl adds a line to the errors of a command that fails, which `raw` and `script` show.
        once = (
            is_expanded or not plugins.options(connection)["enabled"] or (connection.plugin == "kubectl" and not built)
        )
        action = self._as_command(command, once)
        return self._target.call("module" if reason else "command", action, data, become, reason)

    def _as_module(self, module: Built, command: _protocol.Command) -> _protocol.Module:
        assignments, why_off = module.arguments[0].strip(), self._connection.why_off
        interpreter = module.command.strip().removeprefix(assignments).strip()
        display.vvv(f"hopstack asks for a fork of {interpreter}", host=self._target.name)
        shell = self._connection.shell.executable
        return {
            "command": command,
            "shell": os.fsencode(shell) if shell and shell != "/bin/sh" else None,
            "interpreter": os.fsencode(interpreter),
            "assignments": os.fsencode(assignments),
            "speedups": {
                "no_wrapper": not why_off("no_wrapper"),
                "quick_commands": not why_off("quick_commands"),
                "warm_facts": not why_off("warm_facts"),
                "warm_libraries": not why_off("warm_libraries"),
            },
        }

    def _as_command(self, command: _protocol.Command, once: bool = False) -> _protocol.Action:
        if self._sudoable and not self._data and plugins.options(self._connection).get("use_tty"):
            command["terminal"] = {"name": os.environ.get("TERM", "dumb"), "columns": 0, "rows": 0}
        return {"command": {"command": command, "stream": False, "once": once}}

    def _why_not_forked(self, is_job: bool) -> Reason | None:
        if is_job:
            return reasons.ASYNC
        if self._data:
            return None
        return reasons.SU if compat.is_pipelining_refused(self._connection.become) else reasons.NOT_PYTHON

    def _answer(self, built: Built) -> bytes | None:
        """The output of a command about the temporary directory, if it needs no round trip of its own."""
        connection, target = self._connection, self._target
        if built.method == "build_module_command" or connection.plugin == "local" or not connection.is_fast():
            return None
        if connection.why_off("temporary_directory"):
            return None
        if built.method == "expand_user":
            agent = target.agent
            home = agent and not built.keywords.get("username") and agent["expansions"].get(built.arguments[0])
            return f"{home}\n".encode() if home else None
        if built.method == "mkdtemp":
            # An async job removes its directory itself, after the run.
            if connection.keywords.get("async_val") or not target.agent:
                return None
            return target.scratch.make(built, target.agent)
        if built.method == "chmod":
            return b"" if target.scratch.chmod(*built.arguments, **built.keywords) else None
        path = built.arguments[0].rstrip("/")
        if path not in target.scratch.directories:
            return None
        remove(target, path)
        return b""
