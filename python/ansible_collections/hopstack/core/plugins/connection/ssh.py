from hopstack._connection import settings
from hopstack._strategy import connections

DOCUMENTATION = """
name: ssh
short_description: Reach a host over SSH, or a container through its physical host
description: Takes the options of P(ansible.builtin.ssh#connection), and follows routes.
author: The hopstack maintainers
extends_documentation_fragment: [hopstack.core.settings, hopstack.core.settings.strategy, hopstack.core.settings.ssh]
"""

settings.register("ssh")


class Connection(connections.Connection):
    plugin = "ssh"
    transport = "ssh"
