"""The days that a harvest year needs, and each region's season among them. Dates are YYYYMMDD numbers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.datasets.grids.calendars import days_of
from cropyield_cli.exposure.kernels import Days, Indices, Reals
from cropyield_cli.study.exposure import SPIN_UP_DAYS, start_year

YEAR = 10_000
MOST_LACKING = 3
"""Days that a period, or the search for an onset, may lack."""
NO_START = -1
SOLAR_MM = 0.408 * 24 * 60 * 0.0820
"""The solar constant, as the water that it would evaporate in a day (FAO paper 56, equations 20 and 21)."""
Bounds = tuple[NDArray[Any], NDArray[Any]]
"""The first day, and the one after the last, counted from the end of a window's spin-up."""


class Spans(NamedTuple):
    """Some regions' seasons, as `Bounds` counts days. Both are NO_START for a season that is missing."""

    first: Indices
    stop: Indices
    forced: NDArray[np.bool_]
    """No day met the rule for an onset, so the season starts on the one that came closest."""


def _sun(day_of_year: Indices) -> Reals:
    angle = 2 * np.pi * day_of_year / 365
    declination, strength = 0.409 * np.sin(angle - 1.39), SOLAR_MM * (1 + 0.033 * np.cos(angle))
    return np.column_stack([strength * np.sin(declination), strength * np.cos(declination)]).astype(np.float32)


SUN = _sun(np.arange(367))
"""By day of the year, the sine and cosine of the sun's declination, times its strength (FAO 56, equations 23, 24)."""


def as_number(month_and_day: str) -> int:
    """MMDD, from `04-01`."""
    return int(month_and_day.replace("-", ""))


@cache
def _days_around(year: int, calendar: str) -> tuple[Indices, Indices]:
    """The dates from two years before to two years after, and each one's day of the year."""
    years = [days_of([it], calendar) for it in range(year - 2, year + 3)]
    return np.concatenate(years), np.concatenate([np.arange(1, len(days) + 1) for days in years])


@cache
def _new_year(year: int, calendar: str) -> int:
    """The place of 1 January among the days around a year."""
    return int(np.searchsorted(_days_around(year, calendar)[0], year * YEAR))


@dataclass(frozen=True)
class Window:
    """The consecutive days that are read for one harvest year. The first `lead` only spin up the soil."""

    year: int
    calendar: str
    start: int
    """The place of the first day after the spin-up, among the days around the year."""
    days: int
    lead: int = 0
    shift: int = 0
    """The crop meets each day's weather this many days later, and its periods move with it."""
    seen_until: int = 0
    years_back: int = 0
    """If not 0, the weather of so many years before stands for the days after `seen_until`, and for any gaps."""

    def place(self, dates: Indices | int) -> Indices:
        """Where dates of the crop's calendar lie, counted from the end of the spin-up."""
        return np.searchsorted(_days_around(self.year, self.calendar)[0], dates) - self.start

    def days_until(self, last: int) -> int:
        """How many days after the spin-up have weather, where the data end on this date."""
        return self.days if self.years_back else int(np.searchsorted(self.dates[self.lead :], last, "right"))

    @property
    def offset(self) -> int:
        """The first day after the spin-up, counted from 1 January of the harvest year."""
        return self.shift + self.start - _new_year(self.year, self.calendar)

    @cached_property
    def crop_dates(self) -> Indices:
        """The dates after the spin-up, and one more, before any shift."""
        return _days_around(self.year, self.calendar)[0][self.start : self.start + self.days + 1]

    @property
    def dates(self) -> Indices:
        return _days_around(self.year, self.calendar)[0][self._span]

    @property
    def day_of_year(self) -> Indices:
        return _days_around(self.year, self.calendar)[1][self._span]

    @cached_property
    def spare(self) -> Indices:
        """The same dates `years_back`. 28 February stands for the 29th."""
        return self.dates - YEAR * self.years_back - (self.dates % YEAR == 229)

    @cached_property
    def read(self) -> Indices:
        """The date whose weather stands for each day."""
        return np.where(self.dates > self.seen_until, self.spare, self.dates) if self.years_back else self.dates

    @cached_property
    def touched(self) -> Indices:
        """Every date that may be read."""
        return np.concatenate([self.read, self.spare]) if self.years_back else self.read

    @property
    def sun(self) -> Reals:
        """(day, 2), as in `SUN`."""
        return SUN.take(self.day_of_year, axis=0)

    @property
    def _span(self) -> slice:
        return slice(self.start + self.shift - self.lead, self.start + self.shift + self.days)


@dataclass(frozen=True)
class Timing(ABC):
    """A rule for when each region's season lies."""

    opening: tuple[int, ...]
    """By region, or one for all: the first day on which it can start, as MMDD, less 10,000 in the year before."""
    follows_weather: ClassVar[bool] = False

    @cached_property
    def _opening(self) -> Indices:
        return np.array(self.opening)

    def window(self, year: int, calendar: str, spin_up: bool = False, overrun: bool = False) -> Window:
        """The days that hold every region's season; with `overrun`, also those that only a late onset needs."""
        if (key := (year, calendar, spin_up, overrun)) not in self._windows:
            start = int(np.searchsorted(_days_around(year, calendar)[0], year * YEAR + self._opening.min()))
            window = Window(year, calendar, start, 0, SPIN_UP_DAYS * spin_up)
            self._windows[key] = replace(window, days=max(int(self._stop(window, overrun)), 1))
        return self._windows[key]

    @cached_property
    def _windows(self) -> dict[tuple[int, str, bool, bool], Window]:
        return {}

    def opens(self, regions: Indices, window: Window) -> Indices:
        """Where each region's opening lies. Its soil is spun up before that, whatever the other regions' dates."""
        return of_regions(window.place(window.year * YEAR + self._opening), regions)

    def months(self) -> list[int]:
        """The calendar months that a season can touch, in its order, with 13 if one can come round again."""
        first, reach, longest = self._months()
        touched = sorted(
            {it for begin, count in set(zip(first, reach, strict=True)) for it in range(begin, begin + count)}
        )
        return [*dict.fromkeys(month % 12 + 1 for month in touched), *[13] * bool(longest > 12)]

    @abstractmethod
    def spans(self, weather: Callable[[], Days], regions: Indices, window: Window) -> Spans:
        """Each region's season, from its days after the spin-up if need be."""

    @abstractmethod
    def _stop(self, window: Window, overrun: bool) -> Indices | int:
        """The day after the window's last."""

    @abstractmethod
    def _months(self) -> tuple[Indices, Indices, int]:
        """For each opening, its month and how many months seasons reach from it; and the most that one touches."""


def of_regions(values: Indices, regions: Indices) -> Indices:
    return values[regions] if len(values) > 1 else np.repeat(values, len(regions))


def month_number(dates: Indices) -> Indices:
    """Months counted from January of year 0."""
    return dates // YEAR * 12 + dates % YEAR // 100 - 1


@dataclass(frozen=True)
class FixedDates(Timing):
    """The same dates every year. The harvest year is that of the end."""

    end: tuple[int, ...]

    @classmethod
    def of(cls, start: Indices, end: Indices) -> "FixedDates":
        """From MMDD numbers."""
        return cls(tuple((start + YEAR * start_year(0, start, end)).tolist()), tuple(end.tolist()))

    @property
    def is_shared(self) -> bool:
        return len(self.end) == 1

    def spans(self, weather: Callable[[], Days], regions: Indices, window: Window) -> Spans:
        first, stop = self.opens(regions, window), of_regions(self._stops(window), regions)
        return Spans(first, np.maximum(stop, first + 1), np.zeros(len(first), bool))

    def _stops(self, window: Window) -> Indices:
        return window.place(window.year * YEAR + self._end + 1)

    @cached_property
    def _end(self) -> Indices:
        return np.array(self.end)

    def _stop(self, window: Window, overrun: bool) -> Indices:
        return self._stops(window).max()

    def _months(self) -> tuple[Indices, Indices, int]:
        first = month_number(self._opening)
        reach = month_number(self._end) - first + 1
        return first, reach, reach.max()
