"""The three runs, and when there is no point in going on."""

from __future__ import annotations

import json
import os
import stat
from contextlib import suppress
from typing import Any

from ..base import PROBLEM, UNUSABLE, Front, Stop  # isort: split

from ansible import constants as C
from ansible import context
from ansible.plugins.loader import init_plugin_loader

from hopstack import _core
from hopstack._compat import secrets

from .. import installation
from . import sides
from .options import Options
from .progress import Progress
from .run import Run, Runner

RUNS_NOTHING = {"syntax": "--syntax-check", "listhosts": "--list-hosts", "listtasks": "--list-tasks"}
RUNS_NOTHING |= {"listtags": "--list-tags"}
CHECK_MODE = "in check mode. A task with `check_mode: false` runs for real each time"
STATUSES = {"same": 0, "different": PROBLEM, "not compared": UNUSABLE}


class Command(Front, Options):
    name = "hopstack compare"
    usage = "PLAYBOOK... [--apply] [--json] [ansible-playbook's options]"
    description = (
        "Run PLAYBOOK three times: without hopstack, with it, and without it again. Report each task and host whose "
        "status or result differs, and the times. The runs are in check mode unless --apply is given."
    )
    statuses = "0 the results are the same; 1 they differ; 2 they could not be compared."

    def init_parser(self) -> None:
        super().init_parser()
        self.describe()

    def complain(self, error: Exception) -> None:
        super().complain(error)
        if "--json" in self.args:
            self.write({"verdict": "not compared", "error": str(error), "differences": [], "speedup": None})

    def run(self) -> int:
        try:
            return self._compare()
        except OSError as error:
            # Python's own status for it would say that the results differ.
            raise Stop(error, UNUSABLE) from None

    def _compare(self) -> int:
        self.parse()
        init_plugin_loader()
        installation.require_collection()
        options = context.CLIARGS
        _require_repeatable(options)
        strategy, transport = C.DEFAULT_STRATEGY, options["connection"]
        ours = sides.strategy_with(strategy, transport)
        without = f"strategy {sides.strategy_without(strategy)}, connection {sides.connection_without(transport)}"

        progress = Progress()
        manner = "for real, so the site should be converged" if options["apply"] else CHECK_MODE
        progress.say(f"{_core.printable(' '.join(options['args']))} will run 3 times, {manner}.")
        progress.say(f"Without hopstack: {without}. With it: strategy {ours}, connection {transport}.")
        runner = Runner(self.args[1:], progress)
        runs: list[Run] = []
        for number, side in enumerate((None, ours, None), 1):
            title = f"Run {number} of 3, {'with' if side else 'without'} hopstack"
            progress.begin(title, len(runs[0].records) if runs else None)
            runs.append(run := runner.run(side, len(options["args"])))
            results = len(run.records)
            progress.say(f"{title}: {results:,} result{'s' * (results != 1)} in {run.seconds:.1f} s")
            if not side:
                _require_results(run)

        verdict, report, text = _core.compare(runs, options["apply"], secrets.masked)
        self.write(report if options["json"] else text)
        return STATUSES[verdict]


def _require_repeatable(options: Any) -> None:
    for name, flag in RUNS_NOTHING.items():
        if options[name]:
            raise Stop(f"{flag} runs no task, so there would be nothing to compare", UNUSABLE)
    variables = [value[1:] for value in options["extra_vars"] if value.startswith("@")]
    for path in (*options["args"], *(options["inventory"] or ()), *variables):
        with suppress(OSError):
            if stat.S_ISFIFO(os.stat(path).st_mode):
                raise Stop(f"{path} is a pipe, which only the first of the runs could read. Use a file", UNUSABLE)


def _require_results(run: Run) -> None:
    """Of a run without hopstack, which the other must be held against."""
    if run.unfinished_playbooks:
        raise Stop(f"the playbook does not run without hopstack:\n{run.last_words}", UNUSABLE)
    lost = [record for record in run.records if record["status"] in ("failed", "unreachable")]
    for call in run.calls:
        host, needs = _core.printable(call["host"]), f"{sides.NEEDS_HOPSTACK}: {call['reason']}"
        raise Stop(f"{host}, or its delegate, {needs}. Leave it out with --limit", UNUSABLE)
    # With a wrong password, two more runs could lock the account.
    if len(lost) == len(run.records):
        cause = "no task succeeds on any host without hopstack" if lost else "no task ran"
        raise Stop(f"{cause}, so there is nothing to compare\n{_first_failure(run)}".strip(), UNUSABLE)


def _first_failure(run: Run) -> str:
    if not run.records or run.records[0]["no_log"]:
        return run.last_words
    place, result = run.records[0]["place"], json.loads(run.records[0]["result"])
    return _core.printable(secrets.masked(f"{place['task']} on {place['host']}: {result.get('msg')}"))
