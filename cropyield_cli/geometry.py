"""Places on the sphere: their distances, and the sites that stand for a region's land."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    import pandas as pd

EARTH_RADIUS_KM = 6371.0088
KM_PER_DEGREE = np.radians(EARTH_RADIUS_KM)
SPACING_KM = 50
MOST_ACROSS = 10
MOST_PAIRS_COMPARED = 500_000
"""Up to here, comparing all pairs in every fold takes less time than loading SciPy's tree."""


def positions_km(lon: ArrayLike, lat: ArrayLike) -> NDArray[np.float64]:
    """(point, 3) places in space, whose straight-line order of nearness is that along the surface."""
    east, north = np.radians(np.asarray(lon, float)), np.radians(np.asarray(lat, float))
    return EARTH_RADIUS_KM * np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], -1)


def distances_km(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    """(first, second) great-circle distances between two sets of positions."""
    chord = np.sqrt(_squared_chords(first, second))
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chord / (2 * EARTH_RADIUS_KM), 1))


def nearest(points: NDArray[np.floating], among: NDArray[np.floating], count: int) -> NDArray[np.intp]:
    """(point, count) indices of the nearest positions, nearest first; fewer if there are not so many."""
    count = min(count, len(among))
    if len(points) * len(among) > MOST_PAIRS_COMPARED:
        from scipy.spatial import KDTree

        return KDTree(among).query(points, k=range(1, count + 1))[1]
    squares = _squared_chords(points, among)
    some = np.argpartition(squares, count - 1)[:, :count]
    return np.take_along_axis(some, np.take_along_axis(squares, some, 1).argsort(kind="stable"), 1)


def _squared_chords(first: NDArray[np.floating], second: NDArray[np.floating]) -> NDArray[np.float64]:
    return np.asarray(sum(np.subtract.outer(a, b) ** 2 for a, b in zip(first.T, second.T, strict=True)))


def farthest_points(points: NDArray[np.floating], count: int, first: int, apart_km: float) -> list[int]:
    """Up to `count` indices: `first`, then each time the farthest from those taken, if it is `apart_km` away."""
    axes, taken, squared_gaps = points.T.copy(), [first], np.full(len(points), np.inf)
    while len(taken) < count:
        np.minimum(squared_gaps, sum((axis - axis[taken[-1]]) ** 2 for axis in axes), out=squared_gaps)
        if squared_gaps.max() < apart_km**2:
            break
        taken.append(int(squared_gaps.argmax()))
    return taken


@dataclass(frozen=True)
class Sites:
    """Where station weather is downloaded for and interpolated to. Arrays are (site,), a region's sites together."""

    region: NDArray[np.str_]
    lon: NDArray[np.float64]
    lat: NDArray[np.float64]
    weight: NDArray[np.float64]
    """The share of its region's area."""
    spread_km: NDArray[np.float64]
    """The root mean square distance from the site to the land that it stands for; zero for a point."""

    @cached_property
    def positions(self) -> NDArray[np.float64]:
        return positions_km(self.lon, self.lat)

    def nearest_km(self, place: tuple[float, float]) -> float:
        """The distance from a longitude and latitude to the nearest site."""
        return float(distances_km(positions_km(*place)[None], self.positions).min())

    def by_region(self) -> list[NDArray[np.intp]]:
        return np.split(np.arange(len(self.region)), np.flatnonzero(self.region[1:] != self.region[:-1]) + 1)


def place_sites(regions: "pd.DataFrame") -> Sites:
    """A point is its own site. A polygon is cut into pieces about `SPACING_KM` across, each with a site."""
    pieces = [
        _cut(geometry) if isinstance(geometry, bytes) else np.array([[lon, lat, 1.0, 0.0]])
        for lon, lat, geometry in zip(regions["lon"], regions["lat"], regions["geometry"], strict=True)
    ]
    names = np.repeat(regions["region"].to_numpy(str), [len(rows) for rows in pieces])
    return Sites(names, *np.concatenate(pieces).T)


def _cut(geometry: bytes) -> NDArray[np.float64]:
    """A row of longitude, latitude, weight and spread for each piece of the polygon."""
    import shapely

    shape = shapely.make_valid(shapely.from_wkb(geometry))
    if not shape.area:
        return np.array([[shape.centroid.x, shape.centroid.y, 1.0, 0.0]])
    west, south, east, north = shape.bounds
    x = _edges(west, east, KM_PER_DEGREE * np.cos(np.radians((south + north) / 2)))[:, None]
    y = _edges(south, north, KM_PER_DEGREE)
    pieces = shapely.intersection(shape, shapely.box(x[:-1], y[:-1], x[1:], y[1:]).ravel())
    pieces = pieces[shapely.area(pieces) > 0]
    lon, lat = shapely.get_coordinates(shapely.centroid(pieces)).T
    area = shapely.area(pieces) * np.cos(np.radians(lat)) * KM_PER_DEGREE**2
    return np.column_stack([lon, lat, area / area.sum(), np.sqrt(area / 6)])


def _edges(low: float, high: float, km_per_degree: float) -> NDArray[np.float64]:
    return np.linspace(low, high, np.clip(round((high - low) * km_per_degree / SPACING_KM), 1, MOST_ACROSS) + 1)
