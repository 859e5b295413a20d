from hopstack._connection import settings
from hopstack._strategy import connections

DOCUMENTATION = """
name: chroot
short_description: Enter a chroot
description: Uses C(chroot), on the controller or behind a via.
author: The hopstack maintainers
extends_documentation_fragment: [hopstack.core.settings, hopstack.core.settings.chroot]
"""

settings.register("chroot")


class Connection(connections.Connection):
    plugin = "chroot"
    transport = "community.general.chroot"
    has_tty = False
