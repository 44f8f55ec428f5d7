"""One pass over a run's files: tile by tile, with all years and all transforms of the weather together."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import groupby
from pathlib import Path
from typing import TypeVar

import numpy as np

from cropyield_cli.errors import UserError
from cropyield_cli.exposure import cache, kernels
from cropyield_cli.exposure.kernels import Days, Indices, Reals
from cropyield_cli.exposure.measures import Measures
from cropyield_cli.exposure.periods import PeriodSums, SeasonPlan
from cropyield_cli.exposure.read.reader import TileReader, tile_shape
from cropyield_cli.exposure.read.sources import Feed, Run
from cropyield_cli.exposure.seasons import Window
from cropyield_cli.exposure.tile_completions import CompletedYear
from cropyield_cli.exposure.tile_sums import Probes, ReadPlan, TilePart, Variant, WholeYear, batches_of
from cropyield_cli.exposure.weights.tiles import Shares, Tile, cut_into_tiles
from cropyield_cli.threads import in_order
from cropyield_cli.variables import CORE

Result = TypeVar("Result")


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
    """A reading of one run. Sums are added in the order of the tiles, so the number of workers changes nothing."""

    run: Run
    measures: Measures
    regions: int
    workers: int
    only: tuple[int, ...] | None = None
    """The regions to measure, if not all."""

    def measure(self, variants: Sequence[Variant]) -> list["YearSums"]:
        """Variants that can share their reading stand together."""
        tiles, gatherers = tiles_of(self.run.feed, self.only), [YearSums(self, it.window, it.season) for it in variants]
        years = [self._reading(list(group)) for _, group in groupby(variants, _shared)]

        def of_tile(tile: Tile) -> list[TilePart]:
            reader = TileReader(self.run.feed, tile.shares)
            return [part for year in years for part in year.parts(tile, reader, len(tiles) < self.workers)]

        for tile, parts in self._each(of_tile, tiles):
            for gatherer, part in zip(gatherers, parts, strict=True):
                gatherer.take_in(tile, part)
        return gatherers

    def region_means(self, feed: Feed | None, dates: Indices) -> Days:
        """(2, day, region) by variable: the share of the region that has data, and the mean there."""
        if feed is None:
            return {}
        tiles = tiles_of(feed, self.only)
        plan = ReadPlan({name: series.locations(dates) for name, series in feed.series.items() if name in CORE})

        def of_tile(tile: Tile) -> Days:
            sums = {name: np.zeros((2, len(dates), len(tile.regions)), np.float32) for name in plan.in_cells}
            batches = batches_of(tile, 0, len(dates))
            for days, weather in zip(batches, plan.read(tile, TileReader(feed, tile.shares), batches), strict=True):
                for name, values in weather.items():
                    batch = np.zeros((2, len(values), len(tile.regions)), np.float32)
                    kernels.add_plain(values, tile.shares.weight, tile.starts, batch)
                    sums[name][:, days] = batch
            return sums

        totals = {name: np.zeros((2, len(dates), self.regions), np.float32) for name in plan.in_cells}
        for tile, sums in self._each(of_tile, tiles):
            for name, total in totals.items():
                total[..., tile.regions] += sums[name]
        with np.errstate(invalid="ignore"):
            return {name: np.stack([weight, total / weight]) for name, (weight, total) in totals.items()}

    def _reading(self, variants: list[Variant]) -> WholeYear | CompletedYear:
        kind = CompletedYear if variants[0].window.years_back else WholeYear
        return kind(self.run, self.measures, variants, self.region_means)

    def _each(self, work: Callable[[Tile], Result], tiles: list[Tile]) -> Iterator[tuple[Tile, Result]]:
        return zip(tiles, map(work, tiles) if self.workers == 1 else in_order(work, tiles, self.workers), strict=True)


def _shared(variant: Variant) -> tuple[object, ...]:
    """Equal for the variants that one reading serves."""
    if not variant.window.years_back:
        return (variant.window,)
    return replace(variant.window, seen_until=0, years_back=0), variant.season, variant.transforms


class YearSums:
    """One variant of a year, gathered from the tiles. A region that spans several has its days added up first."""

    def __init__(self, of: Pass, window: Window, season: SeasonPlan) -> None:
        self._by_period = partial(PeriodSums.of, window=window, season=season, measures=of.measures)
        self._pass, self._unfinished = of, dict[int, Reals]()
        self.probes: Probes = {}
        self.impossible = 0
        """How many values were taken as missing because they cannot be."""

    @cached_property
    def sums(self) -> PeriodSums:
        """At first those of no days, which the regions that lie in no tile keep."""
        regions = self._pass.regions
        return self._by_period(np.zeros((self._pass.measures.size, 0, regions), np.float32), np.arange(regions))

    def take_in(self, tile: Tile, part: TilePart) -> None:
        self.probes |= part.probes
        self.impossible += part.impossible
        if len(tile.regions) == self._pass.regions and tile.whole.all():
            self.sums = part.sums
            return
        self.sums.take_in(part.sums, tile.regions)
        for region, days in zip(tile.regions[~tile.whole], part.unfinished, strict=True):
            self._unfinished[region] = self._unfinished.get(region, 0) + days
        if len(closed := tile.regions[tile.closes & ~tile.whole]):
            days = np.stack([self._unfinished.pop(region) for region in closed], axis=-1)
            self.sums.take_in(self._by_period(days, closed), closed)
