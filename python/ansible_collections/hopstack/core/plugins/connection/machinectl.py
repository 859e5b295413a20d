from hopstack._plugins import connection, settings

DOCUMENTATION = """
name: machinectl
short_description: Enter a container that systemd-machined knows
description: Uses C(nsenter), on the controller or behind a via.
author: The hopstack maintainers
extends_documentation_fragment: [hopstack.core.settings, hopstack.core.settings.machinectl]
"""

settings.register("machinectl")


class Connection(connection.Connection):
    plugin = "machinectl"
    transport = "machinectl"
