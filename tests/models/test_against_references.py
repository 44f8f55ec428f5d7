"""The Corn Belt panel against fixest, BMS and glmnet."""

import numpy as np
import pandas as pd
import pytest

from cropyield_cli.models.families import fit_family
from cropyield_cli.models.least_squares import reweighted
from cropyield_cli.models.regression import Regression
from cropyield_cli.study.families.least_squares import OlsModel
from cropyield_cli.study.families.selection import BmaModel, LassoModel
from tests.panels import corn_belt_panel, request

TERMS = {"M1": {}, "M3": {"by": "month"}, "M4": {"by": "month", "interactions": True}}
ERRORS = {
    "se_iid": "independent",
    "se_year": {"cluster": "year"},
    "se_state": {"cluster": "group"},
    "se_county_year": {"cluster": ["region", "year"]},
}


def our_name(theirs):
    stem, _, month = theirs.rpartition("_") if "_" in theirs else (theirs, "", "")
    suffix = f"_{int(month):02}" if month else ""
    names = {"gdd": "gdd{}", "hdd": "edd{}", "prcp": "precip{}", "prcp2": "precip{}^2"}
    return ":".join(names[part].format(suffix) for part in stem.split("_x_"))


def read(reference, name):
    return pd.read_csv(reference / "oracles/panel" / name)


def by_term(table):
    table = table[~table["term"].str.match("t2?_")]
    return table.set_index(table["term"].map(our_name))


def fitted(reference, settings, seed=0):
    return fit_family(corn_belt_panel(reference), settings, request(seed, draws=100))


@pytest.mark.parametrize("model", TERMS)
@pytest.mark.parametrize("column", ERRORS)
def test_coefficients_and_errors_match_fixest(reference, model, column):
    fit = fitted(reference, OlsModel(family="ols", terms=TERMS[model], errors=ERRORS[column]))
    expected = by_term(read(reference, "b_fixest.csv").query("model == @model"))
    assert fit.posterior.design.names == list(expected.index)
    np.testing.assert_allclose(fit.posterior.estimate.slopes[0], expected["coef"], rtol=1e-6)
    np.testing.assert_allclose(fit.by_term["sd"], expected[column], rtol=1e-6)
    assert ("covariance_repair" in fit.facts) == (column == "se_county_year" and model == "M4")


def test_resamples_of_the_years_match_fixest(reference):
    panel, expected = corn_belt_panel(reference), read(reference, "b_bootstrap_m4.csv")
    regression = Regression.for_terms(panel, OlsModel(family="ols", terms=TERMS["M4"]), request())
    counts = [[years.split().count(str(year)) for year in panel.years] for years in expected["years"]]
    slopes = reweighted(regression.moments, np.array(counts, float)).slopes
    assert [our_name(name) for name in expected.columns[2:58]] == regression.design.names
    np.testing.assert_allclose(slopes, expected.iloc[:, 2:58], rtol=1e-6)


def test_enumeration_matches_bms(reference):
    expected, top = by_term(read(reference, "b_bms_terms.csv")), read(reference, "b_bms_top10.csv")
    fit = fitted(reference, BmaModel(family="bma", terms={"only": list(expected.index)}, errors="independent"))
    np.testing.assert_allclose(fit.by_term["inclusion"], expected["pip_df10339"], rtol=1e-6)
    np.testing.assert_allclose(fit.posterior.estimate.slopes[0], expected["post_mean_df10339"], rtol=1e-6)
    np.testing.assert_allclose(fit.by_term["sd"], expected["post_sd_df10339"], rtol=1e-6)
    ours = fit.tables["top_models"][:10]
    np.testing.assert_allclose(ours["probability"], top["prob_df10339"], rtol=1e-6)
    assert list(ours["terms"]) == [", ".join(map(our_name, terms.split())) for terms in top["terms"]]


@pytest.mark.parametrize("penalty", [0.01, 0.001, 0.0001])
def test_the_lasso_matches_glmnet(reference, penalty):
    table = read(reference, "b_lasso_m4.csv")
    fit = fitted(reference, LassoModel(family="lasso", terms=TERMS["M4"], penalty=penalty, errors="independent"))
    expected = by_term(table[table["lambda"] == penalty]).loc[fit.posterior.design.names]
    slopes, spread = fit.posterior.estimate.slopes[0], expected["column_sd"]
    assert list(slopes != 0) == list(expected["coef"] != 0)
    # glmnet iterates, and leaves up to 7e-9 in a standardised slope, which shows in one that is nearly zero.
    np.testing.assert_allclose(slopes * spread, expected["coef"] * spread, rtol=1e-6, atol=1e-8)


def test_two_seeds_agree_on_56_collinear_terms(reference):
    first, second = (fitted(reference, BmaModel(family="bma", terms=TERMS["M4"]), seed) for seed in (1, 2))
    assert first.facts["converged"]
    assert first.facts["best_model"] == second.facts["best_model"]
    assert 0 < np.abs(first.by_term["inclusion"] - second.by_term["inclusion"]).max() < 0.03
