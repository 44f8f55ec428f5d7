import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from cropyield_cli.geometry import place_sites
from cropyield_cli.ingest.stations.interpolate import estimate, link_stations, site_neighbours
from cropyield_cli.ingest.stations.leave_out import leave_out
from cropyield_cli.ingest.weather_faults import false_runs

DAYS = 3650
MONTH = np.arange(DAYS).astype("datetime64[D]").astype("datetime64[M]").astype(np.intp) % 12
SUMMER = -np.cos(2 * np.pi * np.arange(DAYS) / 365.25)
WEATHER = 15 + 10 * SUMMER + np.random.default_rng(0).normal(0, 3, DAYS)
RAIN = np.maximum(np.random.default_rng(1).normal(-2, 10, DAYS), 0)


def network_of(variable, lon, *series):
    """Stations along the equator."""
    return link_stations(variable, np.array(series, np.float32), MONTH, np.column_stack([lon, np.zeros(len(lon))]), 150)


def at_origin(variable, lon, *series):
    network = network_of(variable, lon, *series)
    sites = place_sites(pd.DataFrame({"region": ["r"], "lon": 0.0, "lat": 0.0, "geometry": None}))
    return estimate(network, site_neighbours(sites, network.positions, 150)[0])


def only(series, start, stop):
    return np.where((np.arange(DAYS) >= start) & (np.arange(DAYS) < stop), series, np.nan)


def test_weights_fall_with_the_square_of_distance():
    assert at_origin("tmax", [0.1, -0.2], WEATHER, WEATHER + 5) == pytest.approx(WEATHER + 1, abs=1e-4)


@pytest.mark.parametrize("variable", ["tmax", "precip"])
def test_a_single_station_passes_through_unchanged(variable):
    series = only(RAIN, 100, 3000).astype(np.float32)
    np.testing.assert_array_equal(at_origin(variable, [0.7], series), series)


def test_a_station_at_the_site_gives_its_own_readings_and_neighbours_fill_its_gaps():
    found = at_origin("tmax", [0, 0.3], only(WEATHER, 0, 3000), WEATHER + 4)
    assert found == pytest.approx(WEATHER, abs=1e-4)


@given(st.integers(0, 2**32))
def test_stations_coming_and_going_under_a_trend_shift_nothing(seed):
    rng = np.random.default_rng(seed)
    warming = WEATHER + np.linspace(0, 5, DAYS)
    spans = [(0, 1500), (1000, 2700), (2200, DAYS), *np.sort(rng.choice(DAYS // 50, (1, 2), replace=False)) * 50]
    series = [only(warming + rng.normal(0, 4), *span) for span in spans]
    assert np.ptp(at_origin("tmax", rng.uniform(-1, 1, 4), *series) - warming) < 1e-3


def test_a_difference_that_follows_the_season_is_allowed_for():
    found = at_origin("tmax", [0.2, -0.2], WEATHER, only(WEATHER + 2 + 2 * SUMMER, 0, 2920)) - WEATHER
    july = MONTH == 6
    assert found[july][-31:].mean() == pytest.approx(found[july][:31].mean(), abs=0.25)  # 2 °C with no allowance


def test_rain_is_scaled_so_that_dry_days_stay_dry():
    found = at_origin("precip", [0.2, -0.2], RAIN, only(2 * RAIN, 0, 2920))
    before, after = (found[days].sum() / RAIN[days].sum() for days in (slice(2920), slice(2920, None)))
    assert after == pytest.approx(before, rel=0.01)
    assert before == pytest.approx(1.4, abs=0.05)
    np.testing.assert_array_equal(found == 0, RAIN == 0)


def test_stations_that_never_overlap_are_joined_by_their_means_and_keep_their_hot_spells():
    hot_spell = np.zeros(DAYS)
    hot_spell[3470:3500] = 6
    found = at_origin("tmax", [0.2, -0.2], only(WEATHER, 0, 3285), only(WEATHER + 5 + hot_spell, 3285, DAYS)) - WEATHER
    assert found[3285:3470].mean() == pytest.approx(found[:3285].mean(), abs=0.8)
    assert found[3470:3500].mean() - found[3285:3470].mean() == pytest.approx(6, abs=0.01)


def test_a_left_out_station_lends_nothing_to_its_own_estimate():
    network = network_of("tmax", [0, 0.5], WEATHER, WEATHER + 2)
    score = leave_out(network, 150)
    assert (score["stations"], score["days"]) == (2, 2 * DAYS)
    expected = {"rmse": 2, "bias": 0, "mae": 2, "monthly_rmse": 2, "nearest_station_rmse": 2, "median_km": 55.6}
    assert {name: score[name] for name in expected} == pytest.approx(expected, abs=0.01)
    assert leave_out(network, 50) is None


def test_large_polygons_get_several_sites_weighted_by_area_on_the_sphere():
    shapes = [shapely.box(0, 0, 10, 60).wkb, shapely.box(-93.4, 42, -93, 42.3).wkb]
    sites = place_sites(pd.DataFrame({"region": ["large", "small"], "lon": 0.0, "lat": 0.0, "geometry": shapes}))
    large, small = sites.by_region()
    assert (len(large), len(small)) == (100, 1)
    assert sites.weight[large] @ (sites.lat[large] < 30) == pytest.approx(0.5 / np.sin(np.pi / 3), abs=1e-3)
    assert (sites.lon[small], sites.lat[small], sites.weight[small]) == pytest.approx((-93.2, 42.15, 1))


@pytest.mark.parametrize(
    ("variable", "series", "value", "days", "lat", "is_false"),
    [
        ("sunshine", WEATHER / 3, 0, 20, 9, True),
        ("sunshine", WEATHER / 3, 0, 19, 9, False),
        ("sunshine", WEATHER / 3, 0, 40, 68, False),
        ("tmax", WEATHER, 25, 31, 9, True),
        ("tmax", np.full(DAYS, 30.0), 25, 31, 9, False),
        ("precip", RAIN + 0.01, 0, 45, 9, False),
        ("precip", RAIN + 0.01 * WEATHER, 0, 120, 9, True),
        ("precip", (RAIN + 0.01 * WEATHER) * (MONTH > 8), 0, 120, 9, False),
    ],
)
def test_runs_are_false_only_where_weather_cannot_explain_them(variable, series, value, days, lat, is_false):
    series = series.astype(np.float32)
    series[400 : 400 + days] = value
    runs = [list(it) for it in false_runs(variable, series, MONTH, lat)]
    assert runs == [list(range(400, 400 + days))] * is_false
