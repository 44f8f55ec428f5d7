import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from cropyield_cli.models.panel import Places, Weather
from cropyield_cli.models.uncertainty import IndependentNoise
from cropyield_cli.project.changes import compare, variance_parts
from cropyield_cli.project.projector import share_beyond
from cropyield_cli.project.risk import loss_probabilities
from cropyield_cli.project.yields import LinearPredictor, Seasons


def seasons(region, year, heat=0.0):
    heat = np.broadcast_to(heat, len(region))[:, None]
    return Weather(
        np.array(region), np.array(year), ("07",), {"dd_10": heat + 100, "dd_29": heat, "precip": 0 * heat}, (10, 29)
    )


def places(count):
    """In two groups, by turns."""
    return Places(tuple("abcdef"[:count]), ("even", "odd"), np.arange(count) % 2, *np.zeros((2, count)))


def expected_yields(predictor, weather, area):
    return predictor.expected(Seasons(weather), lambda rows: rows.column("dd_29"), area)[0]


def change(predictor, area, baseline, future):
    expected = (expected_yields(predictor, it, area) for it in (baseline, future))
    return compare(predictor, *expected, places(len(area)), area)


def test_each_region_and_year_is_floored_before_averaging():
    predictor = LinearPredictor.of(np.array([[-1.0]]), np.array([[100.0, 50.0]]), "level")
    future = seasons([0, 0, 1, 1], [2050, 2051] * 2, [20.0, 40, 30, 200])
    result = change(predictor, np.array([1.0, 3.0]), seasons([0, 1], [2000, 2000]), future)
    assert result.projected.tolist() == [70, 10]
    assert result.total[0] == pytest.approx([-30, -80, 100 * (100 / 250 - 1)])
    assert result.by_year[0] == pytest.approx([100 * (140 / 250 - 1), 100 * (60 / 250 - 1)])
    assert result.floored == 0.25


def test_a_missing_season_is_not_a_loss():
    predictor = LinearPredictor.of(np.array([[-0.01]]), np.log([[100.0, 10.0, np.nan]]), "log")
    baseline = seasons([0, 1, 2], [2000] * 3)
    result = change(predictor, np.array([1.0, 1.0, 0.0]), baseline, seasons([0, 1, 1, 2], [2050, 2050, 2051, 2050]))
    np.testing.assert_allclose([*result.total[0], *result.by_year[0]], 0, atol=1e-4)
    assert np.isnan(result.by_region[0, 2])


@settings(max_examples=8, deadline=None)
@given(seed=st.integers(0, 100), response=st.sampled_from(["log", "level"]), rank=st.sampled_from([3, 200]))
def test_blockwise_sums_equal_the_whole_array(seed, response, rank):
    """With terms on very different scales, with seasons missing, and with draws that span few directions or all."""
    rng, scales = np.random.default_rng(seed), np.geomspace(1e-3, 1e5, 200)
    slopes = rng.normal(size=(150, rank)) @ rng.normal(size=(rank, 200)) * 0.03 / np.sqrt(rank) / scales
    rest, terms, area = rng.normal(1, 0.5, (150, 700)), rng.normal(size=(700, 9, 200)) * scales, rng.random(700)
    predictor, present = LinearPredictor.of(slopes, rest, response), rng.random((700, 9)) < 0.9
    present[:, 0] = True
    assert (predictor.basis is None) == (rank == 200)
    weather, picks = seasons(*np.nonzero(present)), [range(9), [0, 0, 3]]
    expected, picked = predictor.expected(Seasons(weather), lambda rows: terms[rows.region, rows.year], area, picks)
    whole = rest.T[:, None] + terms @ slopes.T
    whole = np.where(present[..., None], np.exp(whole) if response == "log" else whole.clip(0), np.nan)
    np.testing.assert_allclose(expected.by_region, np.nanmean(whole, axis=1), rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(expected.by_year, np.tensordot(area, np.nan_to_num(whole), 1), rtol=1e-5)
    np.testing.assert_allclose(picked.by_region, np.nanmean(whole[:, [0, 0, 3]], axis=1), rtol=1e-5, atol=1e-5)


def test_seasons_beyond_the_fitted_range_are_counted_by_region():
    ranges = {"gdd": [50, 150], "edd": [0, 30], "precip": [0, 10]}
    shares = share_beyond(
        Seasons(seasons([0, 0, 1, 1, 0], [1, 2, 1, 2, 3], [30.0, 31, 5, 6, np.nan]), ["edd"]), ranges, 3
    )
    np.testing.assert_equal(shares, [0.5, 0, np.nan])
    assert share_beyond(Seasons(seasons([0], [1], 5.0)), ranges | {"edd_07": [0, 4]}, 1) == 1


def test_variance_is_split_by_source_and_adds_up():
    members, draws, years = np.array([-3.0, 3]), np.array([-1.0, 1]), np.array([-2.0, 2])
    changes = members[:, None, None] + draws[:, None] + years
    assert variance_parts(changes, np.ones(2)) == {"parameters": 1, "climate model": 9, "weather": 4}
    assert variance_parts(changes, np.array([3.0, 1]))["climate model"] == pytest.approx(6.75)
    noise = np.random.default_rng(0).normal(size=(4, 5, 6))
    assert sum(variance_parts(noise, np.ones(4)).values()) == pytest.approx(noise.var())


def test_paired_years_are_compared_with_themselves():
    predictor, area = LinearPredictor.of(np.array([[-1.0]]), np.array([[100.0]]), "level"), np.array([2.0])
    weathers = (seasons([0, 0], [2000, 2001], heat) for heat in ([0.0, 50], [10.0, 50]))
    before, after = (expected_yields(predictor, it, area) for it in weathers)
    paired, plain = (compare(predictor, before, after, places(1), area, it) for it in (True, False))
    assert paired.by_year[0] == pytest.approx([-10, 0])
    assert plain.by_year[0] == pytest.approx([20, -100 / 3])
    assert paired.production[0, -1] == pytest.approx(2 * (70 - 75))


def test_the_chance_of_a_loss_is_that_of_the_weather_and_the_shocks():
    """Log yield is normal about 0 in the baseline, and about 0 or -0.2, by the year, in the scenario."""
    predictor, area = LinearPredictor.of(np.full((2, 1), -0.01), np.zeros((2, 1)), "log", cases=40_000), np.ones(1)
    weathers = [seasons([0, 0], [2000, 2001], heat) for heat in ([0.0, 0], [0.0, 20])]
    before, after = (expected_yields(predictor, it, area) for it in weathers)
    chances = loss_probabilities(before, after, area, IndependentNoise(0.1), "log", weathers[0].take([0]), [0])
    limits = np.log([0.9, 0.8, 0.7]) + 0.1**2 / 2
    usual, hot = norm.cdf(limits / 0.1), norm.cdf((limits + 0.2) / 0.1)
    np.testing.assert_allclose(chances, [usual, (usual + hot) / 2], atol=0.008)
