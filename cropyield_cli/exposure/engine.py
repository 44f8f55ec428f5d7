"""One pass over a run's files: tile by tile, with all years and all transforms of the weather together.

A tile's cells are read in batches of days, transformed, and summed by the kernels to its regions' days and periods.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from cropyield_cli.errors import UserError
from cropyield_cli.exposure import cache, derived, kernels
from cropyield_cli.exposure.completion import bridged
from cropyield_cli.exposure.formulas import CAPACITY
from cropyield_cli.exposure.kernels import Days, Indices, Reals
from cropyield_cli.exposure.measures import HEAT, WATER, Measures
from cropyield_cli.exposure.periods import PeriodSums, SeasonPlan
from cropyield_cli.exposure.read.reader import Itinerary, TileReader, itinerary, tile_shape
from cropyield_cli.exposure.read.sources import Feed, Run
from cropyield_cli.exposure.seasons import Window
from cropyield_cli.exposure.transforms import Transform
from cropyield_cli.exposure.weights.tiles import Shares, Tile, cut_into_tiles
from cropyield_cli.threads import in_order
from cropyield_cli.variables import CORE, RAIN, TEMPERATURES, TMAX, TMIN

BATCH_VALUES = 2**18
"""Of one variable, decoded at a time: few enough to stay in the processor's cache."""
Result = TypeVar("Result")
Probes = dict[int, Reals]
"""By region, tmin and tmax on each day at one of its cells."""


@dataclass(frozen=True)
class Variant:
    """One way of measuring a year's weather."""

    season: SeasonPlan
    transforms: Sequence[Transform] = ()
    probed: bool = False
    """Whether a sample of cells' temperatures is wanted."""


@dataclass(frozen=True)
class Year:
    """The days that are read once for several variants."""

    window: Window
    variants: Sequence[Variant]
    forecast: Run | None = None
    """Where it has days after those seen, its regions' means stand for every cell."""


@lru_cache(maxsize=4)
def _tiles(weights: Path, shape: tuple[int, int], regions: tuple[int, ...] | None) -> list[Tile]:
    arrays = cache.load(weights)
    if arrays is None:
        raise UserError(f"{weights} cannot be read. Every worker must see the output folder under that same path.")
    shares = Shares(**arrays)
    return cut_into_tiles(shares if regions is None else shares[np.isin(shares.region, regions)], *shape)


def tiles_of(feed: Feed, regions: tuple[int, ...] | None = None) -> list[Tile]:
    return _tiles(feed.weights[feed.grid], tile_shape(feed), regions) if feed.files else []


def batches_of(tile: Tile, *edges: int) -> list[slice]:
    """Runs of days from the first edge to the last, none of which crosses an edge."""
    size = max(BATCH_VALUES // len(tile.slot), 1)
    return [slice(day, min(day + size, stop)) for start, stop in pairwise(edges) for day in range(start, stop, size)]


@dataclass(frozen=True)
class ReadPlan:
    """Where some dates' weather is: in a feed's cells, or in regions' means from elsewhere."""

    ways: dict[str, Itinerary]
    by_region: Days = field(default_factory=dict)
    """(2, day, region): the share of the region that has data, and the mean there."""
    read_ahead: bool = False
    """Each variable gets a thread, for when there are fewer tiles than workers."""

    def read(self, tile: Tile, reader: TileReader, batches: list[slice]) -> Iterator[Days]:
        reads = [partial(reader.read, variable, way) for variable, way in self.ways.items()]
        streams = [in_order(read, batches, 1) if self.read_ahead else map(read, batches) for read in reads]
        for days, *values in zip(batches, *streams, strict=True):
            spread = {name: means[1, days].take(tile.shares.region, axis=1) for name, means in self.by_region.items()}
            yield dict(zip(self.ways, values, strict=True)) | spread


class _TilePart(NamedTuple):
    """What one tile gives of one variant of a year."""

    sums: PeriodSums
    unfinished: Reals
    """(region, row, day) for its regions that lie in other tiles too."""
    probes: Probes
    impossible: int


@dataclass(frozen=True)
class _YearPlan:
    window: Window
    own: ReadPlan
    spare: ReadPlan | None
    """For the gaps of a year that is completed."""
    forecast: Days


@dataclass(frozen=True)
class Pass:
    """A reading of one run. Sums are added in the order of the tiles, so the number of workers changes nothing."""

    run: Run
    measures: Measures
    regions: int
    workers: int
    only: tuple[int, ...] | None = None
    """The regions to measure, if not all."""

    def measure(self, years: Sequence[Year]) -> list["YearSums"]:
        """For each variant of each year."""
        tiles = tiles_of(self.run.feed, self.only)
        plans = [self._year_plan(year, tiles) for year in years]
        gatherers = [YearSums(self, year.window, variant.season) for year in years for variant in year.variants]

        def of_tile(tile: Tile) -> list[_TilePart]:
            reader = TileReader(self.run.feed, tile.shares)
            pairs = zip(years, plans, strict=True)
            return [part for year, plan in pairs for part in self._sum_year(tile, reader, plan, year.variants)]

        for tile, parts in self._each(of_tile, tiles):
            for gatherer, part in zip(gatherers, parts, strict=True):
                gatherer.take_in(tile, part)
        return gatherers

    def region_means(self, feed: Feed | None, dates: Indices) -> Days:
        """(2, day, region) by variable: the share of the region that has data, and the mean there."""
        if feed is None:
            return {}
        tiles = tiles_of(feed, self.only)
        plan = ReadPlan({name: itinerary(series, dates) for name, series in feed.series.items() if name in CORE})

        def of_tile(tile: Tile) -> Days:
            sums = {name: np.zeros((2, len(dates), len(tile.regions)), np.float32) for name in plan.ways}
            batches = batches_of(tile, 0, len(dates))
            for days, weather in zip(batches, plan.read(tile, TileReader(feed, tile.shares), batches), strict=True):
                for name, values in weather.items():
                    kernels.add_plain(values, tile.shares.weight, tile.starts, sums[name], days.start)
            return sums

        totals = {name: np.zeros((2, len(dates), self.regions), np.float32) for name in plan.ways}
        for tile, sums in self._each(of_tile, tiles):
            for name, total in totals.items():
                total[..., tile.regions] += sums[name]
        with np.errstate(invalid="ignore"):
            return {name: np.stack([weight, total / weight]) for name, (weight, total) in totals.items()}

    def _year_plan(self, year: Year, tiles: list[Tile]) -> _YearPlan:
        def plan(dates: Indices, read_ahead: bool) -> ReadPlan:
            ways = {name: itinerary(series, dates) for name, series in self.run.feed.series.items()}
            return ReadPlan(ways, self.region_means(self.run.separate_rain, dates), read_ahead)

        window, forecast = year.window, dict[str, Reals]()
        for feed in (year.forecast.feed, year.forecast.separate_rain) if year.forecast else ():
            forecast |= self.region_means(feed, window.dates * (window.dates > window.seen_until))
        spare = plan(window.spare, read_ahead=False) if window.years_back else None
        return _YearPlan(window, plan(window.read, len(tiles) < self.workers and not spare), spare, forecast)

    def _each(self, work: Callable[[Tile], Result], tiles: list[Tile]) -> Iterator[tuple[Tile, Result]]:
        return zip(tiles, map(work, tiles) if self.workers == 1 else in_order(work, tiles, self.workers), strict=True)

    def _sum_year(
        self, tile: Tile, reader: TileReader, plan: _YearPlan, variants: Sequence[Variant]
    ) -> list[_TilePart]:
        window, feed, impossible = plan.window, self.run.feed, reader.impossible
        borrows_rain = RAIN in plan.own.by_region and not plan.spare
        each = [_TileSums(tile, window, self.measures, variant) for variant in variants]
        probed = tile.probes if any(variant.probed for variant in variants) else tile.probes[:0]
        sample = np.empty((len(probed), 2, len(window.dates)), np.float32)
        batches, spare_reader = batches_of(tile, 0, window.lead, len(window.dates)), TileReader(feed, tile.shares)
        for days, weather in zip(batches, plan.own.read(tile, reader, batches), strict=True):
            if plan.spare:
                weather = self._completed(weather, days, tile, spare_reader, plan)
            for row, name in enumerate(TEMPERATURES if len(probed) else ()):
                sample[:, row, days] = weather[name][:, probed].T
            for sums in each:
                sums.add(days, weather)
        for sums in each if borrows_rain else ():  # its coverage is that of its own cells
            sums.values[self.measures.groups[RAIN]] *= plan.own.by_region[RAIN][0, window.lead :][:, tile.regions]
        probes = dict(zip(tile.shares.region[probed].tolist(), sample[..., window.lead :], strict=True))
        impossible = reader.impossible - impossible
        return [
            _TilePart(sums.by_period(), np.moveaxis(sums.values, -1, 0)[~tile.whole], probes, impossible)
            for sums in each
        ]

    def _completed(self, weather: Days, days: slice, tile: Tile, reader: TileReader, plan: _YearPlan) -> Days:
        """A batch with the forecast's days, with its gaps bridged by the earlier year, and with which were seen."""
        assert plan.spare
        for name, means in plan.forecast.items():
            foretold = means[1, days].take(tile.shares.region, axis=1)
            weather[name] = np.where(np.isnan(foretold), weather.get(name, foretold), foretold)
        spare, is_past = plan.spare.read(tile, reader, [days]), plan.window.dates[days] <= plan.window.seen_until
        return bridged(weather, partial(next, spare), is_past, self.measures)


class _TileSums:
    """A tile's (row, day, slot) weighted sums under one variant. A day's mean is over the cells with data on it."""

    def __init__(self, tile: Tile, window: Window, measures: Measures, variant: Variant) -> None:
        self._tile, self._window, self._measures, self._variant = tile, window, measures, variant
        self._region = tile.regions[tile.slot]
        self.values = np.zeros((measures.size, window.days, len(tile.regions)), np.float32)
        if WATER in measures.groups:
            lat = np.radians(tile.shares.lat)
            self._ground: Reals = np.stack([np.sin(lat), np.cos(lat), np.full_like(lat, CAPACITY / 2)])
            self._soil_starts = variant.season.timing.opens(self._region, window)

    def add(self, days: slice, weather: Days) -> None:
        measures, first = self._measures, days.start - self._window.lead
        for transform in self._variant.transforms:
            weather = transform.apply(weather, self._window.dates[days], self._region)
        tmin, tmax, entries = weather[TMIN], weather[TMAX], (self._tile.shares.weight, self._tile.starts)

        def into(group: str) -> tuple[Reals, int]:
            return self.values[measures.groups[group]], first

        if WATER in measures.groups and RAIN in weather:
            rain, sun, hot = weather[RAIN], self._window.sun[days], np.float32(measures.dry_heat_above)
            if days.start < self._soil_starts.max():
                rain = np.where(np.arange(days.start, days.stop)[:, None] < self._soil_starts, np.nan, rain)
            kernels.add_water(tmin, tmax, rain, sun, *entries, self._ground, hot, *into(WATER))
        if first >= 0:
            kernels.add_heat(tmin, tmax, *entries, *measures.heat, *into(HEAT))
            for name in (*[RAIN] * (RAIN in weather), *measures.further):
                values = weather[name] if name in weather else getattr(derived, name)(weather)
                kernels.add_plain(values, *entries, *into(name))

    def by_period(self) -> PeriodSums:
        return PeriodSums.of(self.values, self._tile.regions, self._window, self._variant.season, self._measures)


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

    def take_in(self, tile: Tile, part: _TilePart) -> None:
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
