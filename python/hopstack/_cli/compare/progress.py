"""Shows on standard error how far a run has come: in one line on a terminal, and else in a line now and then."""

from __future__ import annotations

import shutil
import sys
import time

from hopstack._core import printable

ERASE = "\r\x1b[K"


class Progress:
    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._interval = 0.1 if self._is_terminal else 10
        self.begin("", None)

    def begin(self, title: str, expected: int | None) -> None:
        self._title, self._total = title, f" of {expected}" if expected else ""
        self._start = self._shown = time.monotonic()
        self._task: str | None = ""

    def tick(self, results: int) -> None:
        now = time.monotonic()
        if self._task is None or now - self._shown < self._interval:
            return
        self._shown = now
        line = f"{self._title}: {results}{self._total} results, {now - self._start:.0f} s. {printable(self._task)}"
        if self._is_terminal:
            print(ERASE + line[: shutil.get_terminal_size().columns - 1], end="", file=sys.stderr, flush=True)
        else:
            print(line.rstrip(), file=sys.stderr, flush=True)

    def pause(self) -> None:
        """Leaves the terminal to a prompt."""
        self._task = None

    def resume(self, task: str) -> None:
        self._task = task

    def say(self, line: str) -> None:
        print(ERASE * self._is_terminal + line, file=sys.stderr, flush=True)
