"""What a chart shows: panels of lines, areas and points in the data's own units, and their axes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cropyield_cli.report.drawing.canvas import Shape
from cropyield_cli.report.drawing.pens import GUIDE, Pen

MARGIN = 0.04
"""Of the data's range, left clear at each end of an axis."""
BAND_OPACITY = 0.18


@dataclass(frozen=True)
class ChartAxis:
    label: str = ""
    start: float | None = None
    end: float | None = None
    """An end that is not given follows the data."""
    names: Mapping[float, str] | None = None
    """Ticks, in place of round numbers."""
    ordered: bool = True
    """Whether ticks may be left out where they crowd."""
    years: bool = False

    @classmethod
    def of(cls, names: Iterable[object], label: str = "", ordered: bool = False) -> Self:
        """Categories, at 0, 1, 2 and so on."""
        ticks: dict[float, str] = dict(enumerate(map(str, names)))
        return cls(label, -0.5, len(ticks) - 0.5, ticks, ordered)

    def downwards(self) -> Self:
        return replace(self, start=self.end, end=self.start)

    def limits(self, values: Sequence[NDArray[np.float64]]) -> tuple[float, float]:
        every = np.concatenate([*values, [it for it in (self.start, self.end) if it is not None]])
        known = every[np.isfinite(every)]
        low, high = (known.min(), known.max()) if len(known) else (0, 0)
        margin = MARGIN * (high - low) if high - low > 1e-9 * max(abs(high), 1) else 1
        return low - margin if self.start is None else self.start, high + margin if self.end is None else self.end

    def ticks(self, limits: tuple[float, float], most: float) -> Mapping[float, str]:
        if self.names is not None:
            return self.names
        low, high = limits
        least = max((high - low) / max(most, 3), self.years)
        power = 10.0 ** math.floor(math.log10(least))
        step = power * next(it for it in (1, 2, 5, 10) if it * power >= least)
        form = f"z{',' * (not self.years)}.{max(0, -math.floor(math.log10(step) + 1e-9))}f"
        values = step * np.arange(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
        return {value: format(value, form).replace("-", "−") for value in values.tolist()}


class Mark(NamedTuple):
    """A NaN parts one line or area from the next, and an infinity lies on the panel's edge."""

    shape: Shape
    x: NDArray[np.float64]
    y: NDArray[np.float64]
    pen: Pen
    label: str
    """For the legend."""


@dataclass
class ChartPanel:
    x: ChartAxis
    y: ChartAxis
    title: str = ""
    marks: list[Mark] = field(default_factory=list)
    end_labels: dict[str, tuple[float, float]] = field(default_factory=dict)
    """Names to the right of the panel, each tied to a point."""

    def line(self, x: ArrayLike, y: ArrayLike, pen: Pen, label: str = "") -> None:
        self._add("line", x, y, pen, label)

    def points(self, x: ArrayLike, y: ArrayLike, pen: Pen, label: str = "") -> None:
        self._add("points", x, y, pen, label)

    def band(
        self, x: ArrayLike, middle: ArrayLike, lower: ArrayLike, upper: ArrayLike, pen: Pen, label: str = ""
    ) -> None:
        """A line with its interval shaded."""
        x, lower, upper = (np.asarray(it, float) for it in (x, lower, upper))
        across = _pieces(x[:-1], x[1:], x[1:], x[:-1])
        self._add(
            "area", across, _pieces(lower[:-1], lower[1:], upper[1:], upper[:-1]), replace(pen, opacity=BAND_OPACITY)
        )
        self.line(x, middle, pen, label)

    def bars(
        self, x: ArrayLike, heights: ArrayLike, width: float, pen: Pen, label: str = "", base: ArrayLike = 0
    ) -> None:
        left, right, top = np.subtract(x, width / 2), np.add(x, width / 2), np.add(base, heights)
        self._add("area", _pieces(left, right, right, left), _pieces(base, base, top, top), pen, label)

    def verticals(self, x: ArrayLike, lower: ArrayLike, upper: ArrayLike, pen: Pen, label: str = "") -> None:
        self._add("line", _pieces(x, x), _pieces(lower, upper), pen, label)

    def horizontals(self, y: ArrayLike, lower: ArrayLike, upper: ArrayLike, pen: Pen, label: str = "") -> None:
        self._add("line", _pieces(lower, upper), _pieces(y, y), pen, label)

    def level(self, y: float, pen: Pen = GUIDE, label: str = "") -> None:
        self.horizontals(y, -np.inf, np.inf, pen, label)

    def divider(self, x: float, pen: Pen = GUIDE, label: str = "") -> None:
        self.verticals(x, -np.inf, np.inf, pen, label)

    def _add(self, shape: Shape, x: ArrayLike, y: ArrayLike, pen: Pen, label: str = "") -> None:
        self.marks.append(Mark(shape, np.asarray(x, float), np.asarray(y, float), pen, label))


def side_by_side(index: int, count: int, spread: float) -> float:
    """The offset of one of several series that share each category."""
    return spread / count * (index - (count - 1) / 2)


def _pieces(*corners: ArrayLike) -> NDArray[np.float64]:
    """One coordinate of many small shapes, from an array for each corner."""
    return np.column_stack(np.broadcast_arrays(*(np.asarray(it, float) for it in corners), np.nan)).ravel()
