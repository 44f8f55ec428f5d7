"""Regions' outlines and points, from any format and projection to valid shapes in longitude and latitude."""

import json
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import shapely
from numpy.typing import NDArray

from cropyield_cli.datasets.tables import Table
from cropyield_cli.datasets.tables.files import refusing_damage
from cropyield_cli.errors import UserError, listing, suggestion

Shapes = NDArray[Any]
_LON_LAT = ("EPSG:4326", "EPSG:4269", "OGC:CRS84")  # NAD83 is within two metres of WGS84


def read_layer(path: Path, layer: str | None) -> tuple[Table, Shapes, str | None]:
    """The attributes, shapes and projection of a file that GDAL reads."""
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        layers = {name: source for source in _sources(path) for name, kind in pyogrio.list_layers(source) if kind}
        if layer is None and len(layers) != 1:
            choice = f"Choose one with `regions.layer`: {listing(layers, most=20)}." if layers else "Check the path."
            raise UserError(f"{path} has {len(layers)} layers of shapes. {choice}")
        layer = layer or next(iter(layers))
        if layer not in layers:
            raise UserError(f"{path} has no layer '{layer}' (regions.layer). {suggestion(layer, layers)}")
        with warnings.catch_warnings(action="ignore"):  # GDAL remarks on rings that we mend below
            facts, _, outlines, values = pyogrio.raw.read(layers[layer], layer=layer, datetime_as_string=True)
    except (DataSourceError, DataLayerError) as error:
        cause = str(error).partition(";")[0]
        raise UserError(f"{path} cannot be read as regions: {cause} Check that it has all its parts.") from None
    columns = {name: [_text(it) for it in cells] for name, cells in zip(facts["fields"], values, strict=True)}
    return Table.of(path, pa.table(columns)), parse_shapes(outlines, path), facts["crs"]


def _text(cell: Any) -> str:
    return "" if cell is None or (isinstance(cell, np.floating) and np.isnan(cell)) else str(cell)


def _sources(path: Path) -> list[str]:
    """GDAL does not look into a zip's folders by itself."""
    if path.suffix.lower() != ".zip":
        return [str(path)]
    with refusing_damage(path), zipfile.ZipFile(path) as archive:
        members = [it for it in archive.namelist() if not it.startswith("__MACOSX")]
    layers = [it for it in members if it.lower().endswith((".shp", ".gpkg", "json", ".kml", ".fgb"))]
    return [f"/vsizip/{path}/{it}" for it in layers] or [str(path)]


def parse_shapes(cells: NDArray[Any], path: Path) -> Shapes:
    """From well-known binary or text."""
    parse = shapely.from_wkb if any(isinstance(it, bytes) for it in cells) else shapely.from_wkt
    try:
        return shapely.force_2d(parse(cells))
    except (shapely.errors.GEOSException, TypeError) as error:
        raise UserError(f"{path} holds a shape that cannot be read ({error}). Save it again from a GIS.") from None


def geoparquet_crs(column: str, metadata: dict[bytes, bytes] | None) -> str | None:
    crs = json.loads((metadata or {}).get(b"geo", "{}")).get("columns", {}).get(column, {}).get("crs")
    return json.dumps(crs) if isinstance(crs, dict) else crs


def in_degrees(shapes: Shapes, crs: str | None, path: Path) -> Shapes:
    """With longitudes from -180 to 180."""
    if crs and crs.upper() not in _LON_LAT:
        from pyproj import Transformer
        from pyproj.exceptions import ProjError

        try:
            transformer = Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
        except ProjError:
            raise UserError(
                f"{path}: the projection '{crs[:60]}' is unknown. Set `regions.crs`, as in EPSG:5070."
            ) from None
        shapes = shapely.transform(shapes, lambda points: np.column_stack(transformer.transform(*points.T)))
    points = shapely.get_coordinates(shapes)
    if not (on_earth := (np.abs(points) <= (360.001, 90.001)).all(axis=1)).all():
        x, y = points[on_earth.argmin()]
        raise UserError(
            f"{path}: ({x:g}, {y:g}) is not a longitude and latitude. Check their order; or, if the file is "
            "projected and does not say so, set `regions.crs`, as in EPSG:5070."
        )
    beyond = shapely.bounds(shapes)[:, 0] >= 180
    shapes[beyond] = shapely.transform(shapes[beyond], lambda points: points - (360, 0))
    return shapes


def mended(shape: Any) -> Any:
    """The area that an outline which crosses itself encloses."""
    parts = shapely.get_parts(shapely.make_valid(shape))
    return shapely.union_all(parts[shapely.get_dimensions(parts) == 2])


def centres(shapes: Shapes) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Centroids; a region that the date line cuts in two is put together first."""
    west, _, east, _ = shapely.bounds(shapes).T
    cut = (west < -170) & (east > 170)
    whole = shapes.copy()
    whole[cut] = shapely.transform(shapes[cut], lambda points: np.column_stack([points[:, 0] % 360, points[:, 1]]))
    lon, lat = shapely.get_coordinates(shapely.centroid(whole)).T
    return np.where(lon > 180, lon - 360, lon), lat
