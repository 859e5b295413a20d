"""A cache that the processes of one run fill together, so that work is done once and not once a worker."""

from __future__ import annotations

import fcntl
import functools
import hashlib
import os
import struct
import tempfile
from collections.abc import Callable

_HEADER = struct.Struct("16sI")
MAX_SIZE = 32 * 1024 * 1024


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()[:16]


class SharedCache:
    """Records in a file that has no name, and on Linux no disk: a template may come from a vault."""

    def __init__(self) -> None:
        in_memory = hasattr(os, "memfd_create")
        self._file = open(os.memfd_create("hopstack"), "rb") if in_memory else tempfile.TemporaryFile()  # noqa: SIM115
        self._fd = self._file.fileno()
        fcntl.fcntl(self._fd, fcntl.F_SETFL, os.O_APPEND)
        self._index: dict[bytes, tuple[int, int]] = {}
        self._end = 0

    def __del__(self) -> None:
        self._file.close()

    def get(self, key: bytes, compute: Callable[[], bytes]) -> bytes:
        digest = _digest(key)
        if digest not in self._index:
            # Workers start a task together. One computes, and the others wait for it here.
            position = int.from_bytes(digest[:4], "big")
            fcntl.lockf(self._fd, fcntl.LOCK_EX, 1, position)
            try:
                self.catch_up()
                if digest not in self._index:
                    value = compute()
                    self.add(key, value)
                    return value
            finally:
                fcntl.lockf(self._fd, fcntl.LOCK_UN, 1, position)
        return os.pread(self._fd, *self._index[digest])

    def find(self, key: bytes) -> bytes | None:
        """With `add`, for a value that no one should wait for."""
        digest = _digest(key)
        if digest not in self._index:
            self.catch_up()
        return os.pread(self._fd, *self._index[digest]) if digest in self._index else None

    def add(self, key: bytes, value: bytes) -> None:
        if self._end < MAX_SIZE:
            os.write(self._fd, _HEADER.pack(_digest(key), len(value)) + value)

    def catch_up(self) -> None:
        size = os.fstat(self._fd).st_size
        while (start := self._end + _HEADER.size) <= size:
            digest, length = _HEADER.unpack(os.pread(self._fd, _HEADER.size, start - _HEADER.size))
            if start + length > size:
                return
            self._index[digest] = length, start
            self._end = start + length


_of_run = functools.cache(lambda _user: SharedCache())


def cache_for(user: str) -> SharedCache:
    """For a play. It has what earlier plays have added, since its keys hold all that its values depend on."""
    cache = _of_run(user)
    cache.catch_up()
    return cache
