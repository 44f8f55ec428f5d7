import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from cropyield_cli.datasets.grids.calendars import days_of
from cropyield_cli.store.draft import read_stamp
from cropyield_cli.study.exposure import Exposure, Season
from tests.exposure.studies import GROWING, exposure, steady, study, write_grid, write_table

ONE = {"a": (0, 0, 1, 1)}
ONSET = {"onset": 10}


def test_a_season_across_new_year_belongs_to_its_harvest(tmp_path):
    dates = pd.date_range("2000-01-01", "2001-12-31")
    weather = write_table(tmp_path, dates, steady(20, np.c_[dates.year - 1999]))
    table = exposure(study(tmp_path, weather, ONE, {"start": "11-01", "end": "03-31"}, (2000, 2002)))
    seasons = table.groupby("year")
    assert seasons.days.sum().tolist() == [152, 151, 151]
    assert seasons.precip.sum(min_count=5).tolist() == pytest.approx([np.nan, 241, np.nan], nan_ok=True)
    assert read_stamp(tmp_path / "out/exposure/observed.parquet")["months"] == [11, 12, 1, 2, 3]


@pytest.mark.parametrize(
    ("calendar", "days"), [("standard", 214), ("noleap", 214), ("all_leap", 214), ("360_day", 210)]
)
def test_every_calendar_starts_on_the_first_of_april(tmp_path, calendar, days):
    dates = days_of([2004], calendar)
    precip = np.where(np.array(dates) < 20040401, 9, 1)[:, None, None]
    weather = write_grid(tmp_path / "grid", [0.5, 1.5], [0.5], steady(20, precip), dates, calendar)
    table = exposure(study(tmp_path, weather, ONE, GROWING, (2004, 2004)))
    assert (table.days.sum(), table.precip.sum(), table.filled_days.sum()) == (days, days, 0)


def warm_from(dates, days):
    """0 °C, and 21 °C from a day of the year on: the 21-day mean reaches 10 °C nine days later."""
    return np.where(dates.day_of_year.to_numpy()[:, None] >= days, 21.0, 0.0)


def test_onsets_early_late_and_never(tmp_path):
    dates = pd.date_range("2001-01-01", "2002-12-31")
    regions = dict.fromkeys(["always", "april", "late", "never"], ONE["a"])
    weather = write_table(tmp_path, dates, steady(warm_from(dates, [1, 91, 250, 999])), list(regions))
    seasons = exposure(study(tmp_path, weather, regions, ONSET, (2001, 2002))).groupby(["year", "region"])
    assert seasons.start_day.first()[2001].tolist() == pytest.approx([21, 100, 259, np.nan], nan_ok=True)
    assert seasons.days.sum()[2001].tolist() == [185, 185, 185, 0]
    heat = seasons.dd_10.agg(lambda months: months.sum(skipna=False))
    assert heat[2001].tolist() == pytest.approx([185 * 11, 185 * 11, 107 * 11, np.nan], nan_ok=True)
    assert np.isnan(heat[2002, "late"])


def test_an_onset_that_may_lie_in_a_gap_is_unknown(tmp_path):
    dates = pd.date_range("2001-01-01", "2001-12-31")
    temperature = warm_from(dates, [91, 91])
    temperature[5:40, 0] = temperature[80:120, 1] = np.nan
    weather = write_table(tmp_path, dates, steady(temperature), ["a", "b"])
    table = exposure(study(tmp_path, weather, dict.fromkeys("ab", ONE["a"]), ONSET))
    assert table.groupby("region").start_day.first().tolist() == pytest.approx([100, np.nan], nan_ok=True)


@pytest.mark.parametrize("spelling", ["04-01", "4-1", " Apr 1", "1 april", "1-Apr", "APRIL 01"])
def test_spellings_of_a_day(spelling):
    assert Season(start=spelling, end="10-31").start == "04-01"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"season": {"start": "4/1", "end": "10-31"}}, "month, then the day"),
        ({"season": {"start": "04-31", "end": "10-31"}}, "not a day of the year"),
        ({"season": {"start": "02-29", "end": "10-31"}}, "03-01"),
        ({"season": {"start": "04-01"}}, "either"),
        ({"season": GROWING | {"days": 100}}, "either"),
        ({"season": GROWING | ONSET}, "either"),
        ({"season": GROWING, "bins": [30, 30]}, "holds no bin"),
        ({"season": GROWING, "bins": [0, 4000]}, "60"),
    ],
)
def test_settings_that_cannot_be_meant(settings, message):
    with pytest.raises(ValidationError, match=message):
        Exposure(**settings)
