"""The agent's event loop: descriptors, child processes and signals, on one thread."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import contextlib
import fcntl
import os
import select
import signal
import time
from typing import Callable

GRACE = 1.0
ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)


class Loop:
    def __init__(self) -> None:
        self.signalled = False
        self._highest_fd = 2
        self._poll = select.poll()
        self._watched: dict[int, Callable[[], None]] = {}
        self._children: dict[int, Callable[[int], None] | None] = {}
        self._tethers: dict[int, tuple[int, int]] = {}
        self._kills: list[tuple[float, int, int]] = []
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
        """Runs `main` in a child with a session of its own, where `fds` are descriptors 0, 1, 2...

        `exited` gets the child's status, or the negative number of the signal that ended it.
        """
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
            for target, fd in enumerate(fds):
                os.dup2(fd, target, inheritable=target < 3)
            os.closerange(len(fds), self._highest_fd + 1)
            code = main()
        except BaseException as error:
            os.write(2, f"hopstack: {error}\n".encode(errors="replace"))
        finally:
            os._exit(code)

    def tether(self, pid: int) -> None:
        """Has Linux end a child's process group if this process is killed before the child has exited.

        This process alone holds both ends of a pipe. Whichever the kernel closes first, the other signals its owner.
        """
        if hasattr(fcntl, "F_SETSIG"):
            with contextlib.suppress(OSError):
                self._tethers[pid] = self.pipe()
                for fd in self._tethers[pid]:
                    fcntl.fcntl(fd, fcntl.F_SETOWN, -pid)
                    fcntl.fcntl(fd, fcntl.F_SETSIG, signal.SIGTERM)
                    fcntl.fcntl(fd, fcntl.F_SETFL, os.O_ASYNC)

    def _untether(self, pid: int) -> None:
        ends = self._tethers.pop(pid, ())
        for fd in ends:
            fcntl.fcntl(fd, fcntl.F_SETFL, 0)
        for fd in ends:
            os.close(fd)

    def kill(self, pid: int, gently: bool) -> None:
        """Ends a child's process group. A gentle end first lets it notice that its input has closed."""
        if pid in self._children:
            self._children[pid] = None
            start = time.monotonic() + (GRACE if gently else 0)
            self._kills += [(start, pid, signal.SIGTERM), (start + GRACE, pid, signal.SIGKILL)]

    def step(self, timeout: float) -> None:
        if self._kills:
            timeout = min(timeout, self._send_kills())
        for fd, _ in self._poll.poll(max(timeout, 0) * 1000):
            ready = self._watched.get(fd)
            if ready:
                ready()

    def wait_for_children(self) -> None:
        while self._kills:
            self.step(GRACE)

    def _send_kills(self) -> float:
        now = time.monotonic()
        waiting = []
        for kill in self._kills:
            due, pid, number = kill
            with contextlib.suppress(OSError):
                if due > now:
                    # The group can outlive its leader, and a new child may not have made its group yet.
                    if pid not in self._children:
                        os.killpg(pid, 0)
                    waiting.append(kill)
                else:
                    if pid in self._children:
                        os.kill(pid, number)
                    os.killpg(pid, number)
        self._kills = waiting
        return min((due for due, _, _ in waiting), default=now) - now

    def _on_signal(self, number: int, _: object) -> None:
        self.signalled |= number != signal.SIGCHLD

    def _reap(self) -> None:
        os.read(self._wakeup, 512)
        while self._children:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if not pid:
                return
            self._untether(pid)
            exited = self._children.pop(pid, None)
            if exited:
                exited(-os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))
