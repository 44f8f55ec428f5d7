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
from shapely.affinity import translate

from cropyield_cli.datasets.tables import Table
from cropyield_cli.datasets.tables.delimited import encoding_of, members_of
from cropyield_cli.datasets.tables.files import refusing_damage
from cropyield_cli.errors import UserError, listing, suggestion
from cropyield_cli.study.tables import Regions

Shapes = NDArray[Any]
LONGEST_EDGE_M = 50_000
"""A straight edge of a projection is a curve in degrees, which it follows to within about 50 m."""
_LON_LAT = ("EPSG:4326", "EPSG:4269", "OGC:CRS84")  # NAD83 is within two metres of WGS84


def read_layer(path: Path, settings: Regions) -> tuple[Table, Shapes, str | None]:
    """The attributes, shapes and projection of a file that GDAL reads."""
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    layer = settings.layer
    try:
        layers = {name: source for source in _sources(path) for name, kind in pyogrio.list_layers(source) if kind}
        if layer is None and len(layers) != 1:
            choice = f"Choose one with `regions.layer`: {listing(layers, most=20)}." if layers else "Check the path."
            raise UserError(f"{path} has {len(layers)} layers of shapes. {choice}")
        layer = layer or next(iter(layers))
        if layer not in layers:
            raise UserError(f"{path} has no layer '{layer}' (regions.layer). {suggestion(layer, layers)}")
        with warnings.catch_warnings(action="ignore"):  # GDAL remarks on rings that are repaired later
            facts, _, outlines, values = pyogrio.raw.read(
                layers[layer], layer=layer, encoding=settings.encoding, datetime_as_string=True
            )
    except (DataSourceError, DataLayerError) as error:
        cause = str(error).partition(";")[0]
        raise UserError(f"{path} cannot be read as regions: {cause} Check that it has all its parts.") from None
    except UnicodeError:
        raise UserError(f"{path}: its names cannot be decoded. State `regions.encoding`, such as latin-1.") from None
    columns = [[name, *map(_text, cells)] for name, cells in zip(facts["fields"], values, strict=True)]
    if not settings.encoding:
        columns = [_decoded_again(it) for it in columns]
    table = pa.table({name: pa.array(cells, pa.string()) for name, *cells in columns})
    return Table.of(path, table), parse_shapes(outlines, path), facts["crs"]


def _decoded_again(texts: list[str]) -> list[str]:
    """GDAL takes a shapefile that states no encoding for Latin-1, which keeps its bytes as they are."""
    whole = "\n".join(texts)
    if whole.isascii() or max(whole) > "\xff":
        return texts
    encoding = encoding_of(whole.encode("latin-1"))
    return [it.encode("latin-1").decode(encoding, errors="replace") for it in texts]


def _text(cell: Any) -> str:
    return "" if cell is None or (isinstance(cell, np.floating) and np.isnan(cell)) else str(cell)


def _sources(path: Path) -> list[str]:
    """GDAL does not look into a zip's folders by itself."""
    if path.suffix.lower() != ".zip":
        return [str(path)]
    with refusing_damage(path), zipfile.ZipFile(path) as archive:
        members = members_of(archive)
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
    """With longitudes from -180 to 180, except in outlines that straddle the date line."""
    if crs and crs.upper() not in _LON_LAT:
        from pyproj import Transformer
        from pyproj.exceptions import ProjError

        try:
            transformer = Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
        except ProjError:
            raise UserError(
                f"{path}: the projection '{crs[:60]}' is unknown. Set `regions.crs`, as in EPSG:5070."
            ) from None
        if (source := transformer.source_crs) and source.is_projected:
            shapes = shapely.segmentize(shapes, LONGEST_EDGE_M / source.axis_info[0].unit_conversion_factor)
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


def cross_date_line(shapes: Shapes) -> NDArray[np.bool_]:
    """The shapes that reach beyond 180°, or have an edge that jumps from one side of the map to the other."""
    west, _, east, _ = shapely.bounds(shapes).T
    across = (west < -180.001) | (east > 180.001)
    for place in np.flatnonzero(east - west > 180):
        rings = shapely.get_rings(_simple_parts(shapes[place]))
        across[place] |= any(_jumps(shapely.get_coordinates(ring)).any() for ring in rings)
    return across & (shapely.get_dimensions(shapes) == 2)


def _jumps(ring: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each edge, the turns of the globe that make it short. A band round the whole globe has none."""
    step = np.diff(ring[:, 0])
    long = np.abs(step) > 270
    return -np.sign(step) * long * (np.abs(step[long]) < 359.999).any()


def _unwrapped(ring: NDArray[np.float64]) -> NDArray[np.float64]:
    turns = np.append(0, _jumps(ring).cumsum())
    return ring if turns[-1] else ring + np.outer(turns, (360, 0))  # one that does not close lies round a pole


def _simple_parts(shape: Any) -> Shapes:
    parts = shapely.get_parts(shape)
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts = shapely.get_parts(parts)
    return parts


def _enclosed(ring: Any) -> Any:
    """The ground within a ring, from -180 to 180, even if it crosses itself or the date line."""
    outline = shapely.Polygon(_unwrapped(shapely.get_coordinates(ring)))
    whole = shapely.make_valid(outline, method="structure", keep_collapsed=False)
    sides = [translate(whole & shapely.box(turn - 180, -91, turn + 180, 91), -turn) for turn in (-360, 0, 360)]
    parts = _simple_parts(sides)
    return shapely.union_all(parts[shapely.get_dimensions(parts) == 2])


def ground(shape: Any) -> Any:
    """All that any of a shape's polygons covers, as one valid outline. Stray lines and points are dropped."""
    parts = _simple_parts(shape)
    if not len(polygons := parts[(shapely.get_dimensions(parts) == 2) & ~shapely.is_empty(parts)]):
        return shapely.union_all(parts)
    areas = []
    for polygon in polygons:
        shell, *holes = map(_enclosed, shapely.get_rings(polygon))
        # A "hole" outside its shell is an island whose ring was wound the wrong way.
        islands = [it for it in holes if not (it & shell).area]
        areas += [shell - shapely.union_all(holes), *islands]
    return shapely.union_all(areas)


def centres(shapes: Shapes) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Centroids; a region that the date line cuts in two is put together first."""
    west, _, east, _ = shapely.bounds(shapes).T
    cut = (east - west > 180) & ~shapely.intersects(shapes, shapely.LineString([(0, -90), (0, 90)]))
    whole = shapes.copy()
    whole[cut] = shapely.transform(shapes[cut], lambda points: np.column_stack([points[:, 0] % 360, points[:, 1]]))
    lon, lat = shapely.get_coordinates(shapely.centroid(whole)).T
    return np.where(lon > 180, lon - 360, lon), lat
