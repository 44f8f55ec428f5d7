"""Checks a grid's units against a sample of its values, taken where the regions are."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cropyield_cli.datasets.grids.calendars import text
from cropyield_cli.datasets.grids.layers import Candidate, Layer
from cropyield_cli.datasets.grids.values import read_stored, unpack
from cropyield_cli.datasets.plausible import SEASON_DAYS, check_climate, check_values

REACH = 12
"""Cells on each side of the sampled place."""
SAMPLED_DAYS = 6
ORDINARY_PEAKS = {"tmax": (10, 65), "precip": (0.5, 200)}
"""A sample that peaks outside these is doubtful, and up to a year is then read to settle it."""


class Sampler:
    def __init__(self, regions: pd.DataFrame) -> None:
        places = regions[["lon", "lat"]].to_numpy(float)
        self._lon, self._lat = places[np.abs(places - np.median(places, axis=0)).sum(axis=1).argmin()]
        self._seen: set[tuple[object, ...]] = set()

    def check(self, candidate: Candidate, layer: Layer) -> None:
        """Several days of the first file of each kind, then one day of each further file that states its own units."""
        file = layer.file
        kind = (file.member, file.variable, file.scale, file.offset)
        is_first = kind not in self._seen
        self._seen.add(kind)
        if not is_first and file.format != "netcdf":
            return
        parts = np.array_split(np.arange(len(file.dates)), min(len(file.dates), SAMPLED_DAYS if is_first else 1))
        steps = [int(part[len(part) // 2]) for part in parts]
        values = np.concatenate([self._read(candidate, layer, slice(step, step + 1)) for step in steps])
        rows, columns = self._window(layer)

        def place(day: int, row: int, column: int) -> str:
            lat, lon = layer.grid.lat[rows][row], layer.grid.lon[columns][column]
            return f"latitude {lat:.3f}, longitude {lon:.3f} on {text(file.dates[steps[day]])}"

        where = f"{candidate.key}: {file.path}"
        check_values(file.variable, values, layer.unit, where, place)
        low, high = ORDINARY_PEAKS.get(file.variable, (-np.inf, np.inf))
        if is_first and len(file.dates) >= SEASON_DAYS and not low <= np.nan_to_num(values).max() <= high:
            check_climate(file.variable, self._read(candidate, layer, slice(366)), layer.unit, where)

    def _read(self, candidate: Candidate, layer: Layer, steps: slice) -> NDArray[np.float64]:
        return unpack(read_stored(candidate.folder, layer.file, steps, *self._window(layer)), layer.file)

    def _window(self, layer: Layer) -> tuple[slice, slice]:
        row = int(np.abs(np.subtract(layer.grid.lat, self._lat)).argmin())
        column = int(np.abs((np.subtract(layer.grid.lon, self._lon) + 180) % 360 - 180).argmin())
        return slice(max(0, row - REACH), row + REACH), slice(max(0, column - REACH), column + REACH)
