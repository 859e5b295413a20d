"""`hopstack shell`: this process's stdin and stdout, joined to a command at the end of a route."""

from __future__ import annotations

import contextlib
import os
import select
import shlex
import signal
import termios
import tty
from collections.abc import Iterator

from ansible import context

from hopstack import _core, _protocol
from hopstack._connection import broker

from . import installation
from .base import LEFT_ALONE, PROBLEM, Base, Stop
from .site import LeftAlone, Site

LOGIN_SHELL = 'exec "${SHELL:-/bin/sh}" -l'


class Command(Base):
    name = "hopstack shell"
    usage = "HOST [options] [-- COMMAND [ARGUMENT ...]]"
    description = (
        "Open a login shell in HOST through its route, or run COMMAND there. Each word after -- arrives as one "
        "argument, so use `-- sh -c '...'` for pipes and variables."
    )
    statuses = "that of the shell or COMMAND, or 255 if hopstack could not run it or lost the connection."
    failure = 255

    def __init__(self, args: list[str]) -> None:
        end = args.index("--") if "--" in args else len(args)
        super().__init__(args[:end])
        self._words = args[end + 1 :]

    def add_arguments(self) -> None:
        self.parser.add_argument("pattern", metavar="HOST", help="an inventory host, or a pattern that matches one")
        self.parser.add_argument("-t", "--tty", action="store_true", help="give COMMAND a terminal, as `ssh -t` does")

    def perform(self, site: Site) -> int:
        installation.require_collection()
        host = self.host(site)
        try:
            connection = site.prepare(host).connection
        except LeftAlone as other:
            raise Stop(f"{host.name}: {other}", LEFT_ALONE) from None
        target, become = connection.target, connection.become

        # Dialling comes first, while Ctrl-C still means this process.
        outcome, *refusal = target.send({"describe": {"measure": False}}, become=become)
        if outcome["refusal"]:
            raise Stop(outcome["refusal"], PROBLEM)
        if outcome["place"] is None:
            said = b"".join(refusal).decode(errors="replace").strip()
            raise Stop(f"{host.name}: {become.name} refused: {said}", PROBLEM)

        command: _protocol.Command = {"command": os.fsencode(shlex.join(self._words) or LOGIN_SHELL)}
        has_terminal = context.CLIARGS["tty"] or (not self._words and os.isatty(0))
        if has_terminal:
            columns, rows = os.get_terminal_size(0) if os.isatty(0) else (80, 24)
            command["terminal"] = {"name": os.environ.get("TERM", "dumb"), "columns": columns, "rows": rows}
        request = target.request({"command": {"command": command, "stream": True, "once": False}}, become)
        try:
            with _raw() if has_terminal and os.isatty(0) else contextlib.nullcontext():
                status = broker.client().stream(target.route, request, target.escalations)
        except (_core.Unreachable, _core.Failed) as error:
            if _is_stdout_closed():
                return 128 + signal.SIGPIPE
            raise Stop(error, PROBLEM) from None
        return status if status >= 0 else 128 - status


@contextlib.contextmanager
def _raw() -> Iterator[None]:
    before = termios.tcgetattr(0)
    try:
        tty.setraw(0, termios.TCSADRAIN)
        yield
    finally:
        # A terminal that has hung up takes no settings.
        with contextlib.suppress(termios.error):
            termios.tcsetattr(0, termios.TCSADRAIN, before)


def _is_stdout_closed() -> bool:
    poller = select.poll()
    poller.register(1, select.POLLERR)
    return bool(poller.poll(0))
