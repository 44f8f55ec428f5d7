"""Uncertainty, with the year as the unit of evidence: draws of parameters, the noise of predictions, and intervals."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cropyield_cli.models.panel import Floats, Panel, Weather, sums_around
from cropyield_cli.models.posterior import Parameters, Posterior, Timeline

NEIGHBOURS = 12
PRIOR_YEARS = 8
"""A region's own variance counts against the pooled one as its years do against these."""
BLEND = 0.5
"""The share of a shock's variance that comes from a normal mix of all years rather than from one past year."""
TAILS = (0.025, 0.975)


def bootstrap_weights(rng: np.random.Generator, draws: int, years: int) -> Floats:
    """(draw, year) weights of the Bayesian bootstrap, with a mean of 1."""
    return rng.dirichlet(np.ones(years), draws) * years


def left_out_residuals(panel: Panel, terms: Floats, timeline: Timeline, without_each_year: Parameters) -> Floats:
    """(row,) each row's residual under the fit that did not see its year; NaN for a region seen in that year only."""
    weather, unseen = panel.weather, panel.year_index
    effects = np.vecdot(terms, without_each_year.slopes.take(unseen, axis=0))
    return panel.response - effects - without_each_year.without_weather(timeline, weather.region, weather.year, unseen)


def student_scale(rng: np.random.Generator, draws: int, freedom: float) -> Floats:
    """(draw,) factors that turn normal draws into Student's t."""
    return np.sqrt(freedom / rng.chisquare(freedom, draws))


def widened(
    rng: np.random.Generator, estimate: Parameters, bootstrap: Parameters, without_each_year: Parameters
) -> Parameters:
    """Bootstrap draws centred on the estimate, as wide as the jackknife says, and with the tails of Student's t."""
    return stretched(estimate, bootstrap, widening(rng, len(bootstrap), bootstrap.slopes, without_each_year.slopes))


def widening(rng: np.random.Generator, count: int, bootstrap: Floats, without_each_year: Floats) -> Floats:
    """(count,) factors for bootstrap draws, from the (draw, term) and (year, term) slopes of the two methods.

    A bootstrap of few years is too narrow, the more so when two or three hot years carry the heat effect.
    """
    years = len(without_each_year)
    jackknife, spread = jackknife_variance(without_each_year), bootstrap.var(axis=0)
    ratios = jackknife[spread > 0] / spread[spread > 0]
    least = (years + 1) / (years - 1)  # exact for a plain mean
    return np.sqrt(max(np.median(ratios) if len(ratios) else 0, least)) * student_scale(rng, count, years - 1)


def jackknife_variance(without_each_year: Floats) -> Floats:
    """(T − 1) / T · Σ (θ(−t) − mean θ)², from (year, ...) estimates that each leave out one of T years."""
    return without_each_year.var(axis=0) * (len(without_each_year) - 1)


def jackknife_mixes(rng: np.random.Generator, scales: Floats, years: int) -> Floats:
    """(draw, year) factors for those estimates, whose sums have that covariance, times each draw's scale squared."""
    mixes = rng.standard_normal((len(scales), years)) * (np.sqrt(1 - 1 / years) * scales)[:, None]
    return mixes - mixes.mean(axis=1, keepdims=True)


def stretched(centre: Parameters, draws: Parameters, factors: Floats, about: Parameters | None = None) -> Parameters:
    """`centre`, plus (draw,) factors times the draws' departures from `about`, which is by default their mean."""

    def stretch(arrays: list[Floats]) -> Floats:
        middle, drawn, origin = arrays
        return middle + ((drawn - origin).T * factors).T

    return Parameters.combine(stretch, [centre, draws, about or draws.mean()])


@dataclass(frozen=True)
class IndependentNoise:
    """The papers' assumption."""

    sd: float
    narrowing = 1.0

    def draw(self, rng: np.random.Generator, count: int, weather: Weather, effect: Floats) -> Floats:
        return _normals(rng, count, np.full(len(weather), self.sd)).T


@dataclass(frozen=True)
class YearShocks:
    """Shocks with the spatial pattern and the heavy tails of the training years' residuals."""

    fields: Floats
    """(year, region) residuals, smoothed in space."""
    sd: Floats
    """(region,) of what the smoothing leaves."""
    narrowing = 1.0

    @classmethod
    def learn(cls, panel: Panel, left_out: Floats, posterior: Posterior) -> Self:
        """From (row,) residuals of fits that did not see the row's year."""
        residuals = panel.by_year_and_region(left_out * _share_not_in_draws(panel, left_out, posterior), np.nan)
        residuals = residuals[np.isfinite(residuals).any(axis=1)]
        seen = np.isfinite(residuals)
        values = np.where(seen, residuals, 0)
        around = panel.places.nearest(np.flatnonzero(seen.any(axis=0)), NEIGHBOURS)
        year_means = values.sum(axis=1, keepdims=True) / seen.sum(axis=1, keepdims=True)
        # The year's mean counts as one more neighbour, which covers places where none reported.
        fields = (sums_around(values, around) + year_means) / (sums_around(seen * 1.0, around) + 1)
        # What the smooth field lacks of each variance, so that the two parts add up to the whole.
        lacking = np.where(seen, values**2 - fields**2, 0)
        pooled = max(lacking.sum() / seen.sum(), 0)
        own = (np.maximum(lacking.sum(axis=0), 0) + PRIOR_YEARS * pooled) / (seen.sum(axis=0) + PRIOR_YEARS)
        return cls(fields, np.sqrt(own))

    def draw(self, rng: np.random.Generator, count: int, weather: Weather, effect: Floats) -> Floats:
        years = len(self.fields)
        mix = rng.standard_normal((count, years)) * np.sqrt(BLEND / years)
        mix[np.arange(count), rng.integers(years, size=count)] += rng.choice([-1, 1], count) * np.sqrt(1 - BLEND)
        noise = _normals(rng, count, self.sd[weather.region])
        noise += self.fields.T[weather.region].astype(np.float32) @ mix.T.astype(np.float32)
        noise *= student_scale(rng, count, years).astype(np.float32)
        return noise.T


def _normals(rng: np.random.Generator, count: int, sd: Floats) -> Floats:
    """(row, draw) with a (row,) sd, in mirrored pairs, which halves the cost and centres them exactly.

    Box and Muller's transform works on whole arrays, and is several times quicker than NumPy's own sampler.
    """
    quarter = -(-count // 4)
    bits = rng.bit_generator.random_raw(len(sd) * quarter).view(np.int32).reshape(2, len(sd), quarter)
    uniform = (bits | 1).astype(np.float32) * 2**-31  # between -1 and 1, and never 0
    radius = np.sqrt(-2 * np.log(np.abs(uniform[0]))) * sd.astype(np.float32)[:, None]
    sines, cosines = (radius * wave(np.pi * uniform[1]) for wave in (np.sin, np.cos))
    return np.hstack([sines, cosines, -sines, -cosines])[:, :count]


def _share_not_in_draws(panel: Panel, left_out: Floats, posterior: Posterior) -> float:
    """Left-out residuals hold the parameters' error, which a prediction's draws add again; this takes it out once."""
    sample = panel.weather.take(slice(None, None, 1 + len(panel) // 500))
    draws = posterior.draws.take(slice(200)).predict(posterior.timeline, posterior.design.matrix(sample), sample)
    total = np.nanmean(left_out**2)
    return float(np.sqrt(max(1 - draws.var(axis=0).mean() / total, 0.5))) if total > 0 else 1.0


def interval(draws: Floats) -> tuple[Floats, Floats]:
    """The central 95% along the first axis."""
    return _tails(_in_order(draws))


def interval_and_crps(draws: Floats, observed: Floats) -> tuple[Floats, Floats, Floats]:
    """The interval of (draw, row) draws, and their continuous ranked probability score: E|X − y| − E|X − X'| / 2."""
    ordered, count = _in_order(draws), len(draws)
    ranks = (2 * np.arange(count) - count + 1) / count**2  # they add up to zero, so errors serve as well as draws
    lower, upper = _tails(ordered)
    errors = np.subtract(ordered, observed[:, None].astype(ordered.dtype), out=ordered)
    between_draws = errors @ ranks.astype(errors.dtype)
    return lower, upper, np.abs(errors, out=errors) @ np.full(count, 1 / count, errors.dtype) - between_draws


def weighted_interval(draws: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The same for (draw, ...) draws with (draw,) weights."""
    if np.ptp(weights) == 0:
        return interval(draws)
    lower, upper = np.quantile(draws, TAILS, axis=0, weights=weights, method="inverted_cdf")
    return lower, upper


def _in_order(draws: Floats) -> Floats:
    """Sorted, with the draw last. A vectorised sort is several times quicker than the partition in `np.quantile`."""
    ordered = np.moveaxis(draws, 0, -1).copy()
    ordered.sort()
    return ordered


def _tails(ordered: Floats) -> tuple[Floats, Floats]:
    """Interpolated between neighbours; NaN where any draw is."""
    positions = np.array(TAILS) * (ordered.shape[-1] - 1)
    below, above = ordered[..., np.floor(positions).astype(int)], ordered[..., np.ceil(positions).astype(int)]
    tails = np.where(np.isnan(ordered[..., -1:]), np.nan, below + (above - below) * (positions % 1))
    return tails[..., 0], tails[..., 1]
