from hopstack._connection import settings
from hopstack._strategy import connections

DOCUMENTATION = """
name: podman
short_description: Enter a Podman container
description: Uses C(podman exec), on the controller or behind a via.
author: The hopstack maintainers
extends_documentation_fragment: [hopstack.core.settings, hopstack.core.settings.podman]
"""

settings.register("podman")


class Connection(connections.Connection):
    plugin = "podman"
    transport = "containers.podman.podman"
