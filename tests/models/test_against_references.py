"""fixest, BMS and glmnet: on the simulated panel in tests/references, and on the Corn Belt where that is at hand."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cropyield_cli.models.families import fit_family
from cropyield_cli.models.least_squares import reweighted
from cropyield_cli.models.panel import Panel, Places, Weather
from cropyield_cli.models.regression import Regression
from cropyield_cli.study.families.least_squares import OlsModel
from cropyield_cli.study.families.selection import BmaModel, LassoModel
from tests.panels import corn_belt_panel, fit_options

SIMULATED = Path(__file__).parents[1] / "references/panel"
TERMS = {"M1": {}, "M3": {"by": "month"}, "M4": {"by": "month", "interactions": True}}
ERRORS = {
    "se_iid": "independent",
    "se_year": {"cluster": "year"},
    "se_state": {"cluster": "group"},
    "se_county_year": {"cluster": ["region", "year"]},
}


@dataclass
class Case:
    """A panel, and the other programs' tables for it."""

    panel: Panel
    fixest: pd.DataFrame
    resamples: pd.DataFrame
    bms_terms: pd.DataFrame
    bms_top: pd.DataFrame
    glmnet: pd.DataFrame

    def fitted(self, settings, seed=0):
        return fit_family(self.panel, settings, fit_options(seed, draws=100))


@cache
def simulated():
    rows = pd.read_csv(SIMULATED / "input.csv")
    group = rows.groupby("region")["group"].first().to_numpy()
    places = Places(tuple(map(str, range(len(group)))), tuple("ABCD"), group, *np.indices((2, len(group)))[1] * 1.0)
    gdd, edd, precip = (rows.filter(like=it).to_numpy() for it in ("gdd", "edd", "precip"))
    columns = {"dd_10": gdd + edd, "dd_29": edd, "precip": precip, "days": 0 * gdd + 30}
    weather = Weather(rows["region"].to_numpy(), rows["year"].to_numpy(), ("06", "07", "08"), columns, (10, 29))
    panel = Panel(places, weather, rows["log_yield"].to_numpy(), np.ones(len(rows)), np.ones(len(rows)))
    names = "fixest", "fixest_resamples", "bms_terms", "bms_top", "glmnet"
    return Case(panel, *(pd.read_csv(SIMULATED / f"{name}.csv") for name in names))


@cache
def corn_belt(reference):
    def our_name(theirs):
        stem, _, month = theirs.rpartition("_") if "_" in theirs else (theirs, "", "")
        suffix = f"_{int(month):02}" if month else ""
        names = {"gdd": "gdd{}", "hdd": "edd{}", "prcp": "precip{}", "prcp2": "precip{}^2"}
        return ":".join(names[part].format(suffix) for part in stem.split("_x_"))

    def read(name):
        table = pd.read_csv(reference / f"oracles/panel/b_{name}.csv")
        # These columns count the degrees of freedom that the region effects and trends take.
        table = table.assign(**{it.removesuffix("_df10339"): table[it] for it in table.filter(like="_df10339")})
        if "term" in table:
            return table[~table["term"].str.match("t2?_")].assign(term=lambda it: it["term"].map(our_name))
        return table

    resamples, top = read("bootstrap_m4").iloc[:, :58], read("bms_top10")
    resamples.columns = ["draw", "years", *map(our_name, resamples.columns[2:])]
    top["terms"] = [" ".join(map(our_name, terms.split())) for terms in top["terms"]]
    return Case(corn_belt_panel(reference), read("fixest"), resamples, read("bms_terms"), top, read("lasso_m4"))


@pytest.fixture(params=["simulated", "Corn Belt"])
def case(request):
    return simulated() if request.param == "simulated" else corn_belt(request.getfixturevalue("reference"))


@pytest.mark.parametrize("model", TERMS)
@pytest.mark.parametrize("column", ERRORS)
def test_coefficients_and_errors_match_fixest(case, model, column):
    fit = case.fitted(OlsModel(family="ols", terms=TERMS[model], errors=ERRORS[column]))
    expected = case.fixest[case.fixest["model"] == model]
    assert fit.posterior.design.names == list(expected["term"])
    np.testing.assert_allclose(fit.posterior.estimate.slopes[0], expected["coef"], rtol=1e-6)
    np.testing.assert_allclose(fit.by_term["sd"], expected[column], rtol=1e-6)


def test_resamples_of_the_years_match_fixest(case):
    regression = Regression.for_terms(case.panel, OlsModel(family="ols", terms=TERMS["M4"]), fit_options())
    counts = [[years.split().count(str(year)) for year in case.panel.years] for years in case.resamples["years"]]
    assert list(case.resamples.columns[2:]) == regression.design.names
    slopes = reweighted(regression.moments, np.array(counts, float)).slopes
    np.testing.assert_allclose(slopes, case.resamples.iloc[:, 2:], rtol=1e-6)


def test_enumeration_matches_bms(case):
    expected = case.bms_terms
    fit = case.fitted(BmaModel(family="bma", terms={"only": list(expected["term"])}, errors="independent"))
    np.testing.assert_allclose(fit.by_term["inclusion"], expected["pip"], rtol=1e-6)
    np.testing.assert_allclose(fit.posterior.estimate.slopes[0], expected["post_mean"], rtol=1e-6)
    np.testing.assert_allclose(fit.by_term["sd"], expected["post_sd"], rtol=1e-6)
    ours = fit.tables["top_models"][:10]
    np.testing.assert_allclose(ours["probability"], case.bms_top["prob"], rtol=1e-6)
    assert list(ours["terms"].str.replace(",", "")) == list(case.bms_top["terms"])


@pytest.mark.parametrize("penalty", [0.01, 0.001, 0.0001])
def test_the_lasso_matches_glmnet(case, penalty):
    fit = case.fitted(LassoModel(family="lasso", terms=TERMS["M4"], penalty=penalty, errors="independent"))
    expected = case.glmnet[case.glmnet["lambda"] == penalty].set_index("term").loc[fit.posterior.design.names]
    slopes, spread = fit.posterior.estimate.slopes[0], expected["column_sd"]
    assert list(slopes != 0) == list(expected["coef"] != 0)
    # glmnet iterates, and leaves up to 7e-9 in a standardised slope, which shows in one that is nearly zero.
    np.testing.assert_allclose(slopes * spread, expected["coef"] * spread, rtol=1e-6, atol=1e-8)


def test_only_an_indefinite_covariance_is_repaired(reference):
    for model, repaired in {"M1": False, "M4": True}.items():
        fit = corn_belt(reference).fitted(OlsModel(family="ols", terms=TERMS[model], errors=ERRORS["se_county_year"]))
        assert ("covariance_repair" in fit.facts) == repaired


def test_two_seeds_agree_on_collinear_terms(case):
    first, second = (case.fitted(BmaModel(family="bma", terms=TERMS["M4"]), seed) for seed in (1, 2))
    assert first.facts["converged"]
    assert first.facts["best_model"] == second.facts["best_model"]
    assert 0 < np.abs(first.by_term["inclusion"] - second.by_term["inclusion"]).max() < 0.03
