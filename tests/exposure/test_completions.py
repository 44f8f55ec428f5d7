"""Seasons that are cut at a date, and completed by other years' weather."""

import numpy as np
import pandas as pd
import pytest

from cropyield_cli.store.draft import read_stamp
from tests.exposure.studies import (
    GROWING,
    JULY,
    exposure,
    numbers,
    random_weather,
    steady,
    study,
    write_grid,
    write_table,
)
from tests.running import run_study

DATES = pd.date_range("2001-01-01", "2004-12-31")
REGIONS = {"a": (0, 0, 1, 1), "b": (1, 0, 2, 1)}
SETTINGS = {"season": GROWING, "years": (2001, 2004), "exposure": {"water_balance": True}}
MEASURED = ["dd_10", "dd_29", "precip", "soil_water", "deficit"]


def source(folder, kind, weather):
    if kind == "table":
        return write_table(folder, DATES, weather, list(REGIONS))
    cells = {name: values[:, None] for name, values in weather.items()}
    return write_grid(folder / "grid", [0.5, 1.5], [0.5], cells, numbers(DATES))


@pytest.mark.parametrize("kind", ["table", "grid"])
def test_each_region_is_completed_from_its_own_last_day_and_gaps_are_bridged(tmp_path, kind):
    weather = random_weather(DATES, (2,))
    unknown = np.c_[DATES > "2004-08-14", (DATES > "2004-08-08") | DATES.isin(pd.date_range("2004-07-01", periods=5))]
    known = {name: np.where(unknown, np.nan, values) for name, values in weather.items()}
    outlook = exposure(study(tmp_path, source(tmp_path, kind, known), REGIONS, **SETTINGS), "observed.outlook")
    assert outlook.groupby("region").observed_share.max().tolist() == pytest.approx([136 / 214, 125 / 214], abs=1e-5)

    spliced = {name: np.where(unknown, np.roll(values, 366, axis=0), values) for name, values in weather.items()}
    whole = exposure(study(tmp_path, source(tmp_path, kind, spliced), REGIONS, **SETTINGS)).query("year == 2004")
    assert outlook.query("member == '2003'")[MEASURED].to_numpy() == pytest.approx(whole[MEASURED].to_numpy())


def test_a_gap_in_a_season_that_has_ended_is_bridged_too(tmp_path):
    rain = np.where(DATES.isin(pd.date_range("2004-07-01", periods=4)), np.nan, DATES.year - 2000)
    file = study(
        tmp_path, write_table(tmp_path, DATES, steady(20, np.c_[rain])), {"a": REGIONS["a"]}, years=(2001, 2004)
    )
    assert exposure(file, "observed.outlook").precip.tolist() == [27 * 4 + 4 * it for it in (1, 2, 3)]


def test_a_backtest_sees_nothing_later_and_is_what_a_replay_of_that_day_gives(tmp_path):
    weather, other = random_weather(DATES, (2,)), random_weather(DATES, (2,), seed=1)
    settings = SETTINGS | {"validation": {"rolling": {"from": 2003}, "as_of": ["08-01"]}}
    file = study(tmp_path, source(tmp_path, "table", weather), REGIONS, **settings)
    backtest = exposure(file, "observed.backtest/08-01")
    assert backtest.groupby("year").member.unique().map(list).tolist() == [["2001", "2002"], ["2001", "2002", "2003"]]
    assert read_stamp(tmp_path / "out/exposure/observed.backtest/08-01.parquet")["as_of"]["2003"] == "2003-08-01"
    backtest = backtest.query("year == 2003")
    pd.testing.assert_frame_equal(exposure(file, "observed.outlook", assignments=["as_of=2003-08-01"]), backtest)

    changed = {name: np.where(np.c_[DATES > "2003-08-01"], other[name], values) for name, values in weather.items()}
    source(tmp_path, "table", changed)
    pd.testing.assert_frame_equal(exposure(file, "observed.backtest/08-01").query("year == 2003"), backtest)


def test_a_date_before_new_year_lies_in_the_autumn_of_a_winter_crop(tmp_path):
    validation = {"holdout": [2004, 2004], "as_of": ["12-01", "03-01"]}
    season = {"start": "11-01", "end": "06-30"}
    file = study(tmp_path, source(tmp_path, "table", steady(9)), REGIONS, season, (2002, 2004), validation=validation)
    shares = [exposure(file, f"observed.backtest/{it}").observed_share[0] for it in validation["as_of"]]
    assert shares == pytest.approx([31 / 243, 122 / 243], abs=1e-5)


def test_a_forecast_s_members_complete_the_season_as_far_as_they_reach(tmp_path):
    known, foretold = DATES[DATES <= "2004-07-10"], pd.date_range("2004-07-01", "2004-07-25")
    observed = write_table(tmp_path, known, steady(20, 1))
    members = [
        pd.DataFrame({"member": it, "region": "a", "date": foretold, **steady(30, rain)})
        for it, rain in (("dry", 0), ("wet", 5))
    ]
    pd.concat(members).to_csv(tmp_path / "forecast.csv", index=False)
    weather = {"observed": observed, "seasonal": observed | {"path": "forecast.csv", "columns": {"member": "member"}}}
    file = study(tmp_path, weather, {"a": REGIONS["a"]}, years=(2001, 2004), outlook={"weather": "seasonal"})
    outlook = exposure(file, "observed.outlook").set_index("member")
    assert outlook.precip.to_dict() == {"dry": 16, "wet": 16 + 15 * 5}
    assert outlook.dd_10.tolist() == [16 * 10 + 15 * 20] * 2


def outlook_from(folder, kind, first_year, warming=0, wetting=1, season=JULY, hindcasts_end="07-31"):
    """From a simulated forecast, started each 11 July, whose members are other years of the observed weather.

    Its last member has no hindcasts.
    """
    dates = pd.date_range("1985-01-01", "2004-12-31")
    weather = {name: values[:, 0] for name, values in random_weather(dates, (1,)).items()}
    known, day = dates <= "2004-07-10", dates.strftime("%m-%d")
    if kind == "table":
        observed = write_table(folder, dates[known], {name: it[known, None] for name, it in weather.items()})
    else:
        cells = {name: it[known, None, None] for name, it in weather.items()}
        observed = write_grid(folder / "grid", [0.25, 0.75], [0.5], cells, numbers(dates[known]))
    members = []
    for member in range(4):
        table = pd.DataFrame({name: np.roll(it, 1461 * (member + 1)) for name, it in weather.items()})
        table = table.assign(member=f"m{member}", region="a", date=dates, precip=table.precip * wetting)
        table[["tmin", "tmax"]] += warming
        is_hindcast = (dates.year >= first_year) & (day <= hindcasts_end) & (member < 3)
        members.append(table[(day >= "07-11") & (is_hindcast | (dates.year == 2004))])
    pd.concat(members).to_csv(folder / "forecast.csv", index=False)
    units = {"temperature": "C", "precip": "mm"}
    forecast = {"dataset": "table", "path": "forecast.csv", "columns": {"member": "member"}, "units": units}
    sources, outlook = {"observed": observed, "seasonal": forecast}, {"weather": "seasonal"}
    file = study(folder, sources, {"a": REGIONS["a"]}, season, (1985, 2004), outlook=outlook)
    path = run_study(file, "exposure") / "exposure/observed.outlook.parquet"
    return pd.read_parquet(path), read_stamp(path)


@pytest.mark.parametrize("kind", ["table", "grid"])
def test_a_forecast_s_bias_is_removed_by_its_hindcasts(tmp_path, kind):
    true, _ = outlook_from(tmp_path / "true", kind, 2004)
    adjusted, stamp = outlook_from(tmp_path / "adjusted", kind, 1985, warming=3, wetting=2)
    assert stamp["hindcast_years"] == list(range(1985, 2004))
    # The bias would add 63 degree days, and about 70 mm.
    assert adjusted.dd_10.tolist() == pytest.approx(true.dd_10.tolist(), abs=3)
    assert adjusted.precip.tolist() == pytest.approx(true.precip.tolist(), rel=0.08)


def test_a_few_hindcasts_adjust_nothing(tmp_path):
    true, _ = outlook_from(tmp_path / "true", "table", 2004)
    warm, stamp = outlook_from(tmp_path / "warm", "table", 2000, warming=3)
    assert (warm.temperature - true.temperature).tolist() == pytest.approx([3 * 21 / 31] * 4, abs=1e-3)
    assert stamp["hindcast_years"] == []


def test_past_years_supply_the_months_that_have_no_hindcasts(tmp_path, caplog):
    table, _ = outlook_from(tmp_path, "table", 1985, warming=9, season={"start": "07-01", "end": "08-31"})
    observed = exposure(tmp_path / "study.yaml").query("month == 8 and 2000 <= year < 2004")
    assert table.query("month == 8").dd_10.tolist() == pytest.approx(observed.dd_10.tolist()[::-1], rel=1e-5)
    assert "no hindcasts of August" in caplog.text


@pytest.mark.parametrize(("validation", "expected"), [({}, 2.5), ({"rolling": {"from": 2003}, "as_of": ["07-15"]}, 2)])
def test_gaps_are_filled_from_no_season_under_way_and_none_that_a_backtest_forecasts(tmp_path, validation, expected):
    known = DATES[DATES <= "2004-07-20"]
    rain = np.where(known.year == 2001, np.nan, known.year - 2000)
    rain[0] = 0
    weather = write_table(tmp_path, known, steady(20, np.c_[rain])) | {"fill": "climatology"}
    file = study(tmp_path, weather, {"a": REGIONS["a"]}, years=(2001, 2004), validation=validation)
    assert exposure(file).query("year == 2001").precip.item() == pytest.approx(31 * expected)


@pytest.mark.parametrize("days_with_data", [[], ["2002-05-03"]])
def test_a_cell_without_data_this_year_is_bridged_by_the_years_that_have_some(tmp_path, days_with_data):
    """Members share the days that were seen, unless they would bridge them differently."""
    cells = {name: values[:, None] for name, values in random_weather(DATES, (2,)).items()}
    for values in cells.values():
        values[~DATES.isin(pd.to_datetime(days_with_data)), 0, 1] = np.nan
    settings, regions = SETTINGS | {"years": (2002, 2004)}, {"both": (0, 0, 2, 1)}

    def run(weather, name, **more):
        grid = write_grid(tmp_path / "grid", [0.5, 1.5], [0.5], weather, numbers(DATES))
        return exposure(study(tmp_path, grid, regions, **settings, **more), name).query("year == 2004")

    validation = {"holdout": [2004, 2004], "as_of": ["04-20", "08-01"]}
    backtests = {it: run(cells, f"observed.backtest/{it}", validation=validation) for it in validation["as_of"]}
    for as_of, backtest in backtests.items():
        for member in (2002, 2003):
            other = {name: np.roll(it, 365 * (2004 - member) + 1, axis=0) for name, it in cells.items()}
            is_later = (f"2004-{as_of}" < DATES)[:, None, None]
            spliced = {name: np.where(is_later | np.isnan(it), other[name], it) for name, it in cells.items()}
            own = backtest[backtest.member == str(member)][["dd_10", "precip", "coverage"]]
            assert own.to_numpy() == pytest.approx(run(spliced, "observed")[own.columns].to_numpy(), rel=1e-5)
