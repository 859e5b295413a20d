"""Notices what the main process does for a task that a worker can neither be told of nor do again."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ansible.plugins.loader import lookup_loader

from hopstack._compat.patches import Patches
from hopstack._compat.variables import findings

from . import safety
from .throwaways import SHARED_VALUE, Cause

LOOKUP = Cause("a lookup in the name of a vars_files entry")
REMOVED = Cause("a removed group_vars or host_vars directory")


class MainProcess:
    """It renders a task's name, some keywords, and the names of the play's `vars_files`."""

    def __init__(self, patches: Patches, variable_manager: Any) -> None:
        # Why only a fork has the next task's variables, and whether older workers are out of date too.
        self._on_task: Cause | None = None
        self._on_process = False
        self._lookups = 0
        self._found, self._missed = findings()
        for loader in safety.LOADERS:
            patches.wrap(loader, "get_with_context", functools.partial(self._watch, loader))
        patches.wrap(type(variable_manager), "get_vars", self._watch_variables)
        safety.watch_shared_values(patches, lambda: self._mark(SHARED_VALUE))

    def take(self) -> tuple[Cause | None, bool]:
        marks = self._on_task, self._on_process
        self._on_task, self._on_process = None, False
        return marks

    def _mark(self, cause: Cause) -> None:
        self._on_task, self._on_process = cause, True

    def _watch(self, loader: Any, load: Callable[..., Any]) -> Callable[..., Any]:
        def get_with_context(name: str, *args: Any, **kwargs: Any) -> Any:
            loaded = load(name, *args, **kwargs)
            if not kwargs.get("class_only") and (unknown := safety.unknown_loaded(loader, loaded)):
                self._mark(Cause(unknown, True))
            # A worker has the same environment.
            if loader is lookup_loader and loaded.plugin_load_context.resolved_fqcn != "ansible.builtin.env":
                self._lookups += 1
            return loaded

        return get_with_context

    def _watch_variables(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def get_vars(*args: Any, **kwargs: Any) -> Any:
            before, missed = self._lookups, self._missed.copy()
            variables = original(*args, **kwargs)
            if self._lookups != before and kwargs.get("task"):
                self._on_task = self._on_task or LOOKUP
            # These variables have what was read there before it was missed, and none that are built later will.
            for directory in self._missed - missed:
                if any(key.endswith(f".{directory}") for key in self._found):
                    self._mark(REMOVED)
            return variables

        return get_vars
