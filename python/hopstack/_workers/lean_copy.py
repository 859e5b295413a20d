"""Spares `copy`, `template` and `fetch` the work that has no effect on their result.

Their `stat` runs neither `file` nor `lsattr`, and often the agent answers in its place (`_agent/brief_stat.py`).
`file` may then be spared too (`unchanged_file.py`).
`fetch` takes its two checksums side by side.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.plugins.loader import module_loader

from . import unchanged_file
from .caches.shared import SharedCache
from .patches import Patches
from .safety import BUILTIN

STAT, FILE = "ansible.legacy.stat", "ansible.legacy.file"
DIGESTS = ("secure_hash", "md5")


def _are_builtin(action: Any, module: str) -> bool:
    paths = (getattr(action, "_original_path", None), module_loader.find_plugin(module))
    return all(str(path).startswith(BUILTIN) for path in paths) and action._connection._shell.SHELL_FAMILY == "sh"


def _examiner(original: Callable[..., Any]) -> Callable[..., Any]:
    def execute_remote_stat(action: Any, *args: Any, **kwargs: Any) -> Any:
        if not _are_builtin(action, STAT):
            return original(action, *args, **kwargs)
        execute = action._execute_module
        lean = {"get_mime": False, "get_attributes": False, "hopstack_brief": True}
        action._execute_module = lambda module_args, **rest: execute(module_args=module_args | lean, **rest)
        try:
            found = original(action, *args, **kwargs)
        finally:
            del action._execute_module
        action._hopstack_file = found.pop("hopstack_file", None)
        return found

    return execute_remote_stat


def _executor(forms: SharedCache, original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def execute_module(action: Any, *args: Any, **kwargs: Any) -> Any:
        module, found = kwargs.get("module_name"), vars(action).pop("_hopstack_file", None)
        if not (found and module == FILE and _are_builtin(action, FILE)):
            return original(action, *args, **kwargs)
        with unchanged_file.answered(forms, action._connection, kwargs["module_args"], found):
            return original(action, *args, **kwargs)

    return execute_module


def install(patches: Patches) -> None:
    patches.wrap(ActionBase, "_execute_remote_stat", _examiner, "self", "path", "all_vars")
    patches.wrap(ActionBase, "_execute_module", functools.partial(_executor, SharedCache()), "self", "module_name")
