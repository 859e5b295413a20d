"""Ansible's strategy and its workers, as the pool needs them."""

from __future__ import annotations

import contextlib
import io
import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

from ansible.executor.process.worker import WorkerProcess
from ansible.plugins import strategy as strategy_module

from .patches import Patches
from .version import RELEASE, VERSION

T = TypeVar("T")
# The variables that a strategy adds to those of the variable manager.
STRATEGY_VARIABLES = ("ansible_current_hosts", "ansible_failed_hosts")
# Up to 2.18, these come by position.
_ARGUMENTS = ("final_q", "task_vars", "host", "task", "context", "loader", "variable_manager", "loaders", "worker_id")
# In these, starting a worker makes its `_term` the main process's handler, which signals that worker and does no more.
_SIGNALS_THE_NEWEST_WORKER = (2, 19) <= RELEASE < (2, 19, 4)


def shallow_copy(original: T) -> T:
    """`copy.copy` would go through Ansible's serialisation, which is slow and loses some attributes."""
    copy = object.__new__(type(original))
    vars(copy).update(vars(original))
    return copy


def task_id(task: Any) -> str:
    return str(task._uuid)


def host_and_task(result: Any) -> tuple[Any, Any]:
    return (result.host, result.task) if VERSION >= (2, 19) else (result._host, result._task)


def release_workers(strategy: Any) -> None:
    """Once it has run. Up to 2.18, it would hold their descriptors until the garbage collector came to it."""
    strategy._workers = []


class Request:
    """Stands where the strategy expects the worker that it has asked for."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.make: Callable[[Any], Any] = lambda kind: kind(*args, **kwargs)
        self.arguments = dict(zip(_ARGUMENTS, args, strict=False)) | kwargs
        # The free strategy counts the workers whose `_task` is this one, for `throttle`.
        self._task = self.task = self.arguments["task"]


class Strategy:
    """A strategy in the main process, with the play that it runs."""

    def __init__(self, strategy: Any, iterator: Any) -> None:
        self._strategy, self.play = strategy, iterator._play

    # Only the pool reads these, and it is off where they may differ.
    variable_manager = property(lambda self: self._strategy._variable_manager)
    loader = property(lambda self: self._strategy._loader)
    forks = property(lambda self: len(self._strategy._workers))

    def pass_for(self, patches: Patches, builtin: str) -> None:
        """The debugger and callbacks tell from a strategy's name whether hosts move in step."""
        patches.add(self.play, "_strategy", builtin)
        manager = self._strategy._tqm
        # The JSON callbacks of `ansible.posix` have looked already, before Ansible loaded this strategy.
        for callback in (*manager._callback_plugins, *([manager._stdout_callback] if VERSION < (2, 19) else [])):
            if hasattr(callback, "_is_lockstep"):
                patches.add(callback, "_is_lockstep", builtin == "linear")

    def replace_workers(self, patches: Patches, make: Callable[..., Request], results: deque[Any]) -> None:
        patches.add(strategy_module, "WorkerProcess", make)
        patches.add(self._strategy, "_results", results)

    def replace_sleep(self, patches: Patches, sleep: Callable[[float], None], wake: Callable[[], None]) -> None:
        """Ansible polls for results and free workers. From 2.21 on it also polls for workers' requests."""
        patches.override(strategy_module, "time", sleep=sleep)
        if VERSION >= (2, 21):
            patches.after(self._strategy._rpc_queue, "put", lambda _: wake())

    def change_tasks(self, patches: Patches, change: Callable[[Any], Any]) -> None:
        """As they are queued."""
        queue = self._strategy._queue_task
        patches.add(self._strategy, "_queue_task", lambda host, task, *args: queue(host, change(task), *args))

    def needs_a_fork(self, request: Request) -> bool:
        """The debugger can change a task's variables. From 2.21 on, a worker reads one variable when it starts."""
        is_debugged = self._strategy.debugger_active or request.task.debugger
        return bool(is_debugged or "ansible_worker_session_isolation" in request.arguments["task_vars"])

    def lists(self, request: Request) -> dict[str, list[Any]]:
        """What `Worker.variables_for` takes."""
        return {
            "roles": self.play.roles,
            "removed_hosts": self.play._removed_hosts,
            "hosts": self._strategy._hosts_cache,
            "hosts_all": self._strategy._hosts_cache_all,
            **{name: request.arguments["task_vars"][name] for name in STRATEGY_VARIABLES},
        }

    def shared_variables(self) -> object:
        """What every task of the play reads, and the journal cannot bring up to date."""
        return dict(self.variable_manager.extra_vars), dict(self.play.vars), len(self.play._group_actions)


class Worker(WorkerProcess):
    """Ansible's worker, which can be given further tasks."""

    _play_context: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.variable_manager, self.loader = self._variable_manager, self._loader
        self._first_context = self._play_context

    if _SIGNALS_THE_NEWEST_WORKER:

        def _term(self, number: int, _frame: object) -> None:
            """The pool's newest may be idle, and then the run would go on. This ends it as later releases do."""
            signal.signal(number, signal.SIG_DFL)
            for child in multiprocessing.active_children():
                if isinstance(child, WorkerProcess):
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(child.pid, number)
            if number == signal.SIGINT:
                raise KeyboardInterrupt
            signal.raise_signal(number)

    def _run(self) -> None:
        if _SIGNALS_THE_NEWEST_WORKER:
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.SIG_DFL)
        if VERSION < (2, 19):
            from ansible.executor.action_write_locks import action_write_locks

            # The main process adds a lock for each new action. Workers of different ages agree only on the shared one.
            for action in list(filter(None, action_write_locks)):
                del action_write_locks[action]
        self.work()

    def work(self) -> None:
        """Runs the task that the worker was made for."""
        super()._run()

    def wrap_sending(self, wrapper: Callable[[Callable[..., None]], Callable[..., None]]) -> None:
        """Of each task's result."""
        self._final_q.send_task_result = wrapper(self._final_q.send_task_result)

    def variables_for(self, play: Any, name: str, task: Any, lists: dict[str, list[Any]]) -> dict[str, Any]:
        """As the strategy builds them."""
        play.roles, play._removed_hosts = lists["roles"], lists["removed_hosts"]
        host = self.variable_manager._inventory.get_host(name)
        self._host = shallow_copy(host)
        variables: dict[str, Any] = self.variable_manager.get_vars(
            play=play, host=host, task=task, _hosts=lists["hosts"], _hosts_all=lists["hosts_all"]
        )
        variables.update((name, list(lists[name])) for name in STRATEGY_VARIABLES)
        return variables

    def work_on(self, task: Any, variables: dict[str, Any]) -> None:
        """For the host of the last `variables_for`, with what `WorkerProcess.run` sets up around its one task."""
        self._task, self._task_vars, self._play_context = task, variables, shallow_copy(self._first_context)
        context: Any = contextlib.nullcontext()
        if VERSION >= (2, 19):
            from ansible._internal._task import TaskContext

            sys.stdout, sys.stderr = io.StringIO(), io.StringIO()
            if VERSION < (2, 21):
                context = TaskContext(task)
            else:
                context = TaskContext.create(task=task, task_vars=variables, host_name=self._host.name)
            if VERSION >= (2, 22):
                # Each message takes new secrets to the main process. With the worker's own list, none is left behind.
                context._new_secrets.unregister()
                context._new_secrets = TaskContext.current()._new_secrets
        with context:
            super()._run()
        del self._task, self._task_vars
