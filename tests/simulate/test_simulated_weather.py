from dataclasses import replace

import h5py
import numpy as np
import pytest
import shapely
import xarray as xr
from pytest import approx

from cropyield_cli.datasets.grids.calendars import days_of
from cropyield_cli.simulate.field import Field
from cropyield_cli.simulate.regions import simulate_regions
from cropyield_cli.simulate.yields import season_totals
from tests.simulate.country import coastline
from tests.simulate.grid_layouts import write_cf, write_maca, write_metdata, write_nex_gddp, write_topowx

# Taller than one chunk of METDATA or MACA, with sea in the north.
FIELD = replace(Field.covering((-94, 36, -93.75, 42), 0.05), land=shapely.box(-95, 30, -90, 41.5))


def test_a_date_has_the_same_weather_however_it_is_asked_for():
    year = FIELD.values("tmax", days_of([2004]))
    np.testing.assert_allclose(FIELD.values("tmax", [20040301], slice(20, 30))[0], year[60, 20:30], atol=1e-5)
    assert np.nanmin(year - FIELD.values("tmin", days_of([2004]))) > 0
    assert not np.allclose(replace(FIELD, seed=1).values("tmax", [20040301]), year[60], equal_nan=True)


@pytest.mark.parametrize(
    ("write", "zero", "tolerance"),
    [
        (write_metdata, 273.15, 0.051),
        (write_topowx, 0, 0.0051),
        (write_maca, 273.15, 1e-4),
        (write_nex_gddp, 273.15, 1e-4),
        (write_cf, 0, 1e-5),
    ],
)
def test_xarray_reads_the_field_back(tmp_path, write, zero, tolerance):
    with xr.open_dataset(write(tmp_path, FIELD, [2004])[0]) as file:
        (tmin,) = file.data_vars.values()
        read = tmin.sortby("lat", ascending=False).to_numpy() - zero
        assert "Simulated" in file.title
    np.testing.assert_allclose(read, FIELD.values("tmin", days_of([2004])), atol=tolerance)


def test_metdata_is_stored_as_its_producer_stores_it(tmp_path):
    with h5py.File(write_metdata(tmp_path, FIELD, [2004])[1]) as file:
        stored = file["air_temperature"]
        assert (stored.dtype, stored.chunks, stored.shuffle, stored.compression) == ("u2", (61, 98, 5), True, "gzip")
        assert (stored.attrs["add_offset"], stored[0, 0, 0]) == (220, 32767)


def test_regions_tile_the_land():
    regions = simulate_regions(200, coastline())
    assert regions.ids == sorted(set(regions.ids)) and len(regions.ids) == 200
    assert shapely.is_valid(regions.shapes).all()
    assert shapely.area(regions.shapes).sum() == approx(shapely.union_all(regions.shapes).area)
    assert shapely.area(regions.shapes).sum() == approx(coastline().area)


def test_true_degree_days_of_one_day():
    observed = season_totals(np.array([[20.0]]), np.array([[34.0]]), np.array([[3.0]]))[0, 0]
    assert observed == approx([15.680251, 1.319749, 3])
