"""The crop's share of each weather cell, from a raster in any projection and of any size.

Each cell is sampled on a lattice of points. A raster finer than the lattice is first averaged in blocks of about the
lattice's spacing, so that no pixel falls between the points.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import rasterio
from numpy.typing import NDArray

from cropyield_cli.datasets.grids.catalogue import Grid
from cropyield_cli.datasets.grids.cells import Axis, Degrees, onto_globe
from cropyield_cli.errors import UserError
from cropyield_cli.study.tables import CropWeights

SIDES = (32, 16, 8)
"""Points along each side of a cell: the most that keep all cells' points within MOST_POINTS, and at least the last."""
MOST_POINTS = 2**24
PATCH = 32
"""Cells along each side of the patches that are sampled at once."""
PIXELS_AT_ONCE = 2**23
UNDECLARED_NODATA = 255


def crop_shares(
    path: Path, crop: CropWeights, grid: Grid, lon: Axis, lat: Axis, row: NDArray[np.intp], column: NDArray[np.intp]
) -> NDArray[np.float64]:
    """For the cells at `row` and `column` of the ascending axes, up to a common factor."""
    cells, entry = np.unique(row.astype(np.int64) * len(lon.stored) + column, return_inverse=True)
    row, column = np.divmod(cells, len(lon.stored))
    patch = row // PATCH * len(lon.stored) + column // PATCH
    order = np.argsort(patch, kind="stable")
    shares = np.zeros(len(cells))
    side = next((side for side in SIDES if len(cells) * side**2 <= MOST_POINTS), SIDES[-1])
    try:
        with rasterio.Env(GDAL_CACHEMAX=64 * 2**20), rasterio.open(path) as file:
            raster = _Raster.of(file, crop)
            for some in np.split(order, np.flatnonzero(np.diff(patch[order])) + 1):
                across, down = _lattice(lon, column[some], side), _lattice(lat, row[some], side)
                x, y = np.broadcast_arrays(across[:, None], down[..., None])
                shares[some] = np.average(
                    raster.sample(*onto_globe(grid, x, y)), axis=(1, 2), weights=np.cos(np.radians(y))
                )
    except rasterio.errors.RasterioError as error:
        raise UserError(f"regions.weights: {crop.path} cannot be read as a raster ({error}).") from error
    if not shares.any():
        wanted = f"of the classes {list(crop.classes)}" if crop.classes else "above zero"
        raise UserError(f"regions.weights: {crop.path} has no pixel {wanted} in any region. Check both.")
    return shares[entry]


def _lattice(axis: Axis, cells: NDArray[np.intp], side: int) -> Degrees:
    return axis.edges[cells, None] + np.diff(axis.edges)[cells, None] * (np.arange(side) + 0.5) / side


@dataclass(frozen=True)
class _Raster:
    file: Any
    crop: CropWeights
    projection: pyproj.Transformer

    @classmethod
    def of(cls, file: Any, crop: CropWeights) -> "_Raster":
        if file.crs is None or file.count != 1:
            fault = "states no projection" if file.crs is None else f"has {file.count} bands"
            raise UserError(f"regions.weights: {crop.path} {fault}. Save it as a GeoTIFF of one band, with its CRS.")
        return cls(file, crop, pyproj.Transformer.from_crs(4326, file.crs.to_wkt(), always_xy=True))

    def sample(self, lon: Degrees, lat: Degrees) -> NDArray[np.float64]:
        """At (cell, row, column) points; zero off the raster."""
        x, y = self.projection.transform((lon + 180) % 360 - 180, lat)
        if self.file.crs.is_geographic:
            x = (x - self.file.bounds.left) % 360 + self.file.bounds.left
        with np.errstate(invalid="ignore"):  # a projection cannot place every point
            a, b, c, d, e, f = (~self.file.transform)[:6]
            across, down = a * x + b * y + c, d * x + e * y + f
            inside = (across >= 0) & (across < self.file.width) & (down >= 0) & (down < self.file.height)
        values = np.zeros(lon.shape)
        if inside.any():
            spacing = [np.hypot(np.diff(across, axis=axis), np.diff(down, axis=axis)) for axis in (1, 2)]
            block = max(int(min(np.nanmedian(it) for it in spacing)), 1)
            values[inside] = self._block_means(down[inside].astype(int), across[inside].astype(int), block)
        if self.crop.holds == "hectares" and self.file.crs.is_geographic and not self.crop.classes:
            centre = self.file.transform.f + self.file.transform.e * (np.floor(down) + 0.5)
            values /= np.cos(np.radians(np.where(inside, centre, 0)))  # pixels narrow towards the poles
        return values

    def _block_means(self, down: NDArray[np.intp], across: NDArray[np.intp], block: int) -> NDArray[np.float64]:
        """The mean of the block of pixels around each point, read in strips."""
        row, column = down // block, across // block
        left, right = column.min(), column.max() + 1
        rows_at_once = max(PIXELS_AT_ONCE // ((right - left) * block**2), 1)
        values = np.zeros(len(row))
        for top in range(row.min(), row.max() + 1, rows_at_once):
            bottom = min(top + rows_at_once, row.max() + 1)
            crop = self._read(np.array([top, bottom]) * block, np.array([left, right]) * block)
            starts = [np.arange(0, side, block) for side in crop.shape]
            sums = np.add.reduceat(np.add.reduceat(crop, starts[1], axis=1, dtype=np.float32), starts[0], axis=0)
            pixels = np.outer(*(np.diff(it, append=side) for it, side in zip(starts, crop.shape, strict=True)))
            here = (row >= top) & (row < bottom)
            values[here] = (sums / pixels)[row[here] - top, column[here] - left]
        return values

    def _read(self, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> NDArray[Any]:
        window = rows.clip(max=self.file.height).tolist(), columns.clip(max=self.file.width).tolist()
        stored = self.file.read(1, window=window)
        if self.crop.classes:
            return np.logical_or.reduce([stored == code for code in self.crop.classes])
        for nodata in {self.file.nodata, self.crop.nodata} - {None}:
            stored[stored == nodata] = 0
        self._check(stored)
        return np.nan_to_num(stored * self.file.scales[0])

    def _check(self, stored: NDArray[Any]) -> None:
        """Codes and undeclared fill values look like amounts, and would weigh the wrong places without a sign."""
        least, most = (float(it.reduce(stored, axis=None)) for it in (np.fmin, np.fmax))
        where = f"regions.weights: {self.crop.path} holds"
        if least < 0 or most > 1e15 or (stored.dtype == np.uint8 and most == UNDECLARED_NODATA):
            value = least if least < 0 else most
            raise UserError(f"{where} {value:g}. If that means no crop, add `nodata: {value:g}`; for codes, `classes`.")
        if self.crop.holds == "fractions" and most * self.file.scales[0] > 1.001:
            raise UserError(
                f"{where} {most:g}, which is no fraction. For codes, give the crop's as in `classes: [1]`; for "
                "percentages or counts of years, add `holds: relative`; for areas, `holds: hectares`."
            )
