"""Distances on the sphere."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

EARTH_RADIUS_KM = 6371.0088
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
