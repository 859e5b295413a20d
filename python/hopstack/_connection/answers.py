"""Answers a helper process's questions about the route's become hops, while the task waits for that process.

Where no agent has stayed behind such a hop, each command passes it anew, and only the worker has its plugin.
"""

from __future__ import annotations

import contextlib
import os
import threading
from multiprocessing.connection import Client, Listener

from hopstack import _core

from . import broker
from .become import Escalations


class Answers:
    def __init__(self, escalations: Escalations) -> None:
        # No one else can enter this directory.
        self.address = os.path.join(broker.directory(), os.urandom(8).hex())
        self._listener = Listener(self.address)
        self._thread = threading.Thread(target=self._serve, args=(escalations,), daemon=True)
        self._thread.start()

    def _serve(self, escalations: Escalations) -> None:
        while True:
            with contextlib.suppress(EOFError, ConnectionError), self._listener.accept() as helper:
                if not (question := helper.recv()):
                    return
                name, arguments = question
                try:
                    helper.send((getattr(escalations, name)(*arguments), None))
                except _core.Failed as error:
                    helper.send((None, str(error)))

    def close(self) -> None:
        # The directory goes with a broker that is stopped.
        with contextlib.suppress(OSError), self._listener:
            with Client(self.address) as thread:
                thread.send(None)
            self._thread.join()
