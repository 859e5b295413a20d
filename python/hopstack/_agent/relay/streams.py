"""Streams: one request each, with credit in both directions."""

from __future__ import annotations

import _thread
import os
import select
import time
from collections import deque
from functools import partial
from typing import TYPE_CHECKING, Callable

from . import wire
from .loop import Loop
from .mounts import Mounts

if TYPE_CHECKING:
    from .. import messages


class Link:
    """What all streams share."""

    def __init__(self, loop: Loop, uplink: wire.Uplink) -> None:
        self.loop = loop
        self.mounts = Mounts(loop)
        # The children that have outlived their streams, and whether each is an agent.
        self.abandoned: dict[int, bool] = {}
        self.uplink = uplink
        self.streams: dict[int, Stream] = {}


class Stream:
    def __init__(self, link: Link, number: int) -> None:
        self.link = link
        self.number = number
        self.result: messages.Exit = {}
        self._opened = time.monotonic()
        self._consumed = 0
        link.streams[number] = self

    def write(self, data: bytes, counted: bool = True) -> None:
        pass

    def end_input(self) -> None:
        pass

    def grant(self, credit: int) -> None:
        pass

    def resize(self, size: bytes) -> None:
        pass

    def interrupt(self) -> None:
        pass

    def release(self) -> None:
        """Frees whatever the stream still holds."""

    def consume(self, size: int) -> None:
        self._consumed += size
        if self._consumed >= wire.WINDOW // 4:
            self.link.uplink.send(wire.CREDIT, self.number, wire.NUMBER.pack(self._consumed))
            self._consumed = 0

    def cancel(self) -> None:
        del self.link.streams[self.number]
        self.release()

    def finish(self, result: messages.Exit | None = None) -> None:
        self.cancel()
        self.result.update(result or {})
        self.result["seconds"] = time.monotonic() - self._opened
        self.link.uplink.send(wire.EXIT, self.number, wire.document(self.result))


class Piped(Stream):
    """Moves bytes to and from descriptors, and finishes when its outputs have ended."""

    def __init__(self, link: Link, number: int) -> None:
        super().__init__(link, number)
        self._input: int | None = None
        self._backlog: deque[tuple[memoryview, int]] = deque()
        self._input_ended = False
        self._outputs: dict[int, int] = {}
        self._credit = wire.WINDOW

    def connect(self, input_fd: int | None, outputs: dict[int, int]) -> None:
        """Takes over the descriptors. `outputs` maps each to the kind of frame that carries it."""
        self._input = input_fd
        self._outputs = outputs
        for fd in outputs if input_fd is None else (input_fd, *outputs):
            os.set_blocking(self.link.loop.own(fd), False)
        self._watch_outputs()

    def aside(self, work: Callable[[int], object], input_fd: int | None = None) -> None:
        """Does on a thread what may wait for a server. It gets a descriptor for the stream's output."""
        reader, writer = self.link.loop.pipe()

        def main() -> None:
            try:
                work(writer)
            except (OSError, ValueError) as error:
                self.result["error"] = getattr(error, "strerror", None) or str(error)
            finally:
                os.close(writer)

        self.connect(input_fd, {reader: wire.DATA})
        _thread.start_new_thread(main, ())

    def write(self, data: bytes, counted: bool = True) -> None:
        self._backlog.append((memoryview(data), len(data) if counted else 0))
        self._feed()

    def end_input(self) -> None:
        self._input_ended = True
        self._feed()

    def grant(self, credit: int) -> None:
        stalled = not self._credit
        self._credit += credit
        if stalled:
            self._watch_outputs()

    def release(self) -> None:
        self.close_input()
        for fd in self._outputs:
            self.link.loop.close(fd)
        self._outputs = {}

    def close_input(self) -> None:
        if self._input is not None:
            self.link.loop.close(self._input)
            self._input = None

    def emit(self, kind: int, data: bytes) -> None:
        self._credit -= len(data)
        self.link.uplink.send(kind, self.number, data)

    def outputs_ended(self) -> None:
        self.finish()

    def output_failed(self, fd: int, error: OSError) -> None:
        self.result["error"] = error.strerror
        self._end_output(fd)

    def _feed(self) -> None:
        while self._backlog:
            data, credit = self._backlog[0]
            if self._input is not None:
                try:
                    written = os.write(self._input, data)
                except BlockingIOError:
                    written = 0
                except OSError:
                    self.close_input()
                    continue
                if written < len(data):
                    self._backlog[0] = (data[written:], credit)
                    self.link.loop.watch(self._input, select.POLLOUT, self._feed)
                    return
            self._backlog.popleft()
            self.consume(credit)
        if self._input_ended:
            self.close_input()
        elif self._input is not None:
            self.link.loop.forget(self._input)

    def _watch_outputs(self) -> None:
        for fd in self._outputs:
            self.link.loop.watch(fd, select.POLLIN, partial(self._pump, fd))

    def _pump(self, fd: int) -> None:
        self.read_output(fd)

    def read_output(self, fd: int) -> bool:
        """Forwards one piece, and says whether more may follow at once."""
        if not self._credit:
            self.link.loop.forget(fd)
            return False
        try:
            data = os.read(fd, min(self._credit, wire.CHUNK))
        except BlockingIOError:
            return False
        except OSError as error:
            self.output_failed(fd, error)
            return False
        if data:
            self.emit(self._outputs[fd], data)
        else:
            self._end_output(fd)
        return bool(data)

    def _end_output(self, fd: int) -> None:
        self.link.loop.close(fd)
        del self._outputs[fd]
        if not self._outputs:
            self.outputs_ended()
