"""The benchmark's rows: a playbook, the lab it runs on, and what it needs there."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, Lab, wait_for

PLAYBOOKS = Path(__file__).resolve().parent / "workloads"


@contextmanager
def nothing(lab: Lab) -> Iterator[list[str]]:
    yield []


@contextmanager
def blob(lab: Lab) -> Iterator[list[str]]:
    path = lab.dir / "blob"
    path.write_bytes(os.urandom(256 << 20))
    yield ["-e", f"blob={path}"]


@contextmanager
def uncompressed(lab: Lab) -> Iterator[list[str]]:
    """Mitogen and OpenStack-Ansible each turn SSH's compression on, which is slow on random bytes."""
    ssh_args = "-o ControlMaster=auto -o ControlPersist=300 -o UserKnownHostsFile=/dev/null"
    with blob(lab) as args:
        yield [*args, "-e", json.dumps({"mitogen_ssh_compression": False, "ansible_ssh_args": ssh_args})]


@contextmanager
def ballast(lab: Lab) -> Iterator[list[str]]:
    """Mostly long strings: the same bulk in small values would take longer to load than the play takes to run."""
    endpoints = {f"endpoint_{n}": {"port": 5000 + n, "ca_bundle": os.urandom(20_000).hex()} for n in range(20)}
    path = lab.dir / "ballast.json"
    path.write_text(json.dumps({f"catalog_{n}": endpoints for n in range(200)}))
    yield ["-e", f"@{path}"]


@contextmanager
def latency(lab: Lab) -> Iterator[list[str]]:
    """Put the hosts 50 ms away, and keep to one container."""
    for inventory in lab.dir.glob("inventory*.ini"):
        inventory.write_text(inventory.read_text().replace("10.213.0.", "127.0.1."))
    delay = subprocess.Popen(lab.argv("run", sys.executable, ROOT / "tests/lab/delay", 50))
    try:
        wait_for(lambda: "127.0.1.12:22" in lab.on("localhost", "ss -Hltn"), 30)
        yield ["--limit", "infra1-svc1"]
    finally:
        delay.kill()
        delay.wait()


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    playbook: str
    prepare: Callable[[Lab], AbstractContextManager[list[str]]] = nothing
    size: tuple[int, int] = (2, 3)
    forks: int = 10
    # How many tasks report a change on a converged site.
    changes: int = 0


_ROWS = (
    Row("site", "`site.yml`", "site.yml"),
    Row("loop", "`loop.yml`", "loop.yml"),
    Row("fleet", "`fleet.yml`, 60 containers, 30 forks", "fleet.yml", size=(3, 20), forks=30),
    Row("transfer", "`transfer.yml`", "transfer.yml", blob, changes=4),
    Row("uncompressed", "`transfer.yml`, SSH compression off", "transfer.yml", uncompressed, changes=4),
    Row("ping", "`ping.yml`, cold", "ping.yml"),
    Row("latency", "`site.yml`, one container, 50 ms round trip", "site.yml", latency),
    Row("roles", "`roles.yml`, large controller", "roles.yml", ballast),
)
ROWS = {row.name: row for row in _ROWS}
