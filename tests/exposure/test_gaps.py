import numpy as np
import pandas as pd
import pytest

from cropyield_cli.datasets.grids.calendars import days_of
from cropyield_cli.errors import UserError
from tests.exposure.studies import GROWING, exposure, steady, study, write_grid, write_table

TWO_CELLS = ([0.5, 1.5], [0.5])
BOTH = {"a": (0, 0, 2, 1)}
JULY_1 = 181


def on_two_cells(folder, weather, dates=None, **settings):
    return exposure(study(folder, write_grid(folder / "grid", *TWO_CELLS, weather, dates), BOTH, **settings))


def year_of(values):
    return np.broadcast_to(values, (365, 1, 2)).astype(float)


def test_a_cell_without_data_drops_out_of_that_day(tmp_path):
    temperature = year_of([20, 30])
    temperature[JULY_1 + 1, 0, 1] = np.nan
    (july,) = on_two_cells(tmp_path, steady(temperature), season={"start": "07-01", "end": "07-02"}).itertuples()
    assert (july.temperature, july.coverage, july.filled_days) == (22.5, 0.75, 0)


@pytest.mark.parametrize(("lacking", "rain", "filled"), [(1, 62, 1), (3, 62, 3), (4, np.nan, 0), (31, np.nan, 0)])
def test_the_three_day_rule(tmp_path, lacking, rain, filled):
    precip = year_of(2)
    precip[JULY_1 : JULY_1 + lacking] = np.nan
    (july,) = on_two_cells(tmp_path, steady(20, precip)).itertuples()
    assert july.precip == pytest.approx(rain, nan_ok=True)
    assert (july.days, july.filled_days, july.dd_10) == (31, filled, 310)
    assert july.coverage == pytest.approx(1 - lacking / 31, abs=1e-5)


def test_a_date_absent_from_the_time_axis_is_counted(tmp_path):
    (july,) = on_two_cells(tmp_path, steady(20), [date for date in days_of([2001]) if date != 20010715]).itertuples()
    assert (july.precip, july.dd_10, july.filled_days) == (31, 310, 1)


def test_days_made_up_in_either_variable_count_once(tmp_path):
    temperature, precip = year_of(20), year_of(1)
    temperature[JULY_1 : JULY_1 + 2] = precip[JULY_1 + 1 : JULY_1 + 4] = np.nan
    assert on_two_cells(tmp_path, steady(temperature, precip)).filled_days[0] == 4


def test_climatology_fills_the_lacking_days_but_never_the_future(tmp_path):
    dates = pd.date_range("2001-01-01", "2003-07-29")
    precip = np.where(dates.year == 2002, 4.0, 1.0)
    precip[(dates >= "2002-07-01") & (dates <= "2002-07-21")] = np.nan
    weather = write_table(tmp_path, dates, steady(20, precip[:, None])) | {"fill": "climatology"}
    table = exposure(study(tmp_path, weather, BOTH, years=(2001, 2003)))
    usual = (31 + 10 * 4) / 41
    assert table.precip.tolist() == pytest.approx([31, 10 * 4 + 21 * usual, np.nan], nan_ok=True)
    assert table.filled_days.tolist() == [0, 21, 0]


def test_a_rare_swap_is_mended_and_counted(tmp_path):
    tmin, tmax = year_of(20), year_of(34)
    tmin[JULY_1], tmax[JULY_1] = 34, 20
    (july,) = on_two_cells(tmp_path, {"tmin": tmin, "tmax": tmax, "precip": 1}).itertuples()
    assert july.dd_29 == pytest.approx(31 * 1.319749, abs=1e-3)
    assert july.swapped_days == 1


def test_exchanged_temperatures_are_refused_with_place_and_date(tmp_path):
    tmin, tmax = year_of(20), year_of(34)
    tmin[JULY_1 + 4 : JULY_1 + 17], tmax[JULY_1 + 4 : JULY_1 + 17] = 34, 20
    with pytest.raises(UserError, match=r"above tmax in 6%.*13 days.*region a from 2001-07-05"):
        on_two_cells(tmp_path, {"tmin": tmin, "tmax": tmax, "precip": 1}, season=GROWING)


def test_one_impossible_value_is_missing_and_counted(tmp_path, caplog):
    tmax = year_of(30)
    tmax[JULY_1 + 6, 0, 1] = 9999
    (july,) = on_two_cells(tmp_path, {"tmin": 20, "tmax": tmax, "precip": 1}).itertuples()
    assert (july.temperature, july.coverage) == pytest.approx((25, 30.5 / 31), abs=1e-5)
    assert "2001-07-07" in caplog.text
    listed = pd.read_parquet(tmp_path / "out/exposure/observed.excluded.parquet")
    assert listed[["year", "count"]].to_numpy().tolist() == [[2001, 1]]


@pytest.mark.parametrize(("units", "value"), [("degC", 20), ("degF", 68), ("K", 293.15)])
def test_units_give_the_same_degree_days(tmp_path, units, value):
    weather = write_grid(tmp_path / "grid", *TWO_CELLS, steady(value), units=units)
    assert exposure(study(tmp_path, weather, BOTH)).dd_10[0] == pytest.approx(310, abs=1e-3)


def test_a_further_variable_is_a_mean_with_its_own_gaps(tmp_path):
    dates = pd.date_range("2001-01-01", "2001-12-31")
    wind = np.where(dates.day <= 2, np.nan, dates.day % 2 + 3.0)
    weather = write_table(tmp_path, dates, steady(20) | {"wind": wind[:, None]})
    weather |= {"columns": {"wind": "wind"}, "units": weather["units"] | {"wind": "m/s"}}
    (july,) = exposure(study(tmp_path, weather, BOTH)).itertuples()
    assert (july.wind, july.filled_wind, july.filled_days) == (pytest.approx(3 + 15 / 29), 2, 0)


def test_a_source_of_rain_alone(tmp_path, caplog):
    (july,) = on_two_cells(tmp_path, {"precip": 2}).itertuples()
    assert (july.precip, july.dd_10) == pytest.approx((62, np.nan), nan_ok=True)
    assert "holds no temperatures" in caplog.text
