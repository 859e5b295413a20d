"""What code can change in its process, and a fork inherits."""

from __future__ import annotations

import locale
import os
import resource
import signal
import socket
import sys
import threading
import time

_LIMITS = [value for name, value in vars(resource).items() if name.startswith("RLIMIT_")]


def _directory() -> str | None:
    try:
        return os.getcwd()
    except OSError:
        return None


def _umask() -> int:
    """It can only be read by setting it. A file that another thread makes meanwhile is private."""
    mask = os.umask(0o077)
    os.umask(mask)
    return mask


def brief() -> tuple[object, ...]:
    """Cheap enough for each job, and safe beside other threads."""
    return dict(os.environ._data), _directory(), time.tzname  # type: ignore[attr-defined]


def full() -> tuple[object, ...]:
    return (
        *brief(),
        _umask(),
        locale.setlocale(locale.LC_ALL),
        list(map(resource.getrlimit, _LIMITS)),
        list(map(signal.getsignal, signal.valid_signals())),
        socket.getdefaulttimeout(),
        sys.getrecursionlimit(),
        threading.active_count(),
    )
