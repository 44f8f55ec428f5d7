import zipfile

import pytest
from pytest import approx

from cropyield_cli.errors import UserError
from cropyield_cli.simulate.field import Field
from tests.gridded import Ingested
from tests.simulate.prism_layout import write_prism

FIELD = Field.covering((-95, 40, -92, 42), 0.5)
DAY = 20040701


def unpack(paths, folder):
    for path in paths:
        with zipfile.ZipFile(path) as archive:
            archive.extractall(folder / path.stem)


@pytest.mark.parametrize("format", ["bil", "geotiff"])
@pytest.mark.parametrize("path", ["zips", "unpacked", ["zips", "unpacked"]])
def test_zipped_unpacked_or_both(tmp_path, format, path):
    unpack(write_prism(tmp_path / "zips", FIELD, [DAY], format), tmp_path / "unpacked")
    read = Ingested(tmp_path, "prism", path)
    (grid,) = read.catalogue.grids
    assert (grid.lon, grid.lat) == (approx(FIELD.lon), approx(FIELD.lat))
    assert read.cube(read.file("tmax", DAY)) == approx(FIELD.values("tmax", [DAY]), abs=1e-3)
    assert read.value("tmin", DAY, 41.25, -93.25) == approx(FIELD.values("tmin", [DAY])[0, 1, 3], abs=1e-3)


def test_a_stable_grid_replaces_a_provisional_one(tmp_path):
    write_prism(tmp_path / "prism", FIELD, [DAY, DAY + 1], status="provisional")
    write_prism(tmp_path / "prism", FIELD, [DAY])
    read = Ingested(tmp_path, "prism", "prism")
    assert ["stable" in read.file("tmax", date).path for date in (DAY, DAY + 1)] == [True, False]
    assert read.excluded["reason"].str.contains("later release").sum() == 3


@pytest.mark.parametrize(
    "name", ["prism_tmax_us_25m_200407", "prism_tmax_us_25m_20200701_avg_30y", "prism_tmean_us_25m_20040701"]
)
def test_months_normals_and_other_variables_are_not_taken_for_days(tmp_path, name):
    unpack(write_prism(tmp_path, FIELD, [DAY], "geotiff"), tmp_path)
    next(tmp_path.rglob("*tmax*.tif")).rename(tmp_path / f"{name}.tif")
    with pytest.raises(UserError, match=f"(?s)nothing in .* is daily `prism` weather.*{name}"):
        Ingested(tmp_path, "prism", "*.tif")


@pytest.mark.parametrize(("suffix", "cause"), [(".bil", "has 8 bytes, and its header says 96"), (".hdr", "its .hdr")])
def test_a_cut_raster_or_header_is_refused(tmp_path, suffix, cause):
    unpack(write_prism(tmp_path, FIELD, [DAY]), tmp_path / "unpacked")
    path = next(tmp_path.rglob(f"*{suffix}"))
    path.write_bytes(path.read_bytes()[:8])
    with pytest.raises(UserError, match=cause):
        Ingested(tmp_path, "prism", "unpacked")


def test_a_changed_byte_inside_a_zip_is_caught(tmp_path):
    path = write_prism(tmp_path / "prism", FIELD, [DAY])[0]
    content = bytearray(path.read_bytes())
    content[120] ^= 1
    path.write_bytes(content)
    with pytest.raises(UserError, match=f"{path.name} cannot be read"):
        Ingested(tmp_path, "prism", "prism")
