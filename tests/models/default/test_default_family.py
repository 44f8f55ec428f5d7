"""The default family on simulated panels with a known truth."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from pydantic import ValidationError

from cropyield_cli.fit.predictions import Predictions, predict_held_out
from cropyield_cli.fit.scores import covered
from cropyield_cli.models.default.design import anomalies
from cropyield_cli.models.default.recipe import Kind
from cropyield_cli.models.families import restore_design
from cropyield_cli.models.uncertainty import interval
from cropyield_cli.study.families.default import DefaultModel
from tests.models.default.seasons import changed, fit_default, true_effect, warmed, watered_panel
from tests.panels import TRUTH

PINNED = [0.1547, -0.09839, -0.1636, -0.0379, 0.09079]


@pytest.fixture(scope="module")
def panel():
    return watered_panel()


@pytest.fixture(scope="module")
def fit(panel):
    return fit_default(panel)


def change(fit, weather, degrees):
    return fit.posterior.expected(warmed(weather, degrees)) - fit.posterior.expected(weather)


def test_intervals_hold_the_true_change_under_warming_and_held_out_yields():
    held, years = [], []
    for seed in range(20):
        panel = watered_panel(seed, years=40)
        test, future = panel.years[3::4], warmed(panel.weather, 2)
        fit = fit_default(panel.in_years(np.setdiff1d(panel.years, test)), draws=1000)
        lower, upper = interval((fit.posterior.drawn(future) - fit.posterior.drawn(panel.weather)).mean(axis=1))
        held.append(lower < (true_effect(future) - true_effect(panel.weather)).mean() < upper)
        years += predict_held_out(fit, panel.in_years(test), "log", np.random.default_rng(seed))
    assert sum(held) >= 17
    assert covered(Predictions.join(years).rows).mean() == pytest.approx(0.95, abs=0.03)
    assert covered(Predictions.join(years).totals).mean() >= 0.9


def test_intervals_from_eight_years_are_not_too_sure():
    years = []
    for seed in range(12):
        panel = watered_panel(seed, regions=8, years=16)
        fit = fit_default(panel.in_years(panel.years[::2]))
        years += predict_held_out(fit, panel.in_years(panel.years[1::2]), "log", np.random.default_rng(seed))
    assert covered(Predictions.join(years).rows).mean() > 0.88


def test_the_recipes_numbers_are_pinned(panel, fit):
    """If these move, so do users' results: that is a new recipe."""
    lower, upper = interval(
        (fit.posterior.drawn(warmed(panel.weather, 2)) - fit.posterior.drawn(panel.weather)).mean(1)
    )
    noise = fit.simulate(np.random.default_rng(0), 200, panel.weather.take(panel.weather.year == 2014)).std(axis=0)
    found = [fit.facts["penalty"], change(fit, panel.weather, 2).mean(), lower, upper, noise.mean()]
    assert (fit.facts["recipe"], found) == (2, pytest.approx(PINNED, rel=2e-3))


def test_a_response_that_levels_off_is_one_curve_and_not_adaptation():
    panel = watered_panel(shock=0.01, noise=0.02)
    weather, future = panel.weather, warmed(panel.weather, 2)
    now, then = (-0.02 * (it.feature("temperature") - 24) ** 2 for it in (weather, future))
    posterior = fit_default(replace(panel, response=panel.response - true_effect(weather) + now)).posterior
    adapted = replace(posterior, design=posterior.design.adapted(weather, future))
    assert (posterior.expected(future) - posterior.expected(weather)).mean() == pytest.approx(
        (then - now).mean(), abs=0.05
    )
    assert (adapted.expected(future) - posterior.expected(future)).mean() == pytest.approx(0, abs=0.005)


@pytest.mark.parametrize("per_degree", [0.06, -0.06])
def test_a_response_to_mean_temperature_is_carried_beyond_what_has_been_seen(panel, per_degree):
    response = panel.response - true_effect(panel.weather) + per_degree * panel.weather.feature("temperature")
    fit, future = fit_default(replace(panel, response=response)), warmed(panel.weather, 4)
    lower, upper = interval((fit.posterior.drawn(future) - fit.posterior.drawn(panel.weather)).mean(axis=1))
    assert lower < 4 * per_degree < upper
    assert change(fit, panel.weather, 2).mean() == pytest.approx(2 * per_degree, abs=0.05)


def test_the_studys_thresholds_change_nothing(panel, fit):
    weather = replace(panel.weather, thresholds=(0, 35))
    other = fit_default(replace(panel, weather=weather))
    np.testing.assert_array_equal(other.expected(weather), fit.expected(panel.weather))
    assert DefaultModel(family="default").needs((0, 35)) == DefaultModel(family="default").needs((10, 29))


def test_frost_is_found_and_blamed(panel):
    frost = np.random.default_rng(2).exponential(4, (len(panel.years), 3))[panel.year_index]
    weather = changed(panel.weather, frost_4=frost)
    fit = fit_default(replace(panel, weather=weather, response=panel.response - 0.03 * frost[:, 0]))
    first, _, last = fit.tables["sensitivity"].query("cause == 'frost'")["effect"]
    assert -0.035 < first < -0.015 < -0.005 < last


def test_a_predictor_explains_what_the_weather_does_not_whatever_its_unit(panel, fit):
    green = np.random.default_rng(3).normal(0.5, 0.1, (len(panel), 3))
    response, errors = panel.response + 1.5 * green[:, 1], []
    for unit in (1, 1000):
        seen = replace(panel, weather=changed(panel.weather, fpar=unit * green), response=response)
        errors.append((response - fit_default(seen, terms={"predictors": ["fpar"]}).expected(seen.weather)).std())
    assert errors[0] == pytest.approx(errors[1], rel=1e-3)
    assert errors[0] < 1.2 * (panel.response - fit.expected(panel.weather)).std()


def test_weather_that_does_not_vary_is_left_out_by_name(panel):
    normals = {name: it - anomalies(panel, it.T).T for name, it in panel.weather.by_period.items()}
    fit = fit_default(replace(panel, weather=changed(panel.weather, **normals)))
    assert {"temperature", "dd_33", "precip"} < set(fit.left_out_terms)
    assert fit.posterior.design.names == []


def test_named_phases_have_terms_and_sensitivities(panel):
    fit = fit_default(replace(panel, weather=replace(panel.weather, periods=("sowing", "silking", "filling"))))
    assert "dd_33_silking:warm" in fit.posterior.design.names
    assert list(fit.tables["sensitivity"].query("cause == 'heat'")["period"]) == ["sowing", "silking", "filling"]


def test_adapting_gives_the_slopes_of_warmer_regions_and_no_gain_without_warming(panel):
    weather = panel.weather
    climate = weather.feature("temperature") - anomalies(panel, weather.feature("temperature"))
    tolerance = (climate - climate.min()) / np.ptp(climate)
    response = panel.response - 0.7 * tolerance * TRUTH["edd"] * anomalies(panel, weather.feature("edd"))
    posterior, future = fit_default(replace(panel, response=response)).posterior, warmed(weather, 2)

    def spared(climate):
        adapted = replace(posterior, design=posterior.design.adapted(weather, climate))
        return adapted.expected(climate) - posterior.expected(climate)

    assert spared(future)[tolerance == 0].mean() > 0.005
    np.testing.assert_allclose(spared(future)[tolerance == 1], 0, atol=1e-6)
    np.testing.assert_allclose(spared(weather), 0, atol=1e-6)


def test_the_loss_from_heat_has_no_bound(panel, fit):
    mild, strong, extreme = (change(fit, panel.weather, it).mean() for it in (2, 4, 6))
    assert extreme - strong < strong - mild < mild < 0


def test_one_region_whose_yields_ignore_the_weather_gets_almost_no_weather_effect():
    shares = []
    for seed in range(8):
        panel = watered_panel(seed, regions=1, groups=1, years=30, missing=0)
        panel = replace(panel, response=panel.response - true_effect(panel.weather))
        posterior = fit_default(panel).posterior
        shares.append((posterior.design.matrix(panel.weather) @ posterior.estimate.slopes[0]).var() / 0.005)
    assert np.median(shares) < 0.08  # the season's warmth is hardly shrunk, and one free slope takes 1/30


def test_regions_that_are_spared_by_heat_get_a_lower_gain(panel):
    spared = np.arange(30) % 3 == 0
    heat = TRUTH["edd"] * panel.weather.by_period["dd_29"].sum(axis=1)
    fit = fit_default(replace(panel, response=panel.response - spared[panel.weather.region] * heat))
    gains = np.array(fit.posterior.design.gains)[:, Kind.STRESS]
    assert gains[spared].mean() < 0.5 * gains[~spared].mean()


def test_units_of_yield_and_area_change_nothing(panel):
    fit = fit_default(panel, response="level")
    other = fit_default(replace(panel, response=1e4 * panel.response, area=panel.area / 1e6), response="level")
    np.testing.assert_allclose(other.expected(panel.weather) / 1e4, fit.expected(panel.weather), atol=1e-3)


def test_weights_decide_whose_response_is_learnt(panel):
    heavy = panel.weather.region % 2 == 0
    flipped = replace(
        panel, response=panel.response + np.where(heavy, 1, -1) * 1e-3 * panel.weather.by_period["precip"][:, 0]
    )
    slopes = []
    for weight in (np.where(heavy, 100.0, 1), np.where(heavy, 1, 100.0)):
        posterior = fit_default(replace(flipped, weight=weight), weights="area").posterior
        slopes.append(posterior.estimate.slopes[0, posterior.design.names.index("precip_06:warm")])
    assert slopes[0] - slopes[1] > 3e-4


def test_a_covariate_is_recovered_and_a_constant_one_is_named(panel):
    nitrogen = np.random.default_rng(1).normal(150, 20, len(panel))
    weather = replace(panel.weather, covariates={"soil": panel.weather.region * 0.1, "nitrogen": nitrogen})
    fed = replace(panel, weather=weather, response=panel.response + 0.002 * nitrogen)
    fit = fit_default(fed, terms={"covariates": ["soil", "nitrogen"]})
    assert list(fit.left_out_terms) == ["soil"]
    assert fit.posterior.design.names[-1] == "nitrogen"
    assert fit.posterior.estimate.slopes[0, -1] == pytest.approx(0.002, rel=0.15)
    assert "covariates" in set(fit.tables["causes"]["cause"])


@pytest.mark.parametrize(("trend", "degree"), [("none", 0), ("linear", 1), ("quadratic", 2)])
def test_the_trend_asked_for_is_carried_forward(trend, degree):
    panel = watered_panel(shock=0.01, regions=10)
    decades = (panel.weather.year - 2002) / 10
    fit = fit_default(replace(panel, response=panel.response + 0.1 * decades**2), trend=trend, last_year=2030)
    path = [fit.posterior.estimate.technology(fit.posterior.timeline, it).mean() for it in (2020, 2025, 2030)]
    assert (path[1] - path[0] > 0.03) == (degree >= 1)
    assert np.diff(path, 2)[0] == pytest.approx(0.05 * (degree == 2), abs=0.015)


def test_doubt_about_technology_grows_beyond_the_last_year(panel, fit):
    last = panel.weather.take(panel.weather.year == 2014)
    near, far = (fit.posterior.drawn(replace(last, year=last.year + it)).std(axis=0).mean() for it in (0, 6))
    assert far > 1.1 * near


AWKWARD = {
    "five years of one region": lambda: watered_panel(regions=1, groups=1, years=5, missing=0),
    "one month": lambda: watered_panel(months=(7,)),
    "most yields missing": lambda: watered_panel(missing=0.9),
    "no noise": lambda: watered_panel(shock=0, noise=0, regions=5),
    "yields that never change": lambda: (it := watered_panel(regions=5), replace(it, response=0 * it.response + 2))[1],
    "no area": lambda: (it := watered_panel(regions=5), replace(it, area=0 * it.area))[1],
    "a gap of years": lambda: (it := watered_panel(regions=5)).in_years(it.years[[0, 1, 2, 22, 23, 24]]),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_panels_are_fitted_closely_with_finite_intervals(case):
    panel = AWKWARD[case]()
    fit = fit_default(panel)
    rows = Predictions.join(predict_held_out(fit, panel, "log", np.random.default_rng(0))).rows
    assert len(rows) == len(panel)
    assert np.isfinite(rows[["lower", "upper"]]).all(axis=None)
    assert np.log(rows["predicted"] / rows["observed"]).abs().mean() < 0.1


def test_a_region_without_yields_gets_no_prediction(panel):
    expected = fit_default(panel.take(panel.weather.region != 3)).posterior.expected(panel.weather)
    np.testing.assert_array_equal(np.isnan(expected), panel.weather.region == 3)


def test_the_saved_design_gives_the_same_terms(panel, fit):
    design, future = fit.posterior.design, warmed(panel.weather, 3)
    restored = restore_design("DefaultDesign", json.loads(json.dumps(asdict(design))))
    np.testing.assert_array_equal(restored.matrix(future), design.matrix(future))


def test_causes_add_up_to_the_departure_from_trend_and_blame_heat(panel, fit):
    causes = fit.tables["causes"].pivot(index="year", columns="cause", values="effect")
    posterior, weather = fit.posterior, panel.weather
    effect = posterior.design.matrix(weather) @ posterior.estimate.slopes[0]
    departure = panel.response - posterior.expected(weather) + anomalies(panel, effect)
    heat = TRUTH["edd"] * anomalies(panel, weather.by_period["dd_29"].sum(axis=1))

    def yearly(values):
        return np.bincount(panel.year_index, panel.area * values) / np.bincount(panel.year_index, panel.area)

    np.testing.assert_allclose(causes.sum(axis=1), yearly(departure), atol=1e-7)
    np.testing.assert_allclose(causes["heat"], yearly(heat), atol=0.08)


def test_the_sensitivity_to_heat_is_the_true_slope():
    table = fit_default(watered_panel(shock=0.01, noise=0.02)).tables["sensitivity"]
    heat = table[table["cause"] == "heat"]
    assert list(heat["month"]) == [6, 7, 8]
    assert list(heat["effect"]) == pytest.approx([TRUTH["edd"]] * 3, rel=0.25)
    assert ((heat["lower"] < heat["effect"]) & (heat["effect"] < heat["upper"])).all()


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"terms": {"by": "month"}}, "terms.by"),
        ({"terms": {"heat": "bins"}}, "terms.heat"),
        ({"terms": {"only": ["edd"]}}, "terms.only"),
        ({"errors": "independent"}, "errors"),
        ({"year_effects": True}, "year_effects"),
        ({"recipe": 99}, "recipe"),
        ({"recipe": 1}, "recipe: 2"),
    ],
)
def test_settings_that_it_cannot_honour_are_refused(settings, named):
    with pytest.raises(ValidationError, match=f"`{named}`"):
        DefaultModel(family="default", **settings)
