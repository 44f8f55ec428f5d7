"""Draws for an estimator that is any function of the mean cross-products."""

from collections.abc import Callable
from itertools import count

import numpy as np

from cropyield_cli.models.panel import Floats
from cropyield_cli.models.posterior import Parameters, Request
from cropyield_cli.models.regression import Regression
from cropyield_cli.models.resampling import bootstrap_weights, student_scale

Estimator = Callable[[Floats, int], Floats]
"""From mean cross-products and the number of the draw to (term,) standardised slopes."""


def with_years_reweighted(regression: Regression, estimator: Estimator, centre: Floats, request: Request) -> Parameters:
    """The Bayesian bootstrap, widened about (draw or 1, term) slopes for the small number of years."""
    moments, years, draw = regression.moments, len(regression.moments.years), count()
    bootstrap = Parameters.stack(
        swept.parameters(np.array([estimator(it / len(regression.panel), next(draw)) for it in swept.products]))
        for swept in moments.sweeps(bootstrap_weights(request.rng, request.draws, years))
    )
    factors = np.sqrt((years + 1) / (years - 1)) * student_scale(request.rng, request.draws, years - 1)

    def widen(arrays: list[Floats]) -> Floats:
        middle, drawn = arrays
        return middle + ((drawn - middle).T * factors).T

    return Parameters.combine(widen, [moments.whole.parameters(centre), bootstrap])


def with_independent_errors(
    regression: Regression, estimator: Estimator, sigma: Floats, rng: np.random.Generator, shrinkage: float = 1.0
) -> Parameters:
    """Adds normal errors of (draw,) `sigma` to the response. For a given subset this is the g-prior's posterior."""
    whole, rows = regression.moments.whole, len(regression.panel)
    products = whole.products[0] / rows
    root = np.linalg.cholesky(products[:-1, :-1] / (rows * shrinkage))
    moved = products[-1, :-1] + sigma[:, None] * rng.standard_normal((len(sigma), len(root))) @ root.T
    slopes = np.empty_like(moved)
    for draw, cross in enumerate(moved):
        products[-1, :-1] = products[:-1, -1] = cross
        slopes[draw] = estimator(products, draw)
    return whole.parameters(slopes, sigma, rng)
