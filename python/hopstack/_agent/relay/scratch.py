"""Temporary directories. Each is named for its agent's machine and token, which show when it is abandoned."""

from __future__ import annotations

import contextlib
import os
import stat

from . import identity
from .mounts import Mounts

SUFFIX = ".hopstack"
SYSTEM_DIRECTORIES = ("/tmp", "/var/tmp", "/dev/shm")


def suffix(machine: str, token: str) -> str:
    return f".{machine}-{token}{SUFFIX}"


def remove_tree(path: str) -> None:
    try:
        os.rmdir(path)
    except FileNotFoundError:
        pass
    except OSError:
        import shutil

        shutil.rmtree(path, ignore_errors=True)


def _make(path: str) -> None:
    """With its parents, and all for the owner alone."""
    try:
        os.mkdir(path, 0o700)
    except FileNotFoundError:
        with contextlib.suppress(FileExistsError):
            _make(os.path.dirname(path))
        os.mkdir(path, 0o700)


class Scratch:
    def __init__(self, mounts: Mounts) -> None:
        self._mounts = mounts
        self._machine = identity.machine()
        self.paths: set[str] = set()
        self._swept: set[str] = set()
        for base in filter(mounts.is_quick, (*SYSTEM_DIRECTORIES, os.path.expanduser("~/.ansible/tmp"))):
            self._sweep(base)

    def make(self, path: str) -> None:
        self._sweep(os.path.dirname(path))
        if path not in self.paths:
            _make(path)
            # It was named for an agent that this one has replaced since. The sticky bit keeps it from being swept.
            if identity.token() not in path:
                os.chmod(path, stat.S_ISVTX | 0o700)
            self.paths.add(path)

    def make_private(self) -> str:
        """A directory for the agent's own use, in the first system directory that takes it."""
        for base in filter(self._mounts.is_quick, SYSTEM_DIRECTORIES):
            path = f"{os.path.realpath(base)}/hopstack-{os.urandom(4).hex()}{suffix(self._machine, identity.token())}"
            if os.path.isdir(base):
                with contextlib.suppress(OSError):
                    self.make(path)
                    return path
        raise OSError(0, "none of " + ", ".join(SYSTEM_DIRECTORIES) + " is writable")

    def remove(self, path: str) -> None:
        remove_tree(path)
        self.paths.discard(path)

    def _sweep(self, base: str) -> None:
        """Only this machine's processes can be seen, so the directories of another that shares `base` are left."""
        if base in self._swept:
            return
        self._swept.add(base)
        with contextlib.suppress(OSError):
            tokens = {}
            for name in os.listdir(base):
                machine, _, token = name[: -len(SUFFIX)].rpartition(".")[2].partition("-")
                if (
                    name.endswith(SUFFIX)
                    and name.startswith(("hopstack-", "ansible-tmp-"))
                    and machine == self._machine
                ):
                    tokens[f"{base}/{name}"] = token
            running = identity.is_running({identity.token(), *tokens.values()}) if tokens else set()
            # Without a working /proc, every directory would look abandoned.
            if identity.token() not in running:
                return
            for path, token in tokens.items():
                with contextlib.suppress(OSError):
                    status = os.lstat(path)
                    if token not in running and status.st_uid == os.geteuid() and not status.st_mode & stat.S_ISVTX:
                        remove_tree(path)
