"""The layout of a chart: a legend above a grid of panels, with margins that fit their labels."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cropyield_cli.report.drawing.canvas import FONT_SIZE, LINE, WIDTH, Canvas, Shape, text_width, wrapped
from cropyield_cli.report.drawing.panels import ChartPanel
from cropyield_cli.report.drawing.pens import AXIS, GREY, Pen

TICK, GAP, GUTTER = 3, 3, 13
TICK_SPACING = (42, 22)
"""The least between round numbers, across and down."""
NAME_ROOM = 170
"""For the name of a row. A longer one is wrapped."""
SWATCH = 17
SWATCHES = {"line": [(0, 0), (14, 0)], "area": [(0, -3), (14, -3), (14, 3), (0, 3)], "points": [(9, 0)]}
Limits = tuple[float, float]


@dataclass(frozen=True)
class Frame:
    """Where a panel lies on the canvas, and the range of data that it spans."""

    left: float
    top: float
    width: float
    height: float
    x: Limits
    y: Limits

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    def across(self, x: ArrayLike) -> NDArray[np.float64]:
        return self.left + self.width * np.clip(np.subtract(x, self.x[0]) / (self.x[1] - self.x[0]), 0, 1)

    def down(self, y: ArrayLike) -> NDArray[np.float64]:
        return self.bottom - self.height * np.clip(np.subtract(y, self.y[0]) / (self.y[1] - self.y[0]), 0, 1)


def grid_shape(count: int, most_columns: int) -> tuple[int, int]:
    rows = math.ceil(count / most_columns)
    return rows, math.ceil(count / rows)


def chart(
    panels: Sequence[ChartPanel], height: float | Sequence[float] = 125, most_columns: int = 3, share_y: bool = True
) -> Canvas:
    """`height` is that of every row of panels, or of each. Panels share their range across, unless it is given."""
    rows, columns = grid_shape(len(panels), most_columns)
    heights = np.broadcast_to(height, rows).tolist()
    xs = [it.x.limits([mark.x for each in panels for mark in each.marks]) for it in panels]
    ys = [it.y.limits([mark.y for each in (panels if share_y else [it]) for mark in each.marks]) for it in panels]
    ticks = [it.y.ticks(ys[at], heights[at // columns] / TICK_SPACING[1]) for at, it in enumerate(panels)]
    labelled = [not share_y or at % columns == 0 for at in range(len(panels))]
    needed = [_left_margin(it, ticks[at]) * labelled[at] for at, it in enumerate(panels)]
    margins = [max(needed[column::columns]) for column in range(columns)]
    beside = max((text_width(name, 8) + GUTTER for it in panels for name in it.end_labels), default=0)
    width = (WIDTH - sum(margins) - beside) / columns - GUTTER

    canvas = Canvas(GAP)
    legend(canvas, ((mark.label, mark.shape, mark.pen) for it in panels for mark in it.marks if mark.label))
    for row in range(rows):
        own = range(row * columns, min((row + 1) * columns, len(panels)))
        titles = {at: wrapped(panels[at].title, width + GAP) for at in own if panels[at].title}
        top = canvas.height + 2 * GAP + LINE * max(map(len, titles.values()), default=0)
        for column, at in enumerate(own):
            left = sum(margins[: column + 1]) + column * (width + GUTTER)
            frame = Frame(left, top, width, heights[row], xs[at], ys[at])
            if title := titles.get(at):
                canvas.lines(frame.left, top - GAP - LINE * len(title) / 2, title, "start")
            if labelled[at]:
                label = panels[at].y.label
                size = FONT_SIZE * min(1, (frame.height + 2 * LINE) / (text_width(label) or 1))
                canvas.text(
                    left - margins[column] + LINE / 2 + 1, top + frame.height / 2, label, size=size, upright=True
                )
            _draw_marks(canvas, panels[at], frame)
            _draw_y_axis(canvas, frame, ticks[at], labelled[at])
            depth = _draw_x_axis(canvas, panels[at], frame, labelled=at + columns >= len(panels))
            canvas.height = max(canvas.height, frame.bottom + depth)
    if label := panels[-1].x.label:
        canvas.text((margins[0] + WIDTH - beside - GUTTER) / 2, canvas.height + LINE / 2 + 1, label)
    canvas.height += GAP + LINE * bool(label)
    return canvas


def legend(canvas: Canvas, entries: Iterable[tuple[str, Shape, Pen]]) -> None:
    """Adds rows at the foot of the canvas, set to the right."""
    rows: list[list[tuple[str, Shape, Pen]]] = []
    for label, (shape, pen) in {label: (shape, pen) for label, shape, pen in entries}.items():
        if not rows or sum(_entry_width(it) for it, _, _ in rows[-1]) + _entry_width(label) > WIDTH:
            rows.append([])
        rows[-1].append((label, shape, pen))
    for row in rows:
        left = max(WIDTH - sum(_entry_width(it) for it, _, _ in row), 0)
        depth = (LINE + 1) * max(len(wrapped(it, WIDTH - SWATCH - GUTTER)) for it, _, _ in row)
        for label, shape, pen in row:
            (x, y), middle = np.transpose(SWATCHES[shape]), canvas.height + depth / 2
            canvas.draw(shape, left + x, middle + y, pen)
            canvas.lines(left + SWATCH, middle, wrapped(label, WIDTH - SWATCH - GUTTER), "start")
            left += _entry_width(label)
        canvas.height += depth


def rows_height(names: Sequence[str], least: float) -> float:
    """Of a panel with a row for each name."""
    return len(names) * max(least, *(LINE * len(wrapped(it, NAME_ROOM)) + GAP for it in names))


def _entry_width(label: str) -> float:
    return SWATCH + text_width(label) + GUTTER


def _left_margin(panel: ChartPanel, ticks: Mapping[float, str]) -> float:
    widest = min(max(map(text_width, ticks.values()), default=0), NAME_ROOM)
    return widest + TICK + 2 * GAP + (LINE + GAP) * bool(panel.y.label)


def _draw_marks(canvas: Canvas, panel: ChartPanel, frame: Frame) -> None:
    for mark in panel.marks:
        canvas.draw(mark.shape, frame.across(mark.x), frame.down(mark.y), mark.pen)
    # Each name is level with its line, unless that would crowd the name above or leave no room for those below.
    named, height = sorted(panel.end_labels.items(), key=lambda it: -it[1][1]), frame.top - 8
    for at, (name, (x, y)) in enumerate(named):
        height = min(max(float(frame.down(y)), height + 8), frame.bottom - 8 * (len(named) - 1 - at))
        leader = [frame.across(x), frame.right + GUTTER - GAP], [frame.down(y), height]
        canvas.draw("line", np.array(leader[0]), np.array(leader[1]), Pen(GREY, 0.4))
        canvas.text(frame.right + GUTTER, height, name, "start", size=8)


def _draw_y_axis(canvas: Canvas, frame: Frame, ticks: Mapping[float, str], labelled: bool) -> None:
    places = frame.down(list(ticks)).tolist()
    marks = "".join(f"M{frame.left:.1f} {it:.2f}h-{TICK}" for it in places)
    canvas.path(f"M{frame.left:.1f} {frame.top:.1f}v{frame.height:.1f}h{frame.width:.1f}{marks}", "none", AXIS)
    for place, name in zip(places, ticks.values(), strict=True) if labelled else ():
        canvas.lines(frame.left - TICK - GAP, place, wrapped(name, NAME_ROOM), "end")


def _draw_x_axis(canvas: Canvas, panel: ChartPanel, frame: Frame, labelled: bool) -> float:
    """Returns its depth. Where labels would crowd, some are left out or, if all are needed, they are turned."""
    ticks = panel.x.ticks(frame.x, max(frame.width / TICK_SPACING[0], 5))
    places, below = frame.across(list(ticks)).tolist(), frame.bottom + TICK + 1
    canvas.path("".join(f"M{it:.2f} {frame.bottom:.1f}v{TICK}" for it in places), "none", AXIS)
    if not (labelled and ticks):
        return TICK
    widest, room = max(map(text_width, ticks.values())), frame.width / len(ticks)
    if not panel.x.ordered and widest + GAP > room:
        size = min(FONT_SIZE, room)
        for place, name in zip(places, ticks.values(), strict=True):
            canvas.text(place, below + 1, name, "end", size, upright=True)
        return TICK + GAP + widest * size / FONT_SIZE
    free = -math.inf
    for place, name in zip(places, ticks.values(), strict=True):
        if place >= free:
            canvas.text(place, below + LINE / 2, name)
            free = place + widest + GAP
    return TICK + 1 + LINE
