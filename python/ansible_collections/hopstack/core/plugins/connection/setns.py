from hopstack._plugins import connection, settings

DOCUMENTATION = """
name: setns
short_description: Enter a container of the runtime that C(mitogen_kind) names
description: Gives the environment of a login, on the controller or behind a via.
author: The hopstack maintainers
extends_documentation_fragment: [hopstack.core.settings, hopstack.core.settings.setns]
"""

settings.register("setns")


class Connection(connection.Connection):
    plugin = "setns"
    transport = "setns"
