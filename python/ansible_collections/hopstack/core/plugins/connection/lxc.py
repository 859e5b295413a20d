from hopstack._connection import settings
from hopstack._strategy import connections

DOCUMENTATION = """
name: lxc
short_description: Enter an LXC container
description: Uses C(lxc-attach), on the controller or behind a via.
author: The hopstack maintainers
extends_documentation_fragment: [hopstack.core.settings, hopstack.core.settings.lxc]
"""

settings.register("lxc")


class Connection(connections.Connection):
    plugin = "lxc"
    transport = "community.general.lxc"
