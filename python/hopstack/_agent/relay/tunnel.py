"""Streams to TCP sockets. Few agents open one, so `socket` is imported late."""

from __future__ import annotations

import os
import select
from typing import TYPE_CHECKING, Any

from . import wire
from .streams import Piped

if TYPE_CHECKING:
    import socket


class Tunnel(Piped):
    """A TCP connection, for SSH that starts from here."""

    _socket: socket.socket | None = None

    def open(self, host: str, port: int) -> None:
        import socket

        self._addresses: list[Any] = []
        self._is_resolving = True
        self.aside(lambda _: self._addresses.extend(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)))

    def outputs_ended(self) -> None:
        if self._is_resolving:
            self._is_resolving = False
            self._try_next(self.result.pop("error", None) or "no address")
        else:
            self.finish()

    def release(self) -> None:
        self._drop_socket()
        super().release()

    def _drop_socket(self) -> None:
        if self._socket:
            self.link.loop.close(self._socket.detach())
            self._socket = None

    def _try_next(self, error: str) -> None:
        import socket

        self._drop_socket()
        if not self._addresses:
            self.finish({"error": error})
            return
        family, kind, protocol, _, address = self._addresses.pop(0)
        try:
            attempt = self._socket = socket.socket(family, kind, protocol)
        except OSError as failure:
            self._try_next(str(failure.strerror))
            return
        attempt.setblocking(False)
        attempt.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        def settled() -> None:
            failure = attempt.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
            if failure:
                self._try_next(os.strerror(failure))
                return
            self.connect(os.dup(attempt.fileno()), {os.dup(attempt.fileno()): wire.DATA})
            self._drop_socket()
            self.link.uplink.send(wire.STARTED, self.number)

        try:
            attempt.connect(address)
        except BlockingIOError:
            pass
        except OSError as failure:
            self._try_next(str(failure.strerror))
            return
        self.link.loop.watch(self.link.loop.own(attempt.fileno()), select.POLLOUT, settled)
