from hopstack._connection import settings
from hopstack._strategy import connections

DOCUMENTATION = """
name: incus
short_description: Enter an Incus instance
description: Uses C(incus exec), on the controller or behind a via.
author: The hopstack maintainers
extends_documentation_fragment: [hopstack.core.settings, hopstack.core.settings.incus]
"""

settings.register("incus")


class Connection(connections.Connection):
    plugin = "incus"
    transport = "incus"
