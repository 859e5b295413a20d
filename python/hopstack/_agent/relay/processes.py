"""Streams to child processes."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import struct
import termios
from typing import TYPE_CHECKING, Callable

from . import wire
from .streams import Link, Piped

if TYPE_CHECKING:
    from .. import messages

F_SETPIPE_SZ = 1031


class Child(Piped):
    """Finishes when the process has exited and its output has ended."""

    is_agent = False

    def __init__(self, link: Link, number: int) -> None:
        super().__init__(link, number)
        self._pid = 0
        self._exited = False

    def start(self, fds: list[int], main: Callable[[], int]) -> None:
        try:
            self._pid = self.link.loop.fork(fds, main, self._on_exit)
        finally:
            for fd in set(fds):
                os.close(fd)

    def pipes(self) -> list[int]:
        """Connects three pipes, and returns the child's ends."""
        (stdin, to_stdin), (from_stdout, stdout), (from_stderr, stderr) = (self.link.loop.pipe() for _ in range(3))
        self.connect(to_stdin, {from_stdout: wire.DATA, from_stderr: wire.STDERR})
        return [stdin, stdout, stderr]

    def grant(self, credit: int) -> None:
        super().grant(credit)
        if self._exited:
            self._drain()

    def release(self) -> None:
        """The process loses its pipes and runs on, as it does when `ssh` goes away."""
        super().release()
        if self._pid and not self._exited:
            self.link.abandoned[self._pid] = self.is_agent

    def interrupt(self) -> None:
        if not self._exited:
            with contextlib.suppress(OSError):
                os.killpg(self._pid, signal.SIGTERM)

    def outputs_ended(self) -> None:
        if self._exited:
            self.finish()

    def output_failed(self, fd: int, error: OSError) -> None:
        # A terminal's master reports its end as an error.
        self._end_output(fd)

    def waits_for(self, kind: int) -> bool:
        """Whether a process that this one has left behind may add to an output. `ssh` waits for that too."""
        return not self.is_agent

    def _on_exit(self, status: int) -> None:
        self._exited = True
        self.link.abandoned.pop(self._pid, None)
        self.result["code"] = 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        self._drain()

    def _drain(self) -> None:
        for fd in list(self._outputs):
            while self.read_output(fd):
                pass
            if fd in self._outputs and self._credit and not self.waits_for(self._outputs[fd]):
                self._end_output(fd)
        if self.number in self.link.streams and not self._outputs:
            self.finish()


class Command(Child):
    _master: int | None = None

    def run(self, request: messages.Command, environment: dict[bytes, bytes]) -> None:
        self.is_agent = request["relay"]
        self._terminal = request["terminal"]
        environment = {**environment, **{bytes(name): bytes(value) for name, value in request["environment"]}}
        if self._terminal:
            environment[b"TERM"] = self._terminal["name"].encode()
            master, slave = map(self.link.loop.own, os.openpty())
            self.connect(os.dup(master), {os.dup(master): wire.DATA})
            # Held to the end: closing it hangs up on a process that has closed its terminal and not yet exited.
            self._master = master
            self.resize(struct.pack(">HH", self._terminal["columns"], self._terminal["rows"]))
            fds = [slave] * 3
        else:
            fds = self.pipes()
            if self.is_agent:
                for fd in fds[:2]:
                    with contextlib.suppress(OSError):
                        fcntl.fcntl(fd, F_SETPIPE_SZ, 2 * wire.CHUNK)

        def execute() -> int:
            if self._terminal:
                fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            if request["directory"]:
                with contextlib.suppress(OSError):
                    os.chdir(bytes(request["directory"]))
            for number in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            shell = environment.get(b"SHELL") if request["login_shell"] else None
            # sshd gives a shell its name without the directory, and that is its `$0`.
            name = os.path.basename(shell) if shell else b"/bin/sh"
            os.execve(shell or name, [name, b"-c", bytes(request["command"])], environment)

        self.start(fds, execute)

    def waits_for(self, kind: int) -> bool:
        return super().waits_for(kind) and not self._terminal

    def release(self) -> None:
        super().release()
        if self._master is not None:
            os.close(self._master)

    def resize(self, size: bytes) -> None:
        if self._master is not None:
            columns, rows = struct.unpack(">HH", size)
            fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
