import json
from dataclasses import asdict, replace

import numpy as np
import pytest

from cropyield_cli.errors import UserError
from cropyield_cli.models.families import fit_family, restore_design
from cropyield_cli.models.terms import Products, heat_basis
from cropyield_cli.study.families.least_squares import OlsModel
from cropyield_cli.study.families.terms import Terms
from cropyield_cli.study.load import load_study
from tests.panels import fit_options, simulated_panel
from tests.running import write_study

EDGES = np.append(-np.inf, np.arange(-5, 46))
MIDDLES = np.arange(-6, 46) + 0.5
BASES = ["bins", "spline", "chebyshev"]


def day_effect(temperature, threshold=29):
    return 4e-4 * np.clip(temperature - 10, 0, threshold - 10) - 8e-3 * np.maximum(temperature - threshold, 0)


def binned_panel(threshold=29, noise=0.01, months=(6, 7, 8)):
    """Each month's hours are a bell of its own centre and width, and log yield adds up `day_effect`."""
    panel, rng = simulated_panel(months=months), np.random.default_rng(1)
    shape = (len(panel), len(months), 1)
    bell = np.exp(-(((MIDDLES - rng.normal(23, 2, shape)) / rng.uniform(3, 6, shape)) ** 2) / 2)
    days = 30 * bell / bell.sum(axis=2, keepdims=True)
    monthly = {f"dd_{it}": days @ np.maximum(MIDDLES - it, 0) for it in range(10, 36)}
    weather = replace(panel.weather, by_period=panel.weather.by_period | monthly, hours=24 * days, bins=EDGES)
    response = 5 + days.sum(axis=1) @ day_effect(MIDDLES, threshold) + noise * rng.normal(size=len(panel))
    return replace(panel, weather=weather, response=response)


def fitted(panel, final=True, **terms):
    return fit_family(panel, OlsModel(family="ols", terms=terms), fit_options(draws=100, final=final))


def with_covariates(panel, **covariates):
    return replace(panel, weather=replace(panel.weather, covariates=covariates))


@pytest.mark.parametrize("heat", BASES)
def test_a_heat_basis_recovers_the_response_to_temperature(heat):
    posterior = fitted(binned_panel(noise=1e-3), heat=heat).posterior
    slopes = dict(zip(posterior.design.names, posterior.estimate.slopes[0], strict=True))
    curve = sum(slopes[name] * np.array(weights) for name, weights in posterior.design.basis[""].items())
    at = np.isin(MIDDLES, [16.5, 22.5, 25.5, 31.5, 34.5])
    np.testing.assert_allclose(curve[at], day_effect(MIDDLES[at]) - day_effect(22.5), atol=0.004)


def test_bins_count_days_pool_the_tails_and_leave_out_the_median():
    hours = np.isin(MIDDLES, np.arange(16, 26) + 0.5) * 1.0
    basis = heat_basis("bins", EDGES, hours)
    assert {name: hours @ weights for name, weights in basis.items()} == {
        "days_below_18": 2,
        "days_21_to_24": 3,
        "days_above_24": 2,
    }


def test_the_spline_is_straight_and_the_polynomial_level_beyond_the_observed_range():
    hours = binned_panel().weather.hours.sum(axis=(0, 1))
    for kind, order in (("spline", 2), ("chebyshev", 1)):
        columns = np.array(list(heat_basis(kind, EDGES, hours).values()))
        np.testing.assert_allclose(np.diff(columns[:, -5:], order), 0, atol=1e-9)


@pytest.mark.parametrize("heat", BASES)
def test_a_saved_design_gives_a_subset_the_same_terms_as_the_whole(heat):
    panel = binned_panel()
    design = fitted(panel, heat=heat, by="month").posterior.design
    restored = restore_design("Products", json.loads(json.dumps(asdict(design))))
    hot = panel.weather.column("dd_29").sum(axis=1) > 40
    np.testing.assert_allclose(restored.matrix(panel.weather.take(hot)), design.matrix(panel.weather)[hot], atol=1e-9)
    assert set(design.units) == {"day", "mm", "mm²"}


def test_the_search_finds_the_threshold_and_keeps_it_in_the_design():
    panel = binned_panel(threshold=31)
    fit = fitted(panel, threshold="search")
    assert (fit.facts["threshold"], fit.facts["threshold_interval"], fit.warnings) == (31, [31, 31], ())
    np.testing.assert_allclose(fit.posterior.expected(panel.weather), panel.response, atol=0.05)
    assert fitted(panel, final=False, threshold="search").facts == {"threshold": 31}


def test_noise_widens_the_thresholds_interval():
    lower, upper = fitted(binned_panel(threshold=31, noise=0.1), threshold="search").facts["threshold_interval"]
    assert lower <= 31 <= upper
    assert upper - lower >= 2


def test_a_threshold_at_the_end_of_the_range_is_announced():
    assert "23 °C, is at the end" in fitted(binned_panel(threshold=20), threshold="search").warnings[0]


def test_constant_and_collinear_terms_are_named_and_left_out():
    panel = simulated_panel()
    panel.weather.by_period["dd_29"][:, 0] = 0
    rain, place = panel.weather.by_period["precip"][:, 1], panel.weather.region * 1.0
    fit = fitted(with_covariates(panel, twin=2 * rain, soil=place), by="month", covariates=["twin", "soil"])
    reasons = {name: why.split()[0] for name, why in fit.left_out_terms.items()}
    assert reasons == {"edd_06": "constant", "twin": "collinear", "soil": "collinear"}
    assert len(fit.posterior.design.names) == 11


def test_only_mixes_seasons_months_and_products_and_keeps_the_covariates():
    panel = simulated_panel()
    weather = with_covariates(panel, irrigated=panel.area).weather
    design = Products.of(Terms(only=["gdd", "edd_07:precip_07^2"], covariates="irrigated"), weather)
    gdd, edd, rain = map(weather.column, ("gdd", "edd", "precip"))
    np.testing.assert_allclose(design.matrix(weather).T, [gdd.sum(axis=1), edd[:, 1] * rain[:, 1] ** 2, panel.area])


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"only": ["gdd", "ed_07"]}, "Did you mean 'edd_07'"),
        ({"covariates": "precip"}, "has the name of a weather term"),
        ({"heat": "bins", "by": "month", "interactions": True}, "the limit is 400"),
    ],
)
def test_unusable_terms_are_refused(terms, message):
    panel = binned_panel(months=tuple(range(1, 13)))
    with pytest.raises(UserError, match=message):
        fitted(replace(panel, weather=replace(panel.weather, hours=panel.weather.hours + 1)), **terms)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"family": "trend", "terms": {"by": "month"}}, "no weather terms"),
        ({"family": "ols", "terms": {"heat": "bins", "threshold": "search"}}, "no threshold"),
        ({"family": "ols", "terms": {"only": "precip", "threshold": "search"}}, "depends on the heat threshold"),
        ({"family": "ols", "terms": {"only": []}}, "lists no terms"),
        ({"family": "ols", "errors": {"cluster": "year", "conley": {"km": 5}}}, "either `cluster` or `conley`"),
        ({"family": "ols", "errors": {"cluster": ["year", "year"]}}, "year twice"),
        ({"family": "ols", "errors": {"cluster": "state"}}, "errors.cluster: 'state' is invalid"),
        ({"family": "ols", "errors": {"conley": {"km": 0}}}, "errors.conley.km"),
        ({"family": "bma", "errors": {"cluster": "year"}}, "models.m.errors"),
        ({"family": "bvs", "occam_window": 3}, "unknown key 'occam_window'"),
    ],
)
def test_settings_that_do_not_apply_are_refused(tmp_path, model, message):
    with pytest.raises(UserError, match=message):
        load_study(write_study(tmp_path, years=[2000, 2010], models={"m": model}))


def test_a_covariate_may_have_the_name_of_a_column_that_the_model_does_not_use():
    panel = simulated_panel()
    rain = panel.weather.by_period["precip"]
    panel = replace(panel, weather=replace(panel.weather, by_period=panel.weather.by_period | {"vpd": 0 * rain}))
    fit = fitted(with_covariates(panel, vpd=rain[:, 0]), only=["gdd"], covariates=["vpd"])
    assert fit.posterior.design.matrix(with_covariates(panel, vpd=rain[:, 0]).weather)[:, 1] == pytest.approx(
        rain[:, 0]
    )
