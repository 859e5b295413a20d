from hopstack._connection import settings
from hopstack._strategy import connections

DOCUMENTATION = """
name: buildah
short_description: Enter a Buildah working container
description: Uses C(buildah run), once for each task, on the controller or behind a via.
author: The hopstack maintainers
extends_documentation_fragment: [hopstack.core.settings, hopstack.core.settings.buildah]
"""

settings.register("buildah")


class Connection(connections.Connection):
    plugin = "buildah"
    transport = "containers.podman.buildah"
