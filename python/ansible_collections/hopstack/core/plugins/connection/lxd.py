from hopstack._connection import settings
from hopstack._strategy import connections

DOCUMENTATION = """
name: lxd
short_description: Enter an LXD instance
description: Uses C(lxc exec), on the controller or behind a via.
author: The hopstack maintainers
extends_documentation_fragment: [hopstack.core.settings, hopstack.core.settings.lxd]
"""

settings.register("lxd")


class Connection(connections.Connection):
    plugin = "lxd"
    transport = "community.general.lxd"
