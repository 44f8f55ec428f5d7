"""The `default` family."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cropyield_cli.models.default.design import Responses, region_means
from cropyield_cli.models.default.explain import explain
from cropyield_cli.models.default.learning import learn
from cropyield_cli.models.default.pooling import Circles
from cropyield_cli.models.default.technology import Technology
from cropyield_cli.models.linear import Moments, independent_columns
from cropyield_cli.models.noise import YearShocks
from cropyield_cli.models.panel import Floats, Panel
from cropyield_cli.models.posterior import DEGREES, Fit, Parameters, Posterior, Request, Timeline
from cropyield_cli.models.resampling import left_out_residuals, student_scale
from cropyield_cli.study.families.default import DefaultModel


def fit_default(panel: Panel, settings: DefaultModel, request: Request) -> Fit:
    timeline, circles = _timeline(panel, settings, request.last_year), Circles.of(panel)
    left_out = _idle_covariates(panel, settings.terms.covariates, timeline)
    covariates = [name for name in settings.terms.covariates if name not in left_out]
    learnt = learn(panel, Responses.of(panel, covariates), timeline, circles)
    terms = learnt.design.matrix(panel.weather)
    technology = Technology(timeline, panel.years, circles, learnt.noise_variance)

    # The first fit is to all years; each of the others leaves one out.
    years = np.arange(len(panel.years))
    scaled = np.array([learnt.ridge.slopes(learnt.penalty, without) for without in (None, *years)])
    slopes = scaled / learnt.scales
    fits = [
        technology.fit(own, panel.by_year_and_region(rest), learnt.reliability * (years != without)[:, None])
        for without, own, rest in zip((-1, *years), slopes, panel.response - slopes @ terms.T, strict=True)
    ]
    (estimate, path), without_each = fits[0], Parameters.stack(fit for fit, _ in fits[1:])

    tails = student_scale(request.rng, request.draws, len(years) - 1)[:, None]
    draws = _jackknife_draws(request.rng, tails, estimate, without_each)
    doubt = learnt.ridge.prior_doubt(scaled[0], learnt.weakest_penalty)
    doubted = draws.slopes * learnt.scales + tails * request.rng.standard_normal((request.draws, len(doubt))) @ doubt
    allowed = learnt.ridge.nearest_allowed(doubted, learnt.weakest_penalty) / learnt.scales
    steps = path.step_sd * request.rng.standard_normal(draws.year_effects.shape) * (timeline.years > panel.years[-1])
    level = draws.level - (allowed - draws.slopes) @ region_means(panel, terms).T
    draws = Parameters(allowed, level, draws.trend, draws.year_effects + steps.cumsum(axis=1))
    posterior = Posterior(learnt.design, timeline, estimate, draws)
    noise = YearShocks.learn(panel, left_out_residuals(panel, terms, timeline, without_each), posterior)
    facts = {"recipe": settings.recipe, "penalty": learnt.penalty / len(panel), "technology_step_sd": path.step_sd}
    tables = explain(panel, posterior, learnt.design, terms) if request.final else {}
    return Fit(posterior, noise, left_out, facts, tables=tables)


def _timeline(panel: Panel, settings: DefaultModel, last_year: int) -> Timeline:
    """A trend for each region and, beside any trend, a lasting effect for each year that may be asked for."""
    degree = DEGREES[settings.trend]
    years = np.arange(panel.years[0], max(last_year, panel.years[-1]) + 1)[: None if degree else 0]
    return Timeline(float(panel.years.mean()), degree, np.arange(len(panel.places)), years, effects_last=bool(degree))


def _idle_covariates(panel: Panel, names: Sequence[str], timeline: Timeline) -> dict[str, str]:
    """Those that cannot be estimated, and why. The weather's terms always can, through their prior."""
    if not names:
        return {}
    moments = Moments.of(
        panel,
        np.column_stack([panel.weather.covariates[it] for it in names]),
        replace(timeline, years=timeline.years[:0]),
    )
    kept = independent_columns(moments.whole.products[0, :-1, :-1], np.full(len(names), float(len(panel))))
    why = "constant, or collinear with earlier covariates, region effects or trends"
    return {name: why for name, varies in zip(names, kept, strict=True) if not varies}


def _jackknife_draws(
    rng: np.random.Generator, tails: Floats, estimate: Parameters, without_each: Parameters
) -> Parameters:
    """Around the estimate, with the jackknife's covariance times the square of the (draw, 1) `tails`."""
    years = len(without_each)
    mix = tails * rng.standard_normal((len(tails), years)) * np.sqrt(1 - 1 / years)
    mix -= mix.mean(axis=1, keepdims=True)

    def spread(arrays: list[Floats]) -> Floats:
        centre, left_out = arrays
        return centre + np.tensordot(mix, np.nan_to_num(left_out - centre), 1)

    return Parameters.combine(spread, [estimate, without_each])
