from hopstack._plugins import local, settings

DOCUMENTATION = """
name: local
short_description: Run on the controller, with warm interpreters
description: Takes the options of P(ansible.builtin.local#connection).
author: The hopstack maintainers
extends_documentation_fragment: [hopstack.core.settings, hopstack.core.settings.local]
"""

settings.register("local")


class Connection(local.Local):
    plugin = "local"
    transport = "local"
