"""One pass over a run's files: tile by tile, all years and all changes of the weather together."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np

from cropyield_cli.errors import UserError
from cropyield_cli.exposure import cache
from cropyield_cli.exposure.daily import Course, sum_days, sum_rain
from cropyield_cli.exposure.kernels import Indices, Reals
from cropyield_cli.exposure.measures import Measures
from cropyield_cli.exposure.months import Months, by_month
from cropyield_cli.exposure.reading import TileReader, itinerary, tile_shape
from cropyield_cli.exposure.seasons import Timing, Window
from cropyield_cli.exposure.sources import Feed, Run
from cropyield_cli.exposure.tiles import Shares, Tile, cut_into_tiles
from cropyield_cli.threads import in_order

Result = TypeVar("Result")
Probes = dict[int, Reals]
"""By region, tmin and tmax on each day at one of its cells."""


@dataclass(frozen=True)
class Variant:
    """One way of measuring a year's weather."""

    timing: Timing
    change: Reals
    """(3, month, region): °C added to tmin and to tmax, and the factor on rain. One region may stand for all."""


@dataclass(frozen=True)
class Year:
    window: Window
    variants: Sequence[Variant]


@lru_cache(maxsize=4)
def _tiles(weights: Path, shape: tuple[int, int], regions: tuple[int, ...] | None) -> list[Tile]:
    arrays = cache.load(weights)
    if arrays is None:
        raise UserError(f"{weights} cannot be read. Every worker must see the output folder under that same path.")
    shares = Shares(**arrays)
    return cut_into_tiles(shares if regions is None else shares[np.isin(shares.region, regions)], *shape)


def tiles_of(feed: Feed, regions: tuple[int, ...] | None = None) -> list[Tile]:
    return _tiles(feed.weights[feed.grid], tile_shape(feed), regions) if feed.files else []


@dataclass(frozen=True)
class Pass:
    """Sums are added in the order of the tiles, so the number of workers changes nothing."""

    run: Run
    measures: Measures
    regions: int
    workers: int
    only: tuple[int, ...] | None = None
    """The regions to measure, if not all."""

    def measure(self, years: Sequence[Year]) -> list[tuple[Months, Probes]]:
        """For each variant of each year."""
        feed, tiles = self.run.feed, tiles_of(self.run.feed, self.only)
        courses = [self._course(feed, tiles, year.window, self._lent_rain(year.window)) for year in years]
        gatherers = [_Gatherer(self, year.window, variant.timing) for year in years for variant in year.variants]

        def of_tile(tile: Tile) -> list[tuple[Months, Reals, Reals]]:
            reader, parts = TileReader(feed, tile.shares), list[tuple[Months, Reals, Reals]]()
            for year, course in zip(years, courses, strict=True):
                daily, probes = sum_days(tile, reader, course, self.measures, [it.change for it in year.variants])
                for sums in daily:
                    months = gatherers[len(parts)].by_month(sums, tile.regions)
                    parts.append((months, np.moveaxis(sums, -1, 0)[~tile.whole], probes))
            return parts

        for tile, parts in self._each(of_tile, tiles):
            for gatherer, part in zip(gatherers, parts, strict=True):
                gatherer.take_in(tile, *part)
        return [(it.months, it.probes) for it in gatherers]

    def _course(self, feed: Feed, tiles: list[Tile], window: Window, lent_rain: Reals | None = None) -> Course:
        ways = {variable: itinerary(series, window.read) for variable, series in feed.series.items()}
        return Course(window, ways, len(tiles) < self.workers, lent_rain)

    def _each(self, work: Callable[[Tile], Result], tiles: list[Tile]) -> Iterator[tuple[Tile, Result]]:
        return zip(tiles, map(work, tiles) if self.workers == 1 else in_order(work, tiles, self.workers), strict=True)

    def _lent_rain(self, window: Window) -> Reals | None:
        if (feed := self.run.lent_rain) is None:
            return None
        tiles = tiles_of(feed, self.only)
        course = self._course(feed, tiles, window)
        total = np.zeros((2, len(window.dates), self.regions), np.float32)
        for tile, sums in self._each(lambda tile: sum_rain(tile, TileReader(feed, tile.shares), course), tiles):
            total[..., tile.regions] += sums
        with np.errstate(invalid="ignore"):
            total[1] /= total[0]
        return total


class _Gatherer:
    """Gathers one variant of a year. A region that spans tiles has its days added up before they become months."""

    def __init__(self, of: Pass, window: Window, timing: Timing) -> None:
        self._pass, self._window, self._timing = of, window, timing
        self._unfinished: dict[int, Reals] = {}
        self.probes: Probes = {}
        self.months = Months.empty(of.measures, of.regions)
        no_days = np.zeros((of.measures.size, 0, of.regions), np.float32)  # for the regions that lie in no tile
        self.months.first[:], self.months.stop[:] = timing.bounds(no_days, np.arange(of.regions), window)

    def by_month(self, sums: Reals, regions: Indices) -> Months:
        return by_month(sums, regions, self._window, self._timing, self._pass.measures, self._pass.run.wet)

    def take_in(self, tile: Tile, months: Months, shared: Reals, probes: Reals) -> None:
        """`shared` is (region, row, day), for the tile's regions that are not whole."""
        self.months.take_in(months, tile.regions)
        self.probes.update(zip(tile.shares.region[tile.probes].tolist(), probes, strict=True))
        for region, sums in zip(tile.regions[~tile.whole], shared, strict=True):
            self._unfinished[region] = self._unfinished.get(region, 0) + sums
        if len(closed := tile.regions[tile.closes & ~tile.whole]):
            sums = np.stack([self._unfinished.pop(region) for region in closed], axis=-1)
            self.months.take_in(self.by_month(sums, closed), closed)
