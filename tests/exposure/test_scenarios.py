from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cropyield_cli.errors import UserError
from cropyield_cli.exposure import output
from cropyield_cli.simulate.field import Field
from cropyield_cli.store.draft import read_stamp
from tests.exposure.studies import GROWING, exposure, numbers, random_weather, steady, study, write_grid, write_table
from tests.simulate.grid_layouts import write_maca, write_nex_gddp

ONE = {"a": (-94, 41, -93, 42)}
DATES = pd.date_range("2001-01-01", "2003-12-31")


def test_change_factors_act_on_observed_years_in_turn(tmp_path):
    weather = write_table(tmp_path, DATES, steady(np.c_[DATES.year - 1981], 2))
    rows = pd.MultiIndex.from_product([["m", "n"], range(1990, 2071), range(1, 13)], names=["member", "year", "month"])
    series = rows.to_frame(index=False)
    later = (series.year > 2020) & (series.month == 7) & (series.member == "m")
    series.assign(tmin=5 + 2 * later, tmax=15 + 6 * later, precip=50 + 25 * later).to_csv(
        tmp_path / "c.csv", index=False
    )
    changes = {"path": "c.csv", "units": {"temperature": "C", "precip": "mm"}, "baseline": [1991, 2010]}
    file = study(
        tmp_path, weather, ONE, years=(2001, 2003), scenarios={"s": {"changes": changes, "years": [2050, 2052]}}
    )
    table = exposure(file, "scenarios/s/observed")
    assert table.year.tolist() == [2050, 2051, 2052] * 2
    assert table.precip.tolist() == pytest.approx([93] * 3 + [62] * 3)
    changed, unchanged = table.temperature.to_numpy().round(3).reshape(2, 3)
    assert sorted(changed - 4) == sorted(unchanged) == [20, 21, 22]
    assert (changed - 4 != unchanged).all()
    assert (np.diff(unchanged) % 3 == 1).all()
    stamp = read_stamp(tmp_path / "out/exposure/scenarios/s/observed.parquet")
    assert stamp["weather_years"]["n"] == (unchanged + 1981).tolist()


def test_a_season_is_held_unless_it_is_to_shift(tmp_path):
    rising = np.c_[DATES.day_of_year - 10 * (DATES.year - 2001)] / 10
    scenarios = {"held": {"warming": 2}, "shifting": {"warming": 2, "season": "shifting"}}
    file = study(
        tmp_path, write_table(tmp_path, DATES, steady(rising)), ONE, {"onset": 10}, (2001, 2003), scenarios=scenarios
    )
    names = ["observed", "scenarios/shifting/observed", "scenarios/held/observed", "scenarios/held/observed.historical"]
    tables = [exposure(file, name) for name in names]
    starts = [table.groupby("year").start_day.first().tolist() for table in tables]
    assert starts == [[110, 120, 130], [90, 100, 110], [120] * 3, [120] * 3]
    assert (tables[2].temperature - tables[3].temperature).to_numpy() == pytest.approx(2, abs=1e-4)
    assert not (tmp_path / "out/exposure/scenarios/shifting/observed.historical.parquet").exists()


def field(warming):
    plain = Field.covering((-94, 41, -93, 42), 0.5)
    return Field(plain.lon, plain.lat, warming=warming)


def ensemble(folder, dataset, **scenario):
    sources = {"observed": write_table(folder, DATES, steady(20)), "models": {"dataset": dataset, "path": "runs/*.nc"}}
    scenarios = {"s": {"weather": "models", "years": [2003, 2003], "adjust": "none"} | scenario}
    return study(folder, sources, ONE, years=(2002, 2003), scenarios=scenarios)


def test_each_member_has_its_own_history_and_seasons_of_the_observed_length(tmp_path):
    for model, calendar, bias in (("CanESM5", "noleap", 0), ("UKESM1-0-LL", "360_day", 3)):
        write_nex_gddp(tmp_path / "runs", field(bias), [2002], model, "historical", calendar)
        write_nex_gddp(tmp_path / "runs", field(bias), [2003], model, "ssp585", calendar)
    file = ensemble(tmp_path, "nex-gddp")
    future, past = exposure(file, "scenarios/s/models"), exposure(file, "scenarios/s/models.historical")
    assert future[["member", "year", "days"]].values.tolist() == [["CanESM5", 2003, 31], ["UKESM1-0-LL", 2003, 31]]
    assert past.year.tolist() == [2002, 2003] * 2
    assert past.temperature[2] - past.temperature[0] == pytest.approx(3, abs=0.5)
    assert past.temperature[1::2].tolist() == future.temperature.tolist()


def test_experiments_and_years_must_be_there(tmp_path):
    for experiment, warming in (("rcp45", 2), ("rcp85", 4)):
        write_maca(tmp_path / "runs", field(warming), [2003], experiment=experiment)
    with pytest.raises(UserError, match="rcp45, rcp85"):
        exposure(ensemble(tmp_path, "maca"))
    with pytest.raises(UserError, match=r"'CanESM2'.*no data for 2004"):
        exposure(ensemble(tmp_path, "maca", experiment="rcp45", years=[2003, 2004]))
    low, high = (exposure(ensemble(tmp_path, "maca", experiment=it), "scenarios/s/models") for it in ("rcp45", "RCP85"))
    assert high.temperature[0] - low.temperature[0] == pytest.approx(2, abs=1e-3)


def test_the_outlook_completes_the_season_with_each_past_year(tmp_path):
    weather = random_weather(DATES, (1,))
    known = DATES <= "2003-07-29"
    settings = {"season": GROWING, "years": (2001, 2003), "exposure": {"water_balance": True}}
    source = write_table(tmp_path, DATES[known], {name: values[known] for name, values in weather.items()})
    file = study(tmp_path, source, ONE, **settings)
    assert exposure(file).query("year == 2003").precip.notna().tolist() == [True] * 3 + [False] * 4
    outlook = exposure(file, "observed.outlook")
    assert outlook.member.unique().tolist() == ["2001", "2002"]
    assert outlook.observed_share.to_numpy() == pytest.approx(120 / 214)

    spliced = {name: np.where(known[:, None], values, np.roll(values, 730, axis=0)) for name, values in weather.items()}
    whole = exposure(study(tmp_path, write_table(tmp_path, DATES, spliced), ONE, **settings)).query("year == 2003")
    completed = outlook.query("member == '2001'")[whole.columns].reset_index(drop=True)
    pd.testing.assert_frame_equal(completed, whole.reset_index(drop=True), rtol=1e-6)
    assert not (tmp_path / "out/exposure/observed.outlook.parquet").exists()


def test_days_without_values_at_the_end_of_a_grid_are_still_to_come(tmp_path):
    temperature = np.where(DATES <= "2003-07-29", 20, np.nan)[:, None, None]
    source = write_grid(tmp_path / "grid", [-93.75, -93.25], [41.5], steady(temperature), numbers(DATES), zlib=True)
    file = study(tmp_path, source | {"fill": "climatology"}, ONE, years=(2001, 2003))
    assert exposure(file).dd_10.tolist() == pytest.approx([310, 310, np.nan], nan_ok=True)
    assert exposure(file, "observed.outlook").observed_share.to_numpy() == pytest.approx(29 / 31)


def test_detrending_removes_each_regions_trend_in_each_month_and_variable(tmp_path):
    dates = pd.date_range("2001-01-01", "2012-12-31")
    ramp = np.c_[(dates.year - 2001) * (dates.month == 7)] * [0.1, -0.2]
    luck = np.c_[np.array([0, 0, 1, -1, -1, 1, 0, 0, 0, 0, 0, 0])[dates.year - 2001]]  # without a trend of its own
    weather = {"tmin": 15 + ramp + luck, "tmax": 25 + 3 * ramp + luck, "precip": 1}
    regions, season = ONE | {"b": (-93, 41, -92, 42)}, {"start": "06-01", "end": "07-31"}
    settings = (write_table(tmp_path, dates, weather, list(regions)) | {"accept": ["tmin", "tmax"]}, regions, season)
    file = study(tmp_path, *settings, (2001, 2012), scenarios={"s": {"detrend": {"since": 2003}}})
    observed, table = exposure(file).query("year >= 2003"), exposure(file, "scenarios/s/observed")
    slope = np.where(table.region == "a", 0.2, -0.4) * (table.month == 7)
    expected = observed.temperature.to_numpy() - slope * (table.year - 2003)
    assert table.temperature.to_numpy() == pytest.approx(expected, abs=1e-3)
    assert table.dd_10.to_numpy() == pytest.approx((expected - 10) * table.days, abs=0.1)
    assert read_stamp(tmp_path / "out/exposure/scenarios/s/observed.parquet")["baseline"]["paired"]
    with pytest.raises(UserError, match="it leaves 9"):
        exposure(study(tmp_path, *settings, (2001, 2012), scenarios={"s": {"detrend": {"since": 2004}}}))


def test_a_scenario_can_be_drier_and_sown_earlier(tmp_path):
    day = np.c_[DATES.day_of_year] / 10
    scenarios = {"s": {"warming": 2, "precip_pct": -25, "shift_days": -14}}
    file = study(tmp_path, write_table(tmp_path, DATES, steady(day, day)), ONE, scenarios=scenarios)
    observed, table = exposure(file), exposure(file, "scenarios/s/observed")
    assert table[["month", "days"]].values.tolist() == [[7, 31]]
    assert table.temperature[0] == pytest.approx(observed.temperature[0] + 2 - 1.4)
    assert table.precip[0] == pytest.approx(0.75 * (observed.precip[0] - 31 * 1.4))
    scenarios["s"]["season"] = "shifting"
    with pytest.raises(UserError, match="finds the start anew"):
        exposure(study(tmp_path, write_table(tmp_path, DATES, steady(day)), ONE, {"onset": 10}, scenarios=scenarios))


def test_a_large_ensemble_keeps_nearly_five_digits(tmp_path, monkeypatch):
    for seed, model in enumerate(("CanESM2", "MIROC5")):
        write_maca(tmp_path / "runs", replace(field(2), seed=seed), [2050], model)
    file = ensemble(tmp_path, "maca", years=[2050, 2050], adjust="none")
    exact = exposure(file, "scenarios/s/models").select_dtypes("number")
    monkeypatch.setattr(output, "LARGE_SEASONS", 1)
    rounded = exposure(file, "scenarios/s/models", output=tmp_path / "other").select_dtypes("number")
    assert not rounded.equals(exact)
    assert rounded.to_numpy() == pytest.approx(exact.to_numpy(), rel=2**-11)
