"""Ansible reads a play's `vars_files` before it waits for a free slot. A reused worker reads them after that."""

from __future__ import annotations

import multiprocessing
import os
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleFileNotFound

from .patches import Patches

# Whether a worker is building a task's variables, which the main process would have done for a fork.
BEFORE_THE_TASK = ContextVar("before_the_task", default=False)


def content(path: str) -> bytes | None:
    """A pipe, such as a shell's `<(...)`, can be read only once."""
    try:
        return Path(path).read_bytes() if os.path.isfile(path) else None
    except OSError:
        return None


class Watch:
    def __init__(self, patches: Patches, loader: Any) -> None:
        self._find = loader.path_dwim_relative_stack
        self._seen: dict[tuple[tuple[str, ...], str], tuple[str, bytes | None] | None] = {}
        patches.wrap(loader, "path_dwim_relative_stack", self._noting, "paths", "dirname", "source")

    def _noting(self, find: Callable[..., str]) -> Callable[..., str]:
        def path_dwim_relative_stack(paths: list[str], dirname: str, source: str, *args: Any, **kwargs: Any) -> str:
            if dirname == "vars" and not multiprocessing.parent_process() and (tuple(paths), source) not in self._seen:
                self._seen[tuple(paths), source] = self._look(tuple(paths), source)
            return find(paths, dirname, source, *args, **kwargs)

        return path_dwim_relative_stack

    def _look(self, paths: tuple[str, ...], source: str) -> tuple[str, bytes | None] | None:
        try:
            path = self._find(paths, "vars", source)
        except AnsibleFileNotFound:
            return None
        return path, content(path)

    def has_changed(self) -> bool:
        """Whether a file has come, gone or changed since the main process read it for this job."""
        seen, self._seen = self._seen, {}
        return any(self._look(*search) != found for search, found in seen.items())
