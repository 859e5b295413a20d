"""Takes two delays and a race out of `AnsibleModule.run_command`, and changes nothing for any other caller."""

from __future__ import annotations

import functools
import io
import sys
from typing import Any

BASIC = "ansible.module_utils.basic"
PIPE_SIZE = 64 * 1024


class _Input(io.BufferedWriter):
    """Data that fits the pipe is written without error, also if a command that never reads it has just exited.

    A new interpreter nearly always writes first. A fork, with its page faults, often does not.
    """

    _fits = True

    def write(self, data: Any) -> int:
        self._fits = len(data) <= PIPE_SIZE
        return super().write(data)

    def close(self) -> None:
        try:
            super().close()
        except BrokenPipeError:
            if not self._fits:
                raise


def speed_up() -> None:
    _watch_starts()
    _never_wait_for_nothing()


def _watch_starts() -> None:
    """`run_command` always passes a `preexec_fn`, which costs a full fork. Without a umask it does nothing."""
    import subprocess

    start = subprocess.Popen.__init__

    @functools.wraps(start)
    def start_directly(self: Any, *args: Any, **kwargs: Any) -> None:
        hook = kwargs.get("preexec_fn")
        code = getattr(hook, "__code__", None)
        is_umask = code and (code.co_name, code.co_names, code.co_freevars) == ("preexec", ("os", "umask"), ("umask",))
        is_run_command = is_umask and hook.__module__ == BASIC
        if is_run_command and not hook.__closure__[0].cell_contents:  # type: ignore[union-attr]
            del kwargs["preexec_fn"]
        start(self, *args, **kwargs)
        if is_run_command and self.stdin:
            # Python 3.13 does not buffer data that is as long as the buffer.
            self.stdin = _Input(self.stdin.detach(), PIPE_SIZE + 1)

    subprocess.Popen.__init__ = start_directly  # type: ignore[method-assign]


def _never_wait_for_nothing() -> None:
    """If the command exits between two of its checks, `run_command` waits a second on no descriptor.

    A fork's page faults make that gap wide enough for one short command in twenty.
    """
    import selectors

    select = selectors.PollSelector.select

    def select_any(self: Any, timeout: float | None = None) -> Any:
        if not self.get_map() and sys._getframe(1).f_globals.get("__name__") == BASIC:
            return []
        return select(self, timeout)

    selectors.PollSelector.select = select_any  # type: ignore[method-assign]
