"""From 2.19 on, what a plugin says when it is imported is in the result of each task that would import it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ansible.plugins.loader import Jinja2Loader, PluginLoader
from ansible.utils import display

from . import plugins
from .patches import Patches
from .version import VERSION


class ImportWarnings:
    """The key is a plugin's path, or for all filters or tests with short names, the name of their directories."""

    def __init__(self, patches: Patches) -> None:
        self._said: dict[str, list[Any]] = {}
        self._due: dict[str, list[Any]] = {}
        self._importing: list[str] = []
        if VERSION >= (2, 19):
            # It collects a task's warnings for its result.
            self._context = (
                vars(display).get("_DeferredWarningContext") or display._display_utils.DeferredWarningContext
            )
            patches.after(self._context, "capture", self._note)
            plugins.wrap_imports(patches, lambda _, path, load: self._record(path, load))
            patches.wrap(Jinja2Loader, "_ensure_non_collection_wrappers", self._around_listing)
            patches.after(PluginLoader, "_load_config_defs", lambda _, name, module, path: self._repeat(path))

    def end_job(self) -> None:
        self._due = dict(self._said)

    def _note(self, _: Any, warning: Any) -> None:
        if self._importing and warning not in (said := self._said.setdefault(self._importing[0], [])):
            said.append(warning)

    def _repeat(self, key: str) -> None:
        for warning in self._due.pop(key, ()):
            if context := self._context.current(optional=True):
                context.capture(warning)

    def _record(self, key: str, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        self._importing.append(key)
        try:
            return original(*args, **kwargs)
        finally:
            self._importing.pop()

    def _around_listing(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def ensure_non_collection_wrappers(loader: Any, *args: Any, **kwargs: Any) -> None:
            if not loader._cached_non_collection_wrappers:
                self._record(loader.subdir, original, loader, *args, **kwargs)
            elif self._due:
                self._repeat(loader.subdir)

        return ensure_non_collection_wrappers
