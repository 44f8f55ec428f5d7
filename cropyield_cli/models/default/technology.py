"""What yields do apart from the weather: each region's level and trend, and a shared path that wanders."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cropyield_cli.models.default.pooling import Circles
from cropyield_cli.models.panel import Floats, Integers
from cropyield_cli.models.posterior import Parameters, Timeline

WANDERS = np.geomspace(0.003, 3, 7)
"""The candidate variances of a year's lasting step, over that of its passing shock."""


@dataclass(frozen=True)
class Path:
    """A polynomial, plus a random walk, seen through each year's passing shock."""

    polynomial: Floats
    """(degree + 1,)"""
    walk: Floats
    """(year of the timeline,)"""
    step_sd: float

    @classmethod
    def of(cls, timeline: Timeline, years: Integers, values: Floats) -> Self:
        """The mean over `WANDERS`, each weighted by its restricted likelihood."""
        basis = np.column_stack([np.ones(len(years)), timeline.powers(years)])
        steps = np.maximum(np.minimum.outer(timeline.years, years) - years[0], 0)
        covariances = WANDERS[:, None, None] * steps
        precisions = np.linalg.inv(covariances[:, np.searchsorted(timeline.years, years)] + np.eye(len(years)))
        grams = basis.T @ precisions @ basis
        polynomials = np.linalg.solve(grams, basis.T @ precisions @ values[:, None])
        left = values[:, None] - basis @ polynomials
        freedom = len(years) - basis.shape[1]
        variances = (left.mT @ precisions @ left)[:, 0, 0] / freedom + np.finfo(float).tiny
        fits = np.linalg.slogdet(precisions)[1] - np.linalg.slogdet(grams)[1] - freedom * np.log(variances)
        shares = np.exp((fits - fits.max()) / 2)
        shares /= shares.sum()
        walks = covariances @ (precisions @ left)
        return cls(shares @ polynomials[..., 0], shares @ walks[..., 0], float(np.sqrt(shares @ (WANDERS * variances))))


@dataclass(frozen=True)
class Technology:
    timeline: Timeline
    years: Integers
    circles: Circles
    noise_variance: float
    """Of a row whose weight is 1."""

    def fit(self, slopes: Floats, rest: Floats, weights: Floats) -> tuple[Parameters, Path]:
        """Completes (term,) slopes from the (year, region) response that they leave; also gives the shared path."""
        totals = weights.sum(axis=0)
        shares = weights / np.where(totals > 0, totals, 1)
        level = (shares * rest).sum(axis=0)
        trend, path = np.zeros((len(level), self.timeline.degree)), Path(np.zeros(1), np.zeros(0), 0.0)
        if self.timeline.degree:
            decades = self.timeline.powers(self.years)[:, :1]
            middle = (shares * decades).sum(axis=0)
            timed = weights * (decades - middle) / self.noise_variance
            xx, xy = (timed * (decades - middle)).sum(axis=0), (timed * rest).sum(axis=0)
            trend[:, 0] = xy.sum() / (xx.sum() or 1) + self.circles.departures(xx, xy)
            level -= trend[:, 0] * middle
            seen = weights.any(axis=1)
            left = (rest - level - trend[:, 0] * decades)[seen]
            path = Path.of(self.timeline, self.years[seen], np.average(left, axis=1, weights=weights[seen]))
        level, trend = np.where(totals > 0, level + path.polynomial[0], np.nan), trend + path.polynomial[1:]
        return Parameters(slopes[None], level[None], trend[None], path.walk[None]), path
