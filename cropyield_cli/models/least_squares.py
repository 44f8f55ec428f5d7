"""The `trend` and `ols` families."""

from dataclasses import replace

import numpy as np

from cropyield_cli.models.linear import Moments
from cropyield_cli.models.panel import Floats, Panel
from cropyield_cli.models.posterior import Fit, FitOptions, Parameters
from cropyield_cli.models.regression import Regression, explained_share, residual_squares
from cropyield_cli.models.robust_errors import RobustCovariance, student_columns
from cropyield_cli.models.terms import Products
from cropyield_cli.models.uncertainty import bootstrap_weights, student_scale, widened
from cropyield_cli.study.families.common import PanelModel
from cropyield_cli.study.families.least_squares import RobustErrors


def fit_trend(panel: Panel, settings: PanelModel, options: FitOptions) -> Fit:
    return _fit(Regression.of(panel, settings, Products((), settings.terms.covariates)), settings, options)


def fit_ols(panel: Panel, settings: PanelModel, options: FitOptions) -> Fit:
    return _fit(Regression.for_terms(panel, settings, options), settings, options)


def reweighted(moments: Moments, year_weights: Floats, ridge: float = 0.0) -> Parameters:
    """The least-squares fit under each row of (draw, year) weights."""
    return Parameters.stack(swept.parameters(swept.least_squares(ridge)) for swept in moments.sweeps(year_weights))


def _fit(regression: Regression, settings: PanelModel, options: FitOptions) -> Fit:
    panel, whole = regression.panel, regression.moments.whole
    estimate = whole.parameters(whole.least_squares())
    if isinstance(settings.errors, RobustErrors) and regression.design.names:
        fit = _with_robust_errors(regression, estimate, settings.errors, options)
    elif settings.errors == "independent":
        fit = _with_independent_errors(regression, estimate, options)
    else:
        fit = _with_year_shocks(regression, estimate, options)
    explained = explained_share(panel, residual_squares(whole)[0]) if options.final else {}
    return regression.described(replace(fit, facts=fit.facts | explained))


def _with_year_shocks(regression: Regression, estimate: Parameters, options: FitOptions) -> Fit:
    moments, without_each = regression.moments, without_each_year(regression.moments)
    bootstrap = reweighted(moments, bootstrap_weights(options.rng, options.draws, len(moments.years)))
    posterior = regression.posterior(estimate, widened(options.rng, estimate, bootstrap, without_each))
    return Fit(posterior, regression.year_shocks(posterior, without_each))


def _with_robust_errors(regression: Regression, estimate: Parameters, errors: RobustErrors, options: FitOptions) -> Fit:
    whole, rng = regression.moments.whole, options.rng
    covariance = RobustCovariance.of(regression, errors)
    drawn = whole.least_squares() + covariance.deviations(rng, options.draws)
    sigma = np.full(options.draws, regression.residual_sd)
    posterior = regression.posterior(estimate, whole.parameters(drawn, sigma, rng))
    return Fit(
        posterior,
        regression.year_shocks(posterior, without_each_year(regression.moments)),
        facts=covariance.facts(),
        warnings=covariance.warnings() if options.final else (),
        by_term=covariance.columns(estimate.slopes[0]),
    )


def _with_independent_errors(regression: Regression, estimate: Parameters, options: FitOptions) -> Fit:
    whole, rng = regression.moments.whole, options.rng
    sd, freedom = regression.residual_sd, regression.freedom
    sigma = sd * student_scale(rng, options.draws, freedom)
    root = np.linalg.inv(np.linalg.cholesky(whole.products[0, :-1, :-1]))
    drawn = whole.least_squares() + sigma[:, None] * rng.standard_normal((options.draws, len(root))) @ root
    errors = sd * np.linalg.norm(root, axis=0) / regression.moments.scale
    return Fit(
        regression.posterior(estimate, whole.parameters(drawn, sigma, rng)),
        regression.independent_noise(estimate),
        by_term=student_columns(estimate.slopes[0], errors, freedom),
        scalars={"sigma": sigma},
    )


def without_each_year(moments: Moments) -> Parameters:
    return Parameters.stack(swept.parameters(swept.least_squares()) for swept in moments.without_each_year)
