"""Values and layouts that the fast reader must not take at their word."""

import h5py
import numpy as np
import pytest
from pytest import approx

from cropyield_cli.datasets.grids.catalogue import GridFile
from cropyield_cli.errors import UserError
from cropyield_cli.exposure.read.storage import StoredFile
from tests.exposure.studies import exposure, steady, study, write_grid

JULY_10 = 190


def with_hot(folder, days, cells, **options):
    tmax = np.full((365, 1, 4), 30.0)
    tmax[days, 0, cells] = 82
    weather = write_grid(folder / "grid", [0.5, 1.5, 2.5, 3.5], [0.5], steady(20) | {"tmax": tmax}, **options)
    return exposure(study(folder, weather, {"a": (0, 0, 4, 1)})).iloc[0]


@pytest.mark.parametrize(("days", "count"), [(JULY_10, 1), (slice(None), 31)])
def test_one_impossible_cell_is_missing_and_counted(tmp_path, caplog, days, count):
    row = with_hot(tmp_path, days, 2)
    assert [row.temperature, row.coverage] == approx([25, 1 - count / 124], abs=1e-3)
    assert (
        f"2.500°E would be 82 degC, outside -90 to 65. Impossible values taken as missing there: {count}" in caplog.text
    )


def test_many_impossible_values_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"on 2001-07-10 .* as would 19 more values"):
        with_hot(tmp_path, slice(JULY_10, JULY_10 + 5), slice(None))


def test_the_valid_range_applies(tmp_path, caplog):
    row = with_hot(tmp_path, JULY_10, slice(None), packing={"valid_max": np.float32(50)})
    assert (row.temperature, row.filled_days, "Impossible" in caplog.text) == (25, 1, False)


@pytest.mark.parametrize("unlimited", [1, 2])
def test_chunks_where_a_later_axis_is_the_unlimited_one(tmp_path, unlimited):
    values = np.arange(6 * 8 * 10, dtype="f4").reshape(6, 8, 10)
    with h5py.File(tmp_path / "a.nc", "w", libver="latest") as file:
        limits = tuple(None if axis == unlimited else side for axis, side in enumerate(values.shape))
        file.create_dataset("x", data=values, chunks=(2, 2, 5), maxshape=limits, compression="gzip")
    described = GridFile("a.nc", "", "netcdf", "x", "tmax", ["time", "lat", "lon"], "float32", [0] * 6)
    np.testing.assert_array_equal(StoredFile(tmp_path, described).values(np.s_[0:6, 0:8, 0:10]), values)
