"""Frames, as `src/wire/frame.rs` defines them."""

from __future__ import annotations

import json
import os
import select
import struct
import time
from typing import Any, Iterator

try:
    import zlib
except ImportError:
    zlib = None  # type: ignore[assignment]

OPEN, DATA, EOF, CREDIT, CANCEL, RESIZE, FILES, LEND, PING, HELLO, STARTED, STDERR, EXIT, INTERRUPT = range(1, 15)
DEFLATE = 15
DEFLATED = 0x80
HEADER = struct.Struct(">BII")
NUMBER = struct.Struct(">I")
CHUNK = 128 * 1024
WINDOW = 2 * 1024 * 1024


def frame(kind: int, stream: int, *parts: bytes | memoryview) -> bytes:
    return b"".join((HEADER.pack(kind, stream, sum(map(len, parts))), *parts))


def document(head: Any) -> bytes:
    text = json.dumps(head).encode()
    return NUMBER.pack(len(text)) + text


def split_document(body: bytes) -> tuple[Any, memoryview]:
    end = NUMBER.size + NUMBER.unpack_from(body)[0]
    return json.loads(body[NUMBER.size : end]), memoryview(body)[end:]


def read_document(body: bytes) -> tuple[Any, bytes]:
    head, blob = split_document(body)
    return head, bytes(blob)


class Decoder:
    """Copies each body once."""

    def __init__(self) -> None:
        self._parts: list[memoryview] = []
        self._header: tuple[int, int] | None = None
        self._missing = HEADER.size

    def feed(self, data: bytes) -> Iterator[tuple[int, int, bytes]]:
        rest = memoryview(data)
        while len(rest) >= self._missing:
            whole, rest = b"".join([*self._parts, rest[: self._missing]]), rest[self._missing :]
            self._parts.clear()
            if self._header:
                (kind, stream), self._header, self._missing = self._header, None, HEADER.size
                yield kind & ~DEFLATED, stream, zlib.decompress(whole) if kind & DEFLATED else whole
            else:
                kind, stream, self._missing = HEADER.unpack(whole)
                self._header = kind, stream
        if rest:
            self._parts.append(rest)
            self._missing -= len(rest)


class Uplink:
    """The way to the broker. Writes may block: credit bounds them, and the broker always reads."""

    # The least that POSIX lets one `writev` take.
    MAX_PIECES = 16
    # As in `src/wire/deflate.rs`.
    SMALLEST, PAUSE = 1024, 16

    def __init__(self, fd: int, patience: float) -> None:
        os.set_blocking(fd, False)
        self._fd = fd
        self._patience = patience
        self._writable = select.poll()
        self._writable.register(fd, select.POLLOUT)
        self._queue: list[bytes | memoryview] = []
        self.flushed = 0.0
        self.deflates = False
        self._pause = 0

    def send(self, kind: int, stream: int, body: bytes = b"") -> None:
        if self.deflates and len(body) >= self.SMALLEST:
            if self._pause:
                self._pause -= 1
            elif len(small := zlib.compress(body)) < len(body) - len(body) // 16:
                kind, body = kind | DEFLATED, small
            else:
                self._pause = self.PAUSE
        self._queue += (HEADER.pack(kind, stream, len(body)), body)

    def flush(self) -> None:
        queue = self._queue
        if queue:
            self.flushed = time.monotonic()
        while queue:
            try:
                written = os.writev(self._fd, queue[: self.MAX_PIECES])
            except BlockingIOError:
                if not self._writable.poll(self._patience * 1000):
                    raise SystemExit from None
                continue
            except OSError:
                raise SystemExit from None
            while queue and written >= len(queue[0]):
                written -= len(queue.pop(0))
            if written:
                queue[0] = memoryview(queue[0])[written:]
