import numpy as np
import pyproj
import pytest
import rasterio
from rasterio.transform import from_origin

from cropyield_cli.errors import UserError
from tests.exposure.studies import exposure, steady, study, write_grid

STRIP = {"a": (0, 0, 3, 1), "bare": (2, 0, 3, 1)}


def write_raster(folder, values, transform, crs="EPSG:4326", nodata=None):
    height, width = values.shape
    with rasterio.open(
        folder / "crop.tif", "w", "GTiff", width, height, 1, crs, transform, values.dtype, nodata
    ) as file:
        file.write(values, 1)


def over_strip(folder, values, declared=None, **crop):
    write_raster(folder, values, from_origin(0, 1, 1, 1), nodata=declared)
    weather = write_grid(folder / "grid", [0.5, 1.5, 2.5], [0.5], steady(np.array([10, 20, 30])))
    return exposure(study(folder, weather, STRIP, crop={"path": "crop.tif"} | crop)).set_index("region")


@pytest.mark.parametrize(("gap", "nodata"), [(np.nan, None), (-9999, -9999)])
def test_a_gap_weighs_nothing_and_a_region_without_crop_stays_as_missing(tmp_path, caplog, gap, nodata):
    table = over_strip(tmp_path, np.float32([[1, 3, gap]]), nodata, holds="relative")
    assert table.temperature.to_dict() == pytest.approx({"a": 17.5, "bare": np.nan}, nan_ok=True)
    assert "no crop in crop.tif, so their exposure is missing: bare" in caplog.text


def test_an_undeclared_255_would_invert_the_map(tmp_path):
    years_in_crop = np.uint8([[1, 3, 255]])
    with pytest.raises(UserError, match="nodata: 255"):
        over_strip(tmp_path, years_in_crop, holds="relative")
    assert over_strip(tmp_path, years_in_crop, holds="relative", nodata=255).temperature["a"] == 17.5


def test_codes_are_not_taken_for_fractions(tmp_path):
    with pytest.raises(UserError, match="classes"):
        over_strip(tmp_path, np.uint8([[1, 2, 2]]))
    assert over_strip(tmp_path, np.uint8([[1, 2, 2]]), classes=[2]).temperature["a"] == 25
    with pytest.raises(UserError, match=r"no pixel of the classes \[7\]"):
        over_strip(tmp_path, np.uint8([[1, 2, 2]]), classes=[7])


@pytest.mark.parametrize(("holds", "expected"), [("fractions", 14.2265), ("hectares", 15)])
def test_area_is_counted_once(tmp_path, holds, expected):
    write_raster(tmp_path, np.float32([[0.5], [0.5]]), from_origin(0, 60, 10, 30))
    weather = write_grid(tmp_path / "grid", [5, 15], [15, 45], steady(np.array([[10], [20]])))
    table = exposure(study(tmp_path, weather, {"a": (0, 0, 10, 60)}, crop={"path": "crop.tif", "holds": holds}))
    assert table.temperature[0] == pytest.approx(expected, abs=1e-4)


def test_fine_classes_in_another_projection(tmp_path):
    """Corn is every second pixel of the western cell and every tenth of the eastern; the rest is soybeans."""
    albers = pyproj.Transformer.from_crs(5070, 4326, always_xy=True)
    left, top = albers.transform(-93.12, 42.07, direction="INVERSE")
    down, across = np.mgrid[:400, :500]
    lon, _ = albers.transform(left + 30 * across, top - 30 * down)
    corn = (across + 3 * down) % np.where(lon < -93.05, 2, 10) == 0
    write_raster(tmp_path, np.where(corn, 1, 5).astype(np.uint8), from_origin(left, top, 30, 30), "EPSG:5070")
    weather = write_grid(tmp_path / "grid", [266.925, 266.975], [42.025], steady(np.array([10, 22])))
    table = exposure(
        study(tmp_path, weather, {"a": (-93.1, 42, -93, 42.05)}, crop={"path": "crop.tif", "classes": [1]})
    )
    assert table.temperature[0] == pytest.approx(12, abs=0.1)


@pytest.mark.parametrize(
    ("name", "crop", "is_crop"),
    [
        ("comanche_county_ks_2019.tif", {"classes": [24]}, lambda values: values == 24),
        ("2021_cultivated_layer.tif", {"classes": [2]}, lambda values: values == 2),
        ("crop_frequency_corn_2008-2021.tif", {"holds": "relative", "nodata": 255}, lambda values: values % 255),
    ],
)
def test_real_rasters_agree_with_counting_their_pixels(tmp_path, reference, name, crop, is_crop):
    path = reference / "data/formats/cropland" / name
    with rasterio.open(path) as file:
        amount = is_crop(file.read(1))
        down, across = np.nonzero(amount)
        placed = file.xy(down, across)
        lon, lat = pyproj.Transformer.from_crs(file.crs, 4326, always_xy=True).transform(*placed)
    lons, lats = np.linspace(lon.min(), lon.max(), 13), np.linspace(lat.min(), lat.max(), 13)
    values = np.where(np.arange(12) < 6, 10, 20)
    weather = write_grid(tmp_path / "grid", (lons[1:] + lons[:-1]) / 2, (lats[1:] + lats[:-1]) / 2, steady(values))
    file = study(tmp_path, weather, {"a": (lons[0], lats[0], lons[-1], lats[-1])}, crop={"path": str(path)} | crop)
    expected = np.average(np.where(lon < lons[6], 10, 20), weights=amount[down, across])
    assert exposure(file).temperature[0] == pytest.approx(expected, abs=0.1)
