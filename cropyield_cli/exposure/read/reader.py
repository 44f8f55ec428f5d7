"""Daily weather at a tile's entries, from files of days or of hours."""

import numpy as np

from cropyield_cli.datasets.grids.catalogue import GridFile
from cropyield_cli.exposure.kernels import Reals
from cropyield_cli.exposure.read.hours import HourReader
from cropyield_cli.exposure.read.sources import Feed, Locations, Series
from cropyield_cli.exposure.read.steps import CellBox, StepReader, fill_all
from cropyield_cli.exposure.read.storage import StoredFile
from cropyield_cli.exposure.weights.tiles import Shares

SITES_IN_A_TILE = 2048
LEAST_TILE_SIDE = 48


def tile_shape(feed: Feed) -> tuple[int, int]:
    """Whole chunks; the whole grid if the files have none."""
    if not feed.grids:
        return 1, SITES_IN_A_TILE
    grid = feed.grids[feed.grid]
    firsts = [series.files[0] for series in feed.series.values() if series.files]
    # A file for each day would be opened once for each tile.
    chunks = [StoredFile(feed.folder, it).layout.chunk if it.steps > 1 else None for it in firsts]
    sides = np.max([chunk[1:] if chunk else (len(grid.lat), len(grid.lon)) for chunk in chunks], axis=0)
    height, width = sides * -(-LEAST_TILE_SIDE // sides)
    return int(height), int(width)


class TileReader:
    """Each variable may be read on a thread of its own."""

    def __init__(self, feed: Feed, shares: Shares) -> None:
        self._feed, self._entries = feed, len(shares.weight)
        boxes: dict[int, CellBox] = {}
        self._days = {it: StepReader(feed, shares.row, shares.column, boxes) for it in feed.series}
        self._hours: dict[str, HourReader] = {}
        alike: dict[tuple[object, ...], dict[str, Series]] = {}  # tmin and tmax come from the same hours
        for variable, series in feed.series.items():
            if hours := series.hours:
                alike.setdefault(tuple((it.label, it.name) for it in hours.files), {})[variable] = hours
        for group in alike.values():
            self._hours |= dict.fromkeys(group, HourReader(feed, shares, group))

    @property
    def impossible(self) -> int:
        """How many values so far were impossible, and were taken as missing."""
        return sum(it.impossible for it in self._days.values()) + sum(it.impossible for it in set(self._hours.values()))

    def read(self, variable: str, locations: Locations, days: slice) -> Reals:
        """(day, entry), in the variable's unit."""

        def fill(file: GridFile, step: int, run: int, weather: Reals) -> int:
            return (self._hours if file.clock else self._days)[variable].fill(file, step, run, weather)

        weather = np.empty((days.stop - days.start, self._entries), np.float32)
        fill_all(weather, self._feed.series[variable], locations, days.start, fill)
        return weather
