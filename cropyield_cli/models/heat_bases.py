"""Flexible responses to temperature: each heat variable is the time in the 1 °C bins times a column of a basis."""

from itertools import pairwise

import numpy as np

from cropyield_cli.models.panel import Floats

TAIL = 0.001
"""The share of the time at each end that is too rare to have a shape of its own."""
BIN_WIDTH = 3
KNOT_SHARES = (0.01, 0.25, 0.5, 0.75, 0.9, 0.99)
"""Closer together in the warm tail, where the response bends."""
CHEBYSHEV_DEGREE = 8


def heat_basis(kind: str, lower_edges: Floats, hours: Floats) -> dict[str, Floats]:
    """(bin,) weights for each variable, fitted to the (bin,) hours observed; all are zero at the median temperature."""
    middles = np.append(lower_edges[1] - 1, lower_edges[1:]) + 0.5
    columns = {"bins": _steps, "spline": _natural_spline, "chebyshev": _chebyshev}[kind](middles, hours)
    median = middles == _quantiles(middles, hours, (0.5,))
    return {name: column - column[median] for name, column in columns.items()}


def _steps(middles: Floats, hours: Floats) -> dict[str, Floats]:
    """The step that holds the median is left out, since the steps add up to the length of the season."""
    coldest, median, hottest = _quantiles(middles, hours, (TAIL, 0.5, 1 - TAIL))
    cuts = [int(edge) for edge in middles - 0.5 if edge % BIN_WIDTH == 0 and coldest < edge < hottest]
    return {
        _step_name(low, high): ((low < middles) & (middles < high)).astype(float)
        for low, high in pairwise([-np.inf, *cuts, np.inf])
        if not low < median < high
    }


def _step_name(low: float, high: float) -> str:
    if np.isinf(low):
        return f"days_below_{high}"
    return f"days_above_{low}" if np.isinf(high) else f"days_{low}_to_{high}"


def _natural_spline(middles: Floats, hours: Floats) -> dict[str, Floats]:
    """Cubic between the knots, and straight beyond them."""
    knots = np.unique(_quantiles(middles, hours, KNOT_SHARES))
    cubes = np.maximum(middles - knots[:, None], 0) ** 3
    scaled = (cubes[:-1] - cubes[-1]) / (knots[-1] - knots[:-1, None])
    bends = (scaled[:-1] - scaled[-1:]) / np.ptp(knots)
    return {f"spline{order}": column for order, column in enumerate([middles, *bends], 1)}


def _chebyshev(middles: Floats, hours: Floats) -> dict[str, Floats]:
    """Level beyond the observed range, where a polynomial would run wild."""
    position = np.interp(middles, _quantiles(middles, hours, (TAIL, 1 - TAIL)), [-1, 1])
    columns = np.polynomial.chebyshev.chebvander(position, CHEBYSHEV_DEGREE).T[1:]
    return {f"chebyshev{order}": column for order, column in enumerate(columns, 1)}


def _quantiles(middles: Floats, hours: Floats, shares: tuple[float, ...]) -> Floats:
    return middles[np.searchsorted(np.cumsum(hours), np.multiply(shares, hours.sum()))]
