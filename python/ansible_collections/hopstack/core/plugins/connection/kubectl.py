from hopstack._connection import settings
from hopstack._strategy import connections

DOCUMENTATION = """
name: kubectl
short_description: Enter a container of a Kubernetes pod
description: Uses C(kubectl exec), on the controller or behind a via.
author: The hopstack maintainers
extends_documentation_fragment: [hopstack.core.settings, hopstack.core.settings.kubectl]
"""

settings.register("kubectl")


class Connection(connections.Connection):
    plugin = "kubectl"
    transport = "kubectl"
