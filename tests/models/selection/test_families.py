import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cropyield_cli.errors import UserError
from cropyield_cli.fit.predictions import Predictions, predict_held_out
from cropyield_cli.fit.scores import covered
from cropyield_cli.models.families import fit_family
from cropyield_cli.models.uncertainty import interval
from cropyield_cli.study.families.selection import BmaModel, BvsModel, LassoModel
from tests.panels import TRUTH, fit_options, simulated_panel
from tests.running import run_study
from tests.simulate.table_study import write_table_study

FAMILIES = {"lasso": LassoModel, "bvs": BvsModel, "bma": BmaModel}
M4 = {"by": "month", "interactions": True}


def fitted(family, panel, draws=100, seed=0, **settings):
    return fit_family(panel, FAMILIES[family](family=family, **settings), fit_options(seed, draws))


def named(fit, values):
    return pd.Series(values, fit.posterior.design.names)


def test_the_true_terms_are_found_among_idle_ones():
    idle = ["gdd_06", "edd_07", "precip_08", "gdd:precip"]
    fit = fitted("bma", simulated_panel(shock=0, noise=0.02), terms={"only": [*TRUTH, *idle]})
    assert set(fit.facts["best_model"]) == set(TRUTH)
    assert named(fit, fit.by_term["inclusion"])[idle].max() < 0.5


def test_the_tempering_follows_the_strength_of_the_shared_shocks():
    def tempering(shock):
        panels = (simulated_panel(seed, regions=60, shock=shock, noise=0.03) for seed in range(3))
        return np.median([fitted("bma", it, terms={"by": "month"}).facts["tempering"] for it in panels])

    assert tempering(0.15) <= tempering(0) / 4


def test_forcing_a_term_in_leaves_equal_priors_on_the_32_models_of_the_others():
    settings = {"terms": {"only": [*TRUTH, "edd_07", "gdd_06"]}, "errors": "independent"}
    panel = simulated_panel(regions=6, years=12, shock=0, noise=0.2)
    free, forced = (fitted("bma", panel, always=it, **settings).tables["top_models"] for it in ([], "gdd_06"))
    odds = free.set_index("terms")["probability"] / forced.set_index("terms")["probability"]
    assert forced["terms"].str.contains("gdd_06").all()
    assert odds.count() > 3
    np.testing.assert_allclose(odds.dropna(), odds.mean())


def test_draws_under_independent_errors_have_the_exact_moments():
    panel = simulated_panel(regions=8, years=12, shock=0)
    fit = fitted("bma", panel, draws=4000, terms={"by": "month"}, errors="independent")
    slopes, sd = fit.posterior.draws.slopes, fit.by_term["sd"]
    assert (np.abs(slopes.mean(axis=0) - fit.posterior.estimate.slopes[0]) < 0.06 * sd).all()
    np.testing.assert_allclose(slopes.std(axis=0), sd, rtol=0.15)
    np.testing.assert_allclose((slopes != 0).mean(axis=0), fit.by_term["inclusion"], atol=0.03)


@pytest.mark.parametrize("family", FAMILIES)
def test_heat_that_is_absent_or_comes_in_one_year_only_spoils_nothing(family):
    panel = simulated_panel()
    panel.weather.by_period["dd_29"][:, 0] = 0
    panel.weather.by_period["dd_29"][panel.weather.year != 1995, 2] = 0
    fit = fitted(family, panel, terms=M4)
    assert fit.left_out_terms["edd_06"] == "constant"
    assert np.isfinite(fit.posterior.drawn(panel.weather)).all()
    assert np.isfinite(fit.tables["tuning"]["rmse"]).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_covariates_and_forced_terms_are_never_dropped(family):
    panel = simulated_panel()
    noise = np.random.default_rng(0).normal(size=len(panel))
    panel = replace(panel, weather=replace(panel.weather, covariates={"idle": noise}), weight=panel.area)
    for terms in (["gdd_06"], ["gdd_06", "edd"]):
        fit = fitted(family, panel, terms={"only": terms, "covariates": "idle"}, always="gdd_06", year_effects=True)
        assert named(fit, fit.posterior.estimate.slopes[0])[["idle", "gdd_06"]].all()


def test_an_unknown_forced_term_is_refused():
    with pytest.raises(UserError, match="`always` names 'ed'"):
        fitted("bma", simulated_panel(), always="ed")


@pytest.mark.parametrize("family", FAMILIES)
def test_intervals_hold_held_out_yields_and_the_true_effect_of_warming(family):
    years, held = [], []
    for seed in range(40):
        panel = simulated_panel(seed, regions=15, years=30)
        test = panel.years[2::6]
        fit = fitted(family, panel.in_years(np.setdiff1d(panel.years, test)), 100, seed, terms={"by": "month"})
        years += predict_held_out(fit, panel.in_years(test), "log", np.random.default_rng(seed))
        warming = [{"gdd": 25, "edd": 5}.get(name[:3], 0) for name in fit.posterior.design.names]
        lower, upper = interval(fit.posterior.draws.slopes @ warming)
        held.append(lower < 3 * (25 * TRUTH["gdd"] + 5 * TRUTH["edd"]) < upper)
    assert 0.92 <= covered(Predictions.join(years).rows).mean() <= 0.98
    assert np.mean(held) >= 0.9


@pytest.mark.parametrize("family", FAMILIES)
def test_an_effect_too_weak_to_be_chosen_is_not_drawn_as_zero(family):
    panel = simulated_panel(regions=4)
    noise = 0.05 * np.random.default_rng(1).normal(size=len(panel))
    fit = fitted(family, replace(panel, response=noise - 1e-4 * panel.weather.feature("edd")), draws=400)
    lower, upper = interval(fit.posterior.draws.slopes)
    assert (lower < upper).all()
    assert named(fit, lower)["edd"] < -1e-4 < named(fit, upper)["edd"]


def test_changing_a_held_out_years_yields_changes_no_prediction_for_that_year(tmp_path):
    models = {family: {"family": family, "terms": {"by": "month"}, "draws": 100} for family in FAMILIES}
    models["searched"] = {"family": "ols", "terms": {"threshold": "search"}, "errors": {"conley": {"km": 200}}}
    models["spline"] = {"family": "lasso", "terms": {"heat": "spline"}, "draws": 100}
    study = write_table_study(tmp_path, regions=8, years=(2001, 2018), models=models, validation={"folds": 2})
    before = run_study(study, "project", tmp_path / "before")
    yields = pd.read_csv(tmp_path / "yields.csv", dtype={"region": str})
    yields.loc[yields["year"] == 2005, "yield"] *= 0.6
    yields.to_csv(tmp_path / "yields.csv", index=False)
    after = run_study(study, "fit", tmp_path / "after", workers=2)

    for model in models:
        old, new = (
            pd.read_parquet(it / f"fit/{model}/predictions.parquet").set_index("year")[["predicted", "lower", "upper"]]
            for it in (before, after)
        )
        pd.testing.assert_frame_equal(old.loc[2005], new.loc[2005], check_exact=True)
        assert not old.loc[2006].equals(new.loc[2006])
    assert all("threshold" in fold for fold in json.loads((before / "fit/searched/fit.json").read_text())["folds"])
    summary = pd.read_parquet(before / "project/summary.parquet")
    assert set(summary["model"]) == set(models)
    assert (summary["lower_pct"] < summary["upper_pct"]).all()
