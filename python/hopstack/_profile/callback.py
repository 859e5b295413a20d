"""Times each task, and at the end of a playbook joins those times with the call log."""

from __future__ import annotations

import json
import os
import time
from dataclasses import dataclass
from typing import Any

from ansible import constants as C
from ansible.plugins.callback import CallbackBase
from ansible.utils.display import Display

from hopstack import _core, _speedups
from hopstack._compat import secrets
from hopstack._compat.plugins import load_name
from hopstack._compat.workers import host_and_task, task_id
from hopstack._connection import call_log, settings
from hopstack._protocol import Call

display = Display()


@dataclass
class Span:
    """One task on one host."""

    host: str
    uuid: str
    name: str
    start: float
    end: float


@dataclass
class Timeline:
    start: float
    end: float
    tasks: list[Span]
    calls: list[Call]


class Profile(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "hopstack.core.profile"
    CALLBACK_NEEDS_ENABLED = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._log = call_log.path() or os.path.join(C.DEFAULT_LOCAL_TMP, "hopstack-calls.jsonl")
        call_log.write_to(self._log)
        self._offset = os.path.getsize(self._log) if os.path.isfile(self._log) else 0
        self._start = time.time()
        self._running: dict[str, Span] = {}
        self._finished: list[Span] = []

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        now = time.time()
        self._running[host.name] = Span(host.name, task_id(task), str(task.get_name()), now, now)

    def _finish(self, result: Any) -> None:
        host, _ = host_and_task(result)
        if span := self._running.pop(host.name, None):
            span.end = time.time()
            self._finished.append(span)

    def v2_runner_on_ok(self, result: Any) -> None:
        self._finish(result)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._finish(result)

    def v2_runner_on_skipped(self, result: Any) -> None:
        self._finish(result)

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self._finish(result)

    def v2_playbook_on_stats(self, stats: Any) -> None:
        calls = call_log.read(self._log, self._offset) if os.path.isfile(self._log) else []
        for span in self._finished:
            span.host, span.name = secrets.masked(span.host), secrets.masked(span.name)
        run = Timeline(self._start, time.time(), self._finished, calls)
        display.banner("HOPSTACK PROFILE")
        display.display(_core.profile_summary(run, self.get_option("slowest")))
        for name, off in _speedups.all_off().items():
            display.display(f"Off: {name}: {off.reason}")
        if path := settings.file("trace", "callback", load_name(self)):
            try:
                with open(path, "w") as file:
                    json.dump(_core.profile_trace(run), file)
            except OSError as error:
                display.warning(f"hopstack cannot write the trace to {path}: {error.strerror}")
            else:
                display.display(f"Trace: {path}")
