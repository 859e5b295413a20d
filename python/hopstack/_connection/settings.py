"""Every setting, as an Ansible option. `ansible-doc` and the plugins both read these tables."""

from __future__ import annotations

from typing import Any

from ansible import constants as C
from ansible.config.manager import ensure_type
from ansible.errors import AnsibleOptionsError
from ansible.module_utils.parsing.convert_bool import boolean

from hopstack._process import LIMITS

Definitions = dict[str, dict[str, Any]]


def _setting(
    name: str, kind: str, default: object, description: str, *, per_host: bool = True, **more: Any
) -> Definitions:
    definition = {
        "description": description,
        "type": kind,
        "ini": [{"section": "hopstack", "key": name}],
        "env": [{"name": f"HOPSTACK_{name.upper()}"}],
        **({} if default is None else {"default": default}),
        **({"vars": [{"name": f"hopstack_{name}"}]} if per_host else {}),
    }
    return {name: definition | more}


def _option(description: str, *variables: str, kind: str = "string", **more: Any) -> dict[str, Any]:
    return {"description": description, "type": kind, "vars": [{"name": name} for name in variables], **more}


def _elsewhere(section: str, key: str, *environment: str) -> dict[str, Any]:
    return {"ini": [{"section": section, "key": key}], "env": [{"name": name} for name in environment]}


CONNECTION = {
    **_setting("enabled", "boolean", True, "With false, the route is kept and modules run as under stock Ansible."),
    **_setting(
        "ssh_transport",
        "string",
        "auto",
        "What speaks SSH. With V(auto) it is russh, and the system's C(ssh) where russh cannot log in as that would.",
        choices=["auto", "russh", "system"],
    ),
    **_setting(
        "heartbeat_timeout",
        "integer",
        LIMITS["heartbeat_timeout"],
        "Seconds after which a hop that does not answer is given up. A silent task still answers. "
        "If it is not set, C(ServerAliveInterval) and C(ServerAliveCountMax) decide, as for C(ssh).",
    ),
    **_setting(
        "idle_timeout", "integer", LIMITS["idle_timeout"], "Seconds after which a hop that no task uses is closed."
    ),
    **_setting("max_output", "integer", LIMITS["max_output"], "The most that one module or command may print, in MiB."),
}

# Ansible has no options for a strategy or a whole run, so these stand with those of `hopstack.core.ssh`.
RUN = {
    **_setting(
        "call_log", "string", None, "A file that gets one line of JSON for each call to a target.", per_host=False
    ),
    **_setting("broker_log", "string", None, "A file for the broker's log of hops and calls.", per_host=False),
    **_setting("disable", "list", [], "The speed-ups to turn off, by name.", per_host=False, elements="string"),
    **_setting("pool", "boolean", True, "Whether the strategies keep workers between tasks.", per_host=False),
    **_setting(
        "caches",
        "boolean",
        True,
        "Whether the controller caches compiled templates, plugin look-ups, options and module payloads.",
        per_host=False,
    ),
    **_setting(
        "safe_plugins",
        "list",
        [],
        "More plugins of any kind that allow a worker's reuse, by full name. C(*) is a wildcard.",
        per_host=False,
        elements="string",
    ),
}

# The resolver reads these itself, and only when a route needs them. They are options for `ansible-doc` alone.
ROUTE = {
    "via": _option("The host in front: C(host), C(user@host) or C(method:user@host).", "mitogen_via", "hopstack_via"),
    "container": _option("The container's name.", "mitogen_container_name", "hopstack_container_name"),
    "kind": _option("The runtime behind the C(setns) connection.", "mitogen_kind"),
    "runtime_path": _option(
        "The container runtime's command. Each of Mitogen's variables applies to its own runtime.",
        *(
            f"mitogen_{tool}_path"
            for tool in ("lxc_attach", "lxc", "incus", "docker", "podman", "buildah", "machinectl")
        ),
        "hopstack_runtime_path",
    ),
    "container_name": _option("An OpenStack-Ansible container's name.", "container_name"),
    "container_user": _option("The user in an OpenStack-Ansible container.", "container_user", default="root"),
    "physical_host": _option("The host of an OpenStack-Ansible container.", "physical_host"),
    "physical_host_addr": _option("The address of O(physical_host).", "physical_host_addr"),
    "physical_host_addrs": _option("The addresses of physical hosts, by name.", "physical_host_addrs", kind="dict"),
}


def _container(runtime: str, *, has_user: bool = True, default_user: str | None = None, **options: Any) -> Definitions:
    names = ("inventory_hostname", "ansible_host", f"ansible_{runtime}_host")
    user = _option(
        "The user in the container.",
        "ansible_user",
        *(["ansible_docker_user"] if runtime == "docker" else []),
        keyword=[{"name": "remote_user"}],
        default=default_user,
        **_elsewhere("defaults", "remote_user", "ANSIBLE_REMOTE_USER"),
    )
    return {
        "remote_addr": _option("The container's name.", *names),
        **({"remote_user": user} if has_user else {}),
        **options,
    }


def _lxd_like(runtime: str, default_project: str | None) -> Definitions:
    return _container(
        runtime,
        default_user="root",
        remote=_option("The server that has the instance.", f"ansible_{runtime}_remote", default="local"),
        project=_option("The instance's project.", f"ansible_{runtime}_project", default=default_project),
    )


def _podman_like(runtime: str, **of_directory: Any) -> Definitions:
    def everywhere(name: str, description: str, **more: Any) -> dict[str, Any]:
        sources = _elsewhere("defaults", f"{runtime}_{name}", f"ANSIBLE_{runtime}_{name}".upper())
        return {f"{runtime}_{name}": _option(description, f"ansible_{runtime}_{name}", **sources, **more)}

    return _container(
        runtime,
        **everywhere("extra_args", f"Arguments for C({runtime}) itself."),
        **everywhere("executable", f"The C({runtime}) command.", default=runtime),
        extra_env_vars=_option("Variables for every command.", f"ansible_{runtime}_extra_env", kind="dict"),
        working_directory=_option(
            "The directory in which commands start.", f"ansible_{runtime}_working_directory", **of_directory
        ),
    )


def _kubectl(description: str, environment: str, *names: str) -> Any:
    return _option(
        description, *(f"ansible_kubectl_{name}" for name in names), env=[{"name": f"K8S_AUTH_{environment}"}]
    )


# These have the names and sources of the options of the plugins that ours stand in for.
CONTAINERS = {
    "setns": _container("setns", default_user="root"),
    "machinectl": _container("machinectl", default_user="root"),
    "lxc": _container("lxc", has_user=False),
    "lxd": _lxd_like("lxd", None),
    "incus": _lxd_like("incus", "default"),
    "docker": _container(
        "docker",
        docker_extra_args=_option(
            "Arguments for C(docker) itself.",
            "ansible_docker_extra_args",
            **_elsewhere("docker_connection", "extra_cli_args"),
        ),
        extra_env=_option("Variables for every command.", "ansible_docker_extra_env", kind="dict"),
        working_dir=_option(
            "The directory in which commands start.",
            "ansible_docker_working_dir",
            **_elsewhere("docker_connection", "working_dir", "ANSIBLE_DOCKER_WORKING_DIR"),
        ),
        privileged=_option(
            "Run commands with extended privileges.",
            "ansible_docker_privileged",
            kind="boolean",
            default=False,
            **_elsewhere("docker_connection", "privileged", "ANSIBLE_DOCKER_PRIVILEGED"),
        ),
        container_timeout=_option(
            "Seconds to wait for a become prompt.",
            "ansible_docker_timeout",
            kind="integer",
            default=10,
            ini=[{"section": section, "key": "timeout"} for section in ("defaults", "docker_connection")],
            env=[{"name": "ANSIBLE_TIMEOUT"}, {"name": "ANSIBLE_DOCKER_TIMEOUT"}],
        ),
    ),
    "podman": _podman_like("podman"),
    "buildah": _podman_like("buildah", env=[{"name": "ANSIBLE_BUILDAH_WORKING_DIRECTORY"}]),
    # A token or a password would be in the command's arguments, so those are left to the original.
    "kubectl": {
        "kubectl_pod": _option("The pod, if that is not C(ansible_host).", "ansible_kubectl_pod"),
        "kubectl_container": _kubectl("The container in the pod.", "CONTAINER", "container"),
        "kubectl_namespace": _kubectl("The pod's namespace.", "NAMESPACE", "namespace"),
        "kubectl_extra_args": _kubectl("More arguments for C(kubectl).", "EXTRA_ARGS", "extra_args"),
        "kubectl_kubeconfig": _kubectl("The path of a kubeconfig file.", "KUBECONFIG", "kubeconfig", "config")
        | {"type": "raw"},
        "kubectl_context": _kubectl("A context in that file.", "CONTEXT", "context"),
    },
    "chroot": _container(
        "chroot",
        has_user=False,
        chroot_exe=_option(
            "The C(chroot) command.",
            "ansible_chroot_exe",
            default="chroot",
            **_elsewhere("chroot_connection", "exe", "ANSIBLE_CHROOT_EXE"),
        ),
    ),
}


def register(plugin: str) -> str:
    """Gives Ansible the options of one of our connections, and returns the name that they are under.

    Ansible would otherwise parse them from YAML in every worker, which takes longer than most tasks.
    """
    name = f"ansible_collections.hopstack.core.plugins.connection.{plugin}"
    if not C.config.has_configuration_definition("connection", name):
        own = CONNECTION | (RUN if plugin == "ssh" else {})
        # Ansible would take a misspelt boolean for false. `switch` reads these.
        untyped = {name: option | {"type": None} for name, option in own.items() if option["type"] == "boolean"}
        definitions = of_original(plugin) | own | untyped
        for alias in (name, f"hopstack.core.{plugin}"):
            C.config.initialize_plugin_configuration_definitions("connection", alias, definitions)
    return name


def value(name: str) -> Any:
    """A setting that is the same for every host."""
    found = C.config.get_config_value(name, plugin_type="connection", plugin_name=register("ssh"))
    return switch(name, found) if RUN.get(name, {}).get("type") == "boolean" else found


def switch(name: str, given: object) -> bool:
    try:
        return bool(given != "" and boolean(given))
    except TypeError:
        places = f"hopstack_{name}, " * (name in CONNECTION) + f"HOPSTACK_{name.upper()} or {name} under [hopstack]"
        raise AnsibleOptionsError(f"{places} must be true or false, and is {given!r}") from None


def file(name: str, kind: str = "connection", plugin: str | None = None) -> str | None:
    """As Ansible's type `path`, except that an empty value names no file. Ansible makes a directory of that."""
    text, origin = C.config.get_config_value_and_origin(name, plugin_type=kind, plugin_name=plugin or register("ssh"))
    return ensure_type(text, "path", origin) if text else None


def of_original(plugin: str) -> Definitions:
    if plugin in CONTAINERS:
        return CONTAINERS[plugin]
    if not C.config.has_configuration_definition("connection", plugin):
        from ansible.plugins.loader import connection_loader

        connection_loader.get(plugin, class_only=True)
    definitions: Definitions = C.config.get_configuration_definitions("connection", plugin)
    return definitions
