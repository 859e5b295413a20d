"""The connection plugin. It turns what an action asks for into calls to the broker."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from ansible import constants as C
from ansible.errors import AnsibleConnectionFailure, AnsibleError, AnsibleFileNotFound
from ansible.plugins.loader import connection_loader
from ansible.utils.display import Display

from hopstack import _core
from hopstack._compat import connection as compat
from hopstack._compat import plugins

from . import original, osa, reasons, settings, synchronize
from .commands import Recorder
from .execution import Execution, remove
from .inventory import Scope
from .reasons import Reason
from .target import NoShell, Result, Target

if TYPE_CHECKING:
    from hopstack import _protocol

display = Display()
T = TypeVar("T")
# The broker can tell whether these change what a module is given. Another may be a wrapper, or have options.
PLAIN_SHELLS = (None, "", "/bin/sh", "/usr/bin/sh", "/bin/bash", "/usr/bin/bash")
SSH_FAILED = 255
# The routes that this process has seen to end in a shell.
_with_shell: set[str] = set()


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
        self.recorder = Recorder(self.shell)
        self._scope = Scope({}, None)
        self.keywords: dict[str, Any] = {}
        self._target: Target | None = None
        self._shows_stock_options = False
        # Ansible's own connection, once the login has turned out to take none of our commands.
        self._original: Any = None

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
            if compat.is_action(self.keywords.get("action"), "meta"):
                # Ansible has filled in connection variables that the host does not have. `vars` is from before that.
                own = scope.variables.get("vars", scope.variables)
                scope = scope.child({name: value for name, value in scope.variables.items() if name in own})
            self._target = Target(scope, self.keywords, self._given_name, plugins.options(self), self.shell)
        return self._target

    def take_variables(self, variables: dict[str, Any], templar: Any) -> dict[str, Any]:
        self.close()
        # From 2.21 on, `update_vars` writes to this very dict.
        self._scope = Scope(dict(variables), templar)
        return self._scope.rendered(C.config.get_plugin_vars("connection", settings.register(self.plugin)))

    def successor(self) -> Any:
        name = original.needed(self.plugin, self.requested, self.shell.SHELL_FAMILY, self._scope)
        if name and self.become:
            del self.become.build_become_command
        return name and self._load(name)

    def _load(self, name: str) -> Any:
        args, kwargs = self._constructor_arguments
        other = connection_loader.get(name, *args, **kwargs | {"task_uuid": None})
        other.set_become_plugin(self.become)
        return other

    def hand_over(self, error: NoShell) -> None:
        """Leaves the rest of the task to Ansible's own plugin. If none can reach the host, the error stands."""
        _with_shell.discard(str(self.target.route))
        if not (name := original.for_route(self.target.route, self.requested)):
            raise error
        original.report(self.target.host, name, str(error))
        self.target.reason, self.target.fault = Reason(str(error), reasons.ALLOW_SHELL), None
        self._original = self._load(name)
        names = C.config.get_plugin_vars("connection", plugins.load_name(self._original))
        self._original.set_options(task_keys=self.keywords, var_options=self._scope.rendered(names))

    def _pipelines_anyway(self) -> bool:
        """A login that takes Ansible's own commands only must get them in the form that the settings choose."""
        if not self.is_fast():
            return False
        if self.plugin == "ssh" and not super().get_option("pipelining") and str(self.target.route) not in _with_shell:
            try:
                _ = self.target.agent
                _with_shell.add(str(self.target.route))
            except NoShell as error:
                self.hand_over(error)
        return not self._original

    def set_options(self, task_keys: Any = None, var_options: Any = None, direct: Any = None) -> None:
        super().set_options(task_keys=task_keys, var_options=var_options, direct=direct)
        plugins.options(self)["enabled"] = settings.switch("enabled", plugins.options(self)["enabled"])
        self.keywords = dict(task_keys or {})
        if self.play_context.become_pass:
            self.keywords["become_pass"] = self.play_context.become_pass
        if self.play_context.password:
            self.keywords["password"] = self.play_context.password
        self.keywords["timeout"] = self.play_context.timeout
        self._target = self._original = None

    def set_become_plugin(self, plugin: Any) -> None:
        self.become = plugin
        if plugin:
            self.recorder.watch(plugin, "build_become_command", "become")

    def get_option(self, option: str, hostvars: Any = None) -> Any:
        if not self._shows_stock_options:
            if option == "pipelining" and self._pipelines_anyway():
                return True
            if option == "remote_user" and self.plugin in ("lxc", "chroot"):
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
        if self.keywords.get("action") in synchronize.ACTIONS and not self.keywords.get("delegate_to"):
            switches = self.become and self.become.get_option("become_user") != self.target.route.user
            if synchronize.redirect(self.keywords, self.target, self.become if switches else None):
                self.transport = "ssh"

    def is_pipelining_enabled(self, wrap_async: bool = False) -> bool:
        if self._pipelines_anyway():
            return not wrap_async
        if self._original:
            return bool(self._original.is_pipelining_enabled(wrap_async))
        return bool(super().is_pipelining_enabled(wrap_async))

    def is_fast(self) -> bool:
        return self.why_not_fast() is None

    def why_not_fast(self) -> Reason | None:
        if off := self.why_off("warm_interpreter"):
            return Reason(f"warm_interpreter is off: {off}", "See the speed-ups that are off, above.")
        if self._original:
            return self.target.reason
        if not super().get_option("enabled"):
            return reasons.DISABLED
        if self.shell.executable not in PLAIN_SHELLS:
            return reasons.OTHER_SHELL
        return reasons.KEEPS_FILES if C.DEFAULT_KEEP_REMOTE_FILES else None

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> Result:
        return self._either(self._exec_command, "exec_command", cmd, in_data, sudoable)

    def put_file(self, in_path: str, out_path: str) -> None:
        self._either(self._put_file, "put_file", in_path, out_path)

    def fetch_file(self, in_path: str, out_path: str) -> None:
        self._either(self._fetch_file, "fetch_file", in_path, out_path)

    def _either(self, ours: Callable[..., T], theirs: str, *arguments: object) -> T:
        if not self._original:
            try:
                return ours(*arguments)
            except NoShell as error:
                self.hand_over(error)
            except AnsibleError as error:
                if isinstance(self.target.fault, _core.PasswordRefused):
                    self.target.tell(f"{self.target.name}: {error}. {reasons.GIVE_PASSWORD}")
                raise
        result: T = getattr(self._original, theirs)(*arguments)
        return result

    def _exec_command(self, cmd: str, in_data: bytes | None, sudoable: bool) -> Result:
        self._show("EXEC", cmd)
        self.target.outcome = None
        status, stdout, stderr = Execution(self, cmd, os.fsencode(in_data or b""), sudoable).run()
        refusal = self.target.outcome and self.target.outcome["refusal"]
        if refusal and self.plugin in ("podman", "buildah") and original.takes_refusal_for_unreachable(self.requested):
            raise AnsibleConnectionFailure(refusal)
        if status == SSH_FAILED and self.plugin == "ssh":
            # `ssh` gives this status for its own failures, and Ansible takes a command's for one of those.
            is_piped = in_data and super().get_option("pipelining")
            if is_piped or not compat.is_remote_status(stdout, stderr):
                said = "" if self.keywords.get("no_log") else stderr.decode(errors="replace")
                raise AnsibleConnectionFailure(f"{self.target.name}: the command ended with status 255. {said}".strip())
        return status, stdout, stderr

    def _show(self, *words: str | bytes) -> None:
        """What the action asks for, in the form of Ansible's own lines, which people and scripts search for."""
        if not self.keywords.get("no_log"):
            display.vvv(" ".join(map(os.fsdecode, words)), host=self.target.name)

    def _put_file(self, in_path: str, out_path: str) -> None:
        self._show("PUT", in_path, "TO", out_path)
        if not os.path.exists(in_path):
            raise AnsibleFileNotFound(f"file or module does not exist: {os.fsdecode(in_path)}")
        if not self.target.scratch.put(in_path, os.fsdecode(out_path)):
            self.target.call("put", {"put": _transfer(in_path, out_path)})

    def _fetch_file(self, in_path: str, out_path: str) -> None:
        self._show("FETCH", in_path, "TO", out_path)
        self.target.call("fetch", {"fetch": _transfer(out_path, in_path)})

    def reset(self) -> None:
        self.target.send({"reset": None})
        self.target.__dict__.pop("agent", None)

    def close(self) -> None:
        """Ends the task. The hops stay with the broker."""
        if self._target:
            if self._target.answers:
                self._target.answers.close()
                self._target.answers = None
            for path in list(self._target.scratch.directories):
                remove(self._target, path)
            # Each `buildah run` is a container of its own, whose processes and temporary files end with it.
            if self.plugin == "buildah" and self._target.has_called:
                with contextlib.suppress(AnsibleError):
                    self._target.send({"leave": None})
