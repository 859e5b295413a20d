"""The comparison as one object, which is the public JSON, and that object in words."""

from __future__ import annotations

import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from hopstack import _core

if TYPE_CHECKING:
    from .records import Difference, Field, Place
    from .run import Run

# Its keys are in docs/compare.md.
Report = dict[str, Any]
FAILURES = ("failed", "unreachable")
MAX_FIELDS, MAX_NAMES, MAX_WIDTH = 10, 5, 200


def printable(text: str) -> str:
    """A name or a result can hold what a terminal would obey."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def announcement(playbooks: Sequence[str], apply: bool) -> str:
    manner = (
        "for real, so the site should be converged"
        if apply
        else "in check mode. A task with `check_mode: false` runs for real each time"
    )
    return f"{printable(' '.join(playbooks))} will run 3 times, {manner}."


def last_words(run: Run) -> str:
    return "\n".join(printable(line.decode(errors="replace").rstrip()) for line in run.errors).strip()


def first_failure(run: Run) -> str:
    for record in run.records[:1]:
        if not record["no_log"]:
            return printable(f"{_name(record['place'])}: {json.loads(record['result']).get('msg')}")
    return last_words(run)


def build(before: Run, ours: Run, after: Run, apply: bool) -> Report:
    found = _core.compare(before.records, ours.records, after.records)
    differences = found["differences"]
    if ours.unfinished_playbooks or (
        not differences and ours.exit_status not in (before.exit_status, after.exit_status)
    ):
        differences.insert(0, _broken_run(ours, after))
    # A site that was still changing may have made these.
    changes = found["changed_at_first"] if apply else []
    worsened = [task for task in found["worsened"] if not (changes and task["status"]["with"] == "changed")]
    unexplained = (differences if changes else []) + worsened
    differences = [] if changes else differences
    stock = min(before, after, key=lambda run: run.seconds)
    modules = [call for call in ours.calls if call["kind"] == "module"]
    fast = sum(call["fast"] for call in modules)
    return {
        "verdict": "different" if differences else "not compared" if unexplained else "same",
        "check_mode": not apply,
        "results": found["results"],
        "differences": differences,
        "unexplained": unexplained,
        "changed_by_first_run": changes,
        "changed_by_every_run": found["changed_each_time"] if apply else [],
        "speedup": round(stock.seconds / ours.seconds, 2),
        "without": _costs(stock),
        "with": _costs(ours),
        "module_calls": len(modules),
        "fast_path_share": fast / len(modules) if modules else None,
        "fallbacks": dict(Counter(call["reason"] for call in ours.calls if call["reason"]).most_common()),
        "ended_early": _ended_early(after) if after.exit_status else [],
    }


def _costs(run: Run) -> dict[str, float]:
    return {"seconds": round(run.seconds, 3), "cpu_seconds": round(run.cpu_seconds, 3), "exit_status": run.exit_status}


def _broken_run(ours: Run, after: Run) -> Difference:
    fields: list[Field] = [{"field": "exit status", "without": after.exit_status, "with": ours.exit_status}]
    place: Place = {"play": "", "task": "ansible-playbook", "host": "localhost", "source": ""}
    status = {"without": "ok", "with": "failed"}
    return {**place, "status": status, "fields": fields, "no_log": False, "error": last_words(ours)}


def _ended_early(run: Run) -> list[Place]:
    """The hosts whose last task failed."""
    last = {record["place"]["host"]: record for record in run.records}
    return [record["place"] for record in last.values() if record["status"] in FAILURES]


def lines(report: Report) -> Iterator[str]:
    yield from _differences(report["differences"] + report["unexplained"])
    yield ""
    yield f"{'':18}{'Time':>10}{'Controller CPU':>18}"
    for side in ("without", "with"):
        costs = report[side]
        yield f"{side.title() + ' hopstack':18}{costs['seconds']:8.1f} s{costs['cpu_seconds']:16.1f} s"
    yield f"hopstack is {report['speedup']:.1f} times as fast."
    if calls := report["module_calls"]:
        # Rounded down, so that 100% means all.
        yield f"Fast path: {int(report['fast_path_share'] * 1000) / 10:g}% of {count(calls, 'module call')}."
    else:
        yield "No module call went through hopstack."
    for reason, times in report["fallbacks"].items():
        yield f"  {count(times, 'call')} at stock speed: {printable(reason)}"
    yield ""
    yield from _places("The playbook fails without hopstack too, so nothing was compared after:", report["ended_early"])
    yield from _places("These report a change in every run:", report["changed_by_every_run"])
    yield from _places("The site was not converged. The first run changed:", report["changed_by_first_run"])
    results = count(report["results"], "result")
    if report["verdict"] == "not compared":
        yield "Could not compare: the site changed between the runs, so the cause of the above is unknown."
    elif report["differences"]:
        yield f"{count(len(report['differences']), 'difference')} in {results}."
    else:
        limits = ", in check mode" * report["check_mode"] + ", as far as the playbook ran" * bool(report["ended_early"])
        yield f"No difference in {results}{limits}."


def _name(place: Place) -> str:
    return printable(f"{place['task']} on {place['host']}")


def _places(title: str, places: Sequence[Place]) -> Iterator[str]:
    if places:
        yield title
        yield from (f"  {_name(place)}" for place in places[:MAX_NAMES])
        yield from _more(len(places) - MAX_NAMES, "  ")


def _more(number: int, indent: str) -> list[str]:
    return [f"{indent}and {number:,} more, which --json lists"] * (number > 0)


def _differences(differences: list[Difference]) -> Iterator[str]:
    # After a failure, all of a host's tasks are missing from one run.
    missing: dict[tuple[str, str], list[Difference]] = defaultdict(list)
    for difference in differences:
        status = difference["status"]
        if "not run" in status.values():
            missing[difference["host"], "with" if status["with"] == "not run" else "without"].append(difference)
            continue
        yield ""
        yield f"{_name(difference)} ({printable(difference['source'])})".removesuffix(" ()")
        if status["with"] != status["without"]:
            yield f"  status: {status['without']} without hopstack, {status['with']} with it"
        elif difference["no_log"]:
            yield "  The result differs, and no_log hides it."
        fields = difference["fields"]
        # A task that fails has other fields altogether, and its message is what explains that.
        messages = [field for field in fields if field["field"] == "msg" and status["with"] != status["without"]]
        shown = messages or fields[:MAX_FIELDS]
        for field in shown:
            yield from _field(field)
        yield from _more(len(fields) - len(shown), "  ")
        yield from (f"  {line}" for line in difference.get("error", "").splitlines())
    for (_, side), places in missing.items():
        yield ""
        yield from _places(f"Not run {side} hopstack:", places)


def _field(field: Field) -> Iterator[str]:
    yield f"  {printable(field['field']) or 'the result'}"
    texts = {
        side: printable(json.dumps(field.get(side), ensure_ascii=False)) if side in field else "(absent)"
        for side in ("without", "with")
    }
    # Long values are shown from just before where they part.
    pairs = enumerate(itertools.zip_longest(*texts.values()))
    parting = next((index for index, (one, other) in pairs if one != other), 0)
    start = parting - MAX_WIDTH // 4 if parting > MAX_WIDTH * 3 // 4 else 0
    for side, text in texts.items():
        end = start + MAX_WIDTH
        yield f"    {side + ':':9}{'...' * (start > 0)}{text[start:end]}{'...' * (len(text) > end)}"
