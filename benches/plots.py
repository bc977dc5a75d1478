"""Line plots for the docs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import matplotlib.pyplot as plt
from common import ROOT

# In inches.
PANEL_WIDTH = 2.6
MIN_WIDTH = 6
HEIGHT = 3
# More markers than this would hide the line.
MAX_MARKED_POINTS = 9


class Curve(NamedTuple):
    label: str
    # Strings are spaced evenly along the axis.
    xs: Sequence[float] | Sequence[str]
    ys: Sequence[float]


@dataclass(frozen=True)
class Panel:
    x_label: str
    curves: list[Curve]
    logarithmic_x: bool = False


def plot(name: str, y_label: str, panels: list[Panel]) -> str:
    """Draws the panels side by side into docs/plots, and returns the Markdown that shows them on a page in docs."""
    # With a fixed salt for its ids, and no date, the file changes only when the plot does.
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tmlp"})
    metadata = {"Date": None, "Creator": None}

    size = (max(PANEL_WIDTH * len(panels), MIN_WIDTH), HEIGHT)
    figure, grid = plt.subplots(1, len(panels), figsize=size, sharey=True, squeeze=False, layout="constrained")
    row = grid[0]
    for axes, panel in zip(row, panels, strict=True):
        for curve in panel.curves:
            marker = "o" if len(curve.xs) <= MAX_MARKED_POINTS else ""
            axes.plot(curve.xs, curve.ys, marker=marker, label=curve.label)
        axes.set_xlabel(panel.x_label)
        axes.grid(alpha=0.3)
        if panel.logarithmic_x:
            axes.set_xscale("log")
        if len(panel.curves) > 1:
            axes.legend()
    row[0].set_ylabel(y_label)

    folder = ROOT / "docs/plots"
    folder.mkdir(exist_ok=True)
    figure.savefig(folder / f"{name}.svg", metadata=metadata)
    x_labels = ", ".join(panel.x_label for panel in panels)
    return f"![{y_label} against {x_labels}](plots/{name}.svg)"
