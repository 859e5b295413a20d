"""Answers the resolver's questions (`src/route/inventory.rs`) from Ansible's variables and options."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ansible import constants as C
from ansible import context
from ansible.errors import AnsibleError
from ansible.plugins.loader import become_loader
from ansible.utils.path import unfrackpath

from hopstack._compat import connection as compat
from hopstack._compat.plugins import load_name

from . import settings
from .become import Escalations

if TYPE_CHECKING:
    from hopstack._protocol import Escalation

# The target is None.
Hosts = list[str | None]

LOGIN_OPTIONS = (
    "port",
    "remote_user",
    "password",
    "sshpass_prompt",
    "pkcs11_provider",
    "private_key_file",
    "control_path",
)
LOGIN_TEXTS = ("ssh_executable", "ssh_args", "ssh_common_args", "ssh_extra_args")
ATTACH_OPTIONS = {
    **{f"{runtime}_extra_args": "extra_args" for runtime in ("docker", "podman", "buildah", "kubectl")},
    **dict.fromkeys(("podman_executable", "buildah_executable", "chroot_exe"), "tool"),
    "extra_env_vars": "extra_env",
    "working_directory": "working_dir",
}
KUBECTL_FLAGS = ("container", "namespace", "kubeconfig", "context")
_real_path = functools.cache(unfrackpath)


class Scope:
    """One host's variables, rendered on demand."""

    def __init__(self, variables: Mapping[str, Any], templar: Any) -> None:
        self.variables = variables
        self._model = templar
        self._templar: Any = None

    def render(self, value: Any) -> Any:
        if value is None or isinstance(value, int) or (isinstance(value, str) and "{" not in value):
            return value
        if self._templar is None:
            # The task's own templar moves on to other variables.
            self._templar = compat.templar_like(self._model, self.variables)
        return compat.plain(self._templar.template(value))

    def rendered(self, names: list[str]) -> dict[str, Any]:
        found = {}
        for name in names:
            if name in self.variables:
                try:
                    found[name] = self.render(self.variables[name])
                except compat.Omitted:
                    continue
        return found

    def child(self, variables: Mapping[str, Any]) -> Scope:
        return Scope(variables, self._model)


class Inventory:
    def __init__(self, target: Scope, keywords: dict[str, Any], delegate: str | None, escalations: Escalations) -> None:
        self._scopes: dict[str | None, Scope] = {None: target}
        self._hostvars: Any = target.variables.get("hostvars", {})
        self._keywords = keywords
        self._delegate = delegate
        self._escalations = escalations
        # Ansible gives a delegate the command line's user and port as variables. `vars` is from before that.
        own = target.variables.get("vars", target.variables)
        self._filled_in = {(None, name) for name in ("ansible_user", "ansible_port") if delegate and name not in own}
        # The target's options, where its connection has worked them out already.
        self.known: dict[str, dict[str, Any]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._hostvars

    def variable(self, host: str | None, name: str, key: str | None) -> list[Any]:
        """The value, in a list that is empty if it is not defined."""
        scope = self._scope(host)
        if name not in scope.variables:
            return []
        value = scope.variables[name]
        if host is None and self._delegate and not name.startswith("ansible_") and "{" in str(value):
            scope = self._as_delegate(scope, name)
        try:
            if key is None:
                return [scope.render(value)]
            table = value if isinstance(value, Mapping) else scope.render(value)
            return [scope.render(table[key])] if isinstance(table, Mapping) and key in table else []
        except compat.Omitted:
            return []

    def login(self, hosts: Hosts) -> dict[str, Any]:
        options = self._connection_options("ssh", hosts)
        login = {name: options[name] or None for name in LOGIN_OPTIONS}
        login |= {name: options[name] or "" for name in LOGIN_TEXTS}
        # `ssh` reads one line.
        login["password"] = login["password"] and re.split("[\r\n]", str(login["password"]))[0]
        agent_key = compat.add_key_to_agent(options)
        key = agent_key or login["private_key_file"]
        return login | {
            "private_key_file": key and os.path.expanduser(key),
            "password_mechanism": options.get("password_mechanism", "sshpass"),
            "control_path_dir": _real_path(options["control_path_dir"]),
            "identities_only": bool(agent_key),
            "host_key_checking": options["host_key_checking"] is not False,
            "timeout": options["timeout"],
            "reconnection_retries": options["reconnection_retries"],
            "transport": options["ssh_transport"],
            "auth_sock": os.environ.get("SSH_AUTH_SOCK"),
        }

    def attach_options(self, host: str | None, plugin: str) -> dict[str, Any]:
        options = self._connection_options(plugin, [host])
        given = {ATTACH_OPTIONS.get(name, name): options[name] for name in settings.CONTAINERS[plugin] if options[name]}
        flags = {flag: str(value) for flag in KUBECTL_FLAGS if (value := given.get(f"kubectl_{flag}"))}
        return given | {"flags": flags}

    def escalation(self, hosts: Hosts, method: str | None, user: str) -> Escalation:
        keywords = self._keywords_for(hosts, "become_pass")
        methods = (found for host in hosts for found in self.variable(host, "ansible_become_method", None) if found)
        method = method or next(methods, None) or keywords.get("become_method") or C.DEFAULT_BECOME_METHOD
        plugin = become_loader.get(method)
        if not plugin:
            raise AnsibleError(f"Invalid become method specified, could not find matching plugin: '{method}'.")
        variables = self._option_variables("become", load_name(plugin), hosts)
        plugin.set_options(task_keys=keywords, var_options=variables, direct={"become_user": user})
        return self._escalations.describe(plugin)

    def _scope(self, host: str | None) -> Scope:
        if host not in self._scopes:
            own = self._hostvars.raw_get(host) if host in self._hostvars else {}
            self._scopes[host] = self._scopes[None].child({**own, "hostvars": self._hostvars})
        return self._scopes[host]

    def _as_delegate(self, scope: Scope, name: str) -> Scope:
        """Ansible puts the delegating host's name among the delegate's variables. Its inventory must not see that."""
        if self._scope(self._delegate).variables.get(name) != scope.variables[name]:
            return scope
        return scope.child({**scope.variables, "inventory_hostname": self._delegate})

    def _keywords_for(self, hosts: Hosts, password: str) -> dict[str, Any]:
        """A task's keywords are its target's. The command line's are everyone's."""
        if None in hosts:
            return self._keywords
        keywords = {name: context.CLIARGS.get(name) for name in ("remote_user", "become_method", "timeout")}
        # The keyword holds the password that was asked for, unless a variable of the target has replaced it.
        if not any(name in self._scopes[None].variables for name in C.MAGIC_VARIABLE_MAPPING[password]):
            keywords[password] = self._keywords.get(password)
        return {name: value for name, value in keywords.items() if value is not None}

    def _connection_options(self, plugin: str, hosts: Hosts) -> dict[str, Any]:
        name = settings.register(plugin)
        if hosts[0] is None and plugin in self.known:
            gaps = self._option_variables("connection", name, hosts, only_gaps=True) if hosts[1:] else None
            if not gaps:
                return self.known[plugin]
        variables = self._option_variables("connection", name, hosts)
        options: dict[str, Any] = C.config.get_plugin_options(
            "connection", name, keys=self._keywords_for(hosts, "password"), variables=variables
        )
        return options

    def _option_variables(self, kind: str, plugin: str, hosts: Hosts, only_gaps: bool = False) -> dict[str, Any]:
        """For each option, the variables of the first host that sets it."""
        found: dict[str, Any] = {}
        scopes = [(host, self._scope(host)) for host in hosts]
        options = option_variables(kind, plugin)
        set_by = {
            host: {
                name
                for name in filter(scope.variables.__contains__, _every_variable(kind, plugin))
                if scope.variables[name] is not None and (host, name) not in self._filled_in
            }
            for host, scope in scopes
        }
        if only_gaps and all(names <= set_by[None] for names in set_by.values()):
            return found
        for option, names in options:
            for host, scope in scopes:
                if not set_by[host].isdisjoint(names):
                    if host is not None or not only_gaps:
                        found |= scope.rendered(names)
                    break
                if host is None and option in ("port", "remote_user") and self._has_keyword(option):
                    break
        return found

    def _has_keyword(self, name: str) -> bool:
        return self._keywords.get(name) not in (None, context.CLIARGS.get(name))


@functools.cache
def option_variables(kind: str, plugin: str) -> list[tuple[str, list[str]]]:
    return [
        (option, [variable["name"] for variable in definition["vars"]])
        for option, definition in C.config.get_configuration_definitions(kind, plugin).items()
        if definition.get("vars")
    ]


@functools.cache
def _every_variable(kind: str, plugin: str) -> set[str]:
    return {name for _, names in option_variables(kind, plugin) for name in names}
