"""The periods into which a season is cut, and the sums of regions' days over them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.exposure.formulas import ONE, TINY, ZERO, larger, smaller
from cropyield_cli.exposure.kernels import Days, Indices, Reals
from cropyield_cli.exposure.lanes import vectorised
from cropyield_cli.exposure.measures import HEAT, SWAPPED, Measures
from cropyield_cli.exposure.seasons import YEAR, Bounds, Timing, Window, as_number
from cropyield_cli.study.exposure import Exposure, Parts
from cropyield_cli.variables import RAIN, TEMPERATURES

COVERAGE, COMPLETE, SWAPPED_DAYS = TALLIES = range(3)


@dataclass(frozen=True)
class Periods(ABC):
    """A way to cut each region's season into runs of days."""

    labels: tuple[str, ...]
    """In the season's order."""

    @property
    def order(self) -> list[int]:
        """Their places, as a table's rows have them."""
        return list(range(len(self.labels)))

    @abstractmethod
    def edges(self, first: Indices, stop: Indices, window: Window) -> Bounds:
        """(period, region) where each period begins and stops, before it is cut to the season."""

    def bounds(self, first: Indices, stop: Indices, window: Window) -> Bounds:
        """(period, region) each period's days within the season. A season without a start has none."""
        first, stop = first.clip(min=0), stop.clip(min=0)
        _, distinct, alike = np.unique(first * YEAR + stop, return_index=True, return_inverse=True)
        first, stop = first[distinct], stop[distinct]
        begin, end = (np.clip(it, first, stop).astype(np.int32) for it in self.edges(first, stop, window))
        return begin.take(alike, axis=1), end.take(alike, axis=1)


class Months(Periods):
    """Calendar months. Month 13 is the season's first month, come round again."""

    @property
    def order(self) -> list[int]:
        return np.argsort(self.labels).tolist()

    def edges(self, first: Indices, stop: Indices, window: Window) -> Bounds:
        years, months = np.divmod(np.arange(60), 12)
        starts = window.place((window.year - 2 + years) * YEAR + (months + 1) * 100)
        opening = np.searchsorted(starts, first, "right") - 1
        month = np.array(self.labels, int)[:, None] - 1
        own = (opening + np.where(month == 12, 12, (month - opening) % 12)).clip(max=len(starts) - 2)
        return starts[own], starts[own + 1]


class EqualParts(Periods):
    def edges(self, first: Indices, stop: Indices, window: Window) -> Bounds:
        cuts = first + (stop - first) * np.arange(len(self.labels) + 1)[:, None] // len(self.labels)
        return cuts[:-1], cuts[1:]


@dataclass(frozen=True)
class Phases(Periods):
    """Named runs of dates. Each lies in the year in which it shares most days with the season."""

    dates: tuple[tuple[int, int], ...]
    """The first and last day of each, as MMDD."""

    def edges(self, first: Indices, stop: Indices, window: Window) -> Bounds:
        start, end = np.array(self.dates).T[:, None, :, None]
        years = (window.year + np.arange(-2, 2))[:, None, None]
        begins = np.clip(window.place(years * YEAR + start), first, stop)
        ends = np.clip(window.place((years + (end < start)) * YEAR + end + 1), first, stop)
        best = (ends - begins).argmax(axis=0)[None]
        return np.take_along_axis(begins, best, 0)[0], np.take_along_axis(ends, best, 0)[0]


def periods_of(exposure: Exposure, timing: Timing) -> Periods:
    if isinstance(exposure.periods, Parts):
        return EqualParts(exposure.period_labels)
    if isinstance(exposure.periods, dict):
        dates = {name: (as_number(start), as_number(end)) for name, (start, end) in exposure.periods.items()}
        opening = min(timing.opening) % YEAR
        names = sorted(dates, key=lambda name: (dates[name][1] - opening) % YEAR)
        return Phases(tuple(names), tuple(dates[name] for name in names))
    return Months(tuple(f"{month:02}" for month in timing.months()))


@dataclass(frozen=True)
class SeasonPlan:
    """When each region's crop grows, and how that time is divided."""

    timing: Timing
    periods: Periods

    def days(self, weather: Callable[[], Days], regions: Indices, window: Window) -> "SeasonDays":
        """`weather` gives the regions' days after the spin-up, should the start depend on them."""
        spans = self.timing.spans(weather, regions, window)
        return SeasonDays(*spans, *self.periods.bounds(spans.first, spans.stop, window))


@dataclass(frozen=True)
class SeasonDays:
    """Where some regions' seasons lie, counted from the end of a window's spin-up. The last axis is the region."""

    first: Indices
    stop: Indices
    forced: NDArray[np.bool_]
    """These three are as in `Spans`."""
    begin: Indices
    end: Indices
    """(period, region) the first day of each period, and the one after its last."""


@dataclass(frozen=True)
class PeriodSums(SeasonDays):
    """Some regions' year."""

    totals: Reals
    """(row, period, region), summed over the days with data; a group's first row counts those days."""
    tallies: Reals
    """(tally, period, region), summed over all the period's days."""
    first_swap: Indices

    @classmethod
    def empty(cls, days: SeasonDays, measures: Measures) -> Self:
        totals, tallies = (np.zeros((rows, *days.begin.shape), np.float32) for rows in (measures.size, len(TALLIES)))
        return cls(**vars(days), totals=totals, tallies=tallies, first_swap=np.zeros(len(days.first), np.int64))

    @classmethod
    def of(cls, sums: Reals, regions: Indices, window: Window, season: SeasonPlan, measures: Measures) -> Self:
        """From a window's (row, day, region) weighted sums, which may hold no days."""
        periods = cls.empty(season.days(partial(_daily_means, sums, measures), regions, window), measures)
        periods.add(sums, 0, measures)
        return periods

    def add(self, sums: Reals, first: int, measures: Measures) -> None:
        """(row, day, region) weighted sums, from the day `first` on."""
        swapped_before = self.tallies[SWAPPED_DAYS].any(axis=0)
        groups = np.array([*(rows.start for rows in measures.groups.values()), measures.size])
        scratch, bounds = np.empty((2, len(self.first)), np.float32), (self.begin - first, self.end - first)
        _add_days(sums, groups, *measures.covered_by, *bounds, self.totals, self.tallies, scratch)
        if len(swapping := np.flatnonzero(self.tallies[SWAPPED_DAYS].any(axis=0) & ~swapped_before)):
            self.first_swap[swapping] = first + (sums[SWAPPED][:, swapping] > 0).argmax(axis=0)

    def take_in(self, other: "PeriodSums", regions: Indices, own: Indices | slice = slice(None)) -> None:
        for field in fields(self):
            getattr(self, field.name)[..., regions] = getattr(other, field.name)[..., own]


def _daily_means(sums: Reals, measures: Measures) -> Days:
    """The regions' rain, and their mean temperature as both tmin and tmax; NaN without data."""
    with np.errstate(invalid="ignore"):
        temperature, rain = (sums[measures.columns[it]] / sums[measures.groups[it].start] for it in (HEAT, RAIN))
    return dict.fromkeys(TEMPERATURES, temperature) | {RAIN: rain}


@vectorised
def _add_days(
    sums: Reals,
    groups: Indices,
    heat: int,
    rain: int,
    begin: Indices,
    end: Indices,
    totals: Reals,
    tallies: Reals,
    scratch: Reals,
) -> None:
    inside, per_weight, regions = scratch[0], scratch[1], begin.shape[1]
    for period in range(len(begin)):
        earliest, latest = sums.shape[1], 0
        for region in range(regions):
            if begin[period, region] < end[period, region]:
                earliest, latest = min(earliest, int(begin[period, region])), max(latest, int(end[period, region]))
        for day in range(max(earliest, 0), min(latest, sums.shape[1])):
            today = np.int32(day)
            for region in range(regions):
                inside[region] = ONE if (begin[period, region] <= today) & (today < end[period, region]) else ZERO
            for region in range(regions):
                covered = smaller(sums[heat, day, region], sums[rain, day, region])
                tallies[COVERAGE, period, region] += inside[region] * covered
                tallies[COMPLETE, period, region] += inside[region] if covered > ZERO else ZERO
                tallies[SWAPPED_DAYS, period, region] += inside[region] if sums[SWAPPED, day, region] > ZERO else ZERO
            for group in range(len(groups) - 1):
                weight, counted = sums[groups[group], day], totals[groups[group], period]
                for region in range(regions):
                    counts = inside[region] if weight[region] > ZERO else ZERO
                    counted[region] += counts
                    per_weight[region] = counts / larger(weight[region], TINY)
                for row in range(groups[group] + 1, groups[group + 1]):
                    values, total = sums[row, day], totals[row, period]
                    for region in range(regions):
                        total[region] += values[region] * per_weight[region]
