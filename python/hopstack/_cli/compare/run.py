"""Starts one run, and gathers what it sends and what it cost."""

from __future__ import annotations

import contextlib
import json
import os
import resource
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path

from ansible import constants as C

from hopstack import _core
from hopstack._compat import secrets
from hopstack._connection import call_log, settings
from hopstack._protocol import Call

from .channel import Answered, Asking, Finished, Orders, Recorded, Registered, Started
from .progress import Progress
from .records import Record

# Seconds that the broker and the `ssh` masters get to end. What a local task has left running is not waited for longer.
LINGER = 3
# Nothing is imported from the user's directory.
CHILD = f"import sys; sys.path[:] = filter(None, sys.path); from {__package__}.child import main; main()"


@dataclass
class Run:
    records: list[Record] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    # The end of Ansible's standard error.
    last_words: str = ""
    # Those that have not come to their recap.
    unfinished_playbooks: int = 0
    exit_status: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0


class Runner:
    def __init__(self, arguments: list[str], progress: Progress) -> None:
        # From 2.19 on, `ssh` runs this very program to be given a password.
        near = (os.path.dirname(sys.argv[0]), sysconfig.get_path("scripts"), *os.get_exec_path())
        self._argv = [shutil.which("ansible-playbook", path=os.pathsep.join(near)) or "ansible-playbook", *arguments]
        self._progress = progress
        self._answers: dict[str, object] = {}
        self._terminal = os.dup(0), os.dup(2)
        for descriptor in self._terminal:
            os.set_inheritable(descriptor, True)
        # One for all runs, so that filters such as `union` give their members in one order.
        self._environment = {"PYTHONHASHSEED": str(int.from_bytes(os.urandom(3), "big")), **os.environ}
        _core.adopt_orphans()

    def run(self, strategy: str | None, playbooks: int) -> Run:
        """With hopstack if there is a `strategy`."""
        run, cpu = Run(unfinished_playbooks=playbooks), _cpu_of_children()
        errors: deque[bytes] = deque(maxlen=30)
        with tempfile.NamedTemporaryFile(dir=C.DEFAULT_LOCAL_TMP) as log, _own_logins() as directory:
            orders = Orders(self._argv, strategy, log.name, self._answers, self._terminal)
            self._play(run, orders, self._environment | {"ANSIBLE_SSH_CONTROL_PATH_DIR": directory}, errors)
            run.calls = call_log.read(log.name)
        for record in run.records:
            record["result"] = _portable(record["result"])
        _reap()
        run.cpu_seconds = _cpu_of_children() - cpu
        # A copy, since a process that a task has left running may still be writing.
        lines = (line.decode(errors="replace").rstrip() for line in errors.copy())
        run.last_words = "\n".join(map(_core.printable, lines)).strip()
        return run

    def _play(self, run: Run, orders: Orders, environment: dict[str, str], errors: deque[bytes]) -> None:
        ours, theirs = socket.socketpair()
        theirs.set_inheritable(True)
        start = time.monotonic()
        with theirs:
            # A password's file may be a descriptor that the user's shell has opened.
            child = subprocess.Popen(
                [sys.executable, "-c", CHILD, str(theirs.fileno())],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                close_fds=False,
            )
        reader = threading.Thread(target=errors.extend, args=[child.stderr], daemon=True)
        reader.start()
        with Connection(ours.detach()) as channel, contextlib.suppress(EOFError, ConnectionError):
            try:
                channel.send(orders)
                # A worker that Ansible has left behind keeps the channel open.
                while child.poll() is None or channel.poll():
                    if channel.poll(0.1):
                        self._receive(run, channel.recv())
                    self._progress.tick(len(run.records))
            except (KeyboardInterrupt, SystemExit):
                child.terminate()
                child.wait()
                raise
        run.exit_status = child.wait()
        run.seconds += time.monotonic() - start
        reader.join(1)

    def _receive(self, run: Run, message: object) -> None:
        match message:
            case Recorded(record):
                run.records.append(record)
            case Registered(new):
                # `stdout_lines` has each line of a secret by itself.
                secrets.register(part for secret in new for part in (secret, *secret.splitlines()))
            case Started(task):
                self._progress.resume(secrets.masked(task))
            case Asking():
                self._progress.pause()
            case Answered(question, answer, seconds):
                self._answers[question] = answer
                run.seconds -= seconds
                self._progress.resume("")
            case Finished():
                run.unfinished_playbooks -= 1


def _portable(result: str) -> str:
    """Python's JSON, with text in place of what the core would round or refuse, such as a key's modulus or `NaN`.

    Ansible's internal keys are dropped. Among them are a delegate's variables, with its passwords.
    """
    values = json.loads(
        result,
        parse_int=lambda digits: digits if digits[18:] else int(digits),
        parse_constant=str,
        object_hook=lambda fields: {key: value for key, value in fields.items() if not key.startswith("_ansible_")},
    )
    return json.dumps(values)


@contextlib.contextmanager
def _own_logins() -> Iterator[str]:
    """A directory for the run's `ssh` masters. So it logs in anew, as hopstack does, and leaves no connection open."""
    usual = Path(settings.value("control_path_dir")).expanduser()
    usual.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="", dir=usual, ignore_cleanup_errors=True) as directory:
        try:
            yield directory
        finally:
            for master in Path(directory).iterdir():
                command = [settings.value("ssh_executable"), "-F", os.devnull, "-S", master, "-O", "exit", "master"]
                subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)


def _reap() -> None:
    """A process's CPU time counts once its parent has waited for it."""
    deadline = time.monotonic() + LINGER
    with contextlib.suppress(ChildProcessError):
        while time.monotonic() < deadline:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                time.sleep(0.01)


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
