import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from cropyield_cli.errors import UserError
from cropyield_cli.fit.inputs import hottest_first, make_splits
from cropyield_cli.fit.predictions import morans_i
from cropyield_cli.fit.scores import on_shared_rows, score
from cropyield_cli.geometry import distances_km, positions_km
from cropyield_cli.models.panel import Places, Weather
from cropyield_cli.models.uncertainty import interval, interval_and_crps, weighted_interval
from cropyield_cli.study.validation import Validation

YEARS = np.arange(2000, 2012)


def held_out(years=YEARS, seed=0, **settings):
    splits = make_splits(Validation.model_validate(settings), (2000, 2011), years, seed)
    assert not any(set(split.train) & set(split.test) for split in splits)
    return splits


def test_folds_count_from_the_first_year_of_the_study_whatever_is_missing():
    splits = held_out(np.setdiff1d(YEARS, [2000, 2002]))
    assert [(it.fold, it.test.tolist()) for it in splits[:3]] == [(0, [2010]), (1, [2001, 2011]), (3, [2003])]


def test_shuffled_folds_follow_the_seed_and_hold_out_each_year_once():
    first, again, other = (
        np.concatenate([it.test for it in held_out(seed=seed, folds=4, shuffle=True)]) for seed in (1, 1, 2)
    )
    assert sorted(first) == list(YEARS)
    assert list(first) == list(again) != list(other)


def test_a_rolling_origin_never_learns_within_the_horizon():
    splits = held_out(rolling={"from": 2010, "horizon": 3})
    assert [(it.train.max(), *it.test) for it in splits] == [(2007, 2010), (2008, 2011)]


@pytest.mark.parametrize(("holdout", "message"), [([2003, 2011], "too few years"), ([2020, 2021], "holds out none")])
def test_a_useless_holdout_is_refused(holdout, message):
    with pytest.raises(UserError, match=message):
        held_out(holdout=holdout)


def test_the_hottest_year_is_judged_where_the_crop_is():
    heat = np.array([[10.0], [0.0], [4.0], [4.0]])
    monthly = {"dd_10": heat, "dd_29": heat, "precip": heat}
    weather = Weather(np.array([0, 1, 0, 1]), np.array([2000, 2000, 2001, 2001]), (7,), monthly, (10, 29))
    assert hottest_first(weather, np.ones(4)).tolist() == [2000, 2001]
    assert hottest_first(weather, np.array([1.0, 9, 1, 9])).tolist() == [2001, 2000]


def rows(predicted):
    columns = {"region": "a", "year": [1, 2, 3], "fold": [0, 0, 1], "observed": [10.0, 20, 40], "predicted": predicted}
    return pd.DataFrame(columns | {"lower": 15.0, "upper": 45.0, "crps": [1.0, 2, 6]})


def test_scores_worked_by_hand():
    model, benchmark = rows([13.0, 16, 40]), rows([20.0, 20, 30])
    pooled = score(model, benchmark, "level", by_fold=False)
    expected = {"rmse": (25 / 3) ** 0.5, "mae": 7 / 3, "mape": 0.5 / 3, "bias": -1 / 3, "crps": 3, "coverage": 2 / 3}
    assert {name: pooled[name] for name in expected} == pytest.approx(expected)
    assert pooled["skill"] == pytest.approx(1 - 25 / 200)
    by_fold = score(model, benchmark, "level", by_fold=True)
    assert (by_fold["rmse"], by_fold["skill"]) == pytest.approx((12.5**0.5 / 2, pooled["skill"]))
    assert by_fold["rmse_pooled"] == pytest.approx(pooled["rmse"])
    assert by_fold["nrmse"] == pytest.approx((25 / 3) ** 0.5 / (70 / 3))
    assert by_fold["r2"] == pytest.approx(1 - 25 / (1400 / 3))


def test_one_easy_fold_for_the_benchmark_does_not_decide_skill():
    scores = score(rows([11.0, 21, 41]), rows([20.0, 30, 40.1]), "level", by_fold=True)
    assert scores["skill"] == pytest.approx(1 - 3 / 200.01)


def test_skill_is_on_the_models_own_response_and_on_rows_that_both_have():
    skill = score(rows([20.0, 20, 1]), rows([40.0, 20, 40])[:2], "log", by_fold=False)["skill"]
    assert skill == pytest.approx(1 - 1 / 4)


def test_shared_rows_are_those_of_every_model():
    shared = on_shared_rows({"a": rows(1.0)[:2], "b": rows(2.0)[1:]})
    assert [table["year"].tolist() for table in shared.values()] == [[2], [2]]


def test_crps_matches_the_closed_form_for_a_normal():
    draws, observed = norm.ppf((np.arange(4000) + 0.5) / 4000)[:, None].repeat(2, axis=1), np.array([0.0, 1.5])
    exact = observed * (2 * norm.cdf(observed) - 1) + 2 * norm.pdf(observed) - np.pi**-0.5
    np.testing.assert_allclose(interval_and_crps(draws, observed)[2], exact, atol=1e-4)


def test_intervals_are_numpys_quantiles():
    draws = np.random.default_rng(0).normal(size=(333, 4, 2))
    draws[5, 0, 0] = np.nan
    np.testing.assert_allclose(interval(draws), np.quantile(draws, [0.025, 0.975], axis=0))


def test_a_draw_without_weight_does_not_widen_an_interval():
    assert weighted_interval(np.array([1.0, 2, 100]), np.array([1.0, 1, 0])) == (1, 2)


def test_morans_i_tells_a_smooth_field_from_noise():
    lon, lat = np.random.default_rng(0).uniform(0, 10, (2, 500))
    places = Places(tuple(map(str, range(500))), ("",), np.zeros(500, int), lon, lat)
    assert morans_i(lon, places, np.arange(500)) > 0.95
    assert abs(morans_i(np.random.default_rng(1).normal(size=500), places, np.arange(500))) < 0.08


def test_a_degree_of_the_equator_across_the_date_line():
    assert distances_km(positions_km([179.5], [0]), positions_km([-179.5], [0])) == pytest.approx(111.195, abs=1e-3)
