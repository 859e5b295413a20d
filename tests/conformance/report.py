"""One version's results: the table, and what fails the run."""

from collections.abc import Iterator

from .trial import Trial


def complaints(rows: list[list[Trial]]) -> Iterator[str]:
    """What fails without an explanation where stock, the first of each row, passes, and what falls back without one."""
    for stock, *ours in rows:
        for trial in ours:
            if stock.verdict == "pass" != trial.verdict and not trial.difference:
                yield f"{trial.target} passes under stock only: {trial.file('log')}"
            if trial.bypassed:
                yield f"{trial.target} made no call through hopstack: {trial.file('log')}"
            for reason in sorted(trial.surprises):
                yield f"{trial.target} fell back, {reason}: {trial.file('calls.jsonl')}"


def table(rows: list[list[Trial]]) -> str:
    columns = list(zip(*rows, strict=True))
    ours = columns[1:]
    lines = [
        ["Target", *(column[0].engine for column in columns), *(f"Fast path, {column[0].engine}" for column in ours)],
        ["---"] * (1 + len(columns) + len(ours)),
        *([row[0].target, *map(_verdict, row), *(_share([trial]) for trial in row[1:])] for row in rows),
        [
            f"**All {len(rows)}**",
            *(f"{sum(trial.verdict == 'pass' for trial in column)} pass" for column in columns),
            *map(_share, ours),
        ],
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _verdict(trial: Trial) -> str:
    explained = trial.engine != "stock" and trial.verdict != "pass" and trial.difference
    return f"differs: {trial.difference}" if explained else trial.verdict or "not run"


def _share(trials) -> str:
    fast = [call.fast for trial in trials for call in trial.modules]
    return f"{sum(fast)} of {len(fast)} ({sum(fast) / len(fast):.0%})" if fast else "no calls"
