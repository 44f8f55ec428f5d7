"""Tables of regions' days have kernels of their own, which must agree with those that weigh cells."""

import numpy as np
import pandas as pd
import pytest

from tests.exposure.studies import GROWING, exposure, numbers, random_weather, study, write_grid, write_table

DATES = pd.date_range("2000-01-01", "2004-08-20")
COUNT = 37  # two whole sets of lanes, and a part of one
REGIONS = {f"r{at:02}": (at, 0.25, at + 1, 0.75) for at in range(COUNT)}
PHASES = {"early": ["04-10", "05-31"], "late": ["08-01", "09-15"]}


def weather_with_faults():
    weather, rng = random_weather(DATES, (COUNT,)), np.random.default_rng(5)
    for values in weather.values():
        values[rng.random(values.shape) < 0.002] = np.nan
    weather["precip"][900:910, 3] = np.nan
    swapped = rng.random(weather["tmin"].shape) < 0.002
    weather["tmin"][swapped], weather["tmax"][swapped] = weather["tmax"][swapped], weather["tmin"][swapped]
    return weather


@pytest.mark.parametrize(
    ("season", "periods"),
    [
        (GROWING, PHASES),
        ({"path": "calendar.csv"}, {"parts": 5}),
        ({"onset": 17, "days": 240}, "months"),
        ({"rain": 25, "after": "04-01"}, {"parts": 3}),
    ],
)
def test_a_table_gives_what_a_grid_gives(tmp_path, season, periods):
    weather = weather_with_faults()
    cells = {name: values[:, None] for name, values in weather.items()}
    halves = {name: values.repeat(2, axis=2) for name, values in cells.items()}
    sources = {
        "table": write_table(tmp_path, DATES, weather, list(REGIONS)),
        "grid": write_grid(tmp_path / "grid", np.arange(COUNT) + 0.5, [0.5], cells, numbers(DATES)),
        "finer": write_grid(tmp_path / "finer", np.arange(0.25, COUNT, 0.5), [0.5], halves, numbers(DATES)),
    }
    sowing = pd.date_range("2001-02-01", periods=COUNT, freq="3D")
    calendar = {"region": list(REGIONS), "start": sowing.day_of_year, "end": sowing.day_of_year + 170}
    pd.DataFrame(calendar).to_csv(tmp_path / "calendar.csv", index=False)
    measured = {"periods": periods, "water_balance": True, "below": [0], "bins": [0, 30]}
    sections = {
        "validation": {"holdout": [2003, 2003], "as_of": ["06-15"]},
        "scenarios": {"warm": {"warming": 2, "precip_pct": -10}},
    }
    file = study(tmp_path, sources, REGIONS, season, (2001, 2004), exposure=measured, **sections)
    for name in ("{}", "{}.outlook", "{}.backtest/06-15", "scenarios/warm/{}", "{}.histogram"):
        table, *grids = (exposure(file, name.format(source)) for source in sources)
        assert table.notna().any().all()
        for grid in grids:
            pd.testing.assert_frame_equal(table, grid, rtol=1e-5, atol=1e-3)
