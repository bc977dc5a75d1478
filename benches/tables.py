"""Markdown tables, in which the benchmarks report."""

from collections.abc import Iterable, Sequence
from statistics import mean, stdev


def format_row(cells: Iterable[object]) -> str:
    return "| " + " | ".join(str(cell) for cell in cells) + " |"


def format_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    rule = ["---"] * len(header)
    return "\n".join(format_row(cells) for cells in [header, rule, *rows])


def print_header(*names: str) -> None:
    """Starts a table whose rows are printed as they are measured."""
    print()
    print_row(*names)
    print("|" + "---|" * len(names))


def print_row(*cells: object) -> None:
    print(format_row(cells), flush=True)


def mean_and_spread(figures: Sequence[float]) -> str:
    """The mean of a metric over seeds, with its standard deviation if there are several."""
    if len(figures) == 1:
        return f"{figures[0]:.4f}"
    return f"{mean(figures):.4f} ± {stdev(figures):.4f}"
