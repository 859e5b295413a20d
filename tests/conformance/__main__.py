"""Run ansible-core's integration targets under stock ssh and under hopstack, and compare.

Output, verdicts and call logs are kept in .work/conformance/VERSION/ENGINE. A pass under stock is not run again.
"""

import argparse
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

from harness import CORES, Lab
from harness.paths import USUAL_CORES

from . import report, sdist
from .targets import MORE, TARGETS
from .trial import ENGINES, Trial


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="conformance", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="default: TARGETS of targets.py")
    parser.add_argument("--all", action="store_true", help="also the targets in MORE")
    parser.add_argument("--core", action="append", choices=CORES, help=f"repeatable; default: {', '.join(USUAL_CORES)}")
    parser.add_argument("--engine", action="append", choices=ENGINES, help="repeatable; default: hopstack")
    parser.add_argument("--jobs", type=int, default=2, help="hosts at work at once (2)")
    parser.add_argument("--timeout", type=float, default=900, help="seconds for one target (900)")
    parser.add_argument("--fresh", action="store_true", help="run stock again too")
    parser.add_argument("--resume", action="store_true", help="keep the passes of every engine")
    parser.add_argument("--quick", action="store_true", help="run stock only on the targets that hopstack fails")
    args = parser.parse_args()
    if unknown := set(args.targets) - {*TARGETS, *MORE}:
        parser.error(f"not in targets.py: {', '.join(sorted(unknown))}")
    if os.geteuid():
        parser.error("the lab needs root")
    return args


def run_all(trials: list[Trial], jobs: int, timeout: float) -> None:
    labs = [Lab(f"{Lab().name}-conformance{number}") for number in range(jobs)]
    idle: SimpleQueue[Lab] = SimpleQueue()
    for lab in labs:
        idle.put(lab)

    def run(trial: Trial) -> None:
        lab = idle.get()
        try:
            seconds = trial.run(lab, timeout)
        finally:
            idle.put(lab)
        print(f"{trial.core} {trial.engine} {trial.target}: {trial.verdict} in {seconds:.0f} s", file=sys.stderr)

    with ThreadPoolExecutor(jobs) as pool:
        try:
            list(pool.map(run, trials))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            for lab in labs:
                lab.down()


def main() -> int:
    args = options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    engines = list(dict.fromkeys(["stock", *(args.engine or ["hopstack"])]))
    complaints: list[str] = []
    for core in args.core or USUAL_CORES:
        directory = sdist.fetch(core)
        rows = [
            [Trial(core, directory, target, engine) for engine in engines]
            for target in args.targets or TARGETS + MORE * args.all
            if (directory / "test/integration/targets" / target).is_dir()
        ]
        kept = [] if args.fresh else engines if args.resume else ["stock"]
        due = [trial for row in rows for trial in row if trial.engine not in kept or trial.verdict != "pass"]
        for trial in due:
            trial.forget()
        run_all([trial for trial in due if trial.engine != "stock"], args.jobs, args.timeout)
        failed = {row[0].target for row in rows if any(trial.verdict != "pass" for trial in row[1:])}
        stock = [trial for trial in due if trial.engine == "stock" and (trial.target in failed or not args.quick)]
        run_all(stock, args.jobs, args.timeout)
        if rows:
            print(f"\n## ansible-core {directory.name}\n\n{report.table(rows)}\n", flush=True)
        complaints += report.complaints(rows)
    for complaint in complaints:
        print(complaint, file=sys.stderr)
    return bool(complaints)


if __name__ == "__main__":
    sys.exit(main())
