"""The whole stage against the float64 reference, on weather with holes, and through every reader."""

import shutil

import netCDF4
import numpy as np
import pandas as pd
import pytest

from cropyield_cli.errors import UserError
from cropyield_cli.exposure import tile_sums
from cropyield_cli.exposure.read import reader, storage
from tests.exposure import reference
from tests.exposure.studies import GROWING, exposure, numbers, random_weather, study, write_grid, write_table

DATES = pd.date_range("2000-07-01", "2002-12-31")
LON, LAT = np.arange(26) / 2 + 0.25, 52 - np.arange(14) / 2 - 0.25
REGIONS = {"large": (0.2, 45.1, 12.3, 51.8), "small": (3.1, 47.1, 3.2, 47.2), "wide": (1, 46, 9.9, 46.7)}
SETTINGS = {"years": (2001, 2002), "exposure": {"bins": [0, 35], "water_balance": True}}
CHUNKED = {"zlib": True, "complevel": 1, "chunksizes": (100, 5, 8)}


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    """Makes this small grid cross every kind of boundary."""
    monkeypatch.setattr(reader, "LEAST_TILE_SIDE", 1)
    monkeypatch.setattr(storage, "SLAB_VALUES", 9000)
    monkeypatch.setattr(storage, "DIRECT_VALUES", 9000)
    monkeypatch.setattr(tile_sums, "BATCH_VALUES", 7000)


@pytest.fixture(scope="module")
def weather():
    values, rng = random_weather(DATES, (len(LAT), len(LON))), np.random.default_rng(1)
    for variable in values.values():
        holes = rng.random(variable.shape) < 0.03
        holes[:, :4, :9], holes[:, 9, 6] = True, False
        variable[holes] = np.nan
    return values


def box_weights(west, south, east, north):
    heights = np.diff(np.sin(np.radians(np.clip([LAT - 0.25, LAT + 0.25], south, north))), axis=0)
    return (heights.T * np.diff(np.clip([LON - 0.25, LON + 0.25], west, east), axis=0)).ravel()


def expected(weather, box, year, season, warming=0):
    weights = box_weights(*box)
    cells = {name: values.reshape(len(DATES), -1)[:, weights > 0] for name, values in weather.items()}
    cells |= {name: cells[name] + warming for name in ("tmin", "tmax")}
    weights, lat = weights[weights > 0], np.repeat(LAT, len(LON))[weights > 0]
    if "onset" in season:
        begin = DATES.get_loc(f"{year}-01-01")
        first = begin + reference.onset(reference.over_region((cells["tmin"] + cells["tmax"])[begin:] / 2, weights))
        days = slice(first, first + 185)
    else:
        begin = DATES.get_loc(f"{year}-04-01")
        days = slice(begin, begin + 214)
    return reference.months(cells, weights, lat, DATES, days, range(36), begin - 180)


@pytest.mark.parametrize(("season", "options"), [(GROWING, {}), ({"onset": 10}, CHUNKED)])
def test_everything_agrees_with_float64(tmp_path, weather, season, options):
    source = write_grid(tmp_path / "grid", LON, LAT, weather, numbers(DATES), **options)
    scenarios = {"warm": {"warming": 2.5, "season": "shifting"}}
    file = study(tmp_path, source, REGIONS, season, scenarios=scenarios, **SETTINGS)
    for name, warming, year in (("observed", 0, 2001), ("scenarios/warm/observed", 2.5, 2002)):
        table = exposure(file, name).set_index(["region", "year", "month"])
        with netCDF4.Dataset(tmp_path / f"out/exposure/{name}.bins.nc") as bins:
            hours, months = bins["hours"][:].filled(np.nan).reshape(3, 2, -1, 37), bins["month"][:].tolist()
        for place, (region, box) in enumerate(REGIONS.items()):
            right = expected(weather, box, year, season, warming)
            columns = [column for column in right if isinstance(column, str)]
            assert table.loc[region, year][columns].to_numpy() == pytest.approx(right[columns].to_numpy(), abs=1e-3)
            found = hours[place, year - 2001, [months.index(month) for month in right.index]]
            assert found == pytest.approx(right[list(range(37))].to_numpy(), abs=1e-2)
            assert hours[place, year - 2001].sum() == pytest.approx(24 * table.loc[region, year].days.sum())


@pytest.fixture(scope="module")
def plainly_read(tmp_path_factory, weather):
    folder = tmp_path_factory.mktemp("plain")
    source = write_grid(folder / "grid", LON, LAT, weather, numbers(DATES), format="NETCDF3_CLASSIC")
    return exposure(study(folder, source, REGIONS, GROWING, **SETTINGS))


@pytest.mark.parametrize(
    "options",
    [
        CHUNKED | {"shuffle": False},
        CHUNKED | {"fletcher32": True},
        CHUNKED | {"dtype": "i2", "packing": {"scale_factor": 0.1, "add_offset": 5.0}},
        CHUNKED | {"dtype": ">f4", "endian": "big"},
        {"chunksizes": (1, 14, 26), "dtype": "f8"},
    ],
)
def test_every_layout_gives_the_same_numbers(tmp_path, weather, plainly_read, options):
    source = write_grid(tmp_path / "grid", LON, LAT, weather, numbers(DATES), **options)
    table = exposure(study(tmp_path, source, REGIONS, GROWING, **SETTINGS))
    pd.testing.assert_frame_equal(table, plainly_read, atol=3e-4, rtol=0)


def test_years_whose_files_are_laid_out_differently(tmp_path, weather, plainly_read):
    early = DATES.year < 2002
    write_grid(tmp_path / "grid", LON, LAT, {k: v[early] for k, v in weather.items()}, numbers(DATES[early]), **CHUNKED)
    flipped = {name: values[~early, ::-1] for name, values in weather.items()}
    source = write_grid(tmp_path / "grid", LON, LAT[::-1], flipped, numbers(DATES[~early]))
    table = exposure(study(tmp_path, source, REGIONS, GROWING, **SETTINGS))
    pd.testing.assert_frame_equal(table, plainly_read, atol=3e-4, rtol=0)


@pytest.mark.parametrize("options", [CHUNKED, {}], ids=["many tiles", "one tile"])
def test_the_number_of_workers_changes_no_digit(tmp_path, weather, options):
    source = write_grid(tmp_path / "grid", LON, LAT, weather, numbers(DATES), **options)
    file = study(tmp_path, source, REGIONS, {"onset": 10})
    one = exposure(file)
    shutil.rmtree(tmp_path / "out")
    pd.testing.assert_frame_equal(exposure(file, workers=3), one, check_exact=True)


@pytest.mark.parametrize("supplier", ["grid", "table"])
def test_separate_rain_is_the_regions_own_and_feeds_the_soil(tmp_path, weather, supplier):
    rain = random_weather(DATES, (1, 2), seed=2)["precip"]
    west = (5.5 - 1) / (9.9 - 1)
    of_region = rain[:, 0] @ [west, 1 - west]
    sources = {
        "observed": write_grid(tmp_path / "heat", LON, LAT, {k: weather[k] for k in ("tmin", "tmax")}, numbers(DATES)),
        "rain": write_grid(tmp_path / "rain", [0.5, 10.5], [46], {"precip": rain}, numbers(DATES))
        if supplier == "grid"
        else write_table(tmp_path, DATES, {"precip": of_region[:, None]}, ["wide"]),
    }
    sources["observed"]["precip_from"] = "rain"
    table = exposure(study(tmp_path, sources, {"wide": REGIONS["wide"]}, GROWING, **SETTINGS)).query("year == 2002")
    everywhere = np.broadcast_to(of_region[:, None, None], weather["tmin"].shape)
    right = expected(weather | {"precip": everywhere}, REGIONS["wide"], 2002, GROWING)
    for column in ("precip", "dd_29", "deficit", "soil_water"):
        assert table[column].to_numpy() == pytest.approx(right[column].to_numpy(), abs=1e-3)


def test_the_sampled_histogram_is_exact_for_a_few_sites(tmp_path):
    values = random_weather(DATES, (3,))
    source = write_table(tmp_path, DATES, values, list(REGIONS))
    file = study(tmp_path, source, REGIONS, GROWING, years=(2001, 2002))
    sampled = exposure(file, "observed.histogram")
    pd.testing.assert_frame_equal(
        sampled, exposure(file, "observed.histogram", assignments=["exposure.bins=[-5, 45]"]), atol=1e-3
    )
    assert sampled.hours.sum() == pytest.approx(24 * 214)


def test_a_damaged_chunk_is_refused_by_its_file(tmp_path, weather):
    source = write_grid(tmp_path / "grid", LON, LAT, weather, numbers(DATES), **CHUNKED)
    with next((tmp_path / "grid").glob("tasmax*")).open("r+b") as file:
        file.seek(file.seek(0, 2) * 2 // 5)
        file.write(bytes(20_000))
    with pytest.raises(UserError, match=r"tasmax.*damaged"):
        exposure(study(tmp_path, source, REGIONS, GROWING, **SETTINGS))
