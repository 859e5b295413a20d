"""Ansible's `ssh` connection, which reaches a container of the lab by `lxc-attach` on its physical host."""

import json
import shlex

import yaml
from ansible.plugins.connection import ssh

ATTACH = ["lxc-attach", "--clear-env", "-v", "PATH=/usr/sbin:/usr/bin", "-v", "HOME=/root"]
VARIABLES = ("container_name", "physical_host", "physical_host_addr")

_documentation = yaml.safe_load(ssh.DOCUMENTATION)
_documentation["name"] = "attach"
_documentation["options"] |= {name: {"description": name, "vars": [{"name": name}]} for name in VARIABLES}
DOCUMENTATION = json.dumps(_documentation)


class Connection(ssh.Connection):
    @property
    def container(self):
        name = self.get_option("container_name")
        return name if name != self.get_option("physical_host") else None

    def set_options(self, *args, **kwargs):
        super().set_options(*args, **kwargs)
        if self.container:
            self.set_option("host", self.get_option("physical_host_addr"))
            # Files then travel through `exec_command`.
            self.set_option("ssh_transfer_method", "piped")

    def exec_command(self, cmd, in_data=None, sudoable=True):
        if self.container:
            cmd = shlex.join([*ATTACH, "-n", self.container, "--", "/bin/sh", "-c", cmd])
        return super().exec_command(cmd, in_data=in_data, sudoable=sudoable)
