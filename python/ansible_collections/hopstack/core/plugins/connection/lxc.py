from hopstack._plugins import connection, settings

DOCUMENTATION = """
name: lxc
short_description: Enter an LXC container
description: Uses C(lxc-attach), on the controller or behind a via.
author: The hopstack maintainers
extends_documentation_fragment: [hopstack.core.settings, hopstack.core.settings.lxc]
"""

settings.register("lxc")


class Connection(connection.Connection):
    plugin = "lxc"
    transport = "community.general.lxc"
