"""The exact area on the sphere that a polygon shares with each cell of a grid.

By Green's theorem an area is the integral of sin(latitude) along its outline, by longitude. The outline is cut at the
grid's lines; each piece adds to its own cell, and adds a full-height strip to every cell south of it.
"""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from cropyield_cli.exposure.cells import Axis, Degrees

Overlap = tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]
"""Rows and columns along the ascending axes, and the share of the region that lies in each of those cells."""
NEGLIGIBLE = 1e-9


def polygon_overlap(shape: Any, lon: Axis, lat: Axis) -> Overlap:
    """Sides are straight in longitude and latitude."""
    rings = shapely.get_rings(shapely.get_parts(shapely.normalize(shape)))  # shells clockwise, holes the other way
    points, ring = shapely.get_coordinates(rings, return_index=True)
    sides = np.flatnonzero(ring[:-1] == ring[1:])
    start, end = points[sides], points[sides + 1]
    whole = _under(start, end).sum()
    west, east = points[:, 0].min(), points[:, 0].max()
    turns = range(int(np.ceil((lon.edges[0] - east) / 360)), int(np.floor((lon.edges[-1] - west) / 360)) + 1)
    parts = [_areas(start, end, lon.edges - 360 * turn, lat.edges) for turn in turns or [0]]
    row, column, area = map(np.concatenate, zip(*parts, strict=True))
    kept = area > NEGLIGIBLE * abs(whole)
    return row[kept], column[kept], area[kept] / whole


def point_overlap(point: tuple[float, float], lon: Axis, lat: Axis) -> Overlap:
    row, column = lat.cell_of(np.array([point[1]])), lon.cell_of(lon.wrapped(np.array([point[0]])))
    inside = (row >= 0) & (column >= 0)
    return row[inside], column[inside], np.ones(1)[inside]


def _under(start: Degrees, end: Degrees) -> NDArray[np.float64]:
    """The signed area between each side and the equator."""
    middle, rise = np.radians(start[:, 1] + end[:, 1]) / 2, end[:, 1] - start[:, 1]
    return (end[:, 0] - start[:, 0]) * np.sin(middle) * np.sinc(rise / 360)


def _areas(start: Degrees, end: Degrees, meridians: Degrees, parallels: Degrees) -> Overlap:
    start, end = _cut(*_cut(start, end, meridians, 0), parallels, 1)
    middle = (start + end) / 2
    column = np.searchsorted(meridians, middle[:, 0], "right") - 1
    row = np.searchsorted(parallels, middle[:, 1], "right") - 1
    # Pieces north of the grid count, as one further row: they cover the cells below them.
    kept = (column >= 0) & (column < len(meridians) - 1) & (row >= 0)
    if not kept.any():
        return row[kept], column[kept], np.empty(0)
    south = max(row.min(), 0)
    start, end, row, column = start[kept], end[kept], row[kept], column[kept]
    west = column.min()
    height, width = row.max() - south + 1, column.max() - west + 1
    cell, run = (row - south) * width + column - west, end[:, 0] - start[:, 0]
    sines = np.sin(np.radians(parallels[south : south + height + 1]))
    own = np.bincount(cell, _under(start, end) - run * sines[row - south], height * width).reshape(height, width)
    runs = np.bincount(cell, run, height * width).reshape(height, width)
    north_of = runs[::-1].cumsum(axis=0)[::-1] - runs
    area = own[: len(sines) - 1] + north_of[: len(sines) - 1] * np.diff(sines)[:, None]
    row, column = np.nonzero(area > 0)
    return row + south, column + west, area[row, column]


def _cut(start: Degrees, end: Degrees, lines: Degrees, axis: int) -> tuple[Degrees, Degrees]:
    """The sides, cut wherever they cross one of the lines."""
    origin, target = start[:, axis], end[:, axis]
    first = np.searchsorted(lines, np.minimum(origin, target), "right")
    crossings = (np.searchsorted(lines, np.maximum(origin, target), "left") - first).clip(min=0)
    side = np.repeat(np.arange(len(start)), crossings + 1)
    place = np.arange(len(side)) - (np.cumsum(crossings + 1) - crossings - 1)[side]
    starts, ends = start[side], end[side]
    inner = np.flatnonzero(place)
    side, place = side[inner], place[inner]
    line = lines[first[side] + np.where(origin[side] < target[side], place - 1, crossings[side] - place)]
    along = (line - origin[side]) / (target - origin)[side]
    starts[inner] = ends[inner - 1] = start[side] + along[:, None] * (end - start)[side]
    return starts, ends
