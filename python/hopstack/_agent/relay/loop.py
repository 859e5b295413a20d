"""The agent's event loop: descriptors, child processes and signals, on one thread."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import contextlib
import os
import select
import signal
from typing import Callable

ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)


class Loop:
    def __init__(self) -> None:
        self.signalled = False
        self._highest_fd = 2
        self._directory = "."
        with contextlib.suppress(OSError):
            self._directory = os.getcwd()
        self._poll = select.poll()
        self._watched: dict[int, Callable[[], None]] = {}
        # What to call with each child's wait status.
        self._children: dict[int, Callable[[int], None]] = {}
        self._wakeup, wakeup_writer = self.pipe()
        os.set_blocking(wakeup_writer, False)
        signal.set_wakeup_fd(wakeup_writer)
        self._inherited = {
            int(number): _signal.signal(number, self._on_signal) for number in (signal.SIGCHLD, *ENDING_SIGNALS)
        }
        self.watch(self._wakeup, select.POLLIN, self._reap)

    def own(self, fd: int) -> int:
        """Marks a descriptor as one that children must not keep."""
        self._highest_fd = max(self._highest_fd, fd)
        return fd

    def pipe(self) -> tuple[int, int]:
        reader, writer = os.pipe()
        return self.own(reader), self.own(writer)

    def watch(self, fd: int, event: int, ready: Callable[[], None]) -> None:
        self._watched[fd] = ready
        self._poll.register(fd, event)

    def forget(self, fd: int) -> None:
        if self._watched.pop(fd, None):
            self._poll.unregister(fd)

    def close(self, fd: int) -> None:
        self.forget(fd)
        os.close(fd)

    def fork(self, fds: list[int], main: Callable[[], int], exited: Callable[[int], None]) -> int:
        """Runs `main` in a child with a session of its own, where `fds` are descriptors 0, 1, 2..."""
        pid = os.fork()
        if pid:
            self._children[pid] = exited
            return pid
        code = 1
        try:
            # `signal` adds conversions to enums, whose pages a fork would have to copy.
            _signal.set_wakeup_fd(-1)
            for number, handler in self._inherited.items():
                _signal.signal(number, handler)
            os.setsid()
            # By its name, since a task may have mounted or moved another directory there.
            with contextlib.suppress(OSError):
                os.chdir(self._directory)
            for target, fd in enumerate(fds):
                os.dup2(fd, target, inheritable=target < 3)
            os.closerange(len(fds), self._highest_fd + 1)
            code = main()
        except BaseException as error:
            os.write(2, f"hopstack: {error}\n".encode(errors="replace"))
        finally:
            os._exit(code)

    def step(self, timeout: float) -> None:
        for fd, _ in self._poll.poll(max(timeout, 0) * 1000):
            ready = self._watched.get(fd)
            if ready:
                ready()

    def _on_signal(self, number: int, _: object) -> None:
        self.signalled |= number != signal.SIGCHLD

    def _reap(self) -> None:
        os.read(self._wakeup, 512)
        while self._children:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if not pid:
                return
            exited = self._children.pop(pid, None)
            if exited:
                exited(status)
