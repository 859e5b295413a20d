"""What a task can see of `openstack.osa.ssh` apart from its route, and so must see of ours."""

from __future__ import annotations

import contextlib
import functools
from typing import TYPE_CHECKING, Any

from ansible import constants as C
from ansible.errors import AnsibleError

from . import settings
from .inventory import Scope

if TYPE_CHECKING:
    from .connection import Connection

PLUGIN = "openstack.osa.ssh"


def variables(connection: Connection, scope: Scope) -> dict[str, Any]:
    """The connection variables that it fills in otherwise than `ssh` does. None is one that it leaves unset."""
    found: dict[str, Any] = {}
    if connection.requested == PLUGIN and "ansible_pipelining" not in scope.variables:
        found["ansible_pipelining"] = C.config.get_config_value(
            "pipelining",
            plugin_type="connection",
            plugin_name=_untyped_pipelining(),
            variables=scope.rendered(["ansible_ssh_pipelining"]),
        )
    if _may_be_container(connection, scope) and "ansible_host" not in scope.variables:
        # A task that never connects has no use for a route.
        with contextlib.suppress(AnsibleError):
            hops = connection.target.route.hops()
            logins = [hop["address"] for hop in hops if hop["kind"] == "ssh"]
            if logins and hops[-1]["kind"] == "lxc":
                found["ansible_host"] = logins[-1]
    return found


def keep_out_of_the_logins_home(connection: Connection) -> None:
    """Ansible takes `~` in `remote_tmp` for the SSH login's home, where another `container_user` cannot write.

    The temporary directory then goes to the system's place for them, which is what that plugin sets out to do.
    """
    shell = connection.shell
    make = shell.mkdtemp

    def mkdtemp(basefile: str | None = None, system: bool = False, *args: Any, **kwargs: Any) -> Any:
        login, user = connection.get_option("remote_user"), connection.target.route.user
        is_foreign = login and user not in (None, "root", login) and shell.get_option("remote_tmp").startswith("~/")
        return make(basefile, system or bool(is_foreign), *args, **kwargs)

    shell.mkdtemp = mkdtemp


def _may_be_container(connection: Connection, scope: Scope) -> bool:
    return connection.plugin == "ssh" and all(name in scope.variables for name in ("container_name", "physical_host"))


@functools.cache
def _untyped_pipelining() -> str:
    """The plugin copies the options of `ssh` without their shared part, which has this one's type and default."""
    name, definition = f"{PLUGIN} in hopstack", settings.of_original("ssh")["pipelining"]
    sources = {source: definition[source] for source in ("env", "ini", "vars")}
    C.config.initialize_plugin_configuration_definitions("connection", name, {"pipelining": sources})
    return name
