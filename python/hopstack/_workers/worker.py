"""A worker that runs one job after another, each through Ansible's own `WorkerProcess._run`."""

from __future__ import annotations

import gc
import os
import pickle
import signal
import time
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from ansible.executor.process.worker import WorkerProcess
from ansible.utils.display import Display

from hopstack import _core
from hopstack._plugins import settings

from . import verdict, versions
from .growth import Growth
from .journal import Entry
from .replica import Replica

# The variables that a strategy adds to those of the variable manager.
STRATEGY_VARIABLES = ("ansible_current_hosts", "ansible_failed_hosts")
# Most of a job's objects are gone by its end, so a collection in the middle of one finds little.
YOUNG_OBJECTS = 20_000


class Job(NamedTuple):
    host: str
    task: bytes
    slot: int
    entries: list[Entry]


def twin(original: Any) -> Any:
    copy = object.__new__(type(original))
    vars(copy).update(vars(original))
    return copy


class Disposable(WorkerProcess):
    """Ansible's own worker, except that it does not outlive `ansible-playbook`."""

    def start(self) -> None:
        """A fork loses a signal that comes before it has its own handlers. Ansible would then wait for its task."""
        self._usual_mask = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM))
        try:
            super().start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, self._usual_mask)

    def run(self) -> None:
        _core.end_with_parent()
        if os.getppid() != self._parent_pid:
            os._exit(1)
        versions.prepare_worker()
        super().run()

    def _run(self) -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, self._usual_mask)
        self._work()

    def _work(self) -> None:
        super()._run()


class Reusable(Disposable):
    jobs: Connection
    play: Any
    allowance: int
    _play_context: Any
    _task: Any
    _task_vars: dict[str, Any]
    # The main process's ends of every worker's pipe.
    inherited: list[Connection]

    def _work(self) -> None:
        # Collections then leave alone the pages that this process shares with the main one.
        gc.freeze()
        gc.set_threshold(YOUNG_OBJECTS)
        for pipe in self.inherited:
            pipe.close()
        self._replica = Replica(self._variable_manager, self._loader, settings.value("caches"))
        self._judge = verdict.Judge()
        self._growth = Growth(self.allowance)
        self._model_context = self._play_context
        self._send_result = self._final_q.send_task_result
        self._final_q.send_task_result = self._finish
        while self._judge.verdict == verdict.REUSABLE:
            try:
                job = self.jobs.recv()
            except EOFError:
                return
            if job is None:
                return
            self._start(job)
            with versions.job_context(self._task, self._task_vars, self._host):
                super()._work()
            self._drop_job()

    def _drop_job(self) -> None:
        """Its variables are in cycles, which hold much memory in too few objects to bring on a collection."""
        del self._task, self._task_vars
        gc.collect(1)

    def _start(self, job: Job) -> None:
        """Gives the job its own copy of all that a worker changes."""
        self._replica.apply(job.entries)
        lists = self._replica.lists
        self.play.roles, self.play._removed_hosts = lists["roles"], lists["removed_hosts"]
        self.worker_id = job.slot
        host = self._variable_manager._inventory.get_host(job.host)
        self._host = twin(host)
        self._task = pickle.loads(job.task)
        self._play_context = twin(self._model_context)
        try:
            with self._replica.vars_files:
                self._task_vars = self._variable_manager.get_vars(
                    play=self.play, host=host, task=self._task, _hosts=lists["hosts"], _hosts_all=lists["hosts_all"]
                )
        except Exception as error:
            # The run ends, as it does when the main process meets this. Ansible would report only a dead worker.
            Display().error(f"The variables of {job.host} cannot be read: {error}")
            raise
        self._task_vars.update((name, list(lists[name])) for name in STRATEGY_VARIABLES)
        self._started = time.monotonic()
        self._has_verdict = False

    def _finish(self, *args: Any, **kwargs: Any) -> None:
        """The verdict goes first, so that it is there once the main process has the result."""
        stamps = self._judge.imports.unsent
        if not self._has_verdict:
            self._has_verdict = True
            # A timeout interrupts code anywhere.
            timeout = self._task.timeout
            if timeout and time.monotonic() - self._started >= (timeout if isinstance(timeout, int) else 1):
                self._judge.spend("the task reached its timeout")
            if self._growth.is_too_much():
                self._judge.spend("it has grown")
            self._judge.end_job()
            os.write(self.jobs.fileno(), max(self._judge.verdict, verdict.WATCHFUL * bool(stamps)))
        self._send_result(*args, **kwargs)
        # These may not fit in the pipe, which the main process reads only after the result.
        if stamps and self._judge.verdict == verdict.REUSABLE:
            self.jobs.send(stamps)
            stamps.clear()
