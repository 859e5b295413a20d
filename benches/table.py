"""The benchmark's results as Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

from .measure import Sample


@dataclass
class Cell:
    """One engine on one workload. A single failure voids the figures."""

    samples: list[Sample] = field(default_factory=list)
    failure: str = ""

    @property
    def wall(self) -> float:
        return median(sample.wall for sample in self.samples)

    def figures(self) -> list[str]:
        if self.failure:
            return [self.failure, "", "", ""]
        cpu = median(sample.cpu for sample in self.samples)
        # Sampling can only miss a peak, so the highest is the nearest.
        megabytes = max(sample.megabytes for sample in self.samples)
        worst = min(self.samples, key=lambda sample: sample.fast_calls - sample.calls)
        # Rounded down, so that 100% means all.
        share = f"{100 * worst.fast_calls // worst.calls}% of {worst.calls}" if worst.calls else ""
        return [f"{self.wall:.2f}", f"{cpu:.1f}", f"{megabytes:.0f}", share]


def table(results: dict[str, dict[str, Cell]], baselines: Sequence[str]) -> str:
    """A line for each workload and engine. A baseline that ran nowhere gets no column."""
    baselines = [engine for engine in baselines if any(engine in cells for cells in results.values())]
    numbers = ["Wall s", "CPU s", "Peak MB", "Fast path", *(f"Times {engine}" for engine in baselines)]
    lines = [["Workload", "Engine", *numbers], ["---", "---", *["---:"] * len(numbers)]]
    for title, cells in results.items():
        for index, (engine, cell) in enumerate(cells.items()):
            ratios = [ratio(cells.get(baseline), cell) for baseline in baselines]
            lines.append(["" if index else title, engine, *cell.figures(), *ratios])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def ratio(baseline: Cell | None, cell: Cell) -> str:
    if baseline is None or baseline is cell or baseline.failure or cell.failure:
        return ""
    return f"{baseline.wall / cell.wall:.2f}"
