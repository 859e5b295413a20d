"""What the tests of faults share: finding a task's processes in the lab, and breaking things there."""

import glob
import json
import os
import re
import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .lab import Lab
from .paths import ROOT
from .player import Run
from .waiting import wait_for

FILES = ROOT / "tests/faults"
# Results show as they come, and `direct` is an action.
ENV = {"PYTHONUNBUFFERED": 1, "ANSIBLE_ACTION_PLUGINS": FILES / "action_plugins"}
# As `fallbacks`, this allows the calls that a fault cut short, and no fallback.
CUT_SHORT = "^$"
# For what is slow only on a busy machine.
EVENTUALLY = 90


def inventory(lab: Lab, **hosts: dict) -> str:
    """The lab's inventory, and the group `cast` of further hosts."""
    rows = [" ".join([name, *(f"{key}='{value}'" for key, value in own.items())]) for name, own in hosts.items()]
    return "\n".join([lab.inventory.read_text(), "[cast]", *rows, ""])


def container(name: str, **more: object) -> dict:
    return {"container_name": name, "physical_host": name.partition("-")[0], **more}


def during(run: Run, condition, seconds: float = EVENTUALLY):
    """`wait_for`, which gives up with the run's output if the run ends first."""

    def check():
        ended, value = run.poll() is not None, condition()
        assert value or not ended, run.output
        return value

    return wait_for(check, seconds)


def argv(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/cmdline").read_text().split("\0")


def sleepers(lab: Lab, seconds: int) -> list[int]:
    """A test knows a task by the seconds for which it sleeps."""
    return [pid for pid, line in lab.processes(f"sleep {seconds} ").items() if line.split()[0].endswith("sleep")]


def ancestors(pid: int) -> list[int]:
    parent = int(re.search(r"PPid:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
    return [parent, *ancestors(parent)] if parent > 1 else []


def agents(pid: int) -> list[int]:
    """Those above a process that a module started, from the outermost. The module is a fork of the last."""
    return [above for above in ancestors(pid) if "hopstack-agent" in argv(above)][:0:-1]


def sshd_session(pid: int) -> int:
    return next(above for above in ancestors(pid) if argv(above)[0].startswith("sshd"))


def broker(lab: Lab, run: Run) -> int | None:
    return min(lab.processes(f"hopstack-broker {run.dir}/"), default=None)


def failures(output: str) -> list[tuple[str, dict]]:
    return [
        (host, json.loads(result)) for host, result in re.findall(r"^fatal: \[(.+?)\]: \w+! => (.*)\n", output, re.M)
    ]


def kill(pids: Iterable[int], number: int = signal.SIGKILL) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


@contextmanager
def frozen(pids: list[int]) -> Iterator[None]:
    kill(pids, signal.SIGSTOP)
    try:
        yield
    finally:
        kill(pids, signal.SIGCONT)


@contextmanager
def changed(lab: Lab, name: str, change: str, undo: str) -> Iterator[None]:
    try:
        lab.on(name, change)
        yield
    finally:
        lab.on(name, undo, check=False)


def partitioned(lab: Lab, address: str):
    table = f"partition{address.replace('.', '_')}"
    rules = f"""table ip {table} {{
        chain out {{ type filter hook output priority 0; ip daddr {address} drop; }}
        chain in {{ type filter hook input priority 0; ip saddr {address} drop; }}
    }}"""
    return changed(lab, "localhost", f"echo '{rules}' | nft -f -", f"nft delete table ip {table}")


@contextmanager
def unfinished_file(path: Path) -> Iterator[Path]:
    """A named pipe that holds a first part and does not end, so that its transfer stays under way."""
    os.mkfifo(path)
    with path.open("r+b", buffering=0) as pipe:
        pipe.write(bytes(32 << 10))
        yield path


def filled_files(pid: int) -> list[str]:
    """The regular files that a process has open and that are not empty. It may close some, or end, meanwhile."""
    found = []
    for link in glob.glob(f"/proc/{pid}/fd/*"):
        with suppress(OSError):
            if os.path.isfile(link) and os.path.getsize(link):
                found.append(os.readlink(link))
    return found


def partial_files(lab: Lab) -> list[str]:
    """The uploads that have begun and not ended: an agent's nameless files, and named ones in containers."""
    places = ("root", "root/.ansible/tmp/*")
    found = [str(path) for place in places for path in lab.files(f"hosts/*/lxc/*/delta/{place}/.hopstack-*")]
    held = [file for pid in lab.processes("hopstack-agent") for file in filled_files(pid)]
    return found + [file for file in held if file.endswith(" (deleted)")]
