"""The connection plugin. It turns what an action asks for into calls to the broker."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Any

from ansible import constants as C
from ansible.errors import AnsibleConnectionFailure, AnsibleError, AnsibleFileNotFound
from ansible.plugins.connection import ConnectionBase

from . import handback, invitation, osa, settings, synchronize, versions
from .commands import Built, Recorder
from .inventory import Scope
from .target import Result, Target

# The wrapper, the job's id and its time limit. Commands that set the wrapper's permissions name it too.
STARTS_JOB = re.compile(r"/async_wrapper\.py\S* j\d+ \d+ ")
SSH_FAILED = 255


class Connection(ConnectionBase):
    has_pipelining = True
    # Which of our plugins this is, and its name as the task gave it.
    plugin: str
    requested: str | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._constructor_arguments = args, kwargs
        if self.plugin == "ssh" and self._shell.SHELL_FAMILY == "sh":
            osa.keep_out_of_the_logins_home(self)
        self._recorder = Recorder(self._shell)
        self._scope = Scope({}, None)
        self._keywords: dict[str, Any] = {}
        self._target: Target | None = None
        self._shows_stock_options = False
        versions.warn_if_unknown()
        if not versions.SHOWS_VARIABLES:
            versions.show_variables(Connection)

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
            if "enabled" not in self._options:
                self.set_options()
            scope = self._scope
            if self._keywords.get("action") in C._ACTION_META:
                # Ansible has filled in connection variables that the host does not have. `vars` is from before that.
                own = scope.variables.get("vars", scope.variables)
                scope = scope.child({name: value for name, value in scope.variables.items() if name in own})
            self._target = Target(scope, self._keywords, self._given_name, self._options, self._shell)
        return self._target

    def _resolve_option_variables(self, variables: dict[str, Any], templar: Any) -> dict[str, Any]:
        """Called for each task and each loop item, with the delegate's variables under `delegate_to`."""
        self.close()
        if not self.requested:
            invitation.send()
        # From 2.21 on, `update_vars` writes to this very dict.
        self._scope = Scope(dict(variables), templar)
        if handback.to_original(self, self._scope):
            return dict(self._resolve_option_variables(variables, templar)) if versions.SHOWS_VARIABLES else {}
        return self._scope.rendered(C.config.get_plugin_vars("connection", settings.register(self.plugin)))

    def set_options(self, task_keys: Any = None, var_options: Any = None, direct: Any = None) -> None:
        if not versions.SHOWS_VARIABLES and "hostvars" in (var_options or ()):
            self._scope = Scope(dict(var_options), versions.templar_for(var_options))
            var_options = self._scope.rendered(C.config.get_plugin_vars("connection", settings.register(self.plugin)))
        super().set_options(task_keys=task_keys, var_options=var_options, direct=direct)
        self._options["enabled"] = settings.switch("enabled", self._options["enabled"])
        self._keywords = dict(task_keys or {})
        if self._play_context.become_pass:
            self._keywords["become_pass"] = self._play_context.become_pass
        if self._play_context.password:
            self._keywords["password"] = self._play_context.password
        self._keywords["timeout"] = self._play_context.timeout
        self._target = None
        self._connected = True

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
        return self._why_not_fast() is None

    def _why_not_fast(self) -> str | None:
        if not versions.KNOWN:
            return versions.UNKNOWN_VERSION
        if not super().get_option("enabled"):
            return "hopstack_enabled is false"
        return "ANSIBLE_KEEP_REMOTE_FILES is set" if C.DEFAULT_KEEP_REMOTE_FILES else None

    def _connect(self) -> Connection:
        return self

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> Result:
        self._show("EXEC", cmd)
        status, stdout, stderr = self._execute(cmd, in_data, sudoable)
        if status == SSH_FAILED and self.plugin == "ssh":
            # `ssh` gives this status for its own failures, and Ansible takes a command's for one of those.
            from ansible.plugins.connection import ssh

            is_piped = in_data and super().get_option("pipelining")
            if is_piped or not any(sign in stdout or sign in stderr for sign in ssh.b_NOT_SSH_ERRORS):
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

        executable = self._shell.executable
        command = {
            "command": os.fsencode(f"{executable} -c {self._shell.quote(cmd)}" if escalated and executable else cmd),
            "login_shell": self.plugin in ("ssh", "setns")
            and not escalated
            and not cmd.startswith(f"{executable} -c "),
            "directory": os.fsencode(self.cwd) if getattr(self, "cwd", None) else None,
        }
        become = self.become if escalated else None
        data = os.fsencode(in_data or b"")
        module = built if built and built.method == "build_module_command" else None
        is_job = bool(self._keywords.get("async_val") and STARTS_JOB.search(cmd))
        reason = (self._why_not_fast() or self._why_not_forked(is_job, data)) if module or is_job else None
        if module and not reason:
            assignments = module.arguments[0].strip()
            interpreter = module.command.strip().removeprefix(assignments).strip()
            self._display.vvv(f"hopstack asks for a fork of {interpreter}", host=self.target.name)
            parts = {
                "interpreter": os.fsencode(interpreter),
                "assignments": os.fsencode(assignments),
                "speedups": dict.fromkeys(("quick_commands", "warm_facts", "warm_libraries"), True),
            }
            return self.target.call("module", {"module": {"command": command, **parts}}, data, become)

        if sudoable and not data and self._options.get("use_tty"):
            command["terminal"] = {"name": os.environ.get("TERM", "dumb"), "columns": 0, "rows": 0}
        action = {"command": {"command": command, "stream": False, "once": not self._options["enabled"]}}
        return self.target.call("module" if reason else "command", action, data, become, reason)

    def _show(self, *words: str | bytes) -> None:
        """What the action asks for, in the form of Ansible's own lines, which people and scripts search for."""
        if not self._keywords.get("no_log"):
            self._display.vvv(" ".join(map(os.fsdecode, words)), host=self.target.name)

    def _why_not_forked(self, is_job: bool, data: bytes) -> str | None:
        if is_job:
            return "an async job runs in an interpreter of its own"
        if data:
            return None
        if versions.is_pipelining_refused(self.become):
            return "ansible-core 2.18 does not pipeline modules through su"
        return "the module is not a new-style Python module"

    def _answer(self, built: Built) -> bytes | None:
        """The output of a command about the temporary directory, if it needs no round trip of its own."""
        if built.method == "build_module_command" or self.plugin == "local" or not self.is_fast():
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
            paths = {"local": os.fsencode(os.path.abspath(in_path)), "remote": os.fsencode(out_path)}
            self.target.call("put", {"put": paths})

    def fetch_file(self, in_path: str, out_path: str) -> None:
        self._show("FETCH", in_path, "TO", out_path)
        paths = {"remote": os.fsencode(in_path), "local": os.fsencode(os.path.abspath(out_path))}
        self.target.call("fetch", {"fetch": paths})

    def reset(self) -> None:
        self.target.send({"reset": None})
        self.target.__dict__.pop("agent", None)

    def close(self) -> None:
        """Ends the task. The hops stay with the broker."""
        if self._target:
            for path in list(self._target.scratch.directories):
                self._remove(self._target, path)
