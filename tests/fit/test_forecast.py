"""The parts of a forecast, worked by hand."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cropyield_cli.artifacts.forecaster import _plain, _rebuilt
from cropyield_cli.errors import UserError
from cropyield_cli.fit.forecast import PRIOR_YEARS, member_rows, persistence
from cropyield_cli.fit.predictors import LEAD_IN, Predictor, intervals
from cropyield_cli.models.panel import Places, Weather
from cropyield_cli.models.totals import Total
from cropyield_cli.models.uncertainty import YearShocks


def test_totals_by_group_pass_over_rows_without_area():
    places = Places(tuple("abcd"), ("x", "y", "z"), np.array([0, 0, 1, 2]), np.zeros(4), np.zeros(4))
    total, values = Total.of(places, np.array([1.0, 3, 2, 0])), np.array([[8.0, 4, 2, np.nan]])
    np.testing.assert_equal(total.sum(values), [[20, 4, 0, 24]])
    np.testing.assert_equal(total.mean(values), [[5, 2, np.nan, 4]])
    np.testing.assert_equal(total.change_pct(values[0], np.array([4, np.nan, 4, 1])), [100, -50, np.nan, 0])


def test_a_member_that_lacks_a_region_does_not_remove_it():
    member, region = np.divmod(np.arange(9), 3)
    usable = np.array([1, 1, 0, 1, 0, 0, 1, 1, 0], bool)
    assert member_rows(member, region, usable).tolist() == [[0, 1], [3, 1], [6, 7]]


def test_outcomes_follow_this_years_state_as_far_as_they_followed_the_past_years():
    before = np.linspace(-1, 1, 30)[None, :, None] + np.array([5.0, 9.0])
    now, outcome = np.array([[7.0, np.nan]]), 3 * before[0]
    moved = persistence(outcome, before, now)
    assert moved[:, 0].mean() == pytest.approx(2 * 3 * 30 / (30 + PRIOR_YEARS))
    assert not moved[:, 1].any()


def seasons(years):
    """One region; two periods of ten days, from 1 January."""
    by_period = {"first_day": np.tile([0, 10], (len(years), 1)), "days": np.full((len(years), 2), 10)}
    return Weather(np.zeros(len(years), int), np.array(years), ("1", "2"), by_period, (10, 29))


def predictor(values):
    rows = pd.DataFrame({"region": 0, "date": pd.to_datetime(list(values)), "value": list(values.values())})
    return Predictor("green", rows.assign(seen=rows["date"]), 1, np.arange(-LEAD_IN, 20))


def test_a_predictors_gaps_are_bridged_and_a_season_seen_briefly_is_missing():
    values = {"2001-01-01": 0, "2001-01-20": 19, "2002-01-03": 4, "2002-01-19": 4, "2003-01-01": 1, "2003-01-04": 1}
    means = predictor(values).whole(seasons([2001, 2002, 2003, 2004]))
    np.testing.assert_equal(means, [[4.5, 14.5], [4, 4], [np.nan] * 2, [np.nan] * 2])


def test_a_predictor_is_completed_from_its_last_value_before_the_date():
    past = {f"{year}-01-{day:02}": level for year, level in ((2001, 1), (2002, 3)) for day in (1, 20)}
    green = predictor(past | {"2003-01-10": 7, "2003-01-15": -99})
    years = np.array([2001, 2002])
    means = green.completed(seasons([2003, 2003]), years, years, np.datetime64("2003-01-14"))
    # Anomalies lasted wholly in both years, which weigh as much as the prior that they do not last.
    np.testing.assert_allclose(means, [[7, 1 + (7 - 1) / 2], [7, 3 + (7 - 3) / 2]])
    unseen = replace(green).completed(seasons([2003, 2003]), years, years, np.datetime64("2003-01-09"))
    np.testing.assert_allclose(unseen, [[1, 1], [3, 3]])


@pytest.mark.parametrize(
    ("given", "days", "last"),
    [
        ("01-21 02-01 02-11 02-21 03-11", None, "01-31 02-10 02-20 02-28 03-20"),
        ("01-26 02-05 02-15 02-24 03-15", None, "01-31 02-10 02-20 02-28 03-20"),
        ("01-31 02-10 02-20 02-28 03-20", None, "01-31 02-10 02-20 02-28 03-20"),
        ("01-01 02-01 04-01", None, "01-31 02-28 04-30"),
        ("01-16 02-14 04-15", None, "01-31 02-28 04-30"),
        ("01-31 02-28 04-30", None, "01-31 02-28 04-30"),
        ("01-01 01-16 02-01 02-16", None, "01-15 01-31 02-15 02-28"),
        ("01-01 01-09 01-17 02-02 02-10", None, "01-08 01-16 01-24 02-09 02-17"),
        ("01-01 01-17 02-02 02-18 03-06 03-22 04-07 04-23", None, "01-16 02-01 02-17 03-05 03-21 04-06 04-22 05-08"),
        ("01-01 01-02 01-03 01-04 01-05", None, "01-01 01-02 01-03 01-04 01-05"),
        ("01-01 01-09 01-17", 16, "01-16 01-24 02-01"),
        ("01-01 02-01 03-01", 1, "01-01 02-01 03-01"),
    ],
)
def test_a_composite_is_known_once_its_interval_has_ended(given, days, last):
    given, last = (np.array([f"2001-{it}" for it in text.split()] * 2, "datetime64[D]") for text in (given, last))
    np.testing.assert_equal(intervals(given, np.repeat([0, 1], len(given) // 2), days)[1], last)


def test_a_stored_noise_comes_back_and_names_nothing_else():
    arrays = {}
    tree = json.dumps(_plain(YearShocks(np.eye(2), np.ones(2)), arrays))
    assert _rebuilt(json.loads(tree), arrays, "file").fields.tolist() == [[1, 0], [0, 1]]
    for name in ("builtins:dict", "cropyield_cli.models.uncertainty:np.zeros"):
        with pytest.raises(UserError, match="not part of a model"):
            _rebuilt([name, {}], arrays, "file")
