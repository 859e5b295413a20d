"""A row on its lab, which is converged before a run when it has to be."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from harness import WORK, Lab

from . import engines
from .measure import Job, Sample, measure
from .rows import Row
from .setups import Setup


@dataclass
class Stage:
    lab: Lab
    row: Row
    core: str
    setup: Setup
    # The inventories that have a warm fact cache, and under which the site would not change.
    converged: set[Path] = field(default_factory=set)

    def job(self, engine: str, inventory: Path | None = None) -> Job:
        inventory = inventory or engines.inventory(self.lab, engine)
        mode, needs = engines.launch(self.lab, engine)
        env = {
            "ANSIBLE_FORKS": str(self.row.forks),
            "ANSIBLE_CACHE_PLUGIN_CONNECTION": str(self.lab.dir / "facts" / inventory.stem),
            "INVENTORY": str(inventory),
            **self.setup.env,
            **needs,
        }
        if "PYTHONPATH" in needs and "PYTHONPATH" in self.setup.env:
            env["PYTHONPATH"] += f":{self.setup.env['PYTHONPATH']}"
        return Job(self.setup.directory / self.row.playbook, self.setup.args, mode, self.core, env)

    def measure(self, job: Job) -> Sample:
        return measure(self.lab, job, self.row.fallbacks, modules=bool(self.row.size[0]))

    def converge(self, engine: str) -> None:
        """hopstack does it, with the engine's inventory. A failure ends the program, and is not that engine's fault."""
        inventory = engines.inventory(self.lab, engine)
        if inventory in self.converged or not self.row.size[0]:
            return
        try:
            sample = self.measure(self.job("hopstack", inventory))
        except AssertionError as error:
            complain(f"{self.core} converging {self.row.name}", error)
            sys.exit(1)
        print(f"{self.core} {self.row.name} converged: {sample.wall:.2f} s", file=sys.stderr)
        # A template that holds `ansible_host` renders differently with Mitogen's inventory.
        if sample.changed != self.row.changes:
            self.converged.clear()
        self.converged.add(inventory)

    def time(self, engine: str) -> Sample:
        """Raises AssertionError if the run does not count."""
        self.converge(engine)
        try:
            sample = self.measure(self.job(engine))
            assert sample.changed == self.row.changes, f"{sample.changed} changes, not {self.row.changes}"
        except AssertionError:
            self.converged.clear()
            raise
        return sample


@contextmanager
def staged(lab: Lab, row: Row, core: str) -> Iterator[Stage]:
    """On a new lab, which the caller takes down."""
    lab.up(*row.size)
    with row.prepare(lab) as setup:
        yield Stage(lab, row, core, setup)


def complain(what: str, error: AssertionError) -> None:
    """Print the error, and keep all of it in a file."""
    log = WORK / "bench" / f"{what.replace(' ', '-')}.log"
    log.parent.mkdir(exist_ok=True)
    log.write_text(str(error))
    print(f"{what}: {str(error).splitlines()[0]} (see {log})", file=sys.stderr)
