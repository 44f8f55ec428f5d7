"""What yields do apart from the weather: each region's level and trend, and a shared path that wanders."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from cropyield_cli.models.default.recipe import RECIPE
from cropyield_cli.models.linear import SINGULAR, centred_in_time, reciprocal
from cropyield_cli.models.panel import Floats, Integers, Panel, sums_around, sums_by
from cropyield_cli.models.posterior import Parameters, Timeline


@dataclass(frozen=True)
class PartialPooling:
    """Slopes by region: the study's, corrected in turn by the group's, the neighbours' and the region's own."""

    group: Integers
    """(region,)"""
    around: Integers
    """(region, neighbour)"""

    @classmethod
    def of(cls, panel: Panel) -> Self:
        return cls(panel.places.group, panel.places.nearest(panel.regions, RECIPE.neighbours))

    def departures(self, xx: Floats, xy: Floats, noise_share: float = 1.0) -> Floats:
        """(region,) slopes less the pooled one, from (year, region) products over the variance of a row's noise."""
        return self.jackknifed(xx, xy, xx.sum(axis=0)[None], xy.sum(axis=0)[None], noise_share)[0]

    def jackknifed(self, xx: Floats, xy: Floats, all_xx: Floats, all_xy: Floats, noise_share: float = 1.0) -> Floats:
        """(fit, region) departures from (fit, region) sums, shrunk as the first fit's (year, region) products say."""
        pooled = all_xy.sum(axis=1) / np.maximum(all_xx.sum(axis=1), 1e-300)
        departures = np.zeros(all_xx.shape)
        years, fits = len(xx), len(all_xx)
        for circle in (self._in_group, partial(sums_around, around=self.around), np.asarray):
            slopes = pooled[:, None] + departures
            sums = circle(np.concatenate([xx, xy - slopes[0] * xx, all_xx, all_xy - slopes * all_xx]))
            ridge = _shrinkage(sums[:years], sums[years : 2 * years], noise_share)
            departures += sums[-fits:] / (sums[2 * years : -fits] + ridge)
        return departures

    def _in_group(self, values: Floats) -> Floats:
        return sums_by(self.group, values).take(self.group, axis=1)


def _shrinkage(information: Floats, evidence: Floats, noise_share: float) -> float:
    """The noise's variance over that of the true corrections, from (year, circle) sums, by the method of moments.

    Neighbours share their errors, so the noise is measured by how a circle's years scatter about its own slope.
    """
    totals = information.sum(axis=0)
    per_total = reciprocal(totals * (totals > SINGULAR * totals.max()))  # a single year's is only rounding
    slopes = evidence.sum(axis=0) * per_total
    scatter = ((evidence - slopes * information) ** 2).sum()
    noise = noise_share * max(scatter / max(totals.sum() - (information**2).sum(axis=0) @ per_total, 1e-9), 1)
    excess = slopes**2 @ totals - noise * np.count_nonzero(per_total)
    return noise * totals.sum() / excess if excess > 0 else np.inf


@dataclass(frozen=True)
class SharedPath:
    """A polynomial plus a random walk, seen through each year's passing shock. The first axis is the fit."""

    polynomial: Floats
    """(fit, degree + 1)"""
    walk: Floats
    """(fit, year of the timeline)"""
    step_sd: float

    @classmethod
    def of(cls, timeline: Timeline, years: Integers, values: Floats) -> Self:
        """From (fit, year) values: the first fit sees all years, and each later one lacks one year in turn.

        It is a mean over candidate variances of the step and the trend, weighted by their restricted likelihood. A
        trend that the years do not support is thus shrunk away.
        """
        step, trend = (it.reshape(-1, 1, 1) for it in np.meshgrid(RECIPE.step_variances, RECIPE.trend_variances))
        powers, seen = timeline.powers(years), np.searchsorted(timeline.years, years)
        steps = np.maximum(np.minimum.outer(timeline.years, years) - years[0], 0)
        covariances = step * steps[seen] + trend * (powers @ powers.T) + np.eye(len(years))
        precisions = np.linalg.inv(covariances)
        # With a free level: P − P 1 1' P / 1' P 1.
        sums = precisions.sum(axis=2)
        to_level = sums / sums.sum(axis=1, keepdims=True)
        precisions -= sums[:, :, None] * to_level[:, None]
        freedom = len(years) - 1
        variances = np.maximum(precisions @ values[0] @ values[0] / freedom, np.finfo(float).tiny)
        fits = -np.linalg.slogdet(covariances)[1] - np.log(sums.sum(axis=1)) - freedom * np.log(variances)
        shares = np.exp((fits - fits.max()) / 2)
        shares /= shares.sum()

        # Leaving a year out is the same as putting its prediction from the others in its place.
        values, own = np.tile(values, (len(shares), 1, 1)), np.arange(len(years))
        values[:, own + 1, own] -= np.vecdot(precisions, values[:, 1:]) / precisions[:, own, own]
        duals = shares[:, None, None] * values @ precisions
        level = shares @ np.vecdot(values, to_level[:, None])
        polynomial = np.column_stack([level, (trend * duals).sum(axis=0) @ powers])
        return cls(
            polynomial, (step * duals).sum(axis=0) @ steps.T, float(np.sqrt(shares @ (step.ravel() * variances)))
        )


@dataclass(frozen=True)
class Technology:
    """Whole fits: the slopes, with the levels, trends and swings that they leave."""

    timeline: Timeline
    estimate: Parameters
    without_each_year: Parameters
    left_out_residuals: Floats
    """(row,) under the fit that did not see the row's year."""
    step_sd: float
    future_steps: Floats
    """(year of the timeline,) the sd of the walk's step, in the years after those fitted."""

    @classmethod
    def fit(
        cls,
        panel: Panel,
        timeline: Timeline,
        pooling: PartialPooling,
        slopes: Floats,
        effects: Floats,
        precision: Floats,
    ) -> Self:
        """From (fit, term) slopes and their (fit, year, region) effects: of all years, then without each in turn."""
        region, year, at = panel.weather.region, panel.weather.year, panel.year_index
        rest = panel.by_year_and_region(panel.response) - effects
        fits, step_sd = _levels_and_trends(timeline, panel.years, pooling, slopes, rest, precision)
        estimate, others = fits.take(slice(1)), fits.take(slice(1, None))
        if timeline.degree:
            residuals = rest[0] - panel.by_year_and_region(estimate.without_weather(timeline, region, year)[0])
            timeline = replace(timeline, local=local_swings(timeline, panel.years, residuals, precision))
        left_out = rest[1 + at, at, region] - others.without_weather(timeline, region, year, at)
        return cls(timeline, estimate, others, left_out, step_sd, step_sd * (timeline.years > panel.years[-1]))


def _levels_and_trends(
    timeline: Timeline, years: Integers, pooling: PartialPooling, slopes: Floats, rest: Floats, precision: Floats
) -> tuple[Parameters, float]:
    """Completes (fit, term) slopes from the (fit, year, region) response that they leave; also gives the step's sd.

    The first fit is to all years, and each later one lacks one year in turn. `precision` is (year, region).
    """
    kept = 1 - np.eye(len(rest), len(years), -1)
    per_total, time_sums, middles = centred_in_time(kept, precision, timeline.powers(years))
    weighted = rest * precision
    level = (kept[:, None] @ weighted)[:, 0] * per_total
    trend, path = np.zeros((*level.shape, timeline.degree)), SharedPath(np.zeros((1, 1)), np.zeros((len(rest), 0)), 0)
    if timeline.degree:
        decades, time_sum, middle = timeline.powers(years)[:, 0], time_sums[:, 0], middles[:, 0]
        xx = np.maximum((kept * decades**2) @ precision - time_sum * middle, 0)
        xy = ((kept * decades)[:, None] @ weighted)[:, 0] - time_sum * level
        timed = decades[:, None] - middle[0]
        trend[..., 0] = pooling.jackknifed(precision * timed**2, precision * timed * (rest[0] - level[0]), xx, xy)
        level -= (xy.sum(axis=1, keepdims=True) / xx.sum(axis=1, keepdims=True).clip(1e-300) + trend[..., 0]) * middle
        left = weighted.sum(axis=2) - level @ precision.T - trend[..., 0] @ precision.T * decades
        path = SharedPath.of(timeline, years, left / precision.sum(axis=1))
    level = np.where(per_total > 0, level + path.polynomial[:, :1], np.nan)
    return Parameters(slopes, level, trend + path.polynomial[:, None, 1:], path.walk), path.step_sd


def local_swings(timeline: Timeline, years: Integers, residuals: Floats, precision: Floats) -> Floats:
    """(year of the timeline, region) what a region's residuals in the years around say of that year's.

    A mean that fades with time, of (year, region) residuals less their year's mean; then scaled by how well it predicts
    them, so that it vanishes where residuals do not last. No year's own residual enters its value.
    """
    weights = precision / precision[precision > 0].mean()
    residuals = residuals - np.average(residuals, axis=1, weights=weights)[:, None]
    apart = np.abs(timeline.years[:, None] - years)
    fading = RECIPE.local_memory**apart * (apart > 0)
    swings = fading @ (weights * residuals) / (fading @ weights + RECIPE.local_prior_years)
    seen = swings[np.searchsorted(timeline.years, years)]
    return swings * np.clip((weights * seen * residuals).sum() / ((weights * seen**2).sum() + 1e-300), 0, 1)
