"""The functions of ansible-core that the profile times."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from typing import Any

from ansible.executor import task_executor
from ansible.plugins.strategy import StrategyBase
from ansible.vars.manager import VariableManager

from .patches import Patches
from .version import VERSION


def functions() -> Iterator[tuple[str, type, str]]:
    """The part of the controller's work that each does, its class and its name."""
    yield "variables", VariableManager, "get_vars"
    yield "results", StrategyBase, "_process_pending_results"
    if VERSION >= (2, 19):
        from ansible._internal._templating._engine import TemplateEngine

        for name in ("template", "evaluate_expression", "evaluate_conditional"):
            yield "templating", TemplateEngine, name
    else:
        from ansible.template import Templar

        yield from (("templating", Templar, name) for name in ("template", "do_template"))


def watch_jobs(patches: Patches, done: Callable[[str, float], None], slept: Callable[[float], None]) -> None:
    """In a worker. Each gets the time at which it began: a task on a host, and a delay of `until`, `poll` or a loop."""

    def wrapper(original: Callable[..., Any]) -> Callable[..., Any]:
        def run(executor: Any) -> Any:
            start = time.time()
            try:
                return original(executor)
            finally:
                done(executor._host.name, start)

        return run

    def sleep(seconds: float) -> None:
        start = time.time()
        try:
            time.sleep(seconds)
        finally:
            slept(start)

    patches.wrap(task_executor.TaskExecutor, "run", wrapper)
    patches.override(task_executor, "time", sleep=sleep)
