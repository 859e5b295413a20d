from hopstack._connection import settings
from hopstack._strategy import connections

DOCUMENTATION = """
name: docker
short_description: Enter a Docker container
description: Uses C(docker exec), on the controller or behind a via.
author: The hopstack maintainers
extends_documentation_fragment: [hopstack.core.settings, hopstack.core.settings.docker]
"""

settings.register("docker")


class Connection(connections.Connection):
    plugin = "docker"
    transport = "community.docker.docker"
    # `synchronize` reads this.
    docker_cmd = "docker"
