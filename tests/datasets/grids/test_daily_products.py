"""AgERA5, CHIRPS and Daymet under their producers' names, and PRISM's day beside another source's."""

import gzip
import zipfile

import numpy as np
import pytest
import rasterio
import shapely
from pytest import approx

from cropyield_cli.errors import UserError
from cropyield_cli.simulate.field import Field
from cropyield_cli.study.weather import GridWeather, aligned
from tests.exposure.studies import exposure, study
from tests.gridded import Ingested, write_grid
from tests.simulate.grid_layouts import write_metdata
from tests.simulate.prism_layout import write_prism


def write_agera5(folder, day, version="2.0.0", kelvin=300.0):
    name = (
        f"Temperature-Air-2m_Max-24h_C3S-glob-agric_AgERA5_200401{day:02}_final-v{version}.area-subset.42.-95.40.-92.nc"
    )
    return write_grid(folder / name, "Temperature_Air_2m_Max_24h", kelvin, [day - 1])


def test_agera5_from_its_zip_without_the_daytime_maximum(tmp_path):
    daytime = write_grid(tmp_path / "Temperature-Air-2m_Max-Day-Time.nc", "Temperature_Air_2m_Max_Day_Time")
    with zipfile.ZipFile(tmp_path / "reply.zip", "w") as archive:
        for path in (daytime, write_agera5(tmp_path, 1), write_agera5(tmp_path, 2, kelvin=290.0)):
            archive.write(path, path.name)
    read = Ingested(tmp_path, "agera5", "reply.zip")
    assert [(it.variable, it.dates) for it in read.files] == [("tmax", [20040101]), ("tmax", [20040102])]
    assert read.value("tmax", 20040102, 41.5, -93.5) == approx(16.85)


def test_two_products_are_not_pieced_together(tmp_path):
    write_agera5(tmp_path, 1, "1.1"), write_agera5(tmp_path, 2)
    with pytest.raises(UserError, match=r"version 1\.1 .* version 2\.0"):
        Ingested(tmp_path, "agera5", "*.nc")
    write_agera5(tmp_path, 1)
    assert all("v2.0" in it.path for it in Ingested(tmp_path, "agera5", "*.nc").files)


def write_tiff(path, millimetres):
    path.parent.mkdir(parents=True, exist_ok=True)
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(1, 0, -95, 0, -1, 42), "dtype": "float32", "count": 1}
    with rasterio.open(path, "w", driver="GTiff", width=3, height=2, **place) as raster:
        raster.write(np.array([[[0, millimetres, 0], [-9999, 0, 0]]], "f4"))
    return path


def test_chirps_as_geotiff_gzipped_or_not(tmp_path):
    write_tiff(tmp_path / "c/chirps-v2.0.2004.01.01.cog", 7)
    write_tiff(tmp_path / "c/prelim/chirps-v2.0.2004.01.01.tif", 99)
    write_tiff(tmp_path / "c/chirps-v2.0.2004.01.1.tif", 99)  # five days
    (tmp_path / "c/chirps-v2.0.2004.01.02.tif.gz").write_bytes(
        gzip.compress(write_tiff(tmp_path / "a", 8).read_bytes())
    )
    read = Ingested(tmp_path, "chirps", "c")
    assert [read.value("precip", date, 41.5, -93.5) for date in (20040101, 20040102)] == [7, 8]
    assert np.isnan(read.value("precip", 20040102, 40.5, -94.5))
    assert read.excluded["reason"].str.startswith("file not used").sum() == 2


def test_final_chirps_comes_before_the_preliminary_year_that_runs_on(tmp_path):
    rain = {"units": "mm/day", "standard_name": "convective precipitation rate"}
    write_grid(tmp_path / "c/prelim/chirps-v2.0.2004.days_p05.nc", "precip", 1, range(5), **rain)
    write_grid(tmp_path / "c/z/chirps-v2.0.2004.days_p05.nc", "precip", 2, range(1, 3), **rain)
    assert ["prelim" in it.path for it in Ingested(tmp_path, "chirps", "c").files] == [False, True]


def test_daymets_leap_year_lacks_only_its_last_day(tmp_path):
    write_grid(tmp_path / "daymet_v4_daily_na_tmax_2004.nc", "tmax", 25, np.arange(365) + 0.5, units="degrees C")
    read = Ingested(tmp_path, "daymet", "*.nc")
    assert read.file("tmax").dates[91] == 20040401
    assert read.excluded["item"].tolist() == ["tmax 2004-12-31"]


@pytest.mark.parametrize(
    ("heat", "rain", "shifts"),
    [
        ({"dataset": "topowx"}, {"dataset": "prism"}, [0, -1]),
        ({"dataset": "prism"}, {"dataset": "metdata"}, [-1, 0]),
        ({"dataset": "prism"}, {"dataset": "prism"}, [0, 0]),
        ({"dataset": "topowx"}, {"dataset": "prism", "shift_days": 0}, [0, 0]),
        ({"dataset": "topowx", "shift_days": 1}, {"dataset": "prism"}, [1, 0]),
    ],
)
def test_prism_is_moved_to_its_partners_day_unless_the_study_says(heat, rain, shifts):
    sources = {"heat": GridWeather(path="a", precip_from="rain", **heat), "rain": GridWeather(path="b", **rain)}
    assert [it.shift_days for it in aligned(sources).values()] == shifts


def test_the_rain_of_prisms_first_of_august_falls_in_july_beside_metdata(tmp_path):
    field = Field.covering((-95, 40, -92, 42), 0.5)
    dates = [*range(20040701, 20040732), 20040801]
    write_prism(tmp_path / "prism", field, dates)
    write_metdata(tmp_path / "metdata", field, [2004])
    heat = {"dataset": "metdata", "path": "metdata", "precip_from": "rain"}
    sources = {"observed": heat, "rain": {"dataset": "prism", "path": "prism/*ppt*"}}
    file = study(tmp_path, sources, {"a": shapely.Point(-93.25, 41.25)}, years=(2004, 2004))
    rain = field.values("precip", dates)[:, 1, 3]
    assert abs(rain[0] - rain[-1]) > 1
    assert exposure(file).precip[0] == approx(rain[1:].sum(), abs=0.01)
