"""The `default` family."""

from dataclasses import replace

import numpy as np

from cropyield_cli.models.default.design import Responses, region_means
from cropyield_cli.models.default.learning import learn
from cropyield_cli.models.default.pooling import Circles
from cropyield_cli.models.default.technology import Technology
from cropyield_cli.models.noise import YearShocks
from cropyield_cli.models.panel import Floats, Panel
from cropyield_cli.models.posterior import DEGREES, Fit, Parameters, Posterior, Request, Timeline
from cropyield_cli.models.resampling import left_out_residuals, student_scale
from cropyield_cli.study.families.default import DefaultModel


def fit_default(panel: Panel, settings: DefaultModel, request: Request) -> Fit:
    timeline, circles = _timeline(panel, settings, request.last_year), Circles.of(panel)
    learnt = learn(panel, Responses.of(panel, settings.terms.covariates), timeline, circles)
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
    (estimate, step_sd), without_each = fits[0], Parameters.stack(fit for fit, _ in fits[1:])

    doubt = learnt.ridge.prior_doubt(scaled[0], learnt.weakest_penalty) / learnt.scales
    draws = _draws(request, estimate, without_each, doubt, region_means(panel, terms))
    steps = step_sd * request.rng.standard_normal(draws.year_effects.shape) * (timeline.years > panel.years[-1])
    draws = replace(draws, year_effects=draws.year_effects + steps.cumsum(axis=1))
    posterior = Posterior(learnt.design, timeline, estimate, draws)
    noise = YearShocks.learn(panel, left_out_residuals(panel, terms, timeline, without_each), posterior)
    facts = {"recipe": settings.recipe, "penalty": learnt.penalty / len(panel), "technology_step_sd": step_sd}
    return Fit(posterior, noise, facts=facts)


def _timeline(panel: Panel, settings: DefaultModel, last_year: int) -> Timeline:
    """A trend for each region and, beside any trend, a lasting effect for each year that may be asked for."""
    degree = DEGREES[settings.trend]
    years = np.arange(panel.years[0], max(last_year, panel.years[-1]) + 1)[: None if degree else 0]
    return Timeline(float(panel.years.mean()), degree, np.arange(len(panel.places)), years, effects_last=bool(degree))


def _draws(
    request: Request, estimate: Parameters, without_each: Parameters, doubt: Floats, usual_terms: Floats
) -> Parameters:
    """Student's t around the estimate, with the jackknife's covariance and the (direction, term) doubt of the prior."""
    rng, years = request.rng, len(without_each)
    tails = student_scale(rng, request.draws, years - 1)[:, None]
    mix = tails * rng.standard_normal((request.draws, years)) * np.sqrt(1 - 1 / years)
    mix -= mix.mean(axis=1, keepdims=True)

    def spread(arrays: list[Floats]) -> Floats:
        centre, left_out = arrays
        return centre + np.tensordot(mix, np.nan_to_num(left_out - centre), 1)

    draws = Parameters.combine(spread, [estimate, without_each])
    shifts = tails * rng.standard_normal((request.draws, len(doubt))) @ doubt
    return replace(draws, slopes=draws.slopes + shifts, level=draws.level - shifts @ usual_terms.T)
