"""One tile's year: its cells are read in batches of days, transformed, and summed to its regions' days."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from cropyield_cli.exposure import derived, kernels
from cropyield_cli.exposure.completion import ForecastMember, RegionMeans
from cropyield_cli.exposure.formulas import CAPACITY
from cropyield_cli.exposure.kernels import Days, Indices, Reals
from cropyield_cli.exposure.measures import HEAT, WATER, Measures
from cropyield_cli.exposure.periods import PeriodSums, SeasonPlan
from cropyield_cli.exposure.point_sums import PointSums
from cropyield_cli.exposure.read.reader import TileReader
from cropyield_cli.exposure.read.sources import Locations, Run
from cropyield_cli.exposure.seasons import Window
from cropyield_cli.exposure.transforms import Transform
from cropyield_cli.exposure.weights.tiles import Tile
from cropyield_cli.threads import in_order
from cropyield_cli.variables import RAIN, TEMPERATURES, TMAX, TMIN

BATCH_VALUES = 2**18
"""Of one variable, decoded at a time: few enough to stay in the processor's cache."""
Probes = dict[int, Reals]
"""By region, tmin and tmax on each day at one of its cells."""


@dataclass(frozen=True)
class Variant:
    """One way of measuring a year's weather."""

    window: Window
    season: SeasonPlan
    transforms: Sequence[Transform] = ()
    probed: bool = False
    """Whether a sample of cells' temperatures is wanted."""
    forecast: ForecastMember | None = None


def batches_of(tile: Tile, *edges: int) -> list[slice]:
    """Runs of days from the first edge to the last, none of which crosses an edge."""
    size, spans = max(BATCH_VALUES // len(tile.slot), 1), pairwise(sorted(set(edges)))
    return [slice(day, min(day + size, stop)) for start, stop in spans for day in range(start, stop, size)]


@dataclass(frozen=True)
class ReadPlan:
    """Where some dates' weather is: in a feed's cells, or in regions' means from elsewhere."""

    in_cells: dict[str, Locations]
    by_region: Days = field(default_factory=dict)
    """(2, day, region): the share of the region that has data, and the mean there."""

    @classmethod
    def of(cls, run: Run, dates: Indices, means_of: RegionMeans) -> Self:
        in_cells = {name: series.locations(dates) for name, series in run.feed.series.items()}
        return cls(in_cells, means_of(run.separate_rain, dates))

    def read(self, tile: Tile, reader: TileReader, batches: list[slice], ahead: bool = False) -> Iterator[Days]:
        """To read `ahead`, each variable gets a thread, which has the reader until the last batch is taken."""
        reads = [partial(reader.read, *it) for it in self.in_cells.items()]
        streams = [in_order(read, batches, 1) if ahead else map(read, batches) for read in reads]
        for days in batches:
            spread = {name: means[1, days].take(tile.shares.region, axis=1) for name, means in self.by_region.items()}
            yield dict(zip(self.in_cells, map(next, streams), strict=True)) | spread


class TilePart(NamedTuple):
    """What one tile gives of one variant."""

    sums: PeriodSums
    unfinished: Reals
    """(region, row, day) for its regions that lie in other tiles too."""
    probes: Probes
    impossible: int


@dataclass
class _CellSums:
    """A tile's (row, day, slot) weighted sums, up to a `day` of its window."""

    day: int
    totals: Reals
    ground: Reals
    """As `kernels.add_water` takes it."""

    @classmethod
    def empty(cls, measures: Measures, days: int, tile: Tile) -> Self:
        lat = np.radians(tile.shares.lat[: None if WATER in measures.groups else 0])
        ground = np.stack([np.sin(lat), np.cos(lat), np.full_like(lat, CAPACITY / 2)])
        return cls(0, np.zeros((measures.size, days, len(tile.regions)), np.float32), ground)

    def copy(self) -> Self:
        return type(self)(self.day, self.totals.copy(), self.ground.copy())

    def add(self, weather: Days, measures: Measures, window: Window, tile: Tile, opens: Indices) -> None:
        """The next days. Each region's soil is spun up for as long before the day on which its season `opens`."""
        tmin, tmax, weight, starts = weather[TMIN], weather[TMAX], tile.shares.weight, tile.starts
        days, first = slice(self.day, self.day + len(tmin)), self.day - window.lead

        def into(group: str) -> tuple[Reals, int]:
            return self.totals[measures.groups[group]], first

        if WATER in measures.groups and RAIN in weather:
            rain, hot = weather[RAIN], np.float32(measures.dry_heat_above)
            if days.start < opens.max():
                rain = np.where(np.arange(days.start, days.stop)[:, None] < opens[tile.slot], np.nan, rain)
            kernels.add_water(tmin, tmax, rain, window.sun[days], weight, starts, self.ground, hot, *into(WATER))
        if first >= 0:
            kernels.add_heat(tmin, tmax, weight, starts, *measures.heat, *into(HEAT), kernels.new_scratch())
            for name in (*[RAIN] * (RAIN in weather), *measures.further):
                values = weather[name] if name in weather else getattr(derived, name)(weather)
                kernels.add_plain(values, weight, starts, *into(name))
        self.day = days.stop


class TileSums:
    """A tile's days under one variant.

    Regions of one cell would leave most lanes of the cells' kernels idle, so they are summed as points whose periods
    are days.
    """

    def __init__(self, tile: Tile, measures: Measures, variant: Variant) -> None:
        self._tile, self._measures, self._variant, window = tile, measures, variant, variant.window
        self._opens = variant.season.timing.opens(tile.regions, window)
        self._sums = (
            PointSums.empty(measures, window.days, tile.shares.lat, self._opens - window.lead)
            if tile.is_of_points
            else _CellSums.empty(measures, window.days, tile)
        )

    @property
    def day(self) -> int:
        """The next one of the window."""
        return self._sums.day

    @property
    def values(self) -> Reals:
        """(row, day, slot)"""
        return self._sums.totals

    def copy(self) -> Self:
        other = copy.copy(self)
        other._sums = self._sums.copy()
        return other

    def add(self, weather: Days) -> None:
        """The next days."""
        tile, window = self._tile, self._variant.window
        for transform in self._variant.transforms:
            weather = transform.apply(weather, window.dates[self.day :][: len(weather[TMIN])], tile.regions[tile.slot])
        if isinstance(self._sums, PointSums):
            each_day = np.arange(window.days + 1, dtype=np.int32)[:, None].repeat(len(tile.slot), axis=1)
            self._sums.add(weather, self._measures, window, each_day[:-1], each_day[1:])
        else:
            self._sums.add(weather, self._measures, window, tile, self._opens)

    def part(self, probes: Probes, impossible: int) -> TilePart:
        tile, variant = self._tile, self._variant
        sums = PeriodSums.of(self.values, tile.regions, variant.window, variant.season, self._measures)
        return TilePart(sums, np.moveaxis(self.values, -1, 0)[~tile.whole], probes, impossible)


class WholeYear:
    """Variants of one window, whose days are read once for all of them."""

    def __init__(self, run: Run, measures: Measures, variants: Sequence[Variant], means_of: RegionMeans) -> None:
        self._measures, self._variants, self._window = measures, variants, variants[0].window
        self._plan = ReadPlan.of(run, self._window.dates, means_of)

    def parts(self, tile: Tile, reader: TileReader, read_ahead: bool) -> Iterator[TilePart]:
        window, impossible = self._window, reader.impossible
        each = [TileSums(tile, self._measures, variant) for variant in self._variants]
        probed = tile.probes if any(it.probed for it in self._variants) else tile.probes[:0]
        sample = np.empty((2, window.days, len(probed)), np.float32)
        batches = batches_of(tile, 0, window.lead, len(window.dates))
        stream = self._plan.read(tile, reader, batches, read_ahead)
        for days in batches:
            weather = next(stream)
            for row, name in enumerate(TEMPERATURES if len(probed) and days.start >= window.lead else ()):
                sample[row, days.start - window.lead : days.stop - window.lead] = weather[name].take(probed, axis=1)
            for sums in each:
                sums.add(weather)
            del weather  # so that the next batch gets its memory, which is in the cache
        probes = dict(zip(tile.shares.region[probed].tolist(), np.moveaxis(sample, 2, 0), strict=True))
        for sums in each:
            if (rain := self._plan.by_region.get(RAIN)) is not None:  # its coverage is that of its own cells
                sums.values[self._measures.groups[RAIN]] *= rain[0, window.lead :][:, tile.regions]
            yield sums.part(probes, reader.impossible - impossible)
