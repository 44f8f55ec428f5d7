"""The specifications of a robustness table: against least squares on dummies, simulated truths, and pyfixest."""

import json
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest

from cropyield_cli.errors import UserError
from cropyield_cli.models.families import fit_family, restore_design
from cropyield_cli.models.responses import marginal_effects
from cropyield_cli.study.families.least_squares import LongDifferencesModel, OlsModel
from tests.panels import TRUTH, fit_options, robustness_models, simulated_panel

PERIODS = [[1990, 1994], [2010, 2014]]


def ols(panel, **settings):
    return fit_family(panel, OlsModel(family="ols", **settings), fit_options())


def long_differences(panel, **settings):
    return fit_family(
        panel, LongDifferencesModel(family="long-differences", **{"periods": PERIODS} | settings), fit_options()
    )


def slopes(fit):
    return dict(zip(fit.posterior.design.names, fit.posterior.estimate.slopes[0], strict=True))


def with_columns(panel, **columns):
    return replace(panel, weather=replace(panel.weather, by_period=panel.weather.by_period | columns))


def dummies(labels):
    return pd.get_dummies(labels).to_numpy(float)


def clustered_fit(terms, effects, response, weight, clusters, parameters):
    """Weighted least squares, and errors with fixest's correction for so many `parameters`."""
    root, scale = np.sqrt(weight), terms.std(axis=0)
    design = np.column_stack([terms / scale, effects]) * root[:, None]
    solver = np.linalg.pinv(design, 1e-10)
    residuals = response * root - design @ solver @ (response * root)
    count, rows, own = len(set(clusters)), len(response), solver[: len(scale)]
    variance = (((own * residuals) @ dummies(clusters)) ** 2).sum(axis=1)
    return own @ (response * root) / scale, np.sqrt(
        variance * count / (count - 1) * (rows - 1) / (rows - parameters)
    ) / scale


@pytest.mark.parametrize("trend", ["none", "quadratic"])
def test_group_year_effects_equal_least_squares_on_dummies_whatever_the_trend(trend):
    panel = simulated_panel(regions=40, years=10, groups=4, missing=0.2)
    panel = replace(panel, weight=panel.area)
    fit = ols(panel, trend=trend, year_effects="group", errors={"cluster": "group"})
    region, group = panel.weather.region, panel.places.group[panel.weather.region]
    effects = np.column_stack([dummies(region), dummies(group * 10_000 + panel.weather.year)])
    terms = fit.posterior.design.matrix(panel.weather)
    estimate, sd = clustered_fit(terms, effects, panel.response, panel.weight, group, parameters=4 + 4)
    np.testing.assert_allclose(fit.posterior.estimate.slopes[0], estimate, rtol=1e-7)
    np.testing.assert_allclose(fit.by_term["sd"], sd, rtol=0.01)


def test_group_year_effects_remove_a_groups_shock_that_comes_with_heat():
    panel = simulated_panel(regions=200, groups=5, noise=0.02)
    cell = panel.places.group[panel.weather.region] * 10_000 + panel.weather.year
    shared_heat = pd.Series(panel.weather.feature("edd")).groupby(cell).transform("mean").to_numpy()
    panel = replace(panel, response=panel.response - 0.01 * shared_heat)
    assert slopes(ols(panel))["edd"] < 1.5 * TRUTH["edd"]
    fit = ols(panel, year_effects="group")
    assert slopes(fit)["edd"] == pytest.approx(TRUTH["edd"], rel=0.02)
    lower, upper = np.quantile(fit.posterior.draws.slopes[:, 1], [0.025, 0.975])
    assert lower < TRUTH["edd"] < upper < 0.9 * TRUTH["edd"]


@pytest.fixture(scope="module")
def varying():
    """Heat does less harm in hot regions, with the years, and under irrigation."""
    panel = simulated_panel(regions=100, shock=0, noise=0.005)
    weather, heat = panel.weather, panel.weather.feature("edd")
    climate = np.log(pd.Series(heat).groupby(weather.region).transform("mean").to_numpy())
    irrigated = np.random.default_rng(1).random(100)[weather.region]
    slope = sum(size * (it - it.mean()) for size, it in ((3e-3, climate), (1e-3, weather.year / 10), (5e-3, irrigated)))
    panel = replace(
        panel, weather=replace(weather, covariates={"irrigated": irrigated}), response=panel.response + slope * heat
    )
    return panel, ols(panel, terms={"vary": {"edd": ["climate", "year", "irrigated"]}})


def test_slopes_that_vary_are_recovered_and_saved(varying):
    panel, fit = varying
    expected = TRUTH | {"edd_climate": 3e-3, "edd_year": 1e-3, "edd_irrigated": 5e-3}
    assert slopes(fit) == pytest.approx(expected, rel=0.05)
    restored = restore_design("Products", json.loads(json.dumps(asdict(fit.posterior.design))))
    np.testing.assert_array_equal(restored.matrix(panel.weather), fit.posterior.design.matrix(panel.weather))


def test_adapted_slopes_follow_the_new_climate_within_the_fitted_range(varying):
    panel, design = varying[0], varying[1].posterior.design
    hotter = with_columns(panel, dd_29=1.2 * panel.weather.by_period["dd_29"]).weather
    before, after = (
        np.array(it.varying["edd_climate"]["climate"]) for it in (design, design.adapted(panel.weather, hotter))
    )
    np.testing.assert_allclose(after, np.minimum(before + np.log(1.2), before.max()))
    np.testing.assert_allclose(design.adapted(hotter, hotter).matrix(hotter), design.matrix(hotter), atol=1e-10)


def test_a_slope_is_held_at_one_year_within_those_fitted(varying):
    weather, design = varying[0].weather, varying[1].posterior.design
    last = design.matrix(replace(weather, year=np.full(len(weather), 2014)))
    np.testing.assert_allclose(design.at_year(2014).matrix(weather), last)
    np.testing.assert_allclose(design.at_year(2100).matrix(weather), last)


def test_a_term_varies_in_each_period_and_must_exist():
    fit = ols(simulated_panel(), terms={"by": "month", "vary": {"edd": "year"}})
    assert fit.posterior.design.names[-3:] == ["edd_06_year", "edd_07_year", "edd_08_year"]
    with pytest.raises(UserError, match=r"`terms\.vary` names 'heat'"):
        ols(simulated_panel(), terms={"vary": {"heat": "year"}})


def test_a_predictor_has_a_term_for_each_period_unless_some_are_picked():
    panel = simulated_panel(shock=0, noise=0.01)
    green = np.random.default_rng(2).normal(0.6, 0.1, (len(panel), 3))
    panel = replace(with_columns(panel, ndvi=green), response=panel.response + 0.5 * green[:, 1])
    found = slopes(ols(panel, terms={"predictors": ["ndvi"]}))
    assert [found[f"ndvi_0{it}"] for it in (6, 7, 8)] == pytest.approx([0, 0.5, 0], abs=0.02)
    assert list(slopes(ols(panel, terms={"predictors": ["ndvi"], "only": ["edd", "ndvi_07"]}))) == ["edd", "ndvi_07"]
    assert not slopes(ols(panel, terms={"predictors": ["ndvi"]}, without_weather=True))


@pytest.mark.parametrize(("cluster", "parameters"), [("group", 4 + 1), ("region", 4 + 5)])
def test_long_differences_equal_least_squares_on_the_differences(cluster, parameters):
    panel = simulated_panel(regions=80, groups=5, missing=0.6)
    fit = long_differences(replace(panel, weight=panel.area), errors={"cluster": cluster})
    weather = panel.weather
    rows = pd.DataFrame(fit.posterior.design.matrix(weather), weather.region).assign(y=panel.response)
    early, late = (
        rows[(first <= weather.year) & (weather.year <= last)].groupby(level=0).mean() for first, last in PERIODS
    )
    change = (late - early).dropna()
    weight, group = (
        pd.Series(panel.area).groupby(weather.region).first()[change.index],
        panel.places.group[change.index],
    )
    clusters = group if cluster == "group" else change.index
    estimate, sd = clustered_fit(
        change.to_numpy()[:, :4], dummies(group), change["y"].to_numpy(), weight.to_numpy(), clusters, parameters
    )
    np.testing.assert_allclose(fit.posterior.estimate.slopes[0], estimate, rtol=1e-7)
    np.testing.assert_allclose(fit.by_term["sd"], sd, rtol=1e-7)
    assert fit.facts["rows"] == len(fit.tables["panel"]) == len(change) < 80
    np.testing.assert_allclose(fit.tables["panel"]["response"], change["y"])


@pytest.mark.parametrize(("groups", "shock", "drift"), [(1, 0.05, 0), (3, 0.05, 0), (1, 0, 0.004), (10, 0.05, 0.004)])
def test_default_intervals_of_long_differences_hold_the_truth_under_regional_shocks_and_drifts(groups, shock, drift):
    errors, sds = [], []
    for seed in range(60):
        panel, rng = simulated_panel(seed, regions=100, groups=groups, noise=0.02), np.random.default_rng([seed, 1])
        waves = np.sin(panel.places.positions @ rng.normal(0, 1 / 300, (3, 8)) + rng.uniform(0, 7, 8)) / 2
        region, age = panel.weather.region, panel.weather.year - 1990
        slow = (1 + waves @ rng.normal(size=8) / 2)[region] * age
        warmed = {name: panel.weather.by_period[name] + slow[:, None] for name in ("dd_10", "dd_29")}
        unexplained = (waves @ rng.normal(0, shock, (8, 25)))[region, age] + rng.normal(0, drift, 100)[region] * age
        fit = long_differences(
            replace(with_columns(panel, **warmed), response=panel.response + 3 * slow * TRUTH["edd"] + unexplained)
        )
        assert not fit.warnings
        errors.append(slopes(fit)["edd"] - TRUTH["edd"])
        sds.append(fit.by_term["sd"][fit.posterior.design.names.index("edd")])
    assert 0.7 < np.sqrt(np.mean(np.square(np.divide(errors, sds)))) < 1.3


def test_long_differences_find_that_slow_warming_does_half_the_harm():
    panel = simulated_panel(regions=600, groups=10, noise=0.02)
    slow = np.random.default_rng(3).uniform(0, 2.5, 600)[panel.weather.region] * (panel.weather.year - 1990)
    warmed = {name: panel.weather.by_period[name] + slow[:, None] for name in ("dd_10", "dd_29")}
    panel = replace(with_columns(panel, **warmed), response=panel.response + 3 * slow * TRUTH["edd"] / 2)
    assert slopes(long_differences(panel))["edd"] == pytest.approx(TRUTH["edd"] / 2, rel=0.05)


@pytest.mark.parametrize(
    ("panel", "settings", "message"),
    [
        ({"groups": 1}, {"errors": {"cluster": "group"}}, "more than one group.*conley"),
        ({"regions": 6}, {}, "too few for 4 terms"),
        ({}, {"periods": [[1970, 1975], [2010, 2014]]}, "no region has yields and weather in both"),
    ],
)
def test_long_differences_that_cannot_be_fitted_are_refused(panel, settings, message):
    with pytest.raises(UserError, match=message):
        long_differences(simulated_panel(**panel), **settings)


def test_conleys_errors_of_long_differences_with_a_tiny_cutoff_are_those_by_region():
    panel = simulated_panel(regions=60)
    conley, by_region = (long_differences(panel, errors=it) for it in ({"conley": {"km": 1e-6}}, {"cluster": "region"}))
    np.testing.assert_allclose(conley.by_term["sd"], by_region.by_term["sd"])


def test_heat_that_hardly_occurs_is_left_out_by_name():
    panel = simulated_panel()
    rare = np.where(np.random.default_rng(4).random((len(panel), 3)) < 0.01, 0.005, 0)
    fit = ols(with_columns(panel, dd_29=rare))
    assert list(fit.left_out_terms) == ["edd"]
    assert "too nearly constant" in fit.left_out_terms["edd"]


def test_a_term_that_varies_in_one_year_only_is_left_out():
    panel = simulated_panel()
    fit = ols(with_columns(panel, dd_29=panel.weather.by_period["dd_29"] * (panel.weather.year == 2000)[:, None]))
    assert fit.left_out_terms == {"edd": "constant or collinear in all but one year"}


@pytest.mark.parametrize("seed", range(8))
def test_one_tropical_station_and_few_years_give_no_absurd_bound(seed):
    panel, rng = simulated_panel(seed, regions=20, years=11, groups=1, shock=0.15), np.random.default_rng(seed)
    heat = rng.normal(60, 8, (11, 3))
    station = {"dd_29": heat, "dd_10": heat + rng.normal(1020, 5, (11, 3)), "precip": rng.normal(300, 50, (11, 3))}
    panel = with_columns(panel, **{name: it[panel.year_index] for name, it in station.items()})
    posterior = ols(panel).posterior
    warmer = with_columns(
        panel, **{name: panel.weather.by_period[name] + it for name, it in (("dd_10", 60), ("dd_29", 45))}
    )
    change = (posterior.drawn(warmer.weather) - posterior.drawn(panel.weather)).mean(axis=1)
    assert np.expm1(np.quantile(change, 0.975)) < 10


def test_the_robustness_table_agrees_with_pyfixest(reference):
    """On the very degree days that pyfixest was given, which are rounded."""
    expected = pd.read_csv(reference / "oracles/robustness/coefficients.csv")
    for name, (settings, panel) in robustness_models(reference).items():
        fit, own = fit_family(panel, settings, fit_options(draws=100)), expected[expected["model"] == name]
        at = [fit.posterior.design.names.index(term) for term in own["term"]]
        np.testing.assert_allclose(fit.posterior.estimate.slopes[0, at], own["estimate"], rtol=1e-5)
        np.testing.assert_allclose(fit.by_term["sd"][at], own["sd"], rtol=1e-3)


def test_a_month_whose_heat_was_left_out_has_no_marginal_effect():
    panel = simulated_panel()
    panel = with_columns(panel, dd_29=panel.weather.by_period["dd_29"] * [0, 1, 1])
    effects = marginal_effects(ols(panel, terms={"by": "month", "interactions": True}).posterior, panel)
    assert effects.groupby("term")["month"].agg(set).to_dict() == {"edd": {7, 8}, "gdd": {6, 7, 8}}
