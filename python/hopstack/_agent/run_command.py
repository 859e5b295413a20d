"""Takes two delays out of `AnsibleModule.run_command`, and changes nothing for any other caller."""

from __future__ import annotations

import functools
import sys
from typing import Any

from . import deferred

BASIC = "ansible.module_utils.basic"


def speed_up() -> None:
    _allow_vfork()
    _never_wait_for_nothing()


def _allow_vfork() -> None:
    """`run_command` always passes a `preexec_fn`, which costs a full fork. Without a umask it does nothing."""
    subprocess = deferred.load("subprocess")
    start = subprocess.Popen.__init__

    @functools.wraps(start)
    def start_directly(self: Any, *args: Any, **kwargs: Any) -> None:
        hook = kwargs.get("preexec_fn")
        code = getattr(hook, "__code__", None)
        is_umask = code and (code.co_name, code.co_names, code.co_freevars) == ("preexec", ("os", "umask"), ("umask",))
        if is_umask and hook.__module__ == BASIC and not hook.__closure__[0].cell_contents:  # type: ignore[union-attr]
            del kwargs["preexec_fn"]
        start(self, *args, **kwargs)

    subprocess.Popen.__init__ = start_directly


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
