"""The benchmark's rows: a playbook, the lab it runs on, and what a good run of it looks like."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from harness import CORES, Lab

from . import setups
from .engines import USUAL

WITH_STOCK = (*USUAL, "stock")
# Its `merge_configs` action reads a result's `invocation`, which 2.21 leaves out.
KOLLA_CORES = ("2.18", "2.19", "2.20")


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    playbook: str
    prepare: Callable[[Lab], AbstractContextManager[setups.Setup]] = setups.nothing
    # The hosts, and the containers on each. A row without hosts calls no module, and has nothing to converge.
    size: tuple[int, int] = (2, 3)
    forks: int = 10
    # How many tasks report a change on a converged site.
    changes: int = 0
    # Patterns of the reasons for which a call may leave the fast path.
    fallbacks: tuple[str, ...] = ()
    # Those that run unless others are asked for.
    engines: tuple[str, ...] = USUAL
    # The versions of ansible-core on which stock Ansible runs it.
    cores: tuple[str, ...] = CORES


_ROWS = (
    Row("cloud", "`cloud.yml`", "cloud/cloud.yml", setups.cloud, size=(2, 5), engines=WITH_STOCK),
    Row(
        "kolla",
        "kolla-ansible's `genconfig`",
        "site.yml",
        setups.kolla,
        size=(2, 0),
        engines=WITH_STOCK,
        cores=KOLLA_CORES,
    ),
    Row("debops", "DebOps roles", "debops/debops.yml", setups.debops, size=(2, 0), engines=WITH_STOCK),
    Row("hostvars", "`hostvars.yml`", "hostvars.yml", setups.nodes, size=(0, 0), engines=WITH_STOCK),
    Row("site", "`site.yml`", "site.yml"),
    Row("loop", "`loop.yml`", "loop.yml"),
    Row("fleet", "`fleet.yml`, 60 containers, 30 forks", "fleet.yml", size=(3, 20), forks=30),
    Row("transfer", "`transfer.yml`", "transfer.yml", setups.blob, changes=4),
    Row("uncompressed", "`transfer.yml`, SSH compression off", "transfer.yml", setups.uncompressed, changes=4),
    Row("ping", "`ping.yml`, cold", "ping.yml"),
    Row("latency", "`site.yml`, one container, 50 ms round trip", "site.yml", setups.latency),
    Row("roles", "`roles.yml`, large controller", "roles.yml", setups.ballast),
)
ROWS = {row.name: row for row in _ROWS}
