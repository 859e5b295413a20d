"""Temporary directories. Each is locked while its agent lives, so another agent can tell that it was abandoned."""

from __future__ import annotations

import contextlib
import fcntl
import os

from .loop import Loop

SUFFIX = ".hopstack"
SYSTEM_DIRECTORIES = ("/tmp", "/var/tmp", "/dev/shm")


def remove_tree(path: str) -> None:
    try:
        os.rmdir(path)
    except FileNotFoundError:
        pass
    except OSError:
        import shutil

        shutil.rmtree(path, ignore_errors=True)


class Scratch:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._locks: dict[str, int] = {}
        self._swept: set[str] = set()
        for base in (*SYSTEM_DIRECTORIES, os.path.expanduser("~/.ansible/tmp")):
            self._sweep(base)

    def make(self, path: str) -> None:
        base = os.path.dirname(path)
        self._sweep(base)
        umask = os.umask(0o077)
        try:
            # A sweep by another agent can come between mkdir and the lock.
            while path not in self._locks:
                os.makedirs(path)
                with contextlib.suppress(FileNotFoundError):
                    self._lock(path)
        finally:
            os.umask(umask)

    def make_private(self) -> str:
        """A directory for the agent's own use, in the first system directory that takes it."""
        for base in SYSTEM_DIRECTORIES:
            path = f"{os.path.realpath(base)}/hopstack-{os.urandom(8).hex()}{SUFFIX}"
            if os.path.isdir(base):
                with contextlib.suppress(OSError):
                    self.make(path)
                    return path
        raise OSError(0, "none of " + ", ".join(SYSTEM_DIRECTORIES) + " is writable")

    def remove(self, path: str) -> None:
        remove_tree(path)
        if path in self._locks:
            os.close(self._locks.pop(path))

    def remove_all(self) -> list[str]:
        paths = list(self._locks)
        for path in paths:
            self.remove(path)
        return paths

    def _lock(self, path: str) -> None:
        fd = self._loop.own(os.open(path, os.O_RDONLY))
        # Where directories cannot be locked, as on NFS, they cannot be swept either.
        with contextlib.suppress(OSError):
            fcntl.flock(fd, fcntl.LOCK_EX)
        if os.path.isdir(path):
            self._locks[path] = fd
        else:
            os.close(fd)

    def _sweep(self, base: str) -> None:
        if base in self._swept:
            return
        self._swept.add(base)
        with contextlib.suppress(OSError):
            for name in os.listdir(base):
                if name.endswith(SUFFIX) and name.startswith(("hopstack-", "ansible-tmp-")):
                    with contextlib.suppress(OSError):
                        self._remove_if_abandoned(f"{base}/{name}")

    @staticmethod
    def _remove_if_abandoned(path: str) -> None:
        fd = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            if os.fstat(fd).st_uid == os.geteuid():
                fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                remove_tree(path)
        finally:
            os.close(fd)
