from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropyield_cli.models.linear import Moments, independent_columns
from cropyield_cli.models.posterior import Timeline
from cropyield_cli.models.uncertainty import left_out_residuals
from tests.panels import simulated_panel


def season_totals(panel):
    return np.column_stack([panel.weather.feature(it) for it in ("gdd", "edd", "precip")])


def dummy_design(panel, terms, timeline):
    """The textbook design, with a column for every region, trend and year."""
    weather = panel.weather
    groups = np.eye(len(panel.places.groups))[panel.places.group[weather.region]]
    trends = [groups * power[:, None] for power in timeline.powers(weather.year).T]
    return np.column_stack(
        [terms, np.eye(len(panel.places))[weather.region], *trends, weather.year[:, None] == timeline.years]
    )


@given(seed=st.integers(0, 1000), trend=st.sampled_from(["none", "linear", "quadratic"]), year_effects=st.booleans())
def test_any_weighting_of_years_and_rows_equals_least_squares_on_dummies(seed, trend, year_effects):
    rng = np.random.default_rng(seed)
    panel = simulated_panel(seed, regions=9, years=12)
    panel = replace(panel, weight=panel.area)
    terms, timeline = season_totals(panel), Timeline.of(panel, trend, year_effects)
    year_weights = rng.uniform(0.2, 2, (2, len(panel.years)))
    swept = Moments.of(panel, terms, timeline).sweep(year_weights)
    parameters = swept.parameters(swept.least_squares())

    design = dummy_design(panel, terms, timeline)
    for draw, weights in enumerate(year_weights):
        root = np.sqrt(weights[panel.year_index] * panel.weight)
        solution = np.linalg.lstsq(design * root[:, None], panel.response * root)[0]
        np.testing.assert_allclose(parameters.slopes[draw], solution[:3], rtol=1e-5, atol=1e-9)
        fitted = parameters.predict(timeline, terms, panel.weather)[draw]
        np.testing.assert_allclose(fitted, design @ solution, atol=1e-6)


def test_left_out_residuals_equal_those_of_refitting_without_the_year():
    panel = simulated_panel(regions=8, years=10)
    terms, timeline = season_totals(panel), Timeline.of(panel, "quadratic")
    swept = Moments.of(panel, terms, timeline).sweep(1 - np.eye(10))
    residuals = left_out_residuals(panel, terms, timeline, swept.parameters(swept.least_squares()))

    design, out = dummy_design(panel, terms, timeline), panel.weather.year == 1994
    solution = np.linalg.lstsq(design[~out], panel.response[~out])[0]
    np.testing.assert_allclose(residuals[out], panel.response[out] - design[out] @ solution, atol=1e-8)


def test_a_year_without_weight_has_no_year_effect():
    panel = simulated_panel(regions=8, years=10)
    swept = Moments.of(panel, season_totals(panel), Timeline.of(panel, "linear", True)).sweep(1 - np.eye(10))
    effects = swept.parameters(swept.least_squares()).year_effects
    assert np.abs(np.diag(effects)).max() < 1e-5 < np.abs(effects).mean()


def test_draws_under_independent_errors_have_the_textbook_covariance():
    panel = simulated_panel(regions=6, years=10, groups=2)
    terms, timeline = np.zeros((len(panel), 0)), Timeline.of(panel, "quadratic")
    whole = Moments.of(panel, terms, timeline).whole
    draws = whole.parameters(np.zeros((20_000, 0)), np.full(20_000, 2.0), np.random.default_rng(0))
    design = dummy_design(panel, terms, timeline)
    leverage = np.diag(design @ np.linalg.pinv(design))
    np.testing.assert_allclose(draws.predict(timeline, terms, panel.weather).var(axis=0), 4 * leverage, rtol=0.05)


def test_a_region_without_yields_has_no_level():
    panel = simulated_panel(regions=6, years=10)
    panel = panel.take(panel.weather.region != 2)
    whole = Moments.of(panel, season_totals(panel), Timeline.of(panel, "linear")).whole
    assert np.isnan(whole.parameters(whole.least_squares()).level[0]).tolist() == [
        False,
        False,
        True,
        False,
        False,
        False,
    ]


def test_a_group_seen_in_two_years_gets_a_line_not_a_parabola():
    panel = simulated_panel(regions=6, years=10, missing=0)
    panel = panel.take((panel.places.group[panel.weather.region] != 0) | np.isin(panel.weather.year, [1991, 1993]))
    moments = Moments.of(panel, season_totals(panel), Timeline.of(panel, "quadratic"))
    trend = moments.whole.parameters(moments.whole.least_squares()).trend[0]
    assert trend[0, 0] != 0
    assert trend[0, 1] == 0
    assert moments.degrees_of_freedom == len(panel) - 6 - 5


@pytest.mark.parametrize(("mix", "kept"), [([1, 1], False), ([1, 0], False), ([0, 0], False), (None, True)])
def test_a_column_made_of_earlier_ones_is_not_independent(mix, kept):
    columns = np.random.default_rng(0).normal(size=(20, 3))
    if mix is not None:
        columns[:, 2] = columns[:, :2] @ mix
    products = columns.T @ columns
    assert independent_columns(products, np.diag(products)).tolist() == [True, True, kept]
