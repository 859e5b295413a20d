"""Run `hopstack compare --apply` on other people's playbooks, each on a new lab that is converged first.

Options after `--` go to the command. It fails unless the command succeeds on each workload.
"""

import argparse
import os
import signal
import subprocess
import sys

from harness import CORES, Lab, Player

from .engines import ENGINES
from .measure import Job
from .rows import ROWS
from .stage import staged

# hopstack does not take the place of the lab's own plugin for containers, so `cloud` needs `--engine osa`.
USUAL = ["kolla", "debops"]
COMMAND = "hopstack compare --apply"


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench-compare", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(ROWS)}; default: {' '.join(USUAL)}")
    parser.add_argument("--core", choices=CORES, default="2.19", help="(2.19)")
    parser.add_argument("--engine", choices=ENGINES, default="stock", help="whose settings the command gets (stock)")
    parser.add_argument("--command", default=COMMAND, help=f"what gets ansible-playbook's arguments ({COMMAND})")
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    args = parser.parse_args(words[:end], argparse.Namespace(rest=words[end + 1 :]))
    args.rows = args.rows or USUAL
    for name in args.rows:
        if name not in ROWS:
            parser.error(f"unknown workload: {name}")
        if args.core not in ROWS[name].cores:
            parser.error(f"{name} runs on ansible-core {', '.join(ROWS[name].cores)} only")
    if os.geteuid():
        parser.error("the lab needs root")
    return args


def run(lab: Lab, job: Job, command: str, rest: list[str]) -> int:
    """On this terminal."""
    options = {"mode": job.mode, "core": job.core, "env": {**job.env, "PLAY_COMMAND": command}}
    argv, settings, directory = Player(lab).command(job.playbook, *job.args, *rest, **options)
    return subprocess.call(argv, env=settings, cwd=directory)


def main() -> int:
    args = options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    lab, statuses = Lab(f"{Lab().name}-compare"), {}
    try:
        for name in args.rows:
            with staged(lab, ROWS[name], args.core) as stage:
                stage.converge(args.engine)
                print(f"\n## {stage.row.title}\n", file=sys.stderr)
                statuses[name] = run(lab, stage.job(args.engine), args.command, args.rest)
    finally:
        lab.down()
    for name, status in statuses.items():
        print(f"{name}: exit status {status}", file=sys.stderr)
    return any(statuses.values())


if __name__ == "__main__":
    sys.exit(main())
