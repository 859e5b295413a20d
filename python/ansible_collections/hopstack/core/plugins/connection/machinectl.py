from hopstack._connection import settings
from hopstack._strategy import connections

DOCUMENTATION = """
name: machinectl
short_description: Enter a container that systemd-machined knows
description: Uses C(nsenter), on the controller or behind a via.
author: The hopstack maintainers
extends_documentation_fragment: [hopstack.core.settings, hopstack.core.settings.machinectl]
"""

settings.register("machinectl")


class Connection(connections.Connection):
    plugin = "machinectl"
    transport = "machinectl"
