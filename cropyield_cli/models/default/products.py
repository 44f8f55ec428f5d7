"""Cross-products by year, of columns from which each region's own level and trend are taken out."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cropyield_cli.geometry import distances_km
from cropyield_cli.models.panel import Floats, Panel, Places
from cropyield_cli.models.posterior import Timeline

TREND_RIDGE = 0.05
"""Keeps the trend of a region with one or two years defined."""
WANDER = 0.05
"""The variance of a region's lasting yearly step, over that of its noise. It discounts slow swings."""
SHORTEST_SWING = 4
"""Years from a crest to a trough."""
SHOCK_VARIANCE = 0.03
"""Of the shock that neighbours share, over a row's own. The true ratio is far higher, but would leave the slopes to
local contrasts, which are partly errors of interpolation."""
SHOCK_IN_ALL = 8
"""The least that this variance adds up to over a year's rows, so that few regions discount their shock as many do."""
SHOCK_RANGE_KM = 300
LANDMARKS = 40


@dataclass(frozen=True)
class Within:
    """`cells` are (year, region, column), and `weights` (year, region), zero where there is no row."""

    basis: Floats
    """(year, function) of time."""
    ridge: Floats
    """(function,)"""
    shocks: Floats
    """(region, pattern): a root of the shared shock's covariance."""

    @classmethod
    def of(cls, panel: Panel, timeline: Timeline) -> Self:
        # Cosines are the principal components of a random walk.
        since, span = panel.years - panel.years[0] + 0.5, np.ptp(panel.years) + 1
        speeds = np.pi / span * np.arange(1, span // SHORTEST_SWING if timeline.degree else 0)
        waves = np.sqrt(2 / span) * np.cos(np.outer(since, speeds))
        basis = np.column_stack([np.ones(len(since)), timeline.powers(panel.years), waves])
        ridge = np.concatenate([[1e-9], [TREND_RIDGE] * timeline.degree, speeds**2 / WANDER])
        variance = max(SHOCK_VARIANCE, SHOCK_IN_ALL * len(panel.years) / len(panel))
        return cls(basis, ridge, np.sqrt(variance) * _shock_patterns(panel.places))

    def detrended(self, cells: Floats, weights: Floats) -> Floats:
        """Cells without weight are detrended too, by the others."""
        weighted = weights.T[:, None, :] * self.basis.T
        coefficients = np.linalg.solve(weighted @ self.basis + np.diag(self.ridge), weighted).astype(
            cells.dtype
        ) @ cells.swapaxes(0, 1)
        trends = np.tensordot(self.basis.astype(cells.dtype), coefficients, (1, 1))
        return np.subtract(cells, trends, out=trends)

    def products(self, cells: Floats, weights: Floats) -> Floats:
        """(year, column, column), by generalised least squares."""
        products = np.empty((len(cells), cells.shape[2], cells.shape[2]))
        for year, roots in enumerate(np.sqrt(weights).astype(cells.dtype)):
            rows = np.flatnonzero(roots)
            columns, shocks = cells[year, rows] * roots[rows, None], self.shocks[rows] * roots[rows, None]
            root = np.linalg.cholesky(np.eye(shocks.shape[1]) + shocks.T @ shocks)
            shared = (np.linalg.inv(root) @ shocks.T).astype(cells.dtype) @ columns
            products[year] = columns.T @ columns - shared.T @ shared
        return products


def _shock_patterns(places: Places) -> Floats:
    """Nyström's approximation of an exponential correlation, on landmarks that lie as far apart as they can."""
    positions = places.positions.astype(float)
    landmarks, distances = [0], distances_km(positions[:1], positions)
    while len(landmarks) < LANDMARKS and distances.min(axis=0).max() > 1:
        landmarks.append(int(distances.min(axis=0).argmax()))
        distances = np.vstack([distances, distances_km(positions[landmarks[-1:]], positions)])
    covariance = np.exp(-distances / SHOCK_RANGE_KM)
    return np.linalg.solve(np.linalg.cholesky(covariance[:, landmarks]), covariance).T
