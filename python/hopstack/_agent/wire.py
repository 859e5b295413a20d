"""Frames, as `src/wire/frame.rs` defines them."""

from __future__ import annotations

import json
import os
import select
import struct
import time
from typing import Any, Iterator

OPEN, DATA, EOF, CREDIT, CANCEL, RESIZE, FILES, LEND, PING, HELLO, STARTED, STDERR, EXIT = range(1, 14)
HEADER = struct.Struct(">BII")
NUMBER = struct.Struct(">I")
CHUNK = 128 * 1024
WINDOW = 2 * 1024 * 1024


def frame(kind: int, stream: int, body: bytes = b"") -> bytes:
    return HEADER.pack(kind, stream, len(body)) + body


def document(head: Any, blob: bytes = b"") -> bytes:
    text = json.dumps(head).encode()
    return NUMBER.pack(len(text)) + text + blob


def read_document(body: bytes) -> tuple[Any, bytes]:
    end = NUMBER.size + NUMBER.unpack_from(body)[0]
    return json.loads(body[NUMBER.size : end]), body[end:]


class Decoder:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[tuple[int, int, bytes]]:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= HEADER.size:
            kind, stream, size = HEADER.unpack_from(buffer)
            end = HEADER.size + size
            if len(buffer) < end:
                return
            body = bytes(memoryview(buffer)[HEADER.size : end])
            del buffer[:end]
            yield kind, stream, body


class Uplink:
    """The way to the broker. Writes may block: credit bounds them, and the broker always reads."""

    def __init__(self, fd: int, patience: float) -> None:
        os.set_blocking(fd, False)
        self._fd = fd
        self._patience = patience
        self._writable = select.poll()
        self._writable.register(fd, select.POLLOUT)
        self._queue: list[bytes] = []
        self.flushed = 0.0

    def send(self, kind: int, stream: int, body: bytes = b"") -> None:
        self._queue += (HEADER.pack(kind, stream, len(body)), body)

    def flush(self) -> None:
        rest = memoryview(b"".join(self._queue))
        self._queue.clear()
        if rest:
            self.flushed = time.monotonic()
        while rest:
            try:
                rest = rest[os.write(self._fd, rest) :]
            except BlockingIOError:
                if not self._writable.poll(self._patience * 1000):
                    raise SystemExit from None
            except OSError:
                raise SystemExit from None
