"""The `county-intercepts` and `picar` families."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cropyield_cli.models.panel import Floats, Integers, Panel
from cropyield_cli.models.posterior import Fit, FitOptions, Noise, Parameters, Posterior, Timeline
from cropyield_cli.models.regression import Regression
from cropyield_cli.models.spatial.hierarchy import FixedPart, Hierarchy
from cropyield_cli.models.spatial.sampler import Errors, IndependentErrors, InverseGamma, JackknifeShocks, RatioGrid
from cropyield_cli.models.uncertainty import IndependentNoise, interval
from cropyield_cli.study.families.spatial import CountyInterceptsModel, PicarModel, SpatialModel

PRIOR_RATE = 2e-4
"""For each unit of the response's variance: the paper's 0.2, had its yields a variance of 1,000."""
BLOCK_VALUES = 65_536
WAIC_DRAWS = 400
FEW_REGIONS = (
    "too few regions share a group to show how regions vary, so `tau` reflects its prior, and regions without yields "
    "get no prediction"
)


def fit_county_intercepts(panel: Panel, settings: CountyInterceptsModel, options: FitOptions) -> Fit:
    regression = Regression.for_terms(panel, settings, options)
    fixed = FixedPart.of(regression.moments, settings.year_zero)
    return _fit(regression, Hierarchy.of(fixed, np.zeros((len(panel.places), 0)), own_effects=True), settings, options)


def fit_picar(panel: Panel, settings: PicarModel, options: FitOptions) -> Fit:
    from cropyield_cli.models.spatial.mesh import choose_basis

    regression = Regression.for_terms(panel, settings, options)
    fixed = FixedPart.of(regression.moments, settings.year_zero)
    choice = choose_basis(fixed, panel.places, settings)
    fit = _fit(regression, Hierarchy.of(fixed, choice.basis, own_effects=False), settings, options)
    facts = {"mesh": choice.mesh, "rank": choice.basis.shape[1], "combinations": len(choice.table)}
    return replace(fit, facts=facts | fit.facts, tables=fit.tables | {"mesh_search": choice.table})


def _fit(regression: Regression, model: Hierarchy, settings: SpatialModel, options: FitOptions) -> Fit:
    panel, terms, timeline = regression.panel, regression.terms, model.fixed.moments.timeline
    rate = settings.variance_prior.rate or PRIOR_RATE * (panel.response.var() or 1)
    grid = RatioGrid.of(model, InverseGamma(settings.variance_prior.shape, rate))
    estimate = model.parameters(grid.mean)
    residuals = panel.response - estimate.predict(timeline, terms, panel.weather)[0]
    shocks = JackknifeShocks.of(model, grid.mode.ratio, panel, residuals) if settings.errors == "year-shocks" else None
    errors: Errors = shocks or IndependentErrors()

    drawn = grid.draw(options.rng, options.draws, errors)
    posterior = Posterior(regression.design, timeline, estimate, model.parameters(drawn[:, :-2]))
    scalars = dict(zip(("sigma", "tau"), drawn[:, -2:].T.copy(), strict=True))
    if model.fixed.one_intercept:
        scalars["intercept"] = model.intercept(drawn[:, :-2])

    further = max(settings.ess - options.draws, 0) if options.final else 0
    more = grid.draw(options.rng, further, errors, model.to_slopes)
    facts, by_term = _summaries(np.vstack([np.hstack([model.slopes(drawn), drawn[:, -2:]]), more]))
    if options.final:
        exact = grid.draw(options.rng, WAIC_DRAWS, IndependentErrors())
        score = waic(panel, terms, timeline, model.parameters(exact[:, :-2]), exact[:, -2])
        facts |= _sample_size(options.draws + further) | dict(zip(("waic", "waic_parameters"), score, strict=True))

    noise: Noise
    if shocks:
        noise = regression.year_shocks(posterior, shocks.without_each_year)
    else:
        noise = IndependentNoise(facts["sigma"] * _unweighted_share(residuals, panel.weight))
    warnings = () if model.learns_variance else (FEW_REGIONS,)
    return regression.described(Fit(posterior, noise, facts=facts, warnings=warnings, by_term=by_term, scalars=scalars))


def _summaries(kept: Floats) -> tuple[dict[str, float], dict[str, Floats]]:
    """The medians of sigma and tau, and the coefficient table's errors, from (draw, term + 2) draws."""
    slopes, (sigma, tau) = kept[:, :-2], np.median(kept[:, -2:], axis=0).tolist()
    lower, upper = interval(slopes)
    return {"sigma": sigma, "tau": tau}, {"sd": slopes.std(axis=0, ddof=1), "lower": lower, "upper": upper}


def _sample_size(draws: int) -> dict[str, float]:
    """The draws are independent, so their effective number is their number, and they have nothing to converge."""
    return {"draws_made": draws, "ess_min": float(draws), "ess_median": float(draws), "rhat_max": 1.0}


def _unweighted_share(residuals: Floats, weight: Floats) -> float:
    """Turns the sigma of a weighted fit into that of a typical row."""
    weighted = np.average(residuals**2, weights=weight)
    return float(np.sqrt(np.mean(residuals**2) / weighted)) if weighted > 0 else 1.0


def waic(panel: Panel, terms: Floats, timeline: Timeline, draws: Parameters, sigma: Floats) -> tuple[float, float]:
    """WAIC, −2 Σ (log mean p − var log p), and its penalty, for normal and independent errors (Watanabe 2010)."""
    precision = panel.weight / panel.weight.mean()
    scale, log_sigma = (0.5 / sigma**2).astype(np.float32), np.log(sigma).astype(np.float32)
    density, penalty = np.log(precision / (2 * np.pi)).sum() / 2, 0.0
    for rows, errors in _errors(panel, terms, timeline, draws):
        cost = errors**2 * scale * precision[rows, None].astype(np.float32) + log_sigma
        least = cost.min(axis=1, keepdims=True)
        density += (np.log(np.exp(least - cost).mean(axis=1)) - least[:, 0]).sum(dtype=float)
        penalty += cost.var(axis=1, ddof=1).sum(dtype=float)
    return float(-2 * (density - penalty)), float(penalty)


def _errors(panel: Panel, terms: Floats, timeline: Timeline, draws: Parameters) -> Iterator[tuple[Integers, Floats]]:
    """Blocks of rows with their (row, draw) errors. The rows of a group need only one product of matrices."""
    region, year = panel.weather.region, panel.weather.year
    unit, level = timeline.unit[region], np.ascontiguousarray(draws.level.T)
    columns = np.column_stack([terms, timeline.powers(year), year[:, None] == timeline.years, -panel.response])
    for group in np.unique(unit):
        weights = np.column_stack([draws.slopes, draws.trend[:, group], draws.year_effects, np.ones(len(draws))])
        in_group = np.flatnonzero(unit == group)
        for rows in np.array_split(in_group, 1 + len(in_group) * len(draws) // BLOCK_VALUES):
            yield rows, (columns[rows] @ weights.T + level[region[rows]]).astype(np.float32)
