"""The connection to the controller itself. Files need no broker."""

from __future__ import annotations

from ansible.plugins.connection.local import Connection as Stock

from .connection import Connection


class Local(Connection, Stock):
    _connect = Stock._connect
    put_file = Stock.put_file
    fetch_file = Stock.fetch_file
