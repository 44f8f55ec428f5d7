import json
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio.raw
import pytest
import shapely
from pyproj import Transformer

from cropyield_cli.errors import UserError
from cropyield_cli.regions import read_regions
from cropyield_cli.study.tables import CropWeights, Regions

ALBERS = Transformer.from_crs("EPSG:4326", "EPSG:5070", always_xy=True)


def read(folder, path, **settings):
    return read_regions(Regions(path=str(path), **settings), folder)[0].table.set_index("region")


def write(path, shapes, crs="EPSG:4326", ids=None, **options):
    ids = np.array(ids or list("abc"[: len(shapes)]), dtype=object)
    pyogrio.raw.write(str(path), shapely.to_wkb(shapes), [ids], ["id"], geometry_type="Unknown", crs=crs, **options)


def albers_counties():
    boxes = [shapely.box(lon - 0.2, 40, lon + 0.2, 40.4) for lon in (-101, -98, -90)]
    return shapely.transform(boxes, lambda points: np.column_stack(ALBERS.transform(*points.T)))


@pytest.mark.parametrize("name", ["a.shp", "a.gpkg", "a.fgb"])
def test_a_box_applies_in_degrees_whatever_the_projection(tmp_path, name):
    write(tmp_path / name, albers_counties(), "EPSG:5070")
    regions = read(tmp_path, name, within={"west": -100})
    assert regions["lon"].to_dict() == pytest.approx({"b": -98, "c": -90})
    assert shapely.from_wkb(regions["geometry"]["b"]).bounds == pytest.approx((-98.2, 40, -97.8, 40.4))


def test_a_zipped_folder_without_its_projection_needs_one(tmp_path):
    write(tmp_path / "a.shp", albers_counties(), "EPSG:5070")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for suffix in ("shp", "shx", "dbf"):
            archive.write(tmp_path / f"a.{suffix}", f"my maps/a.{suffix}")
    with pytest.raises(UserError, match=r"regions\.crs"):
        read(tmp_path, "a.zip")
    assert read(tmp_path, "a.zip", crs="EPSG:5070")["lon"]["a"] == pytest.approx(-101)


def test_one_of_several_layers_must_be_chosen(tmp_path):
    write(tmp_path / "a.gpkg", [shapely.box(0, 0, 2, 2)], layer="states")
    write(tmp_path / "a.gpkg", [shapely.Point(5, 6)], layer="towns")
    with pytest.raises(UserError, match="states, towns"):
        read(tmp_path, "a.gpkg")
    town = read(tmp_path, "a.gpkg", layer="towns").loc["a"]
    assert (town["lon"], town["lat"], town["geometry"]) == (5, 6, None)


def test_longitudes_past_180_the_date_line_and_a_crossed_outline(tmp_path):
    cut = shapely.MultiPolygon([shapely.box(179, 0, 180, 1), shapely.box(-180, 0, -177, 1)])
    bow_tie = shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])
    write(tmp_path / "a.geojson", [shapely.box(266, 41, 268, 42), cut, bow_tie])
    regions = read(tmp_path, "a.geojson")
    assert regions["lon"].tolist() == pytest.approx([-93, -179, 1])
    assert shapely.from_wkb(regions["geometry"]["c"]).area == 2


def test_polygons_that_share_an_id_are_joined_only_on_request(tmp_path):
    write(tmp_path / "a.geojson", [shapely.box(0, 0, 1, 1), shapely.box(1, 0, 3, 1)], ids=["x", "x"])
    with pytest.raises(UserError, match="2 different rows have the id 'x'"):
        read(tmp_path, "a.geojson")
    assert read(tmp_path, "a.geojson", dissolve=True)["lon"].tolist() == [1.5]


def test_geoparquet(tmp_path):
    geo = {"columns": {"geometry": {"crs": ALBERS.target_crs.to_json_dict()}}}
    table = pa.table({"id": [1, 2, 3], "geometry": shapely.to_wkb(albers_counties())})
    pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), tmp_path / "a.parquet")
    assert read(tmp_path, "a.parquet")["lon"].to_dict() == pytest.approx({"1": -101, "2": -98, "3": -90})


def test_points_get_back_their_zeros_and_are_kept_by_label(tmp_path):
    (tmp_path / "a.csv").write_text(
        "FIPS;State;Longitude;Latitude\n19169;IA;-93,6;42\n1001;AL;-86,6;32,5\n;;;\nTotal;AL;-180,2;74,5\n"
    )
    regions = read(tmp_path, "a.csv", group="state", keep={"state": "al"})
    expected = {"name": "01001", "group": "AL", "lon": -86.6, "lat": 32.5, "geometry": None}
    assert regions.to_dict("index") == {"01001": expected}
    with pytest.raises(UserError, match=r"no row has 'IAA'. Did you mean 'IA'"):
        read(tmp_path, "a.csv", keep={"state": ["AL", "IAA"]})


def test_exchanged_coordinates_are_refused(tmp_path):
    pd.DataFrame({"id": ["a"], "lon": [42], "lat": [-93.6]}).to_csv(tmp_path / "a.csv")
    with pytest.raises(UserError, match="not a longitude and latitude"):
        read(tmp_path, "a.csv")


def test_census_files_of_three_vintages(reference):
    folder = reference / "data/formats/census"
    old = read(folder, "gz_2010_us_050_00_20m.zip", id=["STATE", "COUNTY"])
    assert (len(old), old["name"]["35013"]) == (3221, "Doña Ana")
    assert {"46113", "51515"} <= set(old.index)
    middle = read(folder, "cb_2018_us_county_20m.zip", id="GEOID")
    holds_point = shapely.contains_xy(shapely.from_wkb(middle["geometry"]), -93.6, 42.025)
    assert (len(middle), middle["name"][holds_point].to_dict()) == (3220, {"19169": "Story"})
    assert {"46102", "09001"} <= set(middle.index)
    new = read(folder, "cb_2023_us_county_20m")
    assert (len(new), "09110" in new.index, "09001" in new.index) == (3222, True, False)
    assert list(read(folder, "cb_2023_us_county_20m", keep={"ALAND": 1482882549}).index) == ["19169"]


def test_one_crop_class_needs_no_list():
    assert CropWeights(path="cdl.tif", classes=5).classes == (5,)


BOX = shapely.box(0, 0, 4, 1)


@pytest.mark.parametrize(
    ("shape", "area", "lon"),
    [
        (shapely.MultiPolygon([BOX, shapely.box(2, 0, 6, 1)]), 6, 3),
        (shapely.MultiPolygon([BOX, shapely.box(1, 0.2, 2, 0.8)]), 4, 2),
        (shapely.Polygon(BOX.exterior, [shapely.box(6, 0, 10, 1).exterior]), 8, 5),
        (
            shapely.from_wkt(f"GEOMETRYCOLLECTION (GEOMETRYCOLLECTION ({BOX}, POINT (9 9)), LINESTRING (4 0, 7 0))"),
            4,
            2,
        ),
        (shapely.Polygon([(179, 0), (-177, 0), (-177, 1), (179, 1)]), 4, -179),
        (shapely.box(179, 0, 183, 1), 4, -179),
        (shapely.Polygon([(359, 0), (3, 0), (3, 1), (359, 1)]), 4, 1),
        (shapely.box(-180, 0, 180, 1), 360, 0),
    ],
)
def test_shapes_keep_their_ground(tmp_path, shape, area, lon):
    write(tmp_path / "a.gpkg", [shape])
    region = read(tmp_path, "a.gpkg").loc["a"]
    outline = shapely.from_wkb(region["geometry"])
    assert (outline.is_valid, "Polygon" in outline.geom_type, outline.area, region["lon"]) == (True, True, area, lon)


def test_a_projected_outline_across_the_date_line_keeps_its_area(tmp_path):
    pacific = Transformer.from_crs("EPSG:4326", "+proj=cea +lon_0=180", always_xy=True)
    shape = shapely.transform(shapely.box(178, -18, 181, -16), lambda it: np.column_stack(pacific.transform(*it.T)))
    write(tmp_path / "a.gpkg", [shape], pacific.target_crs.to_wkt())
    assert shapely.from_wkb(read(tmp_path, "a.gpkg")["geometry"]["a"]).area == pytest.approx(6)


def test_a_long_projected_edge_stays_where_it_is_drawn(tmp_path):
    write(tmp_path / "a.gpkg", [shapely.box(-1e6, 1e6, 1e6, 2e6)], "EPSG:5070")
    lon, lat = ALBERS.transform(0, 2e6, direction="INVERSE")
    assert shapely.from_wkb(read(tmp_path, "a.gpkg")["geometry"]["a"]).boundary.distance(shapely.Point(lon, lat)) < 1e-3


@pytest.mark.parametrize(
    ("name", "written", "stated"),
    [
        ("Três Águas", "UTF-8", None),
        ("Três Águas", "ISO-8859-1", None),
        ("Омск", "UTF-8", None),
        ("Омск", "CP1251", "cp1251"),
    ],
)
def test_names_in_a_shapefile_that_states_no_encoding(tmp_path, name, written, stated):
    write(tmp_path / "a.shp", [BOX], ids=[name], encoding=written)
    (tmp_path / "a.cpg").unlink(missing_ok=True)
    assert list(read(tmp_path, "a.shp", encoding=stated).index) == [name]


def test_a_group_that_is_written_once_stands_for_the_rows_below(tmp_path):
    (tmp_path / "a.csv").write_text("state,name,lon,lat\nIA,a,1,1\n,b,2,2\n,,,\nIL,c,3,3\n,d,4,4\n")
    assert read(tmp_path, "a.csv", id="name", keep={"state": "IL"})["lon"].to_dict() == {"c": 3, "d": 4}
