"""Reads the broker's frames and hands each to the part that it concerns."""

from __future__ import annotations

import gc
import os
import select
import signal
import sys
import time
from typing import TYPE_CHECKING, NoReturn

from .relay import files, fingerprint, identity, wire
from .relay.loop import Loop
from .relay.processes import Child, Command
from .relay.scratch import Scratch
from .relay.streams import Link, Stream
from .relay.tunnel import Tunnel
from .runner import libraries
from .runner.modules import Call, Runner
from .runner.preload import Preloaded
from .runner.store import Store

if TYPE_CHECKING:
    from . import messages
    from .loader import Bundle

# Seconds. The broker's own pings come more often.
NUDGE = 20


def serve(bundle: Bundle, patience: float) -> None:
    """Serves until stdin ends, a signal comes, or the broker has been silent for `patience` seconds."""
    signal.alarm(0)
    _serve(Agent(bundle, patience))


def _serve(agent: Agent) -> NoReturn:
    try:
        agent.serve()
    except SystemExit:
        pass
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        try:
            agent.shut_down()
        finally:
            os._exit(0)


def _login_environment() -> dict[bytes, bytes]:
    """The environment before Python coerced a C locale. The bootstrap passes the old LC_CTYPE."""
    environment = dict(os.environb)
    environment.pop(b"LC_CTYPE", None)
    if sys.argv[-1]:
        environment[b"LC_CTYPE"] = os.fsencode(sys.argv[-1])
    return environment


class Agent:
    def __init__(self, bundle: Bundle, patience: float, parent: Agent | None = None) -> None:
        """`parent` is the agent that this process is a fork of, if any."""
        self._bundle = bundle
        self._patience = patience
        self._heard = time.monotonic()
        self._loop = loop = Loop()
        self._stdin, stdout = loop.own(os.dup(0)), loop.own(os.dup(1))
        # Stray output must not land among the frames. A terminal has no separate stderr.
        null = os.open(os.devnull, os.O_RDWR)
        for fd in (0, 1, 2) if os.isatty(2) else (0, 1):
            os.dup2(null, fd)
        os.close(null)
        self._link = Link(loop, wire.Uplink(stdout, patience))
        self._decoder = wire.Decoder()
        self._program: str = parent._program if parent else identity.program()
        self._environment = _login_environment()
        mounts = self._link.mounts
        self._login: fingerprint.Fingerprint = parent._login if parent else fingerprint.of_login(mounts)
        self._interpreter: fingerprint.Fingerprint = (
            parent._interpreter if parent else fingerprint.of_interpreter(mounts, self._program)
        )
        self._login.mounts = self._interpreter.mounts = mounts
        self._python_name: bytes = parent._python_name if parent else identity.rename(identity.NAME)
        self._scratch = Scratch(mounts)
        self._store: Store = parent._store if parent else Store()
        self._preloaded: Preloaded = parent._preloaded if parent else Preloaded()
        self._runner = Runner(self._store, self._preloaded, self._scratch, self._python_name)

    def serve(self) -> None:
        uplink = self._link.uplink
        hello = identity.hello(self._program, self._login.is_whole, self._interpreter.is_whole)
        uplink.send(wire.HELLO, 0, wire.document(hello))
        self._loop.watch(self._stdin, select.POLLIN, self._read)
        while not self._loop.signalled:
            uplink.flush()
            remaining = self._heard + self._patience - time.monotonic()
            self._loop.step(min(remaining, NUDGE))
            now = time.monotonic()
            if remaining <= 0 and now > self._heard + self._patience:
                return
            # sshd learns that the controller has gone only when it has something to send there.
            if now - max(self._heard, uplink.flushed) > NUDGE:
                uplink.send(wire.PING, 0)

    def shut_down(self) -> None:
        """Tasks run to their end first. One of an agent beneath may be using a directory of this one."""
        self._loop.forget(self._stdin)
        for stream in list(self._link.streams.values()):
            stream.cancel()
        while any(self._scratch.paths or not is_agent for is_agent in self._link.abandoned.values()):
            self._loop.step(NUDGE)
        for path in list(self._scratch.paths):
            self._scratch.remove(path)

    def _read(self) -> None:
        try:
            data = os.read(self._stdin, 2 * wire.CHUNK)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            raise SystemExit
        for kind, number, body in self._decoder.feed(data):
            try:
                self._dispatch(kind, number, body)
            except (OSError, ValueError) as error:
                self._link.streams[number].finish({"error": getattr(error, "strerror", None) or str(error)})
        self._heard = time.monotonic()
        # On a slow line, the broker's pings wait behind its data.
        if self._heard - self._link.uplink.flushed > self._patience / 8:
            self._link.uplink.send(wire.PING, 0)

    def _dispatch(self, kind: int, number: int, body: bytes) -> None:
        stream = self._link.streams.get(number)
        if kind == wire.OPEN:
            self._open(number, *wire.read_document(body))
        elif kind == wire.FILES:
            self._store.receive(body)
        elif kind == wire.PING:
            # The broker may be timing the link.
            self._link.uplink.send(wire.PING, number)
            self._link.uplink.flush()
        elif kind == wire.DEFLATE:
            self._link.uplink.deflates = bool(number)
        elif kind == wire.CANCEL and not number:
            raise SystemExit
        elif stream is None:
            pass
        elif kind == wire.DATA:
            stream.write(body)
        elif kind == wire.EOF:
            stream.end_input()
        elif kind == wire.CREDIT:
            stream.grant(wire.NUMBER.unpack(body)[0])
        elif kind == wire.CANCEL:
            stream.cancel()
        elif kind == wire.INTERRUPT:
            stream.interrupt()
        elif kind == wire.RESIZE:
            stream.resize(body)
        elif kind == wire.LEND:
            stream.write(self._loan(wire.read_document(body)[0]), counted=False)

    def _loan(self, request: messages.Loan) -> bytes:
        if request["what"] == "agent":
            return self._bundle.script(request["compiled"], request["patience"])
        return self._store.lend(request["digests"], request["compiled"])

    def _open(self, number: int, request: messages.Request, blob: bytes) -> None:
        link, operation = self._link, request["operation"]
        if request["check"] and self._login.changed():
            Stream(link, number).finish({"stale": "login"})
            return
        if request["check"] and operation in ("module", "fork_agent") and self._interpreter.changed():
            Stream(link, number).finish({"stale": "interpreter"})
            return
        if operation not in ("prepare", "connect"):
            # On its way before anything starts: if this process ends without it, nothing ran.
            link.uplink.send(wire.STARTED, number)
            if operation != "module":
                link.uplink.flush()
        if request["operation"] == "module":
            self._runner.run(Call(link, number), request, blob)
        elif request["operation"] == "command":
            Command(link, number).run(request, self._environment)
        elif request["operation"] == "prepare":
            files.prepare(link, number, self._scratch, request, blob)
        elif request["operation"] == "put":
            files.put(link, number, os.fsdecode(bytes(request["path"])), request["mode"])
        elif request["operation"] == "fetch":
            files.Fetch(link, number).open(os.fsdecode(bytes(request["path"])))
        elif request["operation"] == "connect":
            Tunnel(link, number).open(request["host"], request["port"])
        elif request["operation"] == "preload":
            Stream(link, number).finish({"error": libraries.preload(request["names"], self._interpreter)})
            gc.freeze()
        else:
            self._fork_agent(Child(link, number), request["payload"], request["package"])

    def _fork_agent(self, child: Child, digest: str, package: str) -> None:
        """Forks an agent that also keeps `package` imported, which would make every fork of this one dearer."""
        payload = self._store.payload(digest)

        def main() -> int:
            agent = Agent(self._bundle, self._patience, self)
            self._preloaded.add(digest, payload, package)
            _serve(agent)

        self._preloaded.add(digest, payload)
        child.is_agent = True
        child.start(child.pipes(), main)
