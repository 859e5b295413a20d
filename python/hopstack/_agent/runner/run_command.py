"""Takes two delays and a race out of `AnsibleModule.run_command`. The standard library stays as it is for others."""

from __future__ import annotations

import io
import selectors
import subprocess
import sys
from types import FunctionType, SimpleNamespace
from typing import Any, Dict

BASIC = "ansible.module_utils.basic"
PIPE_SIZE = 64 * 1024


class _Input(io.BufferedWriter):
    """Data that fits the pipe is written without error, also if a command that never reads it has just exited.

    A new interpreter nearly always writes before the command can exit. A fork is slowed by page faults, and may not.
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


def _popen(*args: Any, **kwargs: Any) -> subprocess.Popen[bytes]:
    """`run_command` always passes a `preexec_fn`, which costs a full fork. Without a umask it does nothing here."""
    hook = kwargs["preexec_fn"]
    if not hook.__closure__[hook.__code__.co_freevars.index("umask")].cell_contents:
        del kwargs["preexec_fn"]
    process = subprocess.Popen(*args, **kwargs)
    if process.stdin:
        # Python 3.13 does not buffer data that is as long as the buffer.
        process.stdin = _Input(process.stdin.detach(), PIPE_SIZE + 1)  # type: ignore[attr-defined]
    return process


class _Selector(selectors.PollSelector):
    """If the command exits between two of its checks, `run_command` waits a second on no descriptor.

    A fork's page faults make that gap wide enough for one short command in twenty.
    """

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        return super().select(timeout) if self.get_map() else []


class _Globals(Dict[str, object]):
    def __missing__(self, name: str) -> object:
        return vars(sys.modules[BASIC])[name]


def install() -> None:
    """Gives that one function its own `subprocess` and `selectors`."""
    basic = sys.modules[BASIC]
    real = basic.AnsibleModule.run_command
    names = _Globals({name: value for name, value in vars(basic).items() if name.startswith("__")})
    names["subprocess"] = SimpleNamespace(**{**vars(subprocess), "Popen": _popen})
    names["selectors"] = SimpleNamespace(**{**vars(selectors), "PollSelector": _Selector})
    quick = FunctionType(real.__code__, names, real.__name__, real.__defaults__, real.__closure__)
    quick.__kwdefaults__ = real.__kwdefaults__
    basic.AnsibleModule.run_command = quick
