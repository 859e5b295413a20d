"""Spares the `stat` inside `copy`, `template` and `fetch` the work whose answers those actions never read.

The module then runs neither `file` nor `lsattr`, and often the agent answers in its place (`_agent/brief_stat.py`).
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.plugins.loader import module_loader

from .patches import Patches
from .safety import BUILTIN


def _wrapper(original: Callable[..., Any]) -> Callable[..., Any]:
    def execute_remote_stat(action: Any, *args: Any, **kwargs: Any) -> Any:
        paths = (action._original_path, module_loader.find_plugin("ansible.legacy.stat"))
        if not all(str(path).startswith(BUILTIN) for path in paths) or action._connection._shell.SHELL_FAMILY != "sh":
            return original(action, *args, **kwargs)
        execute = action._execute_module
        lean = {"get_mime": False, "get_attributes": False, "hopstack_brief": True}
        action._execute_module = lambda module_args, **rest: execute(module_args=module_args | lean, **rest)
        try:
            return original(action, *args, **kwargs)
        finally:
            del action._execute_module

    return execute_remote_stat


def install(patches: Patches) -> None:
    patches.wrap(ActionBase, "_execute_remote_stat", _wrapper, "self", "path", "all_vars")
