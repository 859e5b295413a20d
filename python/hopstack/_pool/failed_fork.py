"""Ends the run when a worker cannot be started. Ansible takes the error for an abort, and goes on without the task."""

from __future__ import annotations

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from ansible.errors import AnsibleError

P = ParamSpec("P")
T = TypeVar("T")


class ForkFailed(AnsibleError):
    pass


def reporting(step: Callable[P, T]) -> Callable[P, T]:
    def reported(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return step(*args, **kwargs)
        except OSError as error:
            advice = "Lower `forks`, or raise the controller's limit on processes, open files or memory."
            raise ForkFailed(f"A worker could not be started: {error}. {advice}") from None

    return reported
