"""Whether a worker may run another job."""

from __future__ import annotations

import functools
import random
from collections.abc import Callable
from typing import Any

from ansible.plugins.loader import action_loader, connection_loader
from ansible.utils.display import Display

from hopstack._compat.import_warnings import ImportWarnings
from hopstack._compat.patches import Patches
from hopstack._compat.plugins import JINJA_LOADERS

from . import process_state, safety
from .imports import Imports
from .throwaways import SHARED_VALUE, Cause

# In rising order. The last two tell the main process which later jobs would spend a worker too, and a cause follows.
REUSABLE, SPENT, SPENT_BY_TASK, SPENT_BY_ACTION = b"0", b"2", b"3", b"4"
# Reusable until certain files change. Their stamps follow the result.
WATCHFUL = b"1"


class Judge:
    """In a worker. Unknown code may run there once, and finds what it would in a new fork."""

    def __init__(self) -> None:
        self.verdict = REUSABLE
        self.cause: Cause | None = None
        # These last as long as the worker.
        patches = Patches()
        self.imports = Imports(patches)
        self._warnings = ImportWarnings(patches)
        self._state = process_state.full()
        for loader in safety.LOADERS:
            patches.wrap(loader, "get_with_context", functools.partial(self._watch, loader))
        safety.watch_shared_values(patches, lambda: self.spend(SHARED_VALUE, SPENT_BY_TASK))

    def spend(self, cause: Cause, verdict: bytes = SPENT) -> None:
        if verdict > self.verdict:
            Display().vvv(f"hopstack does not reuse this worker: {cause}")
            self.verdict, self.cause = verdict, cause

    def end_job(self) -> None:
        """To find one filter or test, Ansible imports its neighbours too. That alone seldom leaves a mark."""
        self._warnings.end_job()
        if self.imports.end_job():
            random.seed()
            if self.imports.has_seeded or process_state.full() != self._state:
                self.spend(Cause("a plugin that changed its process when it was imported"), SPENT_BY_TASK)

    def _watch(self, loader: Any, load: Callable[..., Any]) -> Callable[..., Any]:
        # Only loading tells which filter or test a name means, and whether our connection stands in for another.
        must_load = loader in (*JINJA_LOADERS, connection_loader)

        def get_with_context(name: str, *args: Any, **kwargs: Any) -> Any:
            # We read the options of other connections.
            if loader is connection_loader and kwargs.get("class_only"):
                return load(name, *args, **kwargs)
            if self.imports.older and not must_load:
                found = loader.find_plugin_with_context(name, collection_list=kwargs.get("collection_list"))
                if unknown := safety.unknown_found(found):
                    self._meet(loader, unknown)
            loaded = load(name, *args, **kwargs)
            if (unknown := safety.unknown_loaded(loader, loaded)) and self._meet(loader, unknown) and must_load:
                return load(name, *args, **kwargs)
            return loaded

        return get_with_context

    def _meet(self, loader: Any, name: str) -> bool:
        """Whether any import had to be forgotten."""
        self.spend(Cause(name, True), SPENT_BY_ACTION if loader is action_loader else SPENT_BY_TASK)
        return self.imports.forget_older()
