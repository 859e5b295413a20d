"""One run: ansible-playbook itself, in this process. The argument is the descriptor of the channel to the command.

Nothing is passed in the environment, which a playbook can read.
"""

from __future__ import annotations

import os
import sys
import threading
from multiprocessing.connection import Connection

from .options import Options  # isort: split

from hopstack import _core
from hopstack._compat.patches import Patches

from . import answers, facts, recorder, sides
from .channel import Orders


def main() -> None:
    _core.end_with_parent()
    channel, lock = Connection(int(sys.argv[1])), threading.Lock()
    orders: Orders = channel.recv()
    for descriptor in (channel.fileno(), *orders.terminal):
        os.set_inheritable(descriptor, False)

    def send(message: object) -> None:
        with lock:
            channel.send(message)

    patches = Patches()
    if orders.strategy:
        sides.put_in(patches, orders.strategy, orders.call_log)
    else:
        sides.take_out(patches, orders.call_log)
    answers.install(patches, orders, send)
    facts.install(patches)
    recorder.install(patches, send)
    sys.argv = orders.argv
    Options.cli_executor()
