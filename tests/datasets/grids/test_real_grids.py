"""The producers' own files, against values read from them with other software."""

import shutil
import zipfile

import numpy as np
import pytest
from pytest import approx

from cropyield_cli.errors import UserError
from tests.gridded import Ingested


@pytest.fixture
def formats(reference):
    return reference / "data/formats"


def test_metdata_subsets(tmp_path, formats):
    read = Ingested(tmp_path, "metdata", formats / "gridmet", years=(2010, 2010))
    assert read.value("tmax", 20100522, 42.025, -93.6) == approx(28.75)
    assert read.value("tmin", 20100522, 42.025, -93.6) == approx(14.35)
    assert read.value("tmin", 20100522, 42.7333, -116.725) == approx(272.2 - 273.15)
    assert read.value("tmax", 20100522, 42.7333, -116.725) == approx(272.1 - 273.15)
    assert read.value("precip", 20100522, 30.8167, -103.3083) == approx(115.7)
    assert read.value("precip", 20100522, 42.025, -93.6) == 0
    assert np.isfinite(read.cube(read.file("tmax"))).sum() == 483_879
    assert len(read.catalogue.grids) == 1
    assert read.excluded["item"].str.endswith("metdata_elevationdata.nc").sum() == 1


def test_prism_zips_as_served_and_repacked(tmp_path, formats):
    read = Ingested(tmp_path, "prism", formats / "prism/PRISM_*.zip", years=(2011, 2011))
    expected = {
        ("tmin", 20110615): (15.254, 5.818),
        ("tmin", 20110101): (-14.09, 1.11),
        ("precip", 20110101): (0.701, 0),
    }
    for (variable, date), values in expected.items():
        places = ((42.0417, -93.625), (39.0355, -79.4204))
        assert [read.value(variable, date, *place) for place in places] == approx(values, abs=1e-3)
    assert np.isfinite(read.cube(read.file("precip"))).sum() == 481_631
    assert len(read.catalogue.grids) == 1  # though the releases print their origins differently


def test_prism_converted_to_geotiff_by_gdal_has_the_same_grid_and_values(tmp_path, formats):
    from rasterio.shutil import copy

    served = formats / "prism/PRISM_tmin_stable_4kmD2_20110615_bil.zip"
    raster = tmp_path / "prism_tmin_us_25m_20110616.tif"
    copy(f"/vsizip/{served}/{served.stem}.bil", raster, driver="COG", overviews="NONE")
    with zipfile.ZipFile(raster.with_suffix(".zip"), "w") as archive:
        archive.write(raster, raster.name)
    read = Ingested(tmp_path, "prism", [served, raster.with_suffix(".zip")], years=(2011, 2011))
    assert len(read.catalogue.grids) == 1
    np.testing.assert_array_equal(*map(read.cube, read.files))


def test_prism_download_limit_is_named(tmp_path, formats):
    with pytest.raises(UserError, match=r"bad\.zip is not a zip but PRISM's notice of its download limit"):
        Ingested(tmp_path, "prism", formats / "prism")


def test_maca_dates_come_from_the_time_axis_not_the_name(tmp_path, formats):
    read = Ingested(tmp_path, "maca", formats / "maca", years=(1954, 1955))
    file = read.file("precip")
    assert (file.member, file.experiment, file.dates[0] // 10_000) == ("bcc-csm1-1", "rcp45", 1954)
    assert read.series(file, 38.93786, -77.27292)[:2] == approx([7.7234, 20.9704], abs=1e-4)


def test_nex_gddp_subset_renamed_by_its_user(tmp_path, formats):
    read = Ingested(tmp_path, "nex-gddp", formats / "nex_gddp", years=(1980, 1980), at=(28.1, -26.1))
    file = read.file("precip")
    assert (file.member, file.experiment, len(file.dates)) == ("ACCESS-CM2", "historical", 366)
    assert read.value("precip", 19800115, -26.125, 28.125) == approx(9.027233e-6 * 86_400)
    assert read.series(file, -26.125, 28.125).sum() == approx(396.3, abs=0.05)
    assert np.isnan(read.cube(file)[0]).sum() == 661


@pytest.mark.parametrize(
    ("member", "calendar", "step", "expected"),
    [
        ("CanESM2", "noleap", 195, (310.511, 296.133, 2.13893e-5)),
        ("HadGEM2-CC", "360_day", 194, (315.194, 297.43, 2.59397e-5)),
    ],
)
def test_model_calendars(tmp_path, formats, member, calendar, step, expected):
    read = Ingested(tmp_path, "cf", formats / "cf_calendars", years=(2095, 2095), at=(-74, 43))
    file = read.file("tmax", member=member)
    assert (file.calendar, file.experiment, file.dates[step]) == (calendar, "rcp85", 20950715)
    tmax, tmin, precip = (read.value(it, 20950715, 43.0409, -73.9625, member) for it in ("tmax", "tmin", "precip"))
    assert (tmax + 273.15, tmin + 273.15, precip / 86_400) == approx(expected, rel=5e-6)


@pytest.mark.parametrize(
    ("dataset", "name"),
    [
        ("metdata", "gridmet/daily_maximum_temperature_2010-05-22_2010-05-22.nc"),
        ("nex-gddp", "nex_gddp/pr_1980.nc"),
        ("prism", "prism/PRISM_ppt_stable_4kmD2_20110101_bil.zip"),
    ],
)
@pytest.mark.parametrize("kept", [0.0001, 0.5, 0.99999])
def test_a_download_cut_short_is_refused(tmp_path, formats, dataset, name, kept):
    path = tmp_path / (formats / name).name
    shutil.copyfile(formats / name, path)
    with path.open("r+b") as file:
        file.truncate(int(path.stat().st_size * kept))
    with pytest.raises(UserError, match=f"{path.name} cannot be read .* cut short"):
        Ingested(tmp_path, dataset, path)
