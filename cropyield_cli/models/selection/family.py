"""The families that choose among terms."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cropyield_cli.models.noise import YearShocks
from cropyield_cli.models.panel import Floats, Panel
from cropyield_cli.models.posterior import Fit, Request
from cropyield_cli.models.regression import Regression
from cropyield_cli.models.resampling import student_scale
from cropyield_cli.models.selection.candidates import Candidates
from cropyield_cli.models.selection.draws import with_independent_errors, with_years_reweighted
from cropyield_cli.models.selection.lasso import lasso, penalty_path
from cropyield_cli.models.selection.subsets import fit_subset_model
from cropyield_cli.models.selection.sweep import fit_subsets
from cropyield_cli.models.selection.tuning import Tuning
from cropyield_cli.study.families.selection import LassoModel, SubsetModel


def fit_bma(panel: Panel, settings: SubsetModel, request: Request) -> Fit:
    regression = Regression.for_terms(panel, settings, request)
    return regression.described(fit_subset_model(Candidates.of(regression, settings, request), settings, request))


fit_bvs = fit_bma  # the type of the settings tells them apart


def fit_lasso(panel: Panel, settings: LassoModel, request: Request) -> Fit:
    regression = Regression.for_terms(panel, settings, request)
    candidates = Candidates.of(regression, settings, request)
    optional = candidates.optional
    penalties = np.array([settings.penalty]) if settings.penalty else penalty_path(candidates.products, optional)
    tuning = Tuning.of(regression, lambda products: lasso(products, penalties, optional))

    penalty, doubt = penalties[[tuning.best]], request.rng.standard_normal(request.draws)

    def estimator(products: Floats, draw: int) -> Floats:
        """The penalty's pull is a bias that resampling cannot see, so it is added to the draws as a further error."""
        shrunk = lasso(products, penalty, optional)
        return (shrunk + doubt[draw] * (fit_subsets(products, shrunk != 0).slopes - shrunk))[0]

    slopes = lasso(candidates.products, penalty, optional)
    estimate = regression.moments.whole.parameters(slopes)
    if settings.errors == "independent":
        sigma = regression.residual_sd * student_scale(request.rng, request.draws, regression.freedom)
        draws = with_independent_errors(regression, estimator, sigma, request.rng)
        fit = Fit(regression.posterior(estimate, draws), regression.independent_noise(estimate))
    else:
        posterior = regression.posterior(estimate, with_years_reweighted(regression, estimator, slopes, request))
        fit = Fit(posterior, YearShocks.learn(panel, tuning.residuals[tuning.best], posterior))
    kept = np.array(regression.design.names)[slopes[0] != 0]
    facts = {"penalty": penalty.item(), "kept_terms": kept.tolist()}
    tables = {"tuning": pd.DataFrame({"penalty": penalties, "rmse": tuning.rmse})}
    return regression.described(replace(fit, facts=facts, tables=tables))
