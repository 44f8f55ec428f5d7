"""Each cell's weight in each region: built once for a grid's coordinates, and kept."""

import hashlib
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cropyield_cli import __version__
from cropyield_cli.artifacts import ingested
from cropyield_cli.datasets.grids.catalogue import Grid
from cropyield_cli.datasets.grids.cells import Axis, axes_of, centres, is_plane, magnification, onto_axes
from cropyield_cli.errors import UserError, listing
from cropyield_cli.exposure import cache
from cropyield_cli.exposure.weights.tiles import Shares
from cropyield_cli.progress import log
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import digest
from cropyield_cli.study.files import find_files, fingerprints, resolve
from cropyield_cli.study.study import required
from cropyield_cli.study.tables import CropWeights
from cropyield_cli.study.weather import GridWeather

LEAST_ON_GRID = 0.5
"""The share of a region that must lie on the grid for the cells there to stand for all of it."""
LONGEST_SIDE = 0.05
"""Degrees. A straight side of a region is curved in a projection, so it is cut into such pieces."""
REGIONS_AT_ONCE = 32


@dataclass(frozen=True)
class Weights:
    job: Job
    left_out: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    """By source and reason, the regions that have no exposure."""

    @cached_property
    def regions(self) -> list[str]:
        return self._columns("region")["region"]

    @cached_property
    def _crop(self) -> CropWeights | None:
        crop = required(self.job.study.regions, "regions").weights
        if crop:
            find_files(self.job.folder, [crop.path])  # refuses one that is absent
            if not any(isinstance(it, GridWeather) for it in self.job.study.weather.values()):
                log.warning("regions.weights has no effect: it weighs the cells of grids, and no source is a grid")
        return crop

    @cached_property
    def folder(self) -> Path:
        """A folder for these regions and this crop raster; those for others are of no more use."""
        crop = self._crop
        shapes = hashlib.sha256(b"|".join(it or b"" for it in self._columns("geometry")["geometry"])).hexdigest()
        places = [shapes, self._columns("region", "lon", "lat")]
        key = digest([__version__, places, crop and [crop.settings(), fingerprints(self.job.folder, [crop.path])]])
        return self.job.store.cache.resolve() / "weights" / key

    def of_sites(self, shares: Shares) -> Path:
        path = self.folder / f"{digest([self.folder.name, *(it.tolist() for it in vars(shares).values())])}.npz"
        _save(path, shares)
        return path

    def of_grid(self, grid: Grid, cell_size: float, source: str) -> Path:
        """`cell_size` is in degrees, and counts only for a grid of one cell."""
        lone_size = len(grid.lon + grid.lat) == 2 and cell_size
        path = self.folder / f"{digest([self.folder.name, vars(grid), lone_size, LEAST_ON_GRID])}.npz"
        reasons = path.with_suffix(".on-grid.npz")
        arrays, on_grid = cache.load(path) or {}, (cache.load(reasons) or {}).get("share")
        if arrays.keys() != Shares.__annotations__.keys() or on_grid is None:
            shares, on_grid = self._build(grid, cell_size, source)
            cache.save(reasons, {"share": on_grid})
            _save(path, shares)
            arrays = vars(shares)
        is_absent = np.bincount(arrays["region"], minlength=len(self.regions)) == 0
        self._note(source, on_grid == 0, "lie off the grid")
        self._note(source, (on_grid > 0) & ~_is_covered(on_grid), "lie mostly off the grid")
        if self._crop:
            self._note(source, is_absent & _is_covered(on_grid), f"have no crop in {self._crop.path}")
        return path

    def _note(self, source: str, which: NDArray[np.bool_], reason: str) -> None:
        known = self.left_out.get((source, reason), [])
        if new := [self.regions[it] for it in np.flatnonzero(which) if self.regions[it] not in known]:
            self.left_out[source, reason] = known + new
            log.warning("weather.%s: regions that %s, so their exposure is missing: %s", source, reason, listing(new))

    def _columns(self, *names: str) -> dict[str, list[Any]]:
        return ingested.read_columns(self.job.store, ingested.REGIONS, *names)

    def _overlaps(self, grid: Grid, lon: Axis, lat: Axis) -> Iterator[list[NDArray[Any]]]:
        """Region, row, column and weight, in the order of the regions."""
        import shapely

        from cropyield_cli.exposure.weights.overlap import point_overlaps, polygon_overlaps

        places = self._columns("geometry", "lon", "lat")
        shapes = shapely.from_wkb(places["geometry"])
        points = np.column_stack(onto_axes(grid, np.array(places["lon"]), np.array(places["lat"])))
        points[shapely.is_geometry(shapes) | ~np.isfinite(points).all(axis=1)] = np.nan
        for first in range(0, len(shapes), REGIONS_AT_ONCE):
            some = slice(first, first + REGIONS_AT_ONCE)
            outlines = _onto_axes(grid, shapes[some]) if grid.crs else shapes[some]
            both = zip(polygon_overlaps(outlines, lon, lat), point_overlaps(points[some], lon, lat), strict=True)
            region, row, column, weight = map(np.concatenate, both)
            order = np.lexsort((row, region))
            yield [
                *(it[order].astype(np.int32) for it in (region + first, row, column)),
                weight[order].astype(np.float32),
            ]

    def _build(self, grid: Grid, cell_size: float, source: str) -> tuple[Shares, NDArray[np.floating]]:
        """The shares, and how much of each region lies on the grid."""
        lon, lat = axes_of(grid, cell_size)
        region, row, column, weight = map(np.concatenate, zip(*self._overlaps(grid, lon, lat), strict=True))
        on_grid = np.bincount(region, weight, len(self.regions)).astype(float)
        if not _is_covered(on_grid).any():
            raise _none_on_the_grid(grid, source, on_grid.max())
        region, row, column, weight = (it[_is_covered(on_grid)[region]] for it in (region, row, column, weight))
        stored = (lat.stored.astype(np.int32)[row], lon.stored.astype(np.int32)[column])
        places = centres(grid, *stored)
        if is_plane(grid):
            weight = _rescaled(weight / magnification(grid, *places), region, on_grid)
        if crop := self._crop:
            from cropyield_cli.exposure.weights.crops import crop_shares

            cropped = weight * crop_shares(resolve(self.job.folder, crop.path), crop, grid, lon, lat, row, column)
            weight = _rescaled(cropped, region, on_grid)
        return Shares(region, *stored, weight.astype(np.float32), places[1].astype(np.float32))[weight > 0], on_grid


def _save(path: Path, shares: Shares) -> None:
    shutil.rmtree(path, ignore_errors=True)  # whatever else has taken its name
    cache.save(path, vars(shares))


def _is_covered(on_grid: NDArray[np.floating]) -> NDArray[np.bool_]:
    return on_grid > LEAST_ON_GRID - 1e-6


def _rescaled(weight: NDArray[np.floating], region: NDArray[np.int32], totals: NDArray[np.floating]) -> NDArray[Any]:
    """The weights, scaled to add up to each region's total, unless they are all zero."""
    sums = np.bincount(region, weight, len(totals))
    return weight * (totals / np.where(sums > 0, sums, 1))[region]


def _onto_axes(grid: Grid, shapes: NDArray[Any]) -> NDArray[Any]:
    """The outlines in the grid's coordinates. One that the projection tears apart lies far off, and is dropped."""
    import shapely

    moved = shapely.transform(shapely.segmentize(shapes, LONGEST_SIDE), partial(onto_axes, grid), interleaved=False)
    west, south, east, north = shapely.bounds(moved).T
    with np.errstate(invalid="ignore"):
        is_whole = np.abs([west, south, east, north]).max(axis=0) < 1 if is_plane(grid) else east - west < 180
    moved[~is_whole] = None
    return moved


def _none_on_the_grid(grid: Grid, source: str, most: float) -> UserError:
    row, column = np.meshgrid(*(np.linspace(0, len(it) - 1, 20).astype(int) for it in (grid.lat, grid.lon)))
    lon, lat = centres(grid, row.ravel(), column.ravel())
    fault = f"no region has more than {most:.0%} of its area on the grid" if most else "no region lies on the grid"
    return UserError(
        f"weather.{source}: {fault}, which spans {lon.min():g} to {lon.max():g}°E and {lat.min():g} to "
        f"{lat.max():g}°N. Check the regions' coordinates, and the files. To use the weather at one place, give the "
        "region as a point."
    )
