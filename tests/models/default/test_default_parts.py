"""The default family's mathematics, against hand-worked cases and slow, obvious versions."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.optimize import lsq_linear
from scipy.signal import lfilter

from cropyield_cli.models.default import ridge
from cropyield_cli.models.default.design import DefaultDesign
from cropyield_cli.models.default.recipe import RECIPE
from cropyield_cli.models.default.ridge import Within, bounded_slopes
from cropyield_cli.models.default.technology import PartialPooling, SharedPath, local_swings
from cropyield_cli.models.default.uncertainty import Spread, error_budget
from cropyield_cli.models.panel import Weather
from cropyield_cli.models.posterior import Timeline
from tests.models.default.seasons import changed, watered_panel

YEARS = np.arange(1990, 2020)
TIMELINE = Timeline(2005, 1, np.zeros(1, int), np.arange(1990, 2025), effects_last=True)


def design_of(panel):
    return DefaultDesign.of(panel, [it.name for it in RECIPE.quantities], ())


@pytest.mark.parametrize("block_pivots", [0, 12])
@pytest.mark.parametrize("seed", range(4))
def test_slopes_are_those_of_bounded_least_squares_on_the_rows(seed, block_pivots, monkeypatch):
    monkeypatch.setattr(ridge, "BLOCK_PIVOTS", block_pivots)
    rng = np.random.default_rng(seed)
    rows, harmful = rng.normal(size=(15, 21)) + rng.normal(size=(15, 1)), np.arange(20) % 3 > 0
    slopes = bounded_slopes(rows.T @ rows, 0.1 * np.eye(20), harmful, rng.normal(size=20))
    matrix, target = np.vstack([rows[:, :-1], np.sqrt(0.1) * np.eye(20)]), np.append(rows[:, -1], np.zeros(20))
    expected = lsq_linear(matrix, target, (-np.inf, np.where(harmful, 0, np.inf)), "bvls").x
    assert 0 < np.count_nonzero(slopes[harmful]) < harmful.sum()
    np.testing.assert_allclose(slopes, expected, atol=1e-8)


@pytest.mark.parametrize("without", [[0, 1], [4]])
def test_products_are_those_of_generalised_least_squares_with_a_level_for_each_region(without):
    cells = np.random.default_rng(0).normal(size=(8, 5, 3)).astype(np.float32)
    found = Within(cells, np.ones((8, 1)), np.ones((8, 5))).without(np.array(without))
    rows, years = np.delete(cells, without, axis=0).reshape(-1, 3), 8 - len(without)
    precision = np.linalg.inv(block_diag(*[np.eye(5) + RECIPE.shock_variance / 5] * years))
    levels = precision @ np.tile(np.eye(5), (years, 1))
    precision -= levels @ np.linalg.solve(np.tile(np.eye(5), years) @ levels, levels.T)
    np.testing.assert_allclose(found, rows.T @ precision @ rows, atol=1e-3)


def test_single_years_are_left_out_as_runs_of_them_are():
    rng = np.random.default_rng(0)
    weights = rng.uniform(size=(8, 5)) * (np.arange(8)[:, None] < [1, 2, 3, 8, 8])
    cells = (rng.normal(5, size=(8, 5, 3)) * (weights > 0)[..., None]).astype(np.float32)
    within = Within(cells, np.vander(np.arange(8) / 10, 2, increasing=True), weights)
    expected = [within.without(np.array([year])) for year in range(8)]
    np.testing.assert_allclose(list(within.without_each_year()), expected, atol=1e-4)


def test_pooling_keeps_steady_differences_and_drops_those_within_the_noise():
    pooling, information = PartialPooling.of(watered_panel(regions=2, groups=1)), np.full((2, 2), 0.5)
    # Departures of ±3 with a noise variance of 1 imply a true variance of 8, so 8/9 of each is kept.
    assert pooling.departures(information, np.array([[4, 1], [4, 1]])) == pytest.approx([8 / 3, -8 / 3])
    assert pooling.departures(information, np.array([[2.75, 2.25], [2.75, 2.25]])) == pytest.approx([0, 0])
    assert pooling.departures(information, np.array([[8, -3], [0, 5]])) == pytest.approx([0, 0])


def test_pooling_takes_no_evidence_from_a_region_whose_information_is_rounding():
    pooling = PartialPooling.of(watered_panel(regions=3, groups=1))
    information, evidence = np.array([[0.5, 0.5, 0]] * 2), np.array([[4.0, 1, 0]] * 2)
    rounded = pooling.departures(np.add(information, [0, 0, 1e-34]), np.add(evidence, [0, 0, 1e-16]))
    assert rounded == pytest.approx(pooling.departures(information, evidence))


def path_through(values):
    noise = np.random.default_rng(0).normal(0, 0.02, len(YEARS))
    return SharedPath.of(TIMELINE, YEARS, np.tile(noise + values, (len(YEARS) + 1, 1)))


def test_the_path_follows_a_lasting_step_and_not_a_passing_shock():
    step, shock = (path_through(0.3 * it) for it in (YEARS >= 2012, YEARS == 2012))
    assert 0.25 < step.polynomial[0] @ [1, 1.9] + step.walk[0, -1] < 0.4
    assert abs(shock.polynomial[0] @ [1, 1.9] + shock.walk[0, -1]) < 0.06


def test_a_clear_trend_is_kept_and_a_faint_one_is_shrunk():
    clear, faint = (path_through(it * (YEARS - 2005) / 10).polynomial[0, 1] for it in (0.2, 0.006))
    assert clear == pytest.approx(0.2, rel=0.05)
    assert abs(faint) < 0.003


def test_the_path_without_a_year_does_not_see_it():
    values = np.tile(np.random.default_rng(0).normal(0, 0.02, len(YEARS)), (len(YEARS) + 1, 1))
    before = SharedPath.of(TIMELINE, YEARS, values)
    values[1:, 7] += 5
    moved = np.abs(SharedPath.of(TIMELINE, YEARS, values).walk - before.walk).max(axis=1) > 1e-9
    assert np.flatnonzero(~moved).tolist() == [0, 8]


@pytest.mark.parametrize(("lasting", "explained"), [(0, (-0.01, 0.01)), (0.7, (0.4, 0.7))])
def test_local_swings_explain_residuals_only_where_these_last(lasting, explained):
    residuals = lfilter([1], [1, -lasting], np.random.default_rng(0).normal(size=(len(YEARS), 100)), axis=0)
    swings = local_swings(TIMELINE, YEARS, residuals, np.ones(residuals.shape))
    assert explained[0] < 1 - (residuals - swings[: len(YEARS)]).var() / residuals.var() < explained[1]
    assert swings[-1].std() <= 0.1 * swings.std()


def test_the_spread_of_errors_is_recovered():
    panel = watered_panel(regions=200, years=100, months=(7,))
    effect, noise = np.random.default_rng(0).normal(size=(2, len(panel)))
    assert Spread.learn(panel, 5 * effect, noise * np.exp(-0.3 * effect)).slopes == pytest.approx([-0.3, 0], abs=0.03)


def test_terms_are_what_their_names_say():
    panel = watered_panel()
    design, weather = design_of(panel), panel.weather
    terms = dict(zip(design.names, design.matrix(weather).T, strict=True))
    rain, heat = weather.feature("precip_07"), weather.feature("dd_29_08") * (1 - weather.feature("soil_water_08"))
    both = {name: terms[f"{name}:cool"] + terms[f"{name}:warm"] for name in ("hot_and_dry_08", "precip_07^2")}
    np.testing.assert_allclose(both["hot_and_dry_08"], heat - heat.mean(), atol=1e-4)
    np.testing.assert_allclose(both["precip_07^2"], (rain - rain.mean()) ** 2, atol=0.1)
    np.testing.assert_allclose(terms["dd_25_08:cool"][weather.region == np.argmax(design.temperature)], 0, atol=1e-4)
    assert len(design.units) == len(design.names)
    assert all(map(weather.has, design.features))


def test_a_square_goes_on_in_a_straight_line_beyond_what_was_fitted():
    panel = watered_panel(regions=1, groups=1)
    design, rain = design_of(panel), panel.weather.by_period["precip"]
    limit, at = np.abs(rain - rain.mean(axis=0)).max(), design.names.index("precip_07^2")
    soaked = (changed(panel.weather, precip=0 * rain + rain.mean(axis=0) + it * limit) for it in (1, 2, 3))
    assert [design.matrix(it)[0, at] / limit**2 for it in soaked] == pytest.approx([1, 3, 5], rel=1e-4)


def test_seasons_that_start_in_different_months_are_lined_up_by_their_own_start():
    # Two seasons of 60 days, from 1 April and from 16 May; all months are taken to have 30 days.
    by_period = {
        "days": np.array([[30.0, 30, 0, 0], [0, 15, 30, 15]]),
        "first_day": np.array([[90.0, 120, 0, 0], [0, 135, 150, 180]]),
        "precip": np.array([[10.0, 20, 0, 0], [0, 1, 40, 2]]),
        "temperature": np.array([[10.0, 20, 0, 0], [0, 10, 20, 30]]),
    }
    weather = Weather(np.arange(2), np.full(2, 2000), ("04", "05", "06", "07"), by_period, (10, 29))
    design = DefaultDesign.of(replace(watered_panel(regions=2, groups=1), weather=weather), ["precip"], ())
    assert design.periods == ["1", "2"]
    assert design.sums(weather, "precip")[0].T.tolist() == [[10, 20], [21, 22]]
    assert design.sums(weather, "temperature")[0].T.tolist() == [[300, 600], [450, 750]]


def test_parameters_are_narrowed_only_where_they_would_exceed_past_errors():
    errors = np.ones(6)  # which allow a variance of 2
    assert error_budget(errors, drawn=0.2, own=0.1) == pytest.approx((0.7**0.5, 1))
    assert error_budget(errors, drawn=3.4, own=0.1) == pytest.approx((0.2**0.5, 0.5**0.5))
    assert error_budget(errors, drawn=9, own=0.1) == pytest.approx((0.2**0.5, 0.4**0.5))
    assert error_budget(errors[:4], drawn=9, own=0.1)[1] == 1
