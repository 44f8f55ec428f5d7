"""The `trend` and `ols` families."""

import numpy as np

from cropyield_cli.models.linear import Moments
from cropyield_cli.models.noise import IndependentNoise, YearShocks
from cropyield_cli.models.panel import Floats, Panel
from cropyield_cli.models.posterior import Fit, Parameters, Request
from cropyield_cli.models.regression import Regression
from cropyield_cli.models.resampling import (
    bootstrap_weights,
    leave_one_out_weights,
    left_out_residuals,
    student_scale,
    widened,
)
from cropyield_cli.models.terms import Products
from cropyield_cli.study.families.common import PanelModel


def fit_trend(panel: Panel, settings: PanelModel, request: Request) -> Fit:
    return _fit(Regression.of(panel, settings, Products((), settings.terms.covariates)), settings, request)


def fit_ols(panel: Panel, settings: PanelModel, request: Request) -> Fit:
    return _fit(Regression.of(panel, settings, Products.of(settings.terms, panel.weather)), settings, request)


def reweighted(moments: Moments, year_weights: Floats, ridge: float = 0.0) -> Parameters:
    """The least-squares fit under each row of (draw, year) weights."""
    return Parameters.stack(swept.parameters(swept.least_squares(ridge)) for swept in moments.sweeps(year_weights))


def _fit(regression: Regression, settings: PanelModel, request: Request) -> Fit:
    whole = regression.moments.whole
    estimate = whole.parameters(whole.least_squares())
    with_errors = _with_independent_errors if settings.errors == "independent" else _with_year_shocks
    return with_errors(regression, estimate, request)


def _with_year_shocks(regression: Regression, estimate: Parameters, request: Request) -> Fit:
    moments, years = regression.moments, len(regression.moments.years)
    # Without one year a term may be all zeros, as April's heat can be; the ridge then gives it no slope.
    without_each = reweighted(moments, leave_one_out_weights(years), ridge=1e-10)
    bootstrap = reweighted(moments, bootstrap_weights(request.rng, request.draws, years))
    posterior = regression.posterior(estimate, widened(request.rng, estimate, bootstrap, without_each))
    left_out = left_out_residuals(regression.panel, regression.terms, moments.timeline, without_each)
    return Fit(posterior, YearShocks.learn(regression.panel, left_out, posterior), regression.left_out_terms)


def _with_independent_errors(regression: Regression, estimate: Parameters, request: Request) -> Fit:
    whole, rng = regression.moments.whole, request.rng
    products, slopes = whole.products[0], whole.least_squares()[0]
    freedom = regression.moments.degrees_of_freedom - len(slopes)
    sd = np.sqrt(max(products[-1, -1] - slopes @ products[:-1, -1], 0) / freedom)
    sigma = sd * student_scale(rng, request.draws, freedom)
    root = np.linalg.inv(np.linalg.cholesky(products[:-1, :-1]))
    drawn = slopes + sigma[:, None] * rng.standard_normal((request.draws, len(slopes))) @ root
    return Fit(
        regression.posterior(estimate, whole.parameters(drawn, sigma, rng)),
        IndependentNoise(float(np.sqrt((regression.residuals(estimate) ** 2).sum() / freedom))),
        regression.left_out_terms,
        by_term={"sd": sd * np.linalg.norm(root, axis=0) / regression.moments.scale},
        scalars={"sigma": sigma},
    )
