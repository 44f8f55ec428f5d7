"""The days that a harvest year needs, and each region's season among them. Dates are YYYYMMDD numbers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.datasets.grids.calendars import days_of
from cropyield_cli.exposure.kernels import Days, Indices, Reals
from cropyield_cli.exposure.lanes import prefetch, vectorised
from cropyield_cli.study.exposure import FALSE_START_DAYS, RAIN_SEARCH_DAYS, SPIN_UP_DAYS, start_year
from cropyield_cli.variables import RAIN, TEMPERATURES

YEAR = 10_000
MOST_LACKING = 3
"""Days that a period, or the search for an onset, may lack."""
NO_START = -1
WET_DAY = 1.0
"""mm. A day with less belongs to a dry spell."""
SOLAR_MM = 0.408 * 24 * 60 * 0.0820
"""The solar constant, as the water that it would evaporate in a day (FAO paper 56, equations 20 and 21)."""
Bounds = tuple[Indices, Indices]
"""The first day, and the one after the last, counted from the end of a window's spin-up."""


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

    @property
    def follows_weather(self) -> bool:
        return isinstance(self, TemperatureOnset | RainOnset)

    def opens(self, regions: Indices, window: Window) -> Indices:
        """Where each region's opening lies. Its soil is spun up before that, whatever the other regions' dates."""
        return _of_regions(window.place(window.year * YEAR + self._opening), regions)

    def months(self) -> list[int]:
        """The calendar months that a season can touch, in its order, with 13 if one can come round again."""
        first, reach, longest = self._months()
        touched = sorted(
            {it for begin, count in set(zip(first, reach, strict=True)) for it in range(begin, begin + count)}
        )
        return [*dict.fromkeys(month % 12 + 1 for month in touched), *[13] * bool(longest > 12)]

    @abstractmethod
    def bounds(self, weather: Callable[[], Days], regions: Indices, window: Window) -> Bounds:
        """Each region's season, from its days after the spin-up if need be; NO_START twice where it has none."""

    @abstractmethod
    def _stop(self, window: Window, overrun: bool) -> Indices | int:
        """The day after the window's last."""

    @abstractmethod
    def _months(self) -> tuple[Indices, Indices, int]:
        """For each opening, its month and how many months seasons reach from it; and the most that one touches."""


def _of_regions(values: Indices, regions: Indices) -> Indices:
    return values[regions] if len(values) > 1 else np.repeat(values, len(regions))


def _month_number(dates: Indices) -> Indices:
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

    def bounds(self, weather: Callable[[], Days], regions: Indices, window: Window) -> Bounds:
        first = self.opens(regions, window)
        return first, np.maximum(_of_regions(self._stops(window), regions), first + 1)

    def _stops(self, window: Window) -> Indices:
        return window.place(window.year * YEAR + self._end + 1)

    @cached_property
    def _end(self) -> Indices:
        return np.array(self.end)

    def _stop(self, window: Window, overrun: bool) -> Indices:
        return self._stops(window).max()

    def _months(self) -> tuple[Indices, Indices, int]:
        first = _month_number(self._opening)
        reach = _month_number(self._end) - first + 1
        return first, reach, reach.max()


@dataclass(frozen=True)
class Onset(Timing):
    """A season of so many days, which starts when the weather allows."""

    days: int
    trailing: int
    """The days that are judged together."""

    def bounds(self, weather: Callable[[], Days], regions: Indices, window: Window) -> Bounds:
        first = self._starts(weather, regions, window)
        return first, np.where(first == NO_START, NO_START, first + self.days)

    @abstractmethod
    def _starts(self, weather: Callable[[], Days], regions: Indices, window: Window) -> Indices: ...

    def _months(self) -> tuple[Indices, Indices, int]:
        return _month_number(self._opening), np.full(len(self.opening), 12), _most_months(self.days)


def _most_months(days: int) -> int:
    """How many months so many days can touch, in any calendar."""
    return (days + 28) // 30 + 1


@dataclass(frozen=True)
class TemperatureOnset(Onset):
    """The first day within a year of the opening on which the trailing mean temperature reaches a threshold."""

    threshold: float

    def _closes(self, window: Window) -> Indices:
        return window.place((window.year + 1) * YEAR + self._opening)

    def _stop(self, window: Window, overrun: bool) -> Indices:
        return self._closes(window).max() + overrun * (self.days - 1)

    def _starts(self, weather: Callable[[], Days], regions: Indices, window: Window) -> Indices:
        opens, closes = self.opens(regions, window), _of_regions(self._closes(window), regions)
        tmin, tmax = map(weather().__getitem__, TEMPERATURES)
        first = np.full(len(regions), NO_START)
        _find_warmth(tmin, tmax, self.threshold, self.trailing, opens, closes, first, np.zeros(1, _SEARCH))
        return first


@dataclass(frozen=True)
class RainOnset(Onset):
    """The first wet day of the first days that bring enough rain, and that no dry spell follows (Sivakumar 1988)."""

    amount: float
    """mm"""
    dry_spell: int

    def _stop(self, window: Window, overrun: bool) -> Indices:
        closes = window.place(window.year * YEAR + self._opening).max() + RAIN_SEARCH_DAYS
        return closes + self.trailing + max(FALSE_START_DAYS, overrun * self.days)

    def _starts(self, weather: Callable[[], Days], regions: Indices, window: Window) -> Indices:
        first = self.opens(regions, window)
        _find_rains(weather()[RAIN], self.amount, self.trailing, self.dry_spell, first)
        return first

    def _months(self) -> tuple[Indices, Indices, int]:
        first, reach, longest = super()._months()
        return first, np.minimum(reach, _most_months(RAIN_SEARCH_DAYS + self.trailing + self.days)), longest


@dataclass(frozen=True)
class HeldOnset(Onset):
    """An onset season that starts on the same day every year."""

    start_day: tuple[int | None, ...]
    """By region, counted from 1 January of the harvest year, which is day 0."""
    onset: Onset
    """The rule that it stands for, whose months it keeps."""

    @cached_property
    def _start_day(self) -> NDArray[np.float64]:
        return np.array(self.start_day, float)

    def _all_starts(self, window: Window) -> Indices:
        starts = np.maximum(self._start_day + window.place(window.year * YEAR), 0)
        return np.nan_to_num(starts, nan=NO_START).astype(np.int64)

    def _stop(self, window: Window, overrun: bool) -> Indices:
        return self._all_starts(window).max() + self.days

    def _starts(self, weather: Callable[[], Days], regions: Indices, window: Window) -> Indices:
        return self._all_starts(window)[regions]

    def months(self) -> list[int]:
        return self.onset.months()


_TOGETHER = 64
_SEARCH = np.dtype(
    [(name, np.float64, _TOGETHER) for name in ("opens", "closes", "total", "present", "judged", "first")]
)
"""The state of the search in some regions. Fields of one record never overlap, which lets the loop vectorise."""


@vectorised
def _find_warmth(
    tmin: Reals,
    tmax: Reals,
    threshold: float,
    trailing: int,
    opens: Indices,
    closes: Indices,
    first: Indices,
    state: Any,
) -> None:
    """Sets `first` to each region's onset, if it has one. The day before must be known to have fallen short."""
    search, needed = state[0], max(trailing - MOST_LACKING, 1)
    for left in range(0, len(first), _TOGETHER):
        count = min(_TOGETHER, len(first) - left)
        for at in range(count):
            search.opens[at], search.closes[at] = opens[left + at], closes[left + at]
            search.total[at], search.present[at], search.judged[at], search.first[at] = 0, 0, 1, NO_START
        for day in range(len(tmin)):
            leaving, searching = max(day - trailing, 0), 0
            ahead = (day + 8) * tmin.strides[0] + 4 * left  # the processor does not foresee so long a stride
            for byte in range(ahead, ahead + 4 * _TOGETHER + 1, 64):
                prefetch(tmin, byte)
                prefetch(tmax, byte)
            low, high, old_low, old_high = (
                tmin[day, left:],
                tmax[day, left:],
                tmin[leaving, left:],
                tmax[leaving, left:],
            )
            for at in range(count):
                since, new, old = day - search.opens[at], (low[at] + high[at]) / 2, (old_low[at] + old_high[at]) / 2
                enters, leaves = (since >= 0) & (new == new), (since >= trailing) & (old == old)
                total = search.total[at] + (new if enters else 0.0) - (old if leaves else 0.0)
                present = search.present[at] + (1.0 if enters else 0.0) - (1.0 if leaves else 0.0)
                tested = (since >= trailing - 1) & (day < search.closes[at])
                # Readings in tenths of a degree often tie with the threshold, and rounding must not decide then.
                warm = tested & (present >= needed) & (total >= (threshold - 1e-5) * present)
                judged, found, closing = search.judged[at], search.first[at], 0.0 if warm else search.closes[at]
                search.first[at] = day if warm & (judged > 0) else found
                search.judged[at] = (1.0 if present >= needed else 0.0) if tested else judged
                search.total[at], search.present[at], search.closes[at] = total, present, closing
                searching += day < closing
            if not searching:
                break
        for at in range(count):
            first[left + at] = search.first[at]


@vectorised
def _find_rains(rain: Reals, amount: float, trailing: int, dry_spell: int, first: Indices) -> None:
    """Turns `first` from each search's opening into its onset. A day without data brings no rain, and is not dry."""
    for region in range(len(first)):
        opens, first[region] = first[region], NO_START
        for begin in range(opens, min(opens + RAIN_SEARCH_DAYS, len(rain) - trailing - FALSE_START_DAYS + 1)):
            total, wet, stop = 0.0, begin, begin + trailing + FALSE_START_DAYS
            for day in range(begin + trailing - 1, begin - 1, -1):
                fallen = 0.0 if np.isnan(rain[day, region]) else rain[day, region]
                total, wet = total + fallen, day if fallen >= WET_DAY - 1e-4 else wet
            if total < amount - 1e-4:
                continue
            dry, longest, lacking = 0, 0, 0
            for day in range(opens, stop):
                if np.isnan(rain[day, region]):
                    lacking += 1
                elif day > wet:
                    dry = dry + 1 if rain[day, region] < WET_DAY - 1e-4 else 0
                    longest = max(longest, dry)
            if longest < dry_spell:
                first[region] = wet if lacking <= MOST_LACKING else NO_START
                break
