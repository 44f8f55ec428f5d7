"""One pass over a run's files: tile by tile, all years and all changes of the weather together."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.errors import UserError
from cropyield_cli.exposure import cache, kernels
from cropyield_cli.exposure.formulas import CAPACITY
from cropyield_cli.exposure.kernels import Indices, Reals
from cropyield_cli.exposure.measures import HEAT, RAIN, WATER, Measures
from cropyield_cli.exposure.months import Months, by_month
from cropyield_cli.exposure.reading import Itinerary, TileReader, itinerary, tile_shape
from cropyield_cli.exposure.seasons import Timing, Window
from cropyield_cli.exposure.sources import Feed, Run
from cropyield_cli.exposure.tiles import Shares, Tile, cut_into_tiles
from cropyield_cli.threads import in_order

Result = TypeVar("Result")
BATCH_VALUES = 2**18
"""Of one variable, decoded at a time: few enough to stay in the processor's cache."""


@dataclass(frozen=True)
class Variant:
    """One way of measuring a year's weather."""

    timing: Timing
    change: Reals
    """(3, month, region): °C added to tmin and to tmax, and the factor on rain."""


@dataclass(frozen=True)
class Year:
    window: Window
    variants: Sequence[Variant]


@dataclass(frozen=True)
class Measured:
    months: list[Months]
    """For each variant."""
    probes: dict[int, Reals]
    """By region, tmin and tmax on each day at one of its cells."""


@dataclass(frozen=True)
class _Course:
    """How a year is read."""

    year: Year
    ways: dict[str, Itinerary]
    lent_rain: Reals | None
    """(2, day, region): the share of the region that has data, and the rain there."""


@lru_cache(maxsize=4)
def _tiles(weights: Path, shape: tuple[int, int], regions: tuple[int, ...] | None) -> list[Tile]:
    arrays = cache.load(weights)
    if arrays is None:
        raise UserError(f"{weights} cannot be read. Every worker must see the output folder under that same path.")
    shares = Shares(**arrays)
    return cut_into_tiles(shares if regions is None else shares[np.isin(shares.region, regions)], *shape)


def tiles_of(feed: Feed, regions: tuple[int, ...] | None = None) -> list[Tile]:
    return _tiles(feed.weights[feed.grid], tile_shape(feed), regions) if feed.files else []


def measure(
    run: Run, years: Sequence[Year], measures: Measures, workers: int, only: tuple[int, ...] | None = None
) -> list[Measured]:
    """Sums are added in the order of the tiles, so the number of workers changes nothing. `only` names regions."""
    regions = years[0].variants[0].change.shape[-1]
    tiles = tiles_of(run.feed, only)
    courses = [
        _Course(
            year,
            {variable: itinerary(series, year.window.read) for variable, series in run.feed.series.items()},
            _rain_by_region(run.lent_rain, year.window, regions, workers, only) if run.lent_rain else None,
        )
        for year in years
    ]
    summarise = partial(by_month, measures=measures, wet=run.wet)
    results = [
        Measured([_without_data(year.window, variant.timing, measures, regions) for variant in year.variants], {})
        for year in years
    ]
    places = [
        (year, it, result, place)
        for year, result in zip(years, results, strict=True)
        for place, it in enumerate(year.variants)
    ]
    pending: list[dict[int, Reals]] = [{} for _ in places]
    work = partial(_measure_tile, feed=run.feed, courses=courses, measures=measures, summarise=summarise)
    for tile, (parts, probes) in zip(tiles, _each(work, tiles, workers), strict=True):
        for result, probed in zip(results, probes, strict=True):
            result.probes.update(zip(tile.shares.region[tile.probes].tolist(), probed, strict=True))
        for (year, variant, result, place), (months, shared), waiting in zip(places, parts, pending, strict=True):
            result.months[place].take_in(months, tile.regions)
            if len(closed := _merge(waiting, tile, shared)):
                sums = np.stack([waiting.pop(region) for region in closed], axis=-1)
                result.months[place].take_in(summarise(sums, closed, year.window, variant.timing), closed)
    return results


def _each(work: Callable[[Tile], Result], tiles: list[Tile], workers: int) -> Iterator[Result]:
    return map(work, tiles) if workers == 1 else in_order(work, tiles, workers)


def _without_data(window: Window, timing: Timing, measures: Measures, regions: int) -> Months:
    """What stands for the regions that lie in no tile."""
    months = Months.empty(measures, regions)
    no_days = np.zeros((3, 0, regions), np.float32)
    months.first[:], months.stop[:] = timing.bounds(no_days, np.arange(regions), window)
    return months


def _merge(waiting: dict[int, Reals], tile: Tile, shared: Reals) -> Indices:
    """Adds a tile's part of the regions that span several. Returns those that are now complete."""
    for region, sums in zip(tile.regions[~tile.whole], shared, strict=True):
        waiting[region] = waiting[region] + sums if region in waiting else sums.copy()
    return tile.regions[tile.closes & ~tile.whole]


def _measure_tile(
    tile: Tile, feed: Feed, courses: list[_Course], measures: Measures, summarise: Callable[..., Months]
) -> tuple[list[tuple[Months, Reals]], list[Reals]]:
    """For each year and variant, the months and the days of the shared regions; and for each year, the probes."""
    reader = TileReader(feed, tile.shares)
    parts, probes = [], []
    for course in courses:
        daily, probed = _sum_days(tile, reader, course, measures)
        probes.append(probed)
        for variant, sums in zip(course.year.variants, daily, strict=True):
            months = summarise(sums, tile.regions, course.year.window, variant.timing)
            parts.append((months, np.moveaxis(sums, -1, 0)[~tile.whole]))
    return parts, probes


def _batches(tile: Tile, window: Window) -> Iterator[range]:
    size = max(BATCH_VALUES // len(tile.slot), 1)
    for start, stop in ((0, window.lead), (window.lead, len(window.dates))):
        yield from (range(day, min(day + size, stop)) for day in range(start, stop, size))


def _sum_days(tile: Tile, reader: TileReader, course: _Course, measures: Measures) -> tuple[list[Reals], Reals]:
    """(row, day, slot) for each variant, and (probe, 2, day)."""
    window, groups, scratch = course.year.window, measures.groups, kernels.new_scratch()
    entries = (tile.shares.weight, tile.slot, tile.starts)
    changes = [np.ascontiguousarray(variant.change[..., tile.regions]) for variant in course.year.variants]
    daily = [np.zeros((measures.size, window.days, len(tile.regions)), np.float32) for _ in changes]
    soils = [_half_full_soil(tile) if WATER in groups else None for _ in changes]
    thresholds, probes = np.array(measures.thresholds, np.float32), []
    for days in _batches(tile, window):
        weather = {variable: reader.read(variable, way, days) for variable, way in course.ways.items()}
        if course.lent_rain is not None:
            weather[RAIN] = course.lent_rain[1, days.start : days.stop].take(tile.shares.region, axis=1)
        tmin, tmax, at = weather.pop("tmin"), weather.pop("tmax"), days.start - window.lead
        month = window.month[days.start : days.stop]
        for sums, change, soil in zip(daily, changes, soils, strict=True):
            if soil is not None and RAIN in weather:
                sun, hot = window.sun[days.start : days.stop], np.float32(measures.dry_heat_above)
                water = sums[groups[WATER]]
                kernels.add_water(
                    tmin, tmax, weather[RAIN], month, sun, change, *entries, soil, hot, water, at, scratch
                )
            if at >= 0:
                edge = measures.edges.start
                kernels.add_heat(tmin, tmax, month, change, *entries, thresholds, edge, sums[groups[HEAT]], at, scratch)
                for variable, values in weather.items():
                    kernels.add_plain(values, *entries, sums[groups[variable]], at, scratch)
        if at >= 0:
            probes.append(np.stack([tmin[:, tile.probes], tmax[:, tile.probes]]))
    if course.lent_rain is not None:
        for sums in daily:
            sums[groups[RAIN]] *= course.lent_rain[0, window.lead :][:, tile.regions]
    return daily, np.moveaxis(np.concatenate(probes, axis=1), -1, 0)


def _half_full_soil(tile: Tile) -> Reals:
    return np.vstack([tile.sine_and_cosine, np.full(len(tile.slot), CAPACITY / 2, np.float32)])


def _rain_by_region(feed: Feed, window: Window, regions: int, workers: int, only: tuple[int, ...] | None) -> Reals:
    way = itinerary(feed.series[RAIN], window.read)

    def sum_days(tile: Tile) -> NDArray[np.float32]:
        reader, scratch = TileReader(feed, tile.shares), kernels.new_scratch()
        sums = np.zeros((2, len(window.dates), len(tile.regions)), np.float32)
        for days in _batches(tile, window):
            rain = reader.read(RAIN, way, days)
            kernels.add_plain(rain, tile.shares.weight, tile.slot, tile.starts, sums, days.start, scratch)
        return sums

    tiles = tiles_of(feed, only)
    total = np.zeros((2, len(window.dates), regions), np.float32)
    for tile, sums in zip(tiles, _each(sum_days, tiles, workers), strict=True):
        total[..., tile.regions] += sums
    with np.errstate(invalid="ignore"):
        total[1] /= total[0]
    return total
