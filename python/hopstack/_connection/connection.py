"""The connection plugin. It turns what an action asks for into calls to the broker."""

from __future__ import annotations

import contextlib
import os
import re
from typing import TYPE_CHECKING, Any

from ansible import constants as C
from ansible.errors import AnsibleConnectionFailure, AnsibleError, AnsibleFileNotFound
from ansible.plugins.loader import connection_loader
from ansible.utils.display import Display

from hopstack._compat import connection as compat
from hopstack._compat import plugins

from . import original, osa, reasons, settings, synchronize
from .become import expands_variables
from .commands import Built, Recorder
from .inventory import Scope
from .reasons import Reason
from .target import Result, Target

if TYPE_CHECKING:
    from hopstack import _protocol

display = Display()
# The wrapper, the job's id and its time limit. Commands that set the wrapper's permissions name it too.
STARTS_JOB = re.compile(r"/async_wrapper\.py\S* j\d+ \d+ ")
SSH_FAILED = 255


def _transfer(local: str, remote: str) -> _protocol.Transfer:
    return {"local": os.fsencode(os.path.abspath(local)), "remote": os.fsencode(remote)}


class Connection(compat.Base):
    has_pipelining = True
    # Which of our plugins this is, and its name as the task gave it.
    plugin: str
    requested: str | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._constructor_arguments = args, kwargs
        if self.plugin == "ssh" and self.shell.SHELL_FAMILY == "sh":
            osa.keep_out_of_the_logins_home(self)
        self._recorder = Recorder(self.shell)
        self._scope = Scope({}, None)
        self._keywords: dict[str, Any] = {}
        self._target: Target | None = None
        self._shows_stock_options = False

    def why_off(self, speedup: str) -> str | None:
        """The registry is in a package above this one, so a subclass answers."""
        raise NotImplementedError

    @property
    def _given_name(self) -> str:
        return self.requested or f"hopstack.core.{self.plugin}"

    @property
    def _stock_name(self) -> str:
        """What Ansible would have loaded the plugin by: one of its own by its short name, and others by their path."""
        name = self._given_name.removeprefix("ansible.legacy.")
        full = name if "." in name else self.ansible_name
        collection, _, short = full.rpartition(".")
        if collection in ("", "hopstack.core") or (collection, short) == ("ansible.builtin", name):
            return name
        return f"ansible_collections.{collection}.plugins.connection.{short}"

    @property
    def target(self) -> Target:
        if self._target is None:
            if "enabled" not in plugins.options(self):
                self.set_options()
            scope = self._scope
            if compat.is_action(self._keywords.get("action"), "meta"):
                # Ansible has filled in connection variables that the host does not have. `vars` is from before that.
                own = scope.variables.get("vars", scope.variables)
                scope = scope.child({name: value for name, value in scope.variables.items() if name in own})
            self._target = Target(scope, self._keywords, self._given_name, plugins.options(self), self.shell)
        return self._target

    def take_variables(self, variables: dict[str, Any], templar: Any) -> dict[str, Any]:
        self.close()
        # From 2.21 on, `update_vars` writes to this very dict.
        self._scope = Scope(dict(variables), templar)
        return self._scope.rendered(C.config.get_plugin_vars("connection", settings.register(self.plugin)))

    def successor(self) -> Any:
        name = original.needed(self.plugin, self.requested, self.shell.SHELL_FAMILY, self._scope)
        if not name:
            return None
        args, kwargs = self._constructor_arguments
        other = connection_loader.get(name, *args, **kwargs | {"task_uuid": None})
        if self.become:
            del self.become.build_become_command
        other.set_become_plugin(self.become)
        return other

    def set_options(self, task_keys: Any = None, var_options: Any = None, direct: Any = None) -> None:
        super().set_options(task_keys=task_keys, var_options=var_options, direct=direct)
        plugins.options(self)["enabled"] = settings.switch("enabled", plugins.options(self)["enabled"])
        self._keywords = dict(task_keys or {})
        if self.play_context.become_pass:
            self._keywords["become_pass"] = self.play_context.become_pass
        if self.play_context.password:
            self._keywords["password"] = self.play_context.password
        self._keywords["timeout"] = self.play_context.timeout
        self._target = None

    def set_become_plugin(self, plugin: Any) -> None:
        self.become = plugin
        if plugin:
            self._recorder.watch(plugin, "build_become_command", "become")

    def get_option(self, option: str, hostvars: Any = None) -> Any:
        if not self._shows_stock_options:
            if option == "pipelining" and self.is_fast():
                return True
            if option == "remote_user" and self.plugin == "lxc":
                return "root"
        return super().get_option(option, hostvars=hostvars)

    def update_vars(self, variables: dict[str, Any]) -> None:
        """Called once every plugin has its options, just before the action runs."""
        variables.setdefault("ansible_connection", self._stock_name)
        own = {name: value for name, value in osa.variables(self, self._scope).items() if name not in variables}
        self._shows_stock_options = True
        try:
            super().update_vars(variables)
        finally:
            self._shows_stock_options = False
        for name, value in own.items():
            if value is None:
                variables.pop(name, None)
            else:
                variables[name] = value
        if self._keywords.get("action") in synchronize.ACTIONS and not self._keywords.get("delegate_to"):
            switches = self.become and self.become.get_option("become_user") != self.target.route.user
            if synchronize.redirect(self._keywords, self.target, self.become if switches else None):
                self.transport = "ssh"

    def is_pipelining_enabled(self, wrap_async: bool = False) -> bool:
        if self.is_fast():
            return not wrap_async
        return bool(super().is_pipelining_enabled(wrap_async))

    def is_fast(self) -> bool:
        return self.why_not_fast() is None

    def why_not_fast(self) -> Reason | None:
        if off := self.why_off("warm_interpreter"):
            return Reason(f"warm_interpreter is off: {off}", "See the speed-ups that are off, above.")
        if not super().get_option("enabled"):
            return reasons.DISABLED
        return reasons.KEEPS_FILES if C.DEFAULT_KEEP_REMOTE_FILES else None

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> Result:
        self._show("EXEC", cmd)
        status, stdout, stderr = self._execute(cmd, in_data, sudoable)
        if status == SSH_FAILED and self.plugin == "ssh":
            # `ssh` gives this status for its own failures, and Ansible takes a command's for one of those.
            is_piped = in_data and super().get_option("pipelining")
            if is_piped or not compat.is_remote_status(stdout, stderr):
                said = "" if self._keywords.get("no_log") else stderr.decode(errors="replace")
                raise AnsibleConnectionFailure(f"{self.target.name}: the command ended with status 255. {said}".strip())
        return status, stdout, stderr

    def _execute(self, cmd: str, in_data: bytes | None, sudoable: bool) -> Result:
        escalated = self._recorder.take("become", cmd)
        if escalated:
            cmd = escalated.arguments[0]
        built = self._recorder.take("shell", cmd) or self._recorder.take("module", cmd)
        if built and not escalated and (answer := self._answer(built)) is not None:
            return 0, answer, b""

        executable = self.shell.executable
        command: _protocol.Command = {
            "command": os.fsencode(f"{executable} -c {self.shell.quote(cmd)}" if escalated and executable else cmd),
            "login_shell": self.plugin in ("ssh", "setns")
            and not escalated
            and not cmd.startswith(f"{executable} -c "),
            "directory": os.fsencode(self.cwd) if getattr(self, "cwd", None) else None,
        }
        become = self.become if escalated else None
        data = os.fsencode(in_data or b"")
        module = built if built and built.method == "build_module_command" else None
        is_job = bool(self._keywords.get("async_val") and STARTS_JOB.search(cmd))
        reason = (self.why_not_fast() or self._why_not_forked(is_job, data)) if module or is_job else None
        is_expanded = bool(become and "$" in cmd and expands_variables(become))
        if module and is_expanded:
            reason = reason or reasons.EXPANDED
        if module and not reason:
            assignments = module.arguments[0].strip()
            interpreter = module.command.strip().removeprefix(assignments).strip()
            display.vvv(f"hopstack asks for a fork of {interpreter}", host=self.target.name)
            request: _protocol.Module = {
                "command": command,
                "interpreter": os.fsencode(interpreter),
                "assignments": os.fsencode(assignments),
                "speedups": {
                    "no_wrapper": not self.why_off("no_wrapper"),
                    "quick_commands": not self.why_off("quick_commands"),
                    "warm_facts": not self.why_off("warm_facts"),
                    "warm_libraries": not self.why_off("warm_libraries"),
                },
            }
            return self.target.call("module", {"module": request}, data, become)

        if sudoable and not data and plugins.options(self).get("use_tty"):
            command["terminal"] = {"name": os.environ.get("TERM", "dumb"), "columns": 0, "rows": 0}
        once = is_expanded or not plugins.options(self)["enabled"]
        run: _protocol.Run = {"command": command, "stream": False, "once": once}
        return self.target.call("module" if reason else "command", {"command": run}, data, become, reason)

    def _show(self, *words: str | bytes) -> None:
        """What the action asks for, in the form of Ansible's own lines, which people and scripts search for."""
        if not self._keywords.get("no_log"):
            display.vvv(" ".join(map(os.fsdecode, words)), host=self.target.name)

    def _why_not_forked(self, is_job: bool, data: bytes) -> Reason | None:
        if is_job:
            return reasons.ASYNC
        if data:
            return None
        return reasons.SU if compat.is_pipelining_refused(self.become) else reasons.NOT_PYTHON

    def _answer(self, built: Built) -> bytes | None:
        """The output of a command about the temporary directory, if it needs no round trip of its own."""
        if built.method == "build_module_command" or self.plugin == "local" or not self.is_fast():
            return None
        if self.why_off("temporary_directory"):
            return None
        target = self.target
        if built.method == "expand_user":
            agent = target.agent
            home = agent and not built.keywords.get("username") and agent["expansions"].get(built.arguments[0])
            return f"{home}\n".encode() if home else None
        if built.method == "mkdtemp":
            # An async job removes its directory itself, after the run.
            if self._keywords.get("async_val") or not target.agent:
                return None
            return target.scratch.make(built, target.agent)
        if built.method == "chmod":
            return b"" if target.scratch.chmod(*built.arguments, **built.keywords) else None
        path = built.arguments[0].rstrip("/")
        if path not in target.scratch.directories:
            return None
        self._remove(target, path)
        return b""

    @staticmethod
    def _remove(target: Target, path: str) -> None:
        # If the broker has gone, the task has said so.
        if target.scratch.release(path):
            with contextlib.suppress(AnsibleError):
                target.send({"remove": {"path": path}})

    def put_file(self, in_path: str, out_path: str) -> None:
        self._show("PUT", in_path, "TO", out_path)
        if not os.path.exists(in_path):
            raise AnsibleFileNotFound(f"file or module does not exist: {os.fsdecode(in_path)}")
        if not self.target.scratch.put(in_path, os.fsdecode(out_path)):
            self.target.call("put", {"put": _transfer(in_path, out_path)})

    def fetch_file(self, in_path: str, out_path: str) -> None:
        self._show("FETCH", in_path, "TO", out_path)
        self.target.call("fetch", {"fetch": _transfer(out_path, in_path)})

    def reset(self) -> None:
        self.target.send({"reset": None})
        self.target.__dict__.pop("agent", None)

    def close(self) -> None:
        """Ends the task. The hops stay with the broker."""
        if self._target:
            for path in list(self._target.scratch.directories):
                self._remove(self._target, path)
