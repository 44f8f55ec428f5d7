"""Regional calendars, onsets in both hemispheres, and periods, against sums worked by hand."""

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from cropyield_cli.store.draft import read_stamp
from cropyield_cli.study.exposure import Exposure
from tests.exposure.studies import exposure, numbers, random_weather, steady, study, write_grid, write_table

DATES = pd.date_range("2000-01-01", "2003-12-31")
NORTH, SOUTH = (0, 40, 1, 41), (0, -31, 1, -30)
RAINS = {"rain": 20, "window": 3, "dry_spell": 10, "after": "04-01", "days": 120}


def on(*days):
    return DATES.isin(pd.to_datetime(days))


def between(first, last):
    return (first <= DATES) & (last >= DATES)


def first_dates(table):
    first = table.groupby(["region", "year"]).first_day.min()
    return {key: str((pd.Timestamp(key[1], 1, 1) + pd.Timedelta(days=day)).date()) for key, day in first.items()}


def calendar(folder, **dates):
    rows = "".join(f"{region},{start},{end}\n" for region, (start, end) in dates.items())
    (folder / "calendar.csv").write_text(f"region,start,end\n{rows}")
    return {"path": "calendar.csv"}


def test_each_region_has_its_own_dates_across_new_year_or_not(tmp_path):
    weather = write_table(tmp_path, DATES, steady(20, np.c_[DATES.year - 1999]), ["spring", "winter"])
    season = calendar(tmp_path, spring=("Apr 10", "Aug 5"), winter=("Nov 20", "Mar 31"))
    table = exposure(study(tmp_path, weather, {"spring": NORTH, "winter": SOUTH}, season, (2002, 2002)))
    totals = table.groupby("region")[["days", "precip", "dd_10"]].sum()
    assert totals.to_numpy().tolist() == [[118, 118 * 3, 1180], [132, 42 * 2 + 90 * 3, 1320]]
    assert table.groupby("region").month.agg(list).tolist() == [[4, 5, 6, 7, 8], [1, 2, 3, 11, 12]]
    assert first_dates(table) == {("spring", 2002): "2002-04-10", ("winter", 2002): "2001-11-20"}
    assert read_stamp(tmp_path / "out/exposure/observed.parquet")["months"] == [11, 12, 1, 2, 3, 4, 5, 6, 7, 8]


def test_a_region_s_numbers_do_not_depend_on_the_other_regions_dates(tmp_path):
    weather = random_weather(DATES, (1, 2)) | {"precip": 0.6}
    regions, settings = {"a": (0, 0, 1, 1), "b": (1, 0, 2, 1)}, {"exposure": {"water_balance": True}}
    source = write_grid(tmp_path / "grid", [0.5, 1.5], [0.5], weather, numbers(DATES))
    season = calendar(tmp_path, a=("Jun 10", "Sep 15"), b=("Nov 1", "Jun 30"))
    both = exposure(study(tmp_path, source, regions, season, (2002, 2003), **settings))
    alone = exposure(study(tmp_path, source, regions, {"start": "06-10", "end": "09-15"}, (2002, 2003), **settings))
    alone = alone.query("region == 'a'")
    pd.testing.assert_frame_equal(both.query("region == 'a'")[alone.columns], alone)


def test_a_southern_summer_starts_after_its_own_winter_and_belongs_to_its_harvest(tmp_path):
    summers = np.c_[DATES.month.isin(range(4, 11)), ~DATES.month.isin(range(4, 10))]
    weather = write_table(tmp_path, DATES, steady(21.0 * summers), ["north", "south"])
    for days in (185, 120):  # the shorter would end before New Year if it started in July
        file = study(tmp_path, weather, {"north": NORTH, "south": SOUTH}, {"onset": 10, "days": days}, (2002, 2002))
        table = exposure(file)
        assert first_dates(table) == {("north", 2002): "2002-04-10", ("south", 2002): "2001-10-10"}
    assert table.groupby("region").dd_10.sum().tolist() == pytest.approx([120 * 11] * 2)


def test_a_held_southern_season_starts_on_the_mean_day(tmp_path):
    warm = between("2000-10-01", "2001-04-30") | between("2001-10-21", "2002-04-30")
    weather = write_table(tmp_path, DATES, steady(21.0 * warm[:, None]))
    file = study(tmp_path, weather, {"a": SOUTH}, {"onset": 10}, (2001, 2002), scenarios={"s": {"warming": 3}})
    assert list(first_dates(exposure(file, "scenarios/s/observed")).values()) == ["2000-10-20", "2001-10-20"]


def test_after_moves_the_search_for_warmth(tmp_path):
    weather = write_table(tmp_path, DATES, steady(20))
    table = exposure(study(tmp_path, weather, {"a": NORTH}, {"onset": 10, "window": 5, "after": "03-15", "days": 90}))
    assert first_dates(table) == {("a", 2001): "2001-03-19"}


def test_the_rains_begin_with_the_first_start_that_is_not_false(tmp_path):
    showers = between("2001-05-01", "2001-09-30") & (DATES.day % 5 == 0)
    rain = {
        # 25 mm before the search opens, and 25 mm followed by 10 dry days; then 12 + 8 mm on 1 and 2 May.
        "false": 25 * on("2001-03-30", "2001-04-20") + 12 * on("2001-05-01") + 8 * on("2001-05-02") + 2 * showers,
        # The same storm a day later leaves only 9 dry days.
        "true": 25 * on("2001-04-21") + 12 * on("2001-05-01") + 2 * showers,
        "dry": 0.5 * between("2001-01-01", "2002-12-31"),
        "gap": np.where(between("2001-04-05", "2001-04-12"), np.nan, 30 * on("2001-05-01") + 2 * showers),
    }
    weather = write_table(tmp_path, DATES, steady(25, np.column_stack(list(rain.values()))), list(rain))
    table = exposure(study(tmp_path, weather, dict.fromkeys(rain, NORTH), RAINS))
    assert table.groupby("region").days.sum().to_dict() == {"dry": 0, "false": 120, "gap": 0, "true": 120}
    assert first_dates(table.query("days > 0")) == {("false", 2001): "2001-05-01", ("true", 2001): "2001-04-21"}
    # To 28 August: six showers in each of May, June and July, and five in August.
    assert table.query("region == 'false'").precip.sum() == 20 + 2 * 23


def test_a_year_in_which_the_rains_fail_starts_on_its_best_attempt_and_is_named(tmp_path, caplog):
    def showers(first, every):
        return on(*pd.date_range(first, periods=3, freq=f"{every}D").strftime("%F"))

    rain = {
        # Dry spells of 33, 11 and 14 days follow the three storms.
        "false": 25 * on("2001-04-10", "2001-06-01", "2001-08-01")
        + 2 * (showers("2001-06-13", 12) + showers("2001-08-16", 15)),
        "light": 9 * on("2001-05-01", "2001-06-10", "2001-06-12") + 15 * on("2001-07-20"),
        "storm": 19 * showers("2001-05-01", 5) + 20 * on("2001-08-05"),
        "gap": np.where(between("2001-09-01", "2001-09-10"), np.nan, 9 * (on("2001-05-01") | (DATES.year > 2001))),
        "good": 8.0 + DATES.day % 2,
    }
    weather = write_table(tmp_path, DATES, steady(25, np.column_stack(list(rain.values()))), list(rain))
    file = study(tmp_path, weather | {"accept": ["precip"]}, dict.fromkeys(rain, NORTH), RAINS, (2001, 2002))
    starts = {
        region: day for (region, _), day in first_dates(exposure(file).query("days > 0 and year == 2001")).items()
    }
    assert starts == {"false": "2001-06-01", "light": "2001-06-10", "storm": "2001-08-05", "good": "2001-04-01"}
    named = exposure(file, "observed.excluded").query("year == 2001").groupby("reason").region.agg(sorted)
    assert named.filter(like="came closest").item() == ["false", "light", "storm"]
    assert named.filter(like="never came").item() == ["gap"]
    assert "never met the rule" in caplog.text


def test_a_drier_scenario_loses_no_season_to_failed_rains(tmp_path):
    rain = 25.0 * (DATES.day_of_year % 5 == 0)
    scenarios = {"dry": {"precip_pct": -40, "season": "shifting"}}
    weather = write_table(tmp_path, DATES, steady(25, np.c_[rain]))
    file = study(tmp_path, weather, {"a": NORTH}, RAINS, scenarios=scenarios)
    assert exposure(file, "scenarios/dry/observed").precip.sum() == pytest.approx(24 * 15)


@pytest.mark.parametrize(("rains", "start"), [("11-15", "2001-11-15"), ("09-05", "2002-09-05")])
def test_rains_belong_to_the_year_in_which_the_season_usually_ends(tmp_path, rains, start):
    wet = DATES.strftime("%m-%d").to_numpy() >= rains
    weather = write_table(tmp_path, DATES, steady(25, np.c_[9.0 * (wet | (DATES.month < 3))]))
    table = exposure(study(tmp_path, weather, {"a": SOUTH}, RAINS | {"after": "09-01", "days": 100}, (2002, 2002)))
    assert first_dates(table) == {("a", 2002): start}


def test_a_season_of_nearly_a_year_keeps_sowing_and_harvest_apart(tmp_path):
    weather = write_table(tmp_path, DATES, steady(20, np.c_[DATES.year - 1999]))
    table = exposure(study(tmp_path, weather, {"a": NORTH}, {"start": "10-15", "end": "10-10"}, (2002, 2002)))
    ends = table.set_index("month").loc[[10, 13], ["days", "precip"]]
    assert (ends.to_numpy().tolist(), table.days.sum()) == ([[17, 17 * 2], [10, 10 * 3]], 361)


def test_equal_parts_follow_each_region_s_season(tmp_path):
    weather = write_table(tmp_path, DATES, steady(20, np.c_[DATES.month == 5] * 1.0), ["a", "b"])
    season = calendar(tmp_path, a=("Apr 1", "Jul 29"), b=("May 1", "Aug 8"))
    table = exposure(study(tmp_path, weather, dict.fromkeys("ab", NORTH), season, exposure={"periods": {"parts": 4}}))
    assert "month" not in table
    assert table.period.tolist() == [1, 2, 3, 4] * 2
    assert table.days.tolist() == [30] * 4 + [25] * 4
    assert table.precip.tolist() == [0, 30, 1, 0, 25, 6, 0, 0]


def test_phases_take_their_days_of_the_season_in_its_order(tmp_path):
    weather = write_table(tmp_path, DATES, steady(20, np.c_[DATES.year - 1999]))
    phases = {"spring": ["03-01", "07-31"], "winter": ["Dec 15", "Jan 10"], "autumn": ["09-01", "11-30"]}
    settings = {"periods": phases, "bins": [15, 25]}
    table = exposure(
        study(tmp_path, weather, {"a": NORTH}, {"start": "10-01", "end": "06-30"}, (2002, 2002), exposure=settings)
    )
    assert table[["period", "days", "precip"]].to_numpy().tolist() == [
        ["autumn", 61, 122],
        ["winter", 27, 17 * 2 + 10 * 3],
        ["spring", 122, 366],
    ]


@pytest.mark.parametrize("periods", [{"parts": 5}, {"early": ["04-01", "06-14"], "late": ["06-15", "10-31"]}])
def test_any_periods_add_up_to_the_same_season(tmp_path, periods):
    weather = write_table(tmp_path, DATES, random_weather(DATES, (1,)))

    def totals(periods):
        settings = {"periods": periods, "water_balance": True, "below": [5]}
        file = study(tmp_path, weather, {"a": NORTH}, {"start": "04-01", "end": "10-31"}, exposure=settings)
        return exposure(file)[["days", "dd_10", "dd_29", "frost_5", "precip", "deficit"]].sum().to_numpy()

    assert totals(periods) == pytest.approx(totals("months"), rel=1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"season": {"rain": 20}}, "after: 04-01"),
        ({"season": {"onset": 10, "dry_spell": 7}}, "either"),
        ({"season": RAINS, "periods": {"a": ["04-01", "05-01"], "b": ["05-01", "06-01"]}}, "a and b overlap"),
        ({"season": RAINS, "periods": {"grain fill": ["04-01", "05-01"]}}, "one word"),
        ({"season": {"start": "04-01", "end": "10-31"}, "periods": {"winter": ["12-01", "02-28"]}}, "outside"),
        ({"season": RAINS, "periods": {"parts": 400}}, "36"),
    ],
)
def test_seasons_and_periods_that_cannot_be_meant(settings, message):
    with pytest.raises(ValidationError, match=message):
        Exposure(**settings)
