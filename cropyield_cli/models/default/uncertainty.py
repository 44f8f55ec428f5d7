"""The default model's uncertainty: draws of its parameters, and the noise of its predictions."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cropyield_cli.models.default.cells import Cells
from cropyield_cli.models.default.design import DefaultDesign, region_means
from cropyield_cli.models.default.recipe import RECIPE, TINY
from cropyield_cli.models.default.technology import Technology
from cropyield_cli.models.panel import Floats, Integers, Panel, Response, Weather
from cropyield_cli.models.posterior import FitOptions, Parameters, Posterior
from cropyield_cli.models.uncertainty import TAILS, YearShocks, jackknife_mixes, student_scale

SCORING_STEPS = 8
DRAWS_FOR_VARIANCE = 200


def form_error(design: DefaultDesign, effect: Floats) -> Floats:
    """(1, term) the sd of the error that comes of taking warm years for warming, given the weather's (row,) effect.

    Warm years are also sunny and dry, and no set of terms parts these exactly. More years do not cure that.
    """
    return RECIPE.form_error * effect.std() * np.array([[it == "season_temperature" for it in design.names]])


def draw_parameters(options: FitOptions, fits: Technology, errors: Floats, usual_terms: Floats) -> Parameters:
    """The jackknife's scatter, further `errors` and the technology's future, with the tails of Student's t.

    `errors` is a (direction, term) root of a covariance of the slopes, and `usual_terms` are each region's means.
    """
    rng, years, steps = options.rng, len(fits.without_each_year), fits.future_steps
    tails = student_scale(rng, options.draws, max(years - 2, 2))[:, None]

    def normals(count: int) -> Floats:
        return tails * rng.standard_normal((options.draws, count))

    mix = jackknife_mixes(rng, (1 + RECIPE.optimism / years) * tails[:, 0], years)
    draws = Parameters.combine(
        lambda pair: pair[0] + np.tensordot(mix, np.nan_to_num(pair[1] - pair[0]), 1),
        [fits.estimate, fits.without_each_year],
    )
    further, walk = normals(len(errors)), (steps * normals(len(steps))).cumsum(axis=1)
    level = draws.level - further @ (errors @ usual_terms.T)
    return Parameters(draws.slopes + further @ errors, level, draws.trend, draws.year_effects + walk)


@dataclass(frozen=True)
class Spread:
    """A scale for each row's error, log-linear in how much better than usual its weather was, and in its year."""

    usual_effect: Floats
    """(region,)"""
    effect_sd: float
    years: tuple[int, int]
    """The first and last fitted. Others count as the nearer of these."""
    slopes: Floats

    @classmethod
    def learn(cls, panel: Panel, effect: Floats, residuals: Floats) -> Self:
        """A gamma regression of the residuals' sizes, by Fisher scoring."""
        usual, known = region_means(panel.weather, effect, len(panel.places)), np.isfinite(residuals)
        effect_sd = float((effect - usual[panel.weather.region]).std()) + TINY
        spread = cls(usual, effect_sd, (int(panel.years[0]), int(panel.years[-1])), np.zeros(2))
        standard, sizes = np.column_stack(spread._standard(panel.weather, effect))[known], np.abs(residuals[known])
        slopes, prior = np.zeros(2), RECIPE.prior_rows * np.eye(2)
        for _ in range(SCORING_STEPS):
            ratios = sizes * np.exp(-standard @ slopes) + TINY
            score = (ratios / ratios.mean() - 1) @ standard - prior @ slopes
            slopes += np.linalg.solve(standard.T @ standard + prior, score)
        return replace(spread, slopes=slopes)

    def of(self, weather: Weather, effect: Floats) -> Floats:
        """In single precision, and in the shape of the (..., row) effect."""
        better, later = self._standard(weather, effect.astype(np.float32, copy=False))
        return np.exp(float(self.slopes[0]) * better + float(self.slopes[1]) * later)

    def _standard(self, weather: Weather, effect: Floats) -> tuple[Floats, Floats]:
        better = (effect - self.usual_effect[weather.region].astype(effect.dtype)) / self.effect_sd
        np.clip(better, -RECIPE.furthest_spread, RECIPE.furthest_spread, out=better)
        return better, np.interp(weather.year, self.years, [-1, 1]).astype(effect.dtype)


@dataclass(frozen=True)
class ShapedShocks:
    """Year shocks that are wider in bad seasons, and that lean the way the residuals do."""

    spread: Spread
    shocks: YearShocks
    reach: float
    """Half the width of the scaled residuals' central 95%."""
    lean: float
    """The share by which their upper tail is longer than that, and their lower one shorter."""
    narrowing: float = 1.0

    @classmethod
    def learn(
        cls, panel: Panel, cells: Cells, effect: Floats, left_out: Floats, posterior: Posterior, response: Response
    ) -> Self:
        """From the weather's (row,) effect, and residuals of fits that did not see the row's year."""
        known = np.isfinite(left_out)
        expected = (
            effect + posterior.estimate.without_weather(posterior.timeline, panel.weather.region, panel.weather.year)[0]
        )
        spread = Spread.learn(panel, effect, left_out)
        fitted, unseen = np.where(known, [panel.response - expected, left_out], 0) / spread.of(panel.weather, effect)
        lower, middle, upper = np.quantile(unseen[known], [TAILS[0], 0.5, TAILS[1]])
        reach = (upper - lower) / 2 + TINY
        lean = ((upper - middle) / reach - 1) * known.sum() / (known.sum() + RECIPE.prior_rows)
        for_rows, for_totals = RECIPE.flattery_powers
        by_row = np.where(known, unseen * _flattery(unseen, fitted, for_rows), np.nan)
        shocks = YearShocks.learn(panel, by_row, posterior)

        # An error in log yield counts in a total as the region's production does.
        sizes = np.maximum(panel.area, TINY) * (np.exp(expected - expected.max()) if response == "log" else 1)
        sizes = panel.by_year_and_region(known * sizes)
        weighed = sizes.any(axis=1)
        shares = sizes / np.where(weighed, sizes.sum(axis=1), 1)[:, None]
        unseen, fitted = (np.vecdot(shares, panel.by_year_and_region(it))[weighed] for it in (unseen, fitted))
        errors = unseen * _flattery(unseen, fitted, for_totals)
        drawn = _drawn_totals(posterior, panel.years, shares, cells.year_means(shares)).var(axis=0)[weighed].mean()
        shares = shares[weighed]
        own = (shares**2 @ shocks.sd**2).mean()
        shared, narrowing = error_budget(errors, drawn, own)
        # Smoothing alone would spread the large errors of small regions to the large regions that make up a total.
        fields = shocks.fields + (shared * errors - np.vecdot(shares, shocks.fields))[:, None]
        return cls(spread, replace(shocks, fields=fields), float(reach), float(lean), narrowing)

    def draw(self, rng: np.random.Generator, count: int, weather: Weather, effect: Floats) -> Floats:
        shocks = self.shocks.draw(rng, count, weather, effect)
        leaning = np.clip(shocks, -self.reach, self.reach)
        leaning *= self.lean / self.reach
        leaning += 1
        shocks *= leaning
        return shocks * self.spread.of(weather, effect)


def _flattery(unseen: Floats, fitted: Floats, power: float) -> float:
    """The factor for the jackknife's errors, as it does not learn the weights, gains, prior and severe losses again.

    These flatter it the more, the more the fit to all years does, which shows in the ratio of their errors.
    """
    return float(np.clip((np.linalg.norm(unseen) / (np.linalg.norm(fitted) + TINY)) ** power, 1, RECIPE.most_flattery))


def error_budget(errors: Floats, drawn: float, own: float) -> tuple[float, float]:
    """Factors for the year's shared shock and for the parameters' error, given the (year,) errors of past totals.

    Of a total's variance, the parameters' draws supply `drawn` and the regions' own noise `own`. The draws are made
    wide enough for a projection, so on a short record they can exceed what the past errors allow, even with the
    variance of Student's t for so few.
    """
    whole, years = np.mean(errors**2) + TINY, len(errors)
    shared = max(1 - (drawn + own) / whole, RECIPE.least_shock)
    room = whole * ((years - 2) / (years - 4) - RECIPE.least_shock) - own if years > 4 else np.inf
    return float(np.sqrt(shared)), float(np.sqrt(np.clip(room / (drawn + TINY), RECIPE.least_drawn, 1)))


def _drawn_totals(posterior: Posterior, years: Integers, shares: Floats, terms: Floats) -> Floats:
    """(draw, year) the predictor's mean by (year, region) shares, given that of the (year, term) terms."""
    draws, timeline = posterior.draws.take(slice(DRAWS_FOR_VARIANCE)), posterior.timeline
    trends = np.einsum("pdy,yp->dy", np.moveaxis(draws.trend, 2, 0) @ shares.T, timeline.powers(years))
    walk = draws.year_effects @ (timeline.years[:, None] == years)
    return draws.slopes @ terms.T + np.nan_to_num(draws.level) @ shares.T + trends + walk
