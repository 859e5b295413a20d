"""This process's client of the run's broker."""

from __future__ import annotations

import hashlib
import multiprocessing
import os
import shlex
import tempfile

import ansible
from ansible import constants as C

from hopstack import _core, _process
from hopstack._agent.store import NOWHERE

_clients: dict[int, _core.Client] = {}


def controller() -> int:
    """The process of `ansible-playbook`, also in a worker that it has left behind."""
    parent = multiprocessing.parent_process()
    return parent.pid if parent and parent.pid else os.getpid()


def directory() -> str:
    """Every process of a run arrives at the same name. Ansible's own directory may be too long for a socket."""
    run = hashlib.sha256(os.fsencode(C.DEFAULT_LOCAL_TMP)).hexdigest()[:16]
    return os.path.join(tempfile.gettempdir(), f"hopstack-broker-{run}")


def helper() -> list[str]:
    return _process.command("helper", directory())


def client() -> _core.Client:
    """A worker keeps its client. The main process does not, since its forks would inherit the socket."""
    pid = os.getpid()
    if pid in _clients:
        return _clients[pid]
    exit_if_orphaned()
    arguments = (str(controller()), shlex.join(helper()), os.path.dirname(ansible.__path__[0]), NOWHERE)
    new = _core.Client(directory(), [*_process.command("broker", directory()), *arguments])
    if pid != controller():
        _clients[pid] = new
    return new


def exit_if_orphaned() -> None:
    if controller() not in (os.getpid(), os.getppid()):
        os._exit(1)
