"""Seasons that start when the weather allows: with the warmth of spring, or with the rains."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.exposure.kernels import Days, Indices, Reals
from cropyield_cli.exposure.lanes import prefetch, vectorised
from cropyield_cli.exposure.seasons import (
    MOST_LACKING,
    NO_START,
    YEAR,
    Spans,
    Timing,
    Window,
    month_number,
    of_regions,
)
from cropyield_cli.study.exposure import FALSE_START_DAYS, RAIN_SEARCH_DAYS
from cropyield_cli.variables import RAIN, TEMPERATURES

WET_DAY = 1.0
"""mm. A day with less belongs to a dry spell."""
TIE = 1e-4
"""mm. Readings in tenths often tie with a threshold, and rounding must not decide then."""


@dataclass(frozen=True)
class Onset(Timing):
    """A season of so many days, which starts when the weather allows."""

    days: int
    trailing: int
    """The days that are judged together."""

    def _starting(self, first: Indices, forced: NDArray[np.bool_] | None = None) -> Spans:
        stop = np.where(first == NO_START, NO_START, first + self.days)
        return Spans(first, stop, np.zeros(len(first), bool) if forced is None else forced)

    def _months(self) -> tuple[Indices, Indices, int]:
        return month_number(self._opening), np.full(len(self.opening), 12), _most_months(self.days)


def _most_months(days: int) -> int:
    """How many months so many days can touch, in any calendar."""
    return (days + 28) // 30 + 1


@dataclass(frozen=True)
class TemperatureOnset(Onset):
    """The first day within a year of the opening on which the trailing mean temperature reaches a threshold."""

    threshold: float
    follows_weather = True

    def _closes(self, window: Window) -> Indices:
        return window.place((window.year + 1) * YEAR + self._opening)

    def _stop(self, window: Window, overrun: bool) -> Indices:
        return self._closes(window).max() + overrun * (self.days - 1)

    def spans(self, weather: Callable[[], Days], regions: Indices, window: Window) -> Spans:
        opens, closes = self.opens(regions, window), of_regions(self._closes(window), regions)
        tmin, tmax = map(weather().__getitem__, TEMPERATURES)
        first = np.full(len(regions), NO_START)
        _find_warmth(tmin, tmax, self.threshold, self.trailing, opens, closes, first, np.zeros(1, _SEARCH))
        return self._starting(first)


@dataclass(frozen=True)
class RainOnset(Onset):
    """The first wet day of the first days that bring enough rain, and that no dry spell follows (Sivakumar 1988).

    A year in which the rains fail starts on its best attempt, since leaving it out would leave out the droughts.
    """

    amount: float
    """mm"""
    dry_spell: int
    follows_weather = True

    def _stop(self, window: Window, overrun: bool) -> Indices:
        closes = window.place(window.year * YEAR + self._opening).max() + RAIN_SEARCH_DAYS
        return closes + self.trailing + max(FALSE_START_DAYS, overrun * self.days)

    def spans(self, weather: Callable[[], Days], regions: Indices, window: Window) -> Spans:
        first, forced = self.opens(regions, window), np.zeros(len(regions), bool)
        _find_rains(weather()[RAIN], self.amount, self.trailing, self.dry_spell, first, forced)
        return self._starting(first, forced)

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

    def spans(self, weather: Callable[[], Days], regions: Indices, window: Window) -> Spans:
        return self._starting(self._all_starts(window)[regions])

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
def _find_rains(
    rain: Reals, amount: float, trailing: int, dry_spell: int, first: Indices, forced: NDArray[np.bool_]
) -> None:
    """Turns `first` from each search's opening into its onset. A day without data brings no rain, and is not dry.

    Attempts rank by their rain, up to the `amount`, and then by the shortness of the dry spell that follows.
    """
    for region in range(len(first)):
        opens, first[region] = first[region], NO_START
        best, most_rain, least_dry, stop = NO_START, 0.0, len(rain), opens
        for begin in range(opens, min(opens + RAIN_SEARCH_DAYS, len(rain) - trailing - FALSE_START_DAYS + 1)):
            total, wet, stop = 0.0, NO_START, begin + trailing + FALSE_START_DAYS
            for day in range(begin + trailing - 1, begin - 1, -1):
                fallen = 0.0 if np.isnan(rain[day, region]) else rain[day, region]
                total, wet = total + fallen, day if fallen >= WET_DAY - TIE else wet
            if total < amount - TIE:
                if wet != NO_START and total > most_rain + TIE:
                    best, most_rain = wet, total
                continue
            wet = begin if wet == NO_START else wet
            dry, longest = 0, 0
            for day in range(wet + 1, stop):
                if not np.isnan(rain[day, region]):
                    dry = dry + 1 if rain[day, region] < WET_DAY - TIE else 0
                    longest = max(longest, dry)
            if longest < least_dry:
                best, most_rain, least_dry = wet, amount, longest
            if least_dry < dry_spell:
                break
        lacking = 0
        for day in range(opens, stop):
            lacking += np.isnan(rain[day, region])
        if best != NO_START and lacking <= MOST_LACKING:
            first[region], forced[region] = best, least_dry >= dry_spell
