"""Regions' outlines and points, from any projection to valid shapes in longitude and latitude."""

from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.affinity import translate

from cropyield_cli.datasets.regions.layers import Shapes
from cropyield_cli.errors import UserError

LONGEST_EDGE_M = 50_000
"""A straight edge of a projection is a curve in degrees, which it follows to within about 50 m."""
_LON_LAT = ("EPSG:4326", "EPSG:4269", "OGC:CRS84")  # NAD83 is within two metres of WGS84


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
