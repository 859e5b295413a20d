"""Ends the run when a worker cannot be started. Ansible takes the error for an abort, and goes on without the task."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from ansible.errors import AnsibleError
from ansible.executor.process.worker import WorkerProcess

from .patches import Patches

T = TypeVar("T")


class ForkFailed(AnsibleError):
    pass


def reporting(step: Callable[..., T]) -> Callable[..., T]:
    def reported(*args: Any, **kwargs: Any) -> T:
        try:
            return step(*args, **kwargs)
        except OSError as error:
            advice = "Lower `forks`, or raise the controller's limit on processes, open files or memory."
            raise ForkFailed(f"A worker could not be started: {error}. {advice}") from None

    return reported


def install(patches: Patches) -> None:
    patches.wrap(WorkerProcess, "start", reporting)
