from ansible.plugins.connection.local import Connection as Stock
from hopstack._connection import settings
from hopstack._strategy import connections

DOCUMENTATION = """
name: local
short_description: Run on the controller, with warm interpreters
description: Takes the options of P(ansible.builtin.local#connection).
author: The hopstack maintainers
extends_documentation_fragment: [hopstack.core.settings, hopstack.core.settings.local]
"""

settings.register("local")


class Connection(connections.Connection, Stock):
    plugin = "local"
    transport = "local"
    # Files need no broker.
    put_file = Stock.put_file
    fetch_file = Stock.fetch_file
