"""The one look that all figures share, and the pieces that they are built from."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

Palette = dict[str, dict[str, Any]]
WIDTH = 7.2
"""Inches: a journal's full page."""
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
"""Okabe and Ito's, which stay apart under colour blindness."""
BLUE, ORANGE, GREY = COLOURS[0], COLOURS[1], COLOURS[-1]
DIVERGING = "RdBu"
STYLE: dict[Any, Any] = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],  # both come with matplotlib; the first is far quicker to embed
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "figure.labelsize": 9.5,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
}


def new_figure(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height), layout="constrained")


def grid_shape(count: int, most_columns: int = 3) -> tuple[int, int]:
    rows = math.ceil(count / most_columns)
    return rows, math.ceil(count / rows)


def panels(
    titles: Sequence[str], x: str, y: str, *, share_y: bool = True, most_columns: int = 3
) -> tuple[Figure, list[Axes]]:
    """Small multiples, with each axis named once."""
    rows, columns = grid_shape(len(titles), most_columns)
    figure = new_figure(1.0 + 1.65 * rows)
    axes = list(figure.subplots(rows, columns, sharex=True, sharey=share_y, squeeze=False).flat)
    for at in range(len(titles), len(axes)):
        axes[at].remove()
        axes[at - columns].tick_params(labelbottom=True)
    for panel, title in zip(axes, titles, strict=False):
        panel.set_title(title)
    figure.supxlabel(x)
    figure.supylabel(y)
    return figure, axes[: len(titles)]


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def palette(names: Sequence[str]) -> Palette:
    """A line style for each name, to keep through all figures. Dashes let a line show through another."""
    dashes = ("-", "--", "-.")
    return {name: {"color": colour(at), "linestyle": dashes[at % 3]} for at, name in enumerate(names)}


def band(
    axes: Axes, x: pd.Series, middle: pd.Series, lower: pd.Series, upper: pd.Series, label: str = "", tint: str = BLUE
) -> None:
    axes.fill_between(x, lower, upper, color=tint, alpha=0.18, linewidth=0)
    axes.plot(x, middle, color=tint, label=label)


def whiskers(
    axes: Axes, x: Any, middle: pd.Series, lower: pd.Series, upper: pd.Series, label: str = "", tint: str = BLUE
) -> None:
    axes.vlines(x, lower, upper, color=tint, linewidth=1.1)
    axes.plot(x, middle, "o", color=tint, label=label)


def zero_line(axes: Axes) -> None:
    axes.axhline(0, color=GREY, linewidth=0.6, zorder=0)


def whole_years(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(nbins="auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def legend_above(figure: Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(
        handles, labels, loc="outside upper right", ncols=min(len(labels), 6 if sum(map(len, labels)) < 70 else 4) or 1
    )
