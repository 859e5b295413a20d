"""Time the workloads under hopstack and its peers, and print a table for each version of ansible-core.

Each row gets a new lab. The engines take turns, and every run starts with a converged site and no connection.
OSA=PATH adds OpenStack-Ansible's connection plugin, from the source of the openstack.osa collection.
"""

import argparse
import os
import signal
import subprocess
import sys
from pathlib import Path

from harness import CORES, WORK, Lab, venv

from .measure import Sample, measure
from .rows import PLAYBOOKS, ROWS, Row
from .table import Cell, table

OSA = os.environ.get("OSA")
USUAL = ["hopstack", "transport", "mitogen"]
ENGINES = (*USUAL, "system", "osa")


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(ROWS)}; default: all")
    parser.add_argument("--engine", action="append", choices=ENGINES, help=f"repeatable; default: {', '.join(USUAL)}")
    parser.add_argument("--core", action="append", choices=CORES, help="repeatable; default: 2.19 and 2.21")
    parser.add_argument("--rounds", type=int, default=3, help="timed runs of each engine (3)")
    args = parser.parse_args()
    args.engine = args.engine or USUAL + ["osa"] * bool(OSA)
    if unknown := set(args.rows) - set(ROWS):
        parser.error(f"unknown workload: {', '.join(sorted(unknown))}")
    if "osa" in args.engine and not (OSA and Path(OSA, "plugins/connection/ssh.py").exists()):
        parser.error("OSA must name the directory of the openstack.osa collection")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    if os.geteuid():
        parser.error("the lab needs root")
    return args


def settings(lab: Lab, engine: str, forks: int) -> dict[str, str]:
    inventory = "inventory-mitogen.ini" if engine == "mitogen" else "inventory.ini"
    env = {"ANSIBLE_FORKS": str(forks), "INVENTORY": str(lab.dir / inventory)}
    if engine == "osa" and OSA:
        link = lab.dir / "collections/ansible_collections/openstack/osa"
        if not link.exists():
            link.parent.mkdir(parents=True)
            link.symlink_to(Path(OSA).resolve())
        env["ANSIBLE_COLLECTIONS_PATH"] = str(lab.dir / "collections")
    return env


def complain(what: str, error: AssertionError) -> None:
    """Print the error, and keep all of it in a file."""
    log = WORK / "bench" / f"{what.replace(' ', '-')}.log"
    log.parent.mkdir(exist_ok=True)
    log.write_text(str(error))
    print(f"{what}: {str(error).splitlines()[0]} (see {log})", file=sys.stderr)


def broken_engines(lab: Lab, engines: list[str], core: str) -> list[str]:
    """Those that cannot even ping a container on this version. This also warms the others' files."""
    lab.up(1, 1)
    broken = []
    for engine in engines:
        try:
            measure(lab, PLAYBOOKS / "ping.yml", [], engine, core, settings(lab, engine, 2))
        except AssertionError as error:
            complain(f"{core} probe {engine}", error)
            broken.append(engine)
    return broken


def converge(lab: Lab, playbook: Path, args: list[str], core: str, env: dict[str, str]) -> None:
    """A failure ends the benchmark. It is not the fault of the engine whose turn it is."""
    try:
        measure(lab, playbook, args, "hopstack", core, env)
    except AssertionError as error:
        complain(f"{core} converging {playbook.stem}", error)
        sys.exit(1)


def time_row(lab: Lab, row: Row, engines: list[str], core: str, rounds: int) -> dict[str, Cell]:
    lab.up(*row.size)
    cells = {engine: Cell() for engine in engines}
    converged_for = None
    with row.prepare(lab) as args:

        def run(engine: str) -> Sample:
            nonlocal converged_for
            env = settings(lab, engine, row.forks)
            # The template holds `ansible_host`, which differs in Mitogen's inventory.
            if converged_for != env["INVENTORY"]:
                converge(lab, PLAYBOOKS / row.playbook, args, core, env)
            converged_for = None
            sample = measure(lab, PLAYBOOKS / row.playbook, args, engine, core, env)
            assert sample.changed == row.changes, f"{sample.changed} tasks made a change, and not {row.changes}"
            converged_for = env["INVENTORY"]
            return sample

        for turn in range(rounds):
            for engine in reversed(engines) if turn % 2 else engines:
                if cells[engine].failure:
                    continue
                try:
                    cells[engine].samples.append(run(engine))
                    print(f"{core} {row.name} {engine}: {cells[engine].samples[-1].wall:.2f} s", file=sys.stderr)
                except AssertionError as error:
                    complain(f"{core} {row.name} {engine}", error)
                    cells[engine].failure = "fell back" if str(error).startswith("fell back") else "failed"
    return cells


def versions(core: str) -> str:
    code = "from importlib.metadata import version as v; print(f\"{v('ansible-core')}, Mitogen {v('mitogen')}\")"
    return subprocess.check_output([venv(core) / "bin/python", "-c", code], text=True).strip()


def main() -> int:
    args = options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    lab, failed = Lab(f"{Lab().name}-bench"), False
    try:
        for core in args.core or ["2.19", "2.21"]:
            broken = broken_engines(lab, args.engine, core)
            engines = [engine for engine in args.engine if engine not in broken]
            rows = [ROWS[name] for name in args.rows or ROWS if engines]
            results = {row.title: time_row(lab, row, engines, core, args.rounds) for row in rows}
            print(f"\n## ansible-core {versions(core)}\n")
            print(f"Wall seconds (CPU seconds of the whole machine), median of {args.rounds}, {os.cpu_count()} cores.")
            print(*(f"{engine} does not run on this version.\n" for engine in broken), sep="")
            print(table(results, engines), flush=True)
            failed |= bool({"hopstack", "system", "transport"} & set(broken))
            failed |= any(cell.failure for cells in results.values() for cell in cells.values())
    finally:
        lab.down()
    return failed


if __name__ == "__main__":
    sys.exit(main())
