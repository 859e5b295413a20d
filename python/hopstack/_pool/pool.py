"""The main process's side of the pool.

Ansible's own queueing runs unchanged, so `forks`, `throttle` and callbacks are its own. Where it would make a
`WorkerProcess` it gets a `Slot`, which looks like a process that lives as long as one job.
"""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import threading
import weakref
from collections import deque
from typing import Any

from ansible.errors import AnsibleError
from ansible.utils.display import Display

from hopstack._compat import fact_cache
from hopstack._compat.patches import Patches
from hopstack._compat.workers import Request, Strategy, host_and_task, shallow_copy, task_id

from . import failed_fork, growth, reuse, safety, throwaways
from .journal import Entry, Journal
from .main_process import MainProcess
from .throwaways import Cause
from .worker import Disposable, Job, Reusable

display = Display()

# A change costs a worker more than its pickle: the objects, and its copy of the pages that held the old ones.
COST_OF_A_BYTE = 4
MAX_UNSAFE_TASKS = 256
GROUP_BY = ("group_by", "ansible.builtin.group_by", "ansible.legacy.group_by")
# The longest that the main process sleeps when no result wakes it.
IDLE_POLL = 0.1
# The longest that it waits for a worker without a job to end.
EXIT_WAIT = 5


def _squashed(task: Any) -> Any:
    """With its inherited keywords worked out, which Ansible does again for each host."""
    task = shallow_copy(task)
    task.squash()
    return task


def _grouping_in_order(task: Any) -> Any:
    """A group gets its hosts in the order of their `group_by` results, which decides who runs a `run_once` task.

    Ansible's forks start one after another, and mostly end so. Workers that are there already would race.
    """
    if task.action in GROUP_BY:
        task = shallow_copy(task)
        task.throttle = 1
    return task


def install(patches: Patches, strategy: Strategy) -> str | None:
    if fact_cache.plugin(strategy.variable_manager) is None:
        return "the fact cache has failed to load"
    patches.on_undo(Pool(patches, strategy).close)
    return None


class Worker:
    def __init__(self, process: Disposable, pipe: multiprocessing.connection.Connection) -> None:
        self.process = process
        self.pipe = pipe
        self.unsent: list[Entry] = []
        self.journal_size = 0
        self.slot: Slot | None = None
        self.is_retired = False
        self.hosts: set[str] = set()

    def stop(self) -> None:
        """It ends after its job, if it has one."""
        self.is_retired = True
        with contextlib.suppress(OSError):
            self.pipe.send(None)


class Slot(Request):
    def __init__(self, pool: Pool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        super().__init__(args, kwargs)
        self.has_result = False
        self.process: Any = None
        self._pool = pool

    def start(self) -> None:
        self._pool.start(self)
        del self.make, self.arguments

    def is_alive(self) -> bool:
        return not self.has_result and self.process is not None and bool(self.process.is_alive())

    @property
    def exitcode(self) -> int | None:
        return 0 if self.has_result else self.process and self.process.exitcode

    def close(self) -> None:
        """Ansible is about to forget this slot, and with it a worker that died there."""
        if self.exitcode:
            raise AnsibleError("A worker was found in a dead state")

    def __getattr__(self, name: str) -> Any:
        return getattr(self.process, name)


class Results(deque[Any]):
    """The strategy's queue of results, which its results thread fills."""

    def __init__(self) -> None:
        super().__init__()
        self.running: dict[tuple[str, str], Slot] = {}
        self.arrived = threading.Event()

    def append(self, result: Any) -> None:
        host, task = host_and_task(result)
        if slot := self.running.pop((host.name, task_id(task)), None):
            slot.has_result = True
        super().append(result)
        self.arrived.set()


class Pool:
    def __init__(self, patches: Patches, strategy: Strategy) -> None:
        self._strategy = strategy
        self._journal = Journal(patches, strategy)
        self._workers: list[Worker] = []
        self._processes: weakref.WeakSet[Disposable] = weakref.WeakSet()
        self._last_task: tuple[Any, Any, bytes] = (None, None, b"")
        self._main_process = MainProcess(patches, strategy.variable_manager)
        # The actions, and the ids of the latest tasks, that have spent a worker.
        self._unsafe_actions: dict[str, Cause] = {}
        self._unsafe_tasks: dict[str, Cause] = {}
        self._unknown_cache = safety.unknown_fact_cache(strategy.variable_manager)
        self._jobs = self._forks = 0
        self._results = Results()
        strategy.replace_workers(patches, lambda *args, **kwargs: Slot(self, args, kwargs), self._results)
        strategy.replace_sleep(patches, self._sleep, self._results.arrived.set)
        strategy.change_tasks(patches, _grouping_in_order)

    def close(self) -> None:
        display.vvv(f"hopstack pool: {self._jobs} jobs, {self._forks} forks")
        self._collect()
        for worker in self._workers:
            worker.stop()
            worker.pipe.close()
        # Each holds four descriptors, and a play with `serial` makes a pool for each batch.
        self._workers.clear()
        self._journal.pickles.close()

    def _sleep(self, seconds: float) -> None:
        """Ansible polls for results and for free slots. Both come with a result."""
        self._results.arrived.wait(max(seconds, IDLE_POLL))
        self._results.arrived.clear()

    def start(self, slot: Slot) -> None:
        self._jobs += 1
        host, task = slot.arguments["host"], slot.task
        self._results.running[host.name, task_id(task)] = slot
        pickled = self._prepare(slot, task)
        if isinstance(pickled, Cause):
            display.vvv(f"hopstack forks for this task: {pickled}")
            throwaways.counts[pickled] += 1
        try:
            self._assign(slot, host, pickled)
        except failed_fork.ForkFailed:
            # Stock Ansible has no idle workers to count against a limit.
            if not self._end_idle_workers():
                raise
            self._assign(slot, host, pickled)

    def _end_idle_workers(self) -> bool:
        """Whether that has freed anything. Some may have been ending already."""
        self._collect()
        idle = [worker for worker in self._workers if not worker.slot]
        for worker in idle:
            worker.stop()
            worker.pipe.close()
            self._workers.remove(worker)
        busy = {slot.process for slot in list(self._results.running.values())}
        ending = [process for process in self._processes if process not in busy]
        for process in ending:
            process.join(EXIT_WAIT)
        return bool(ending)

    @failed_fork.reporting
    def _assign(self, slot: Slot, host: Any, pickled: bytes | Cause) -> None:
        if isinstance(pickled, Cause):
            self._fork(slot, Disposable)
            return
        while True:
            worker = self._idle_worker(host.name) or self._new_worker(slot)
            worker.hosts.add(host.name)
            slot.process, worker.slot = worker.process, slot
            entries, worker.unsent = worker.unsent, []
            try:
                worker.pipe.send(Job(host.name, pickled, slot.arguments["worker_id"], entries))
                return
            except ConnectionError:
                # It died while it was idle.
                self._workers.remove(worker)

    def _prepare(self, slot: Slot, task: Any) -> bytes | Cause:
        """Brings the journal up to date and pickles the task, or else says why the job needs a fork of its own."""
        self._collect()
        on_task, on_process = self._main_process.take()
        if on_process:
            self._retire_all()
        if cause := on_task or self._unsafe_actions.get(task.action) or self._unsafe_tasks.get(task_id(task)):
            return cause
        if self._strategy.needs_a_fork(slot):
            return Cause("the debugger, or ansible_worker_session_isolation")
        if unknown := self._unknown_cache or safety.unknown_vars_plugins():
            return Cause(unknown[0], True)
        if self._journal.needs_new_workers() and self._workers:
            display.vvv(
                "hopstack replaces its workers: the inventory, plugins, libraries, environment or facts changed"
            )
            self._retire_all()
        try:
            if self._last_task[0] is not task or self._last_task[1] is not task.name:
                self._last_task = task, task.name, self._journal.pickles.dumps(_squashed(task))
            entries = self._journal.take(self._strategy.lists(slot))
        except Exception as error:
            display.vvv(f"hopstack replaces its workers: {error}")
            self._retire_all()
            return Cause("a task or variable that cannot be sent to a worker")
        size = sum(len(data) for _, _, data in entries)
        for worker in self._workers:
            worker.journal_size += size
            if worker.is_retired:
                continue
            if worker.journal_size * COST_OF_A_BYTE > worker.process.allowance:
                # A new fork shares all of it with the main process.
                worker.stop()
            else:
                worker.unsent += entries
        return self._last_task[2]

    def _collect(self) -> None:
        """Reads the verdicts of the workers that have finished a job, and forgets those that are ending."""
        for worker in self._workers:
            if worker.slot and worker.slot.has_result:
                worker.is_retired |= not self._is_reusable(worker, worker.slot)
                worker.slot = None
        self._workers = [worker for worker in self._workers if worker.slot or not worker.is_retired]

    def _is_reusable(self, worker: Worker, slot: Slot) -> bool:
        try:
            answer = os.read(worker.pipe.fileno(), 1)
            if answer == reuse.WATCHFUL:
                stamps = worker.pipe.recv()
                self._journal.imported.update(() if worker.is_retired else stamps.items())
            elif answer > reuse.SPENT:
                self._remember(slot.task, answer, worker.pipe.recv())
        except (EOFError, OSError):
            return False
        return answer in (reuse.REUSABLE, reuse.WATCHFUL)

    def _remember(self, task: Any, verdict: bytes, cause: Cause) -> None:
        throwaways.counts[cause] += 1
        if verdict == reuse.SPENT_BY_ACTION:
            self._unsafe_actions[task.action] = cause
        else:
            self._unsafe_tasks[task_id(task)] = cause
            if len(self._unsafe_tasks) > MAX_UNSAFE_TASKS:
                del self._unsafe_tasks[next(iter(self._unsafe_tasks))]

    def _retire_all(self) -> None:
        for worker in self._workers:
            worker.stop()

    def _idle_worker(self, host: str) -> Worker | None:
        """The oldest that has run this host, or else the oldest: its caches are the warmest."""
        idle = [worker for worker in self._workers if not worker.slot and not worker.is_retired]
        return min(idle, key=lambda worker: host not in worker.hosts, default=None)

    def _fork(self, slot: Slot, kind: type[Disposable], **attributes: object) -> Disposable:
        process: Disposable = slot.make(kind)
        process.__dict__.update(attributes)
        # The results thread may have a prompt to answer as soon as it runs.
        slot.process = process
        process.start()
        self._forks += 1
        self._processes.add(process)
        return process

    def _new_worker(self, slot: Slot) -> Worker:
        ours, theirs = multiprocessing.Pipe()
        inherited = [ours, *(other.pipe for other in self._workers)]
        allowance = growth.allowance(self._strategy.forks)
        with theirs:
            process = self._fork(
                slot, Reusable, jobs=theirs, play=self._strategy.play, inherited=inherited, allowance=allowance
            )
        worker = Worker(process, ours)
        worker.unsent = list(self._journal.latest.values())
        self._workers.append(worker)
        return worker
