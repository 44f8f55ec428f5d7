"""One tile's year: its cells are read in batches of days, transformed, and summed to its regions' periods."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from cropyield_cli.exposure.completion import ForecastMember, RegionMeans
from cropyield_cli.exposure.kernels import Days, Indices, Reals
from cropyield_cli.exposure.measures import Measures
from cropyield_cli.exposure.periods import PeriodSums, SeasonPlan
from cropyield_cli.exposure.read.reader import TileReader
from cropyield_cli.exposure.read.sources import Locations, Run
from cropyield_cli.exposure.region_days import RegionDays
from cropyield_cli.exposure.seasons import Window
from cropyield_cli.exposure.transforms import Transform
from cropyield_cli.exposure.weights.tiles import Tile
from cropyield_cli.threads import in_order
from cropyield_cli.variables import RAIN, TEMPERATURES, TMIN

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


class TileSums:
    """A tile's year under one variant, up to the next `day` of its window.

    Days are added to their periods while they are in the processor's cache. They are kept only for the regions that
    lie in other tiles too, or where the season is yet to be found in them.
    """

    def __init__(self, tile: Tile, measures: Measures, variant: Variant, rain_coverage: Reals | None = None) -> None:
        """`rain_coverage` is (day, region), for rain that comes from other cells than the tile's."""
        self._tile, self._measures, self._variant, self._rain_coverage = tile, measures, variant, rain_coverage
        window, season = variant.window, variant.season
        self.day = 0
        self._region_days = RegionDays.of(tile, measures, window, season.timing.opens(tile.regions, window))
        self._kept = np.flatnonzero(~tile.whole | season.timing.follows_weather)
        self._days = np.empty((measures.size, window.days, len(self._kept)), np.float32)
        self._periods = None
        if not season.timing.follows_weather:
            self._periods = PeriodSums.empty(season.days(dict, tile.regions, window), measures)

    def copy(self) -> Self:
        other = copy.copy(self)
        other._region_days, other._periods = self._region_days.copy(), copy.deepcopy(self._periods)
        other._days = self._days.copy()
        return other

    def add(self, weather: Days) -> None:
        """The next days."""
        tile, window, days = self._tile, self._variant.window, slice(self.day, self.day + len(weather[TMIN]))
        for transform in self._variant.transforms:
            weather = transform.apply(weather, window.dates[days], tile.regions[tile.slot])
        sums, self.day = self._region_days.sums(weather, days.start), days.stop
        if (first := days.start - window.lead) < 0:
            return
        if self._rain_coverage is not None:
            sums[self._measures.groups[RAIN]] *= self._rain_coverage[days][:, tile.regions]
        self._days[:, first : days.stop - window.lead] = sums.take(self._kept, axis=2)
        if self._periods:
            self._periods.add(sums, first, self._measures)

    def part(self, probes: Probes, impossible: int) -> TilePart:
        tile, variant = self._tile, self._variant
        sums = self._periods or PeriodSums.of(self._days, tile.regions, variant.window, variant.season, self._measures)
        return TilePart(sums, np.moveaxis(self._days, -1, 0)[~tile.whole[self._kept]], probes, impossible)


class WholeYear:
    """Variants of one window, whose days are read once for all of them."""

    def __init__(self, run: Run, measures: Measures, variants: Sequence[Variant], means_of: RegionMeans) -> None:
        self._measures, self._variants, self._window = measures, variants, variants[0].window
        self._plan = ReadPlan.of(run, self._window.dates, means_of)

    def parts(self, tile: Tile, reader: TileReader, read_ahead: bool) -> Iterator[TilePart]:
        window, impossible = self._window, reader.impossible
        rain_coverage = self._plan.by_region[RAIN][0] if RAIN in self._plan.by_region else None
        each = [TileSums(tile, self._measures, variant, rain_coverage) for variant in self._variants]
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
        yield from (sums.part(probes, reader.impossible - impossible) for sums in each)
