"""File transfers, and the small steps that travel ahead of another request."""

from __future__ import annotations

import contextlib
import os
import stat
from typing import TYPE_CHECKING

from . import wire
from .scratch import Scratch
from .streams import Link, Piped, Stream

if TYPE_CHECKING:
    from .. import messages


def _open_nameless(directory: str, mode: int) -> int | None:
    """A file that a killed agent cannot leave behind, where the system has such."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            return os.open(directory, os.O_WRONLY | os.O_TMPFILE, mode)
    return None


class Replacement:
    """A file that takes the place of `path` only once it is whole."""

    def __init__(self, path: str, mode: int) -> None:
        self._path = os.path.realpath(path)
        self._partial: str | None = None
        self._is_nameless = False
        try:
            old = os.stat(self._path)
        except FileNotFoundError:
            old = None
        directory = os.path.dirname(self._path)
        if old and not (stat.S_ISREG(old.st_mode) and os.access(directory, os.W_OK)):
            # A pipe that no one reads is an error, where waiting would stop the agent.
            self._file = open(os.open(self._path, os.O_WRONLY | os.O_TRUNC | os.O_NONBLOCK), "wb")  # noqa: SIM115
            os.set_blocking(self.fileno(), True)
            return
        partial = f"{directory}/.hopstack-{os.urandom(8).hex()}"
        fd = _open_nameless(directory, mode)
        self._is_nameless = fd is not None
        self._file = open(fd or os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb")  # noqa: SIM115
        self._partial = partial
        if old:
            with contextlib.suppress(OSError):
                os.chown(self.fileno(), old.st_uid, old.st_gid)
            os.chmod(self.fileno(), stat.S_IMODE(old.st_mode))

    def fileno(self) -> int:
        return self._file.fileno()

    def write(self, data: bytes) -> None:
        self._file.write(data)

    def commit(self) -> None:
        if self._partial and self._is_nameless:
            # Python follows the link only if it is given a directory's descriptor, which an absolute path ignores.
            os.link(f"/proc/self/fd/{self.fileno()}", self._partial, src_dir_fd=self.fileno())
        self._file.close()
        if self._partial:
            os.rename(self._partial, self._path)
            self._partial = None

    def discard(self) -> None:
        with contextlib.suppress(OSError):
            self._file.close()
        if self._partial:
            with contextlib.suppress(OSError):
                os.unlink(self._partial)


class Put(Stream):
    _file: Replacement | None = None

    def open(self, path: str, mode: int) -> None:
        self._file = Replacement(path, mode)
        self.link.loop.own(self._file.fileno())

    def write(self, data: bytes, counted: bool = True) -> None:
        assert self._file
        self._file.write(data)
        self.consume(len(data))

    def end_input(self) -> None:
        assert self._file
        self._file.commit()
        self.finish()

    def release(self) -> None:
        if self._file:
            self._file.discard()


class SlowPut(Piped):
    """To a file system that may wait for its server."""

    def open(self, path: str, mode: int) -> None:
        reader, writer = self.link.loop.pipe()

        def store(_: int) -> None:
            with open(reader, "rb", buffering=0) as pipe, contextlib.ExitStack() as stack:
                file = Replacement(path, mode)
                stack.callback(file.discard)
                while data := pipe.read(wire.CHUNK):
                    file.write(data)
                # The pipe also ends when the transfer is cancelled.
                if self._input_ended and not self._backlog:
                    file.commit()

        self.aside(store, writer)


class Fetch(Piped):
    def open(self, path: str) -> None:
        if not self.link.mounts.is_quick(path):
            self.aside(lambda output: self._copy(path, output))
            return
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self.connect(None, {fd: wire.DATA})
        self.result["mode"] = stat.S_IMODE(os.fstat(fd).st_mode)

    def _copy(self, path: str, output: int) -> None:
        with open(path, "rb") as file, open(output, "wb", closefd=False) as pipe:
            self.result["mode"] = stat.S_IMODE(os.fstat(file.fileno()).st_mode)
            while data := file.read(wire.CHUNK):
                pipe.write(data)


def put(link: Link, number: int, path: str, mode: int) -> None:
    (Put(link, number) if link.mounts.is_quick(path) else SlowPut(link, number)).open(path, mode)


def prepare(link: Link, number: int, scratch: Scratch, request: messages.Prepare, contents: bytes) -> None:
    """The steps end before the next request is read, unless they may have to wait and no request counts on that."""
    stream, steps = Piped(link, number), request["steps"]
    stream.result["is_slow"] = not link.mounts.is_quick(steps[0]["path"])
    if stream.result["is_slow"] and not request["is_followed"]:
        stream.aside(lambda _: stream.result.update(_carry_out(scratch, steps, contents)))
    else:
        stream.finish(_carry_out(scratch, steps, contents))


def _carry_out(scratch: Scratch, steps: list[messages.FileStep], contents: bytes) -> messages.Exit:
    """In order. `code` is the position, from 1, of the step that failed."""
    for position, step in enumerate(steps, 1):
        path = step["path"]
        try:
            if step["step"] == "make_directory":
                scratch.make(path)
            elif step["step"] == "remove_directory":
                scratch.remove(path)
            elif step["step"] == "make_executable":
                os.chmod(path, os.stat(path).st_mode | stat.S_IRWXU)
            elif step["step"] == "write":
                file = Replacement(path, step["mode"])
                try:
                    file.write(contents[: step["size"]])
                    file.commit()
                finally:
                    file.discard()
                contents = contents[step["size"] :]
        except OSError as error:
            return {"code": position, "error": error.strerror}
    return {}
