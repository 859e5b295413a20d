from hopstack._connection import settings
from hopstack._strategy import connections

DOCUMENTATION = """
name: setns
short_description: Enter a container of the runtime that C(mitogen_kind) names
description: Gives the environment of a login, on the controller or behind a via.
author: The hopstack maintainers
extends_documentation_fragment: [hopstack.core.settings, hopstack.core.settings.setns]
"""

settings.register("setns")


class Connection(connections.Connection):
    plugin = "setns"
    transport = "setns"
