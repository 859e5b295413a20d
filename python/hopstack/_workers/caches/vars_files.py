"""Ansible parses a play's `vars_files` again for each host and task. The key here is the file's content."""

from __future__ import annotations

import multiprocessing
from collections.abc import Callable
from typing import Any

from ansible.parsing.dataloader import DataLoader

from ..patches import Patches
from ..vars_files import BEFORE_THE_TASK, content


def _loader(load: Callable[..., Any]) -> Callable[..., Any]:
    parsed: dict[str, tuple[bytes, Any]] = {}

    def load_from_file(loader: Any, file_name: str, *args: Any, **options: Any) -> Any:
        is_vars_file = options.get("cache") == "vaulted" and options.get("unsafe") and not args
        # Within a task, the parser's warnings are part of the result.
        if not is_vars_file or (multiprocessing.parent_process() and not BEFORE_THE_TASK.get()):
            return load(loader, file_name, *args, **options)
        path = loader.path_dwim(file_name)
        before = None if path in loader._FILE_CACHE else content(path)
        if path in parsed and parsed[path][0] == before:
            return parsed[path][1]
        data = load(loader, file_name, **options)
        # A task may have been writing it.
        if before is not None and before == content(path):
            parsed[path] = before, data
        return data

    return load_from_file


def install(patches: Patches) -> None:
    patches.wrap(DataLoader, "load_from_file", _loader, "self", "file_name", "cache", "unsafe")
