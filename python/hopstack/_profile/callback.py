"""Times each task, and at the end of a playbook joins those times with the workers' reports and the call log."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ansible import constants as C
from ansible import context
from ansible.plugins.callback import CallbackBase
from ansible.utils.display import Display

from hopstack import _core, _speedups
from hopstack._compat import secrets
from hopstack._compat.plugins import load_name
from hopstack._compat.workers import host_and_task, task_id
from hopstack._connection import call_log, settings
from hopstack._pool import throwaways

from .meter import Meter
from .records import Ledger, Span, Task, Throwaway, Timeline
from .tasks import describe

display = Display()


def _age() -> float:
    """Of this process. Where the system does not say, its CPU time is the nearest."""
    try:
        ticks = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[19])
        return max(time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK"), 0)
    except (OSError, AttributeError):
        return time.process_time()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _masked(records: list[Any], *fields: str) -> list[Any]:
    for record in records if secrets.ARE_MASKED else ():
        record.update({field: secrets.masked(record[field]) for field in fields if record[field]})
    return records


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
        self._start = time.time() - _age()
        self._play, self._has_play_begun = "", False
        self._tasks: list[Task] = []
        self._numbers: dict[tuple[str, str], int] = {}
        self._running: dict[str, Span] = {}
        self._spans: Ledger[Span] = Ledger()
        self._meter = Meter()
        try:
            self._meter.install()
        except (ImportError, AttributeError) as error:
            display.warning(f"hopstack's profile cannot divide the controller's time on this ansible-core: {error}")

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self._play, self._has_play_begun = str(play.get_name()), False

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        self._meter.cover()
        if (key := (task_id(task), str(task.get_name()))) not in self._numbers:
            self._tasks.append(describe(task, key[1], self._play))
            self._numbers[key] = len(self._numbers)
        now, meter, is_first = time.time(), self._meter.stopwatch.read(), not self._has_play_begun
        self._running[host.name] = Span(
            host=host.name,
            task=self._numbers[key],
            start=now,
            end=now,
            begins_a_play=is_first,
            before=meter,
            after=meter,
        )
        self._has_play_begun = True

    def _finish(self, result: Any) -> None:
        host, _ = host_and_task(result)
        if span := self._running.pop(host.name, None):
            span["end"], span["after"] = time.time(), self._meter.stopwatch.read()
            self._spans.append(span)

    def v2_runner_on_ok(self, result: Any) -> None:
        self._finish(result)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._finish(result)

    def v2_runner_on_skipped(self, result: Any) -> None:
        self._finish(result)

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self._finish(result)

    def v2_playbook_on_stats(self, stats: Any) -> None:
        profile = _core.Profile(self._timeline())
        display.banner("HOPSTACK PROFILE")
        self._save("trace", "trace", lambda: json.dumps(profile.trace()))
        self._save("html", "page", profile.page)
        display.display(profile.summary(self.get_option("slowest")))

    def _timeline(self) -> Timeline:
        counts = throwaways.counts.most_common()
        return Timeline(
            start=self._start,
            end=time.time(),
            forks=context.CLIARGS.get("forks") or C.DEFAULT_FORKS,
            cores=_cores(),
            tasks=_masked(self._tasks, "name", "action", "role", "play"),
            spans=_masked(self._spans.read(), "host"),
            jobs=_masked(self._meter.jobs.read(), "host"),
            calls=call_log.read(self._log, self._offset) if os.path.isfile(self._log) else [],
            throwaways=_masked([Throwaway(cause=c.text, is_plugin=c.is_plugin, count=n) for c, n in counts], "cause"),
            off=[(name, off.reason) for name, off in _speedups.all_off().items()],
        )

    def _save(self, setting: str, noun: str, text: Callable[[], str]) -> None:
        if path := settings.file(setting, "callback", load_name(self)):
            try:
                Path(path).write_text(text(), encoding="utf-8")
            except OSError as error:
                display.warning(f"hopstack cannot write the {noun} to {path}: {error.strerror}")
            else:
                display.display(f"{noun.capitalize()}: {path}")
