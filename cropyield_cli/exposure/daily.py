"""One tile's year: its cells' days are read in batches, and summed to its regions' days."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cropyield_cli.exposure import kernels
from cropyield_cli.exposure.formulas import CAPACITY
from cropyield_cli.exposure.kernels import Indices, Reals
from cropyield_cli.exposure.measures import HEAT, RAIN, WATER, Measures
from cropyield_cli.exposure.reading import Itinerary, TileReader
from cropyield_cli.exposure.seasons import Window
from cropyield_cli.exposure.tiles import Tile
from cropyield_cli.threads import in_order

BATCH_VALUES = 2**18
"""Of one variable, decoded at a time: few enough to stay in the processor's cache."""
Batch = tuple[slice, dict[str, Reals]]


@dataclass(frozen=True)
class Course:
    """How a year is read."""

    window: Window
    ways: dict[str, Itinerary]
    read_ahead: bool
    """Each variable gets a thread, for when there are fewer tiles than workers."""
    lent_rain: Reals | None = None
    """(2, day, region): the share of the region that has data, and the rain there."""


def _batches(tile: Tile, reader: TileReader, course: Course) -> Iterator[Batch]:
    """Days, and (day, entry) weather by variable. No batch holds days both of the spin-up and after it."""
    size, window = max(BATCH_VALUES // len(tile.slot), 1), course.window
    spans = ((0, window.lead), (window.lead, len(window.dates)))
    batches = [slice(day, min(day + size, stop)) for start, stop in spans for day in range(start, stop, size)]
    reads = [partial(reader.read, variable, way) for variable, way in course.ways.items()]
    streams = [in_order(read, batches, 1) if course.read_ahead else map(read, batches) for read in reads]
    for days, *values in zip(batches, *streams, strict=True):
        weather = dict(zip(course.ways, values, strict=True))
        if course.lent_rain is not None:
            weather[RAIN] = course.lent_rain[1, days].take(tile.shares.region, axis=1)
        yield days, weather


class _Sums:
    """(row, day, slot), under one change of the weather."""

    def __init__(self, tile: Tile, window: Window, measures: Measures, change: Reals) -> None:
        self.values = np.zeros((measures.size, window.days, len(tile.regions)), np.float32)
        self._window, self._measures = window, measures
        self._entries: tuple[Reals, Indices, Indices] = (tile.shares.weight, tile.slot, tile.starts)
        self._scratch = kernels.new_scratch()
        self._change = change.take(tile.regions, axis=2) if change.shape[2] > 1 else change.copy()
        if WATER in measures.groups:
            lat = np.radians(tile.shares.lat)
            self._ground: Reals = np.stack([np.sin(lat), np.cos(lat), np.full_like(lat, CAPACITY / 2)])

    def add(self, days: slice, weather: dict[str, Reals]) -> None:
        measures, entries, month = self._measures, self._entries, self._window.month[days]
        tmin, tmax, at = weather["tmin"], weather["tmax"], days.start - self._window.lead

        def into(group: str) -> tuple[Reals, int, kernels.Scratch]:
            return self.values[measures.groups[group]], at, self._scratch

        if WATER in measures.groups and RAIN in weather:
            rain, sun, hot = weather[RAIN], self._window.sun[days], np.float32(measures.dry_heat_above)
            kernels.add_water(tmin, tmax, rain, month, sun, self._change, *entries, self._ground, hot, *into(WATER))
        if at >= 0:
            thresholds = np.array(measures.thresholds, np.float32)
            kernels.add_heat(tmin, tmax, month, self._change, *entries, thresholds, measures.edges.start, *into(HEAT))
            for variable in weather.keys() - {"tmin", "tmax"}:
                kernels.add_plain(weather[variable], *entries, *into(variable))


def sum_days(
    tile: Tile, reader: TileReader, course: Course, measures: Measures, changes: Sequence[Reals]
) -> tuple[list[Reals], Reals]:
    """(row, day, slot) sums for each change, and the probes' temperatures as (probe, 2, day)."""
    lead = course.window.lead
    each = [_Sums(tile, course.window, measures, change) for change in changes]
    probes = np.empty((2, len(course.window.dates), len(tile.probes)), np.float32)
    for days, weather in _batches(tile, reader, course):
        probes[0, days], probes[1, days] = weather["tmin"][:, tile.probes], weather["tmax"][:, tile.probes]
        for sums in each:
            sums.add(days, weather)
    if course.lent_rain is not None:
        for sums in each:
            sums.values[measures.groups[RAIN]] *= course.lent_rain[0, lead:][:, tile.regions]
    return [sums.values for sums in each], np.moveaxis(probes[:, lead:], -1, 0)


def sum_rain(tile: Tile, reader: TileReader, course: Course) -> Reals:
    """(2, day, slot): weight and weighted rain, over the spin-up too."""
    sums, scratch = np.zeros((2, len(course.window.dates), len(tile.regions)), np.float32), kernels.new_scratch()
    for days, weather in _batches(tile, reader, course):
        kernels.add_plain(weather[RAIN], tile.shares.weight, tile.slot, tile.starts, sums, days.start, scratch)
    return sums
