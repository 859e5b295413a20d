"""A worker that runs one job after another, each through Ansible's own code for a worker."""

from __future__ import annotations

import functools
import gc
import multiprocessing
import os
import pickle
import signal
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from ansible.utils.display import Display

from hopstack import _core
from hopstack._compat.workers import Worker

from . import reuse
from .growth import Growth
from .journal import Entry
from .throwaways import Cause
from .variables import Variables

# Most of a job's objects are gone by its end, so a collection in the middle of one finds little.
YOUNG_OBJECTS = 20_000


class Job(NamedTuple):
    host: str
    task: bytes
    slot: int
    entries: list[Entry]


class Disposable(Worker):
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
        parent = multiprocessing.parent_process()
        if parent and os.getppid() != parent.pid:
            os._exit(1)
        super().run()

    def work(self) -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, self._usual_mask)
        self._serve()

    def _serve(self) -> None:
        super().work()


class Reusable(Disposable):
    jobs: Connection
    play: Any
    allowance: int
    # The main process's ends of every worker's pipe.
    inherited: list[Connection]

    def _serve(self) -> None:
        # Collections then leave alone the pages that this process shares with the main one.
        gc.freeze()
        gc.set_threshold(YOUNG_OBJECTS)
        for pipe in self.inherited:
            pipe.close()
        self._variables = Variables(self.variable_manager, self.loader)
        self._judge = reuse.Judge()
        self._growth = Growth(self.allowance)
        self.wrap_sending(lambda send: functools.partial(self._finish, send))
        while self._judge.verdict == reuse.REUSABLE:
            try:
                job = self.jobs.recv()
            except EOFError:
                return
            if job is None:
                return
            self._do(job)
            # Its variables are in cycles, which hold much memory in too few objects to bring on a collection.
            gc.collect(1)

    def _do(self, job: Job) -> None:
        self._variables.apply(job.entries)
        self.worker_id = job.slot
        task = self._job_task = pickle.loads(job.task)
        try:
            with self._variables.vars_files:
                variables = self.variables_for(self.play, job.host, task, self._variables.lists)
        except Exception as error:
            # The run ends, as it does when the main process meets this. Ansible would report only a dead worker.
            Display().error(f"The variables of {job.host} cannot be read: {error}")
            raise
        self._started = time.monotonic()
        self._has_verdict = False
        self.work_on(task, variables)
        del self._job_task

    def _finish(self, send: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        """The verdict goes first, so that it is there once the main process has the result."""
        stamps = self._judge.imports.unsent
        if not self._has_verdict:
            self._has_verdict = True
            # A timeout interrupts code anywhere.
            timeout = self._job_task.timeout
            if timeout and time.monotonic() - self._started >= (timeout if isinstance(timeout, int) else 1):
                self._judge.spend(Cause("the task reached its timeout"))
            if self._judge.verdict == reuse.REUSABLE and self._growth.is_too_much():
                self._judge.spend(Cause("it has grown"))
            self._judge.end_job()
            os.write(self.jobs.fileno(), max(self._judge.verdict, reuse.WATCHFUL * bool(stamps)))
            if self._judge.verdict > reuse.SPENT:
                self.jobs.send(self._judge.cause)
        send(*args, **kwargs)
        # These may not fit in the pipe, which the main process reads only after the result.
        if stamps and self._judge.verdict == reuse.REUSABLE:
            self.jobs.send(stamps)
            stamps.clear()
