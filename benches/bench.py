"""Time the workloads under hopstack and its peers, and print a table for each version of ansible-core.

Each row gets a new lab. The engines take turns, and every run starts with a converged site and no connection.
OSA=PATH adds OpenStack-Ansible's connection plugin, from the source of the openstack.osa collection.
"""

import argparse
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from harness import CORES, Lab, venv

from .engines import BASELINES, CURRENT, ENGINES, OSA
from .rows import ROWS, Row
from .stage import complain, staged
from .table import Cell, table

PROBE = replace(ROWS["ping"], size=(1, 1))
DOES_NOT_RUN = "does not run"


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(ROWS)}; default: all")
    parser.add_argument("--engine", action="append", choices=ENGINES, help="repeatable; default: the workload's own")
    parser.add_argument("--core", action="append", choices=CORES, help="repeatable; default: 2.19 and 2.22")
    parser.add_argument("--rounds", type=int, default=3, help="timed runs of each engine (3)")
    args = parser.parse_args()
    if unknown := set(args.rows) - set(ROWS):
        parser.error(f"unknown workload: {', '.join(sorted(unknown))}")
    if (OSA or "osa" in (args.engine or ())) and not (OSA and Path(OSA, "plugins/connection/ssh.py").exists()):
        parser.error("OSA must name the directory of the openstack.osa collection")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    if os.geteuid():
        parser.error("the lab needs root")
    return args


def chosen(row: Row, asked: list[str] | None) -> list[str]:
    wanted = asked or [*row.engines, *["osa"] * bool(OSA)]
    return [engine for engine in ENGINES if engine in wanted]


def broken_engines(lab: Lab, engines: set[str], core: str) -> set[str]:
    """Those that cannot even ping a container on this version. This also warms the others' files."""
    broken = set()
    with staged(lab, PROBE, core) as stage:
        for engine in sorted(engines):
            try:
                stage.measure(stage.job(engine))
            except AssertionError as error:
                complain(f"{core} probe {engine}", error)
                broken.add(engine)
    return broken


def verdict(engine: str, error: AssertionError) -> str:
    """What the cell says of a run that does not count."""
    first_line = str(error).splitlines()[0].rstrip(":")
    return DOES_NOT_RUN if engine == "mitogen" and first_line.startswith("exit status") else first_line


def time_row(lab: Lab, row: Row, cells: dict[str, Cell], core: str, rounds: int) -> None:
    with staged(lab, row, core) as stage:
        for turn in range(rounds):
            for engine, cell in reversed(cells.items()) if turn % 2 else cells.items():
                if cell.failure:
                    continue
                try:
                    cell.samples.append(stage.time(engine))
                    print(f"{core} {row.name} {engine}: {cell.samples[-1].wall:.2f} s", file=sys.stderr)
                except AssertionError as error:
                    complain(f"{core} {row.name} {engine}", error)
                    cell.failure = verdict(engine, error)


def has_failed(results: dict[str, dict[str, Cell]]) -> bool:
    """It is no failure that a peer does not run."""
    return any(
        cell.failure and (engine in CURRENT or cell.failure != DOES_NOT_RUN)
        for cells in results.values()
        for engine, cell in cells.items()
    )


def versions(core: str) -> str:
    code = "from importlib.metadata import version as v; print(f\"{v('ansible-core')}, Mitogen {v('mitogen')}\")"
    return subprocess.check_output([venv(core) / "bin/python", "-c", code], text=True).strip()


def time_core(lab: Lab, rows: list[Row], core: str, args: argparse.Namespace) -> dict[str, dict[str, Cell]]:
    engines = {row: chosen(row, args.engine) for row in rows if core in row.cores}
    broken = broken_engines(lab, set().union(*engines.values()), core) if engines else set()
    results = {}
    for row, names in engines.items():
        results[row.title] = {name: Cell(failure=DOES_NOT_RUN if name in broken else "") for name in names}
        time_row(lab, row, results[row.title], core, args.rounds)
    return results


def main() -> int:
    args = options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    lab, failed = Lab(f"{Lab().name}-bench"), False
    rows = [ROWS[name] for name in args.rows or ROWS]
    try:
        for core in args.core or ["2.19", "2.22"]:
            results = time_core(lab, rows, core, args)
            print(f"\n## ansible-core {versions(core)}\n")
            print(f"Medians of {args.rounds} on {os.cpu_count()} cores. CPU time and peak memory are the controller's.")
            print("The last columns say how many times as fast an engine is, by wall time.\n")
            print(table(results, BASELINES), flush=True)
            for row in rows:
                if core not in row.cores:
                    print(f"\n{row.title} runs on ansible-core {', '.join(row.cores)} only.", flush=True)
            failed |= has_failed(results)
    finally:
        lab.down()
    return failed


if __name__ == "__main__":
    sys.exit(main())
