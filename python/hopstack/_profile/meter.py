"""Times the controller's work by part, in the main process and in each worker."""

from __future__ import annotations

import functools
import os
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

from hopstack._compat import metering
from hopstack._compat.patches import Patches

from .records import Job, Ledger, Reading

UNSEEN = "unseen"


class Stopwatch(threading.local):
    """Each moment of a thread counts for the innermost timed function alone."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.part, self._since, self._cpu = UNSEEN, time.perf_counter(), time.process_time()
        self._seconds = dict.fromkeys((UNSEEN, "variables", "templating", "results"), 0.0)

    def switch(self, part: str) -> None:
        now = time.perf_counter()
        self._seconds[self.part] += now - self._since
        self.part, self._since = part, now

    def read(self) -> Reading:
        self.switch(self.part)
        seconds, cpu = self._seconds, time.process_time() - self._cpu
        return Reading(
            variables=seconds["variables"], templating=seconds["templating"], results=seconds["results"], cpu=cpu
        )

    def timing(self, part: str, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def timed(*args: Any, **kwargs: Any) -> Any:
            if (outer := self.part) is part:
                return function(*args, **kwargs)
            self.switch(part)
            try:
                return function(*args, **kwargs)
            finally:
                self.switch(outer)

        return timed


class Meter:
    def __init__(self) -> None:
        self.stopwatch = Stopwatch()
        self.jobs: Ledger[Job] = Ledger()
        self._functions: list[tuple[str, type, str]] = []
        self._timed: weakref.WeakSet[Callable[..., Any]] = weakref.WeakSet()
        self._enter_fork()
        os.register_at_fork(after_in_child=self._enter_fork)

    def install(self) -> None:
        """For the rest of the process. It raises on an ansible-core that lacks one of the functions."""
        functions = list(metering.functions())
        for _, owner, name in functions:
            getattr(owner, name)
        metering.watch_jobs(Patches(), self._report, lambda start: self._waits.append((start, time.time())))
        self._functions = functions
        self.cover()

    def cover(self) -> None:
        """Also the speed-ups that have wrapped those functions since. At the end of a play, both wrappers go."""
        for part, owner, name in self._functions:
            if (function := getattr(owner, name)) not in self._timed:
                setattr(owner, name, timed := self.stopwatch.timing(part, function))
                self._timed.add(timed)

    def _enter_fork(self) -> None:
        self._is_first = True
        self._waits: list[tuple[float, float]] = []
        self.stopwatch.reset()

    def _report(self, host: str, start: float) -> None:
        spent, waits = self.stopwatch.read(), self._waits
        self.jobs.append(
            Job(host=host, start=start, end=time.time(), is_first=self._is_first, spent=spent, waits=waits)
        )
        self._is_first, self._waits = False, []
        self.stopwatch.reset()
