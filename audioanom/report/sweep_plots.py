"""A sweep's figures."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from audioanom.report.plots import DPI, draw_confusions

MAX_CONFUSIONS = 8  # rows, and columns


@dataclass(frozen=True)
class Grid:
    title: str
    rows_by: str
    rows: Sequence[str]
    columns: Sequence[str]
    ours: np.ndarray  # (rows, columns), NaN where there is no result
    paper: np.ndarray


@rc_context({"text.parse_math": False})
def results(grid: Grid, metric: str, path: Path) -> None:
    """Curves over numbers, and bars over names."""
    figure = Figure((8, 4.8), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(grid.rows), dtype=float)
    is_numeric = all(row.lstrip("-").replace(".", "", 1).isdigit() for row in grid.rows)
    width = 0.8 / len(grid.columns)
    for index, column in enumerate(grid.columns):
        at, colour = places, f"C{index}"
        if is_numeric:
            axes.plot(at, grid.ours[:, index], "o-", color=colour, label=column)
        else:
            at = places + (index + 0.5) * width - 0.4
            axes.bar(at, grid.ours[:, index], width, color=colour, label=column)
        if not np.isnan(paper := grid.paper[:, index]).all():
            axes.plot(
                at, paper, "D", color=colour, markeredgecolor="black", label=f"{column}, paper"
            )
    axes.set_xticks(places, grid.rows, rotation=0 if is_numeric else 45, rotation_mode="xtick")
    axes.set(xlabel=grid.rows_by, ylabel=metric, axisbelow=True)
    axes.set_title(grid.title, fontsize=10, wrap=True)
    axes.grid(axis="y", alpha=0.3)
    figure.legend(loc="outside right center", fontsize=9)
    figure.savefig(path, dpi=DPI)


@rc_context({"text.parse_math": False, "font.size": 8})
def confusions(grid: Grid, tables: Sequence[Sequence[Path]], path: Path) -> None:
    """Each finished cell's, in percent of the true class, which is the row."""
    shape = min(len(grid.rows), MAX_CONFUSIONS), min(len(grid.columns), MAX_CONFUSIONS)
    figure = Figure((1.5 + 2 * shape[1], 1.2 + 2 * shape[0]), layout="constrained")
    figure.suptitle(f"{grid.title}\nPercent of each true class (row), by prediction", wrap=True)
    for (row, column), axes in np.ndenumerate(figure.subplots(*shape, squeeze=False)):
        axes.set_title(f"{grid.columns[column]}, {grid.rows[row]}")
        if np.isnan(grid.ours[row, column]) or not tables[row][column].exists():
            axes.set_axis_off()
            continue
        (_, *labels), *lines = csv.reader(tables[row][column].read_text().splitlines())
        counts = np.array([line[1:] for line in lines], float)
        draw_confusions(axes, counts / counts.sum(axis=1, keepdims=True).clip(min=1), labels)
        axes.label_outer()
    figure.savefig(path, dpi=DPI)
