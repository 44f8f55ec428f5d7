"""The days that a harvest year needs, and each region's season among them. Dates are YYYYMMDD numbers."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.datasets.grids.calendars import days_of
from cropyield_cli.exposure.formulas import vectorised
from cropyield_cli.exposure.kernels import Indices, Reals
from cropyield_cli.exposure.measures import MEAN, WEIGHT
from cropyield_cli.study.exposure import SPIN_UP_DAYS, Season

MOST_LACKING = 3
"""Days that a month, or the window of an onset, may lack."""
NO_START = -1
SOLAR_MM = 0.408 * 24 * 60 * 0.0820
"""The solar constant, as the water that it would evaporate in a day (FAO paper 56)."""


@dataclass(frozen=True)
class Window:
    """Consecutive days. The first `lead` only spin up the soil, and seasons count their days from the next."""

    dates: Indices
    day_of_year: Indices
    lead: int
    read: Indices
    """The date whose weather stands for each day."""

    @property
    def days(self) -> int:
        return len(self.dates) - self.lead

    @cached_property
    def month(self) -> Indices:
        """From 0."""
        return self.dates // 100 % 100 - 1

    @cached_property
    def days_before(self) -> Indices:
        """(day + 1, month): how many of the days before each lie in each month."""
        counts = np.zeros((self.days + 1, 12), np.int64)
        counts[np.arange(self.days) + 1, self.month[self.lead :]] = 1
        return counts.cumsum(axis=0)

    @cached_property
    def sun(self) -> Reals:
        """(day, 2): the sine and cosine of the sun's declination, times its strength."""
        angle = 2 * np.pi * self.day_of_year / 365
        declination, strength = 0.409 * np.sin(angle - 1.39), SOLAR_MM * (1 + 0.033 * np.cos(angle))
        return np.column_stack([strength * np.sin(declination), strength * np.cos(declination)]).astype(np.float32)

    def completed(self, after: int, years_back: int) -> "Window":
        """With the weather of an earlier year on the days after a date. 28 February stands for the 29th."""
        earlier = self.dates - 10_000 * years_back - (self.dates % 10_000 == 229)
        return replace(self, read=np.where(self.dates > after, earlier, self.dates))


@cache
def _years_around(year: int, calendar: str) -> tuple[Indices, Indices]:
    years = [days_of([it], calendar) for it in range(year - 1, year + 3)]
    return np.concatenate(years), np.concatenate([np.arange(1, len(days) + 1) for days in years])


def _window(year: int, calendar: str, first: int, stop: int, spin_up: bool) -> Window:
    """`first` and `stop` are places in `_years_around`."""
    dates, day_of_year = _years_around(year, calendar)
    lead = SPIN_UP_DAYS if spin_up else 0
    days = slice(first - lead, stop)
    return Window(dates[days], day_of_year[days], lead, dates[days])


@dataclass(frozen=True)
class Fixed:
    """The same dates, as MMDD, in every region. The harvest year is that of the end."""

    start: int
    end: int

    def months(self) -> list[int]:
        first, last = self.start // 100, self.end // 100 + 12 * (self.end < self.start)
        return [(month - 1) % 12 + 1 for month in range(first, last + 1)][:12]

    def window(self, year: int, calendar: str, spin_up: bool, overrun: bool) -> Window:
        sown = year - (self.end < self.start)
        ends = [sown * 10_000 + self.start, year * 10_000 + self.end + 1]
        first, stop = np.searchsorted(_years_around(sown, calendar)[0], ends)
        return _window(sown, calendar, first, max(stop, first + 1), spin_up)

    def bounds(self, sums: Reals, regions: Indices, window: Window) -> tuple[Indices, Indices]:
        return np.zeros(len(regions), np.int64), np.full(len(regions), window.days)


@dataclass(frozen=True)
class Onset:
    """From the first day of the year on which the trailing mean temperature reaches a threshold."""

    threshold: float
    trailing: int
    days: int

    def months(self) -> list[int]:
        return list(range(1, 13))

    def window(self, year: int, calendar: str, spin_up: bool, overrun: bool) -> Window:
        """The calendar year; with `overrun`, also the days that a late season needs of the next."""
        first, stop = np.searchsorted(_years_around(year, calendar)[0], [year * 10_000, (year + 1) * 10_000])
        return _window(year, calendar, first, stop + overrun * (self.days - 1), spin_up)

    def bounds(self, sums: Reals, regions: Indices, window: Window) -> tuple[Indices, Indices]:
        in_year = int(np.count_nonzero(window.dates // 10_000 == window.dates[window.lead] // 10_000))
        first = np.empty(len(regions), np.int64)
        _find_onset(sums[MEAN, :in_year], sums[WEIGHT, :in_year], self.threshold, self.trailing, first)
        return first, np.where(first == NO_START, NO_START, first + self.days)


@dataclass(frozen=True)
class Held:
    """An onset season that starts on a given day of the year in each region; 0 for none."""

    start_day: tuple[int, ...]
    days: int

    def months(self) -> list[int]:
        return list(range(1, 13))

    @cached_property
    def _starts(self) -> NDArray[np.int64]:
        return np.array(self.start_day)

    def window(self, year: int, calendar: str, spin_up: bool, overrun: bool) -> Window:
        """From New Year, so that the soil is spun up just as it is for the observed season."""
        first = int(np.searchsorted(_years_around(year, calendar)[0], year * 10_000))
        return _window(year, calendar, first, first + max(self._starts.max() - 1, 0) + self.days, spin_up)

    def bounds(self, sums: Reals, regions: Indices, window: Window) -> tuple[Indices, Indices]:
        first = self._starts[regions] - 1
        return first, np.where(first == NO_START, NO_START, first + self.days)


Timing = Fixed | Onset | Held


def timing_of(season: Season) -> Fixed | Onset:
    if season.onset is not None:
        return Onset(season.onset, season.window, season.days)
    return Fixed(*(int(str(day).replace("-", "")) for day in (season.start, season.end)))


@vectorised
def _find_onset(weighted: Reals, weight: Reals, threshold: float, trailing: int, first: Indices) -> None:
    """A start counts only if the day before could be judged, and fell short: otherwise it may lie in the gap."""
    for region in range(len(first)):
        first[region] = NO_START
        total, present, judged = 0.0, 0, True
        for day in range(len(weight)):
            if weight[day, region] > 0:
                total += weighted[day, region] / weight[day, region]
                present += 1
            if day >= trailing and weight[day - trailing, region] > 0:
                total -= weighted[day - trailing, region] / weight[day - trailing, region]
                present -= 1
            if day < trailing - 1:
                continue
            enough = present >= max(trailing - MOST_LACKING, 1)
            # Readings in tenths of a degree often tie with the threshold, and rounding must not decide then.
            if enough and total >= (threshold - 1e-5) * present:
                first[region] = day if judged else NO_START
                break
            judged = enough
