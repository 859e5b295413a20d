"""This process's client of the run's broker."""

from __future__ import annotations

import functools
import hashlib
import multiprocessing
import os
import shlex
import tempfile

import ansible
from ansible import constants as C
from ansible.utils.display import Display

from hopstack import _core, _process
from hopstack._agent.runner.store import NOWHERE

from . import settings

# A socket's path has at most 103 bytes on macOS. Ours takes 33 more, and one of `ssh` up to 26 beyond that.
MAX_BASE = 44

_clients: dict[int, _core.Client] = {}


def controller() -> int:
    """The process of `ansible-playbook`, also in a worker that it has left behind."""
    parent = multiprocessing.parent_process()
    return parent.pid if parent and parent.pid else os.getpid()


def directory() -> str:
    """Every process of a run arrives at the same name. Ansible's own directory may be too long for a socket."""
    run = hashlib.sha256(os.fsencode(C.DEFAULT_LOCAL_TMP)).hexdigest()[:16]
    base = tempfile.gettempdir()
    return os.path.join(base if len(os.fsencode(base)) <= MAX_BASE else "/tmp", f"hopstack-broker-{run}")


def helper() -> list[str]:
    return _process.command("helper", directory())


def client() -> _core.Client:
    """A worker keeps its client. The main process does not, since its forks would inherit the socket."""
    pid = os.getpid()
    if pid in _clients:
        return _clients[pid]
    exit_if_orphaned()
    arguments = (str(controller()), shlex.join(helper()), os.path.dirname(ansible.__path__[0]), NOWHERE, log_path())
    new = _core.Client(directory(), [*_process.command("broker", directory()), *arguments])
    if pid != controller():
        _clients[pid] = new
    return new


@functools.cache
def log_path() -> str:
    path = settings.file("broker_log")
    try:
        if path:
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600))
    except OSError as error:
        Display().warning(f"hopstack cannot write the broker_log {path}: {error.strerror}")
    return path or ""


def exit_if_orphaned() -> None:
    if controller() not in (os.getpid(), os.getppid()):
        os._exit(1)
