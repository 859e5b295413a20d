"""The benchmark's results as Markdown."""

from dataclasses import dataclass, field
from statistics import median

from .measure import Sample

BASELINE = "mitogen"


@dataclass
class Cell:
    """One engine on one workload. A single failure voids the figures."""

    samples: list[Sample] = field(default_factory=list)
    failure: str = ""

    @property
    def wall(self) -> float:
        return median(sample.wall for sample in self.samples)

    def __str__(self) -> str:
        return self.failure or f"{self.wall:.2f} ({median(sample.cpu for sample in self.samples):.1f})"


def table(results: dict[str, dict[str, Cell]], engines: list[str]) -> str:
    compared = [engine for engine in engines if engine != BASELINE and BASELINE in engines]
    lines = [["Workload", *engines, *(f"{engine}, times as fast as {BASELINE}" for engine in compared)]]
    lines.append(["---", *["---:"] * (len(lines[0]) - 1)])
    for title, cells in results.items():
        ratios = [ratio(cells[BASELINE], cells[engine]) for engine in compared]
        lines.append([title, *(str(cells[engine]) for engine in engines), *ratios])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def ratio(baseline: Cell, cell: Cell) -> str:
    return "" if baseline.failure or cell.failure else f"{baseline.wall / cell.wall:.2f}"
