"""Waiting for a condition, with a deadline."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_for(condition: Callable[[], T], seconds: float = 10) -> T:
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while True:
        # On a busy machine one look can outlast the deadline, so the last one begins after it.
        is_last = time.monotonic() > deadline
        if value := condition():
            return value
        if is_last:
            raise TimeoutError(f"still {value!r} after {seconds} s")
        time.sleep(0.05)
