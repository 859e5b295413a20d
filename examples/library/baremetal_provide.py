#!/usr/bin/python
"""openstack.cloud has no module for Ironic's `provide`, so the example brings one."""

from ansible_collections.openstack.cloud.plugins.module_utils.openstack import OpenStackModule

DOCUMENTATION = """
module: baremetal_provide
short_description: Take an Ironic node from manageable to available
description: Asks Ironic to provide the node, and waits until it is available.
author: hopstack
options:
  name: {description: The node's name or id., type: str, required: true}
extends_documentation_fragment: [openstack.cloud.openstack]
"""


class Provide(OpenStackModule):
    argument_spec = {"name": {"required": True}}  # noqa: RUF012

    def run(self) -> None:
        node = self.conn.baremetal.get_node(self.params["name"])
        changed = node.provision_state != "available"
        if changed:
            self.conn.baremetal.set_node_provision_state(node, "provide", wait=True, timeout=self.params["timeout"])
        self.exit_json(changed=changed)


if __name__ == "__main__":
    Provide()()
