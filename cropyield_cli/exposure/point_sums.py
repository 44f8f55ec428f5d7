"""Places' days to their periods, for regions that are one place each. Sixteen regions are summed side by side.

Weather is (day, region), with NaN for missing, and its first day is `start`, counted as the periods' (period, region)
`begin` and `end` are. Each kernel adds to `totals`, which is (row, period, region), in the rows of `kernels.py`.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.exposure import derived
from cropyield_cli.exposure.formulas import (
    CAPACITY,
    HALF,
    ONE,
    ZERO,
    Real,
    bucket,
    degree_days,
    evaporation,
    ordered,
    per_amplitude,
    share_above,
)
from cropyield_cli.exposure.kernels import Days, Indices, Reals
from cropyield_cli.exposure.lanes import (
    WIDTH,
    Lanes,
    aligned_rows,
    formula,
    least,
    load,
    most,
    prefetch,
    same,
    store,
    vectorised,
    where,
)
from cropyield_cli.exposure.measures import WATER, Measures
from cropyield_cli.exposure.seasons import Window
from cropyield_cli.variables import RAIN, TMAX, TMIN

SCRATCH_ROWS = 6


def new_ground(lat: Reals, soil_starts: Indices) -> Reals:
    """(row, place) the sine and cosine of latitude, the water in the soil, and the day from which that is followed.

    `lat` is in degrees, and days are counted from the end of the spin-up.
    """
    lat = np.radians(lat)
    return np.array([np.sin(lat), np.cos(lat), np.full_like(lat, CAPACITY / 2), soil_starts], np.float32)


@dataclass
class PointSums:
    """Some places' year, summed up to a `day` of its window."""

    day: int
    totals: Reals
    """(row, period, region)"""
    complete: Reals
    """(period, region) the days that had both temperatures and rain."""
    ground: Reals

    @classmethod
    def empty(cls, measures: Measures, periods: int, lat: Reals, soil_starts: Indices) -> Self:
        totals = np.zeros((measures.size + 1, periods, len(lat)), np.float32)
        return cls(0, totals[:-1], totals[-1], new_ground(lat, soil_starts))

    def copy(self) -> Self:
        return type(self)(self.day, self.totals.copy(), self.complete.copy(), self.ground.copy())

    def add(self, weather: Days, measures: Measures, window: Window, *bounds: NDArray[Any]) -> None:
        """The next days. `bounds` are the periods' `begin` and `end`."""
        tmin, tmax, (begin, end) = weather[TMIN], weather[TMAX], bounds
        rain = weather[RAIN] if RAIN in weather else np.full_like(tmin, np.nan)
        when, scratch = (self.day - window.lead, begin, end), aligned_rows(len(tmin), SCRATCH_ROWS * WIDTH)
        heat_and_rain = self.totals[: measures.groups[RAIN].stop]
        _add_heat_and_rain(tmin, tmax, rain, *when, *measures.heat, heat_and_rain, self.complete, scratch)
        if WATER in measures.groups:
            water, hot = self.totals[measures.groups[WATER]], np.float32(measures.dry_heat_above)
            _add_water(tmin, tmax, rain, *when, window.sun[self.day :], self.ground, hot, water, scratch)
        for name in measures.further:
            values = weather[name] if name in weather else getattr(derived, name)(weather)
            _add_plain(values, *when, self.totals[measures.groups[name]])
        self.day += len(tmin)


@formula
def day_of(weather: Reals, day: int, left: int) -> Lanes:
    """Some regions' day. The processor does not foresee so long a stride, so the next regions' is asked for."""
    prefetch(weather[day], 4 * (left + 2 * WIDTH))
    return load(weather[day], left, weather.shape[1])


@formula
def _get(scratch: Reals, day: int, row: int) -> Lanes:
    return load(scratch[day], row * WIDTH, row * WIDTH + WIDTH)


@formula
def _put(scratch: Reals, day: int, row: int, values: Lanes) -> None:
    store(scratch[day], row * WIDTH, row * WIDTH + WIDTH, values)


@formula
def _add(totals: Reals, left: int, values: Lanes) -> None:
    store(totals, left, len(totals), load(totals, left, len(totals)) + values)


@formula
def _period(begin: Indices, end: Indices, left: int, start: int, days: int) -> tuple[Lanes, Lanes, int, int]:
    """Each lane's first day and the one after its last, counted from `start`; then the days that any lane needs."""
    first, stop = load(begin, left, len(begin)) - Real(start), load(end, left, len(end)) - Real(start)
    earliest, latest = least(where(first < stop, first, Real(days))), most(where(first < stop, stop, ZERO))
    return first, stop, max(int(earliest), 0), min(int(latest), days)


@formula
def _inside(first: Lanes, stop: Lanes, day: int) -> Lanes:
    return where((first < Real(day + 1)) & (stop > Real(day)), ONE, ZERO)


@vectorised
def _add_heat_and_rain(
    tmin: Reals,
    tmax: Reals,
    rain: Reals,
    start: int,
    begin: Indices,
    end: Indices,
    thresholds: Reals,
    sides: Reals,
    lowest_edge: int,
    totals: Reals,
    complete: Reals,
    scratch: Reals,
) -> None:
    """Rows: days, swapped days, mean temperature, each threshold, any bins; then days with rain's data, and rain.

    `complete` counts the days that had both temperatures and rain.
    """
    regions, bins = tmin.shape[1], totals[3 + len(thresholds) : -2]
    for left in range(0, regions, WIDTH):
        for period in range(len(begin)):
            first, stop, earliest, latest = _period(begin[period], end[period], left, start, len(tmin))
            if earliest >= latest:
                continue
            present = swapped = warmth = wet = fallen = both = same(0)
            for day in range(earliest, latest):
                inside, amount = _inside(first, stop, day), day_of(rain, day, left)
                night, noon = day_of(tmin, day, left), day_of(tmax, day, left)
                low, high, own = ordered(night, noon, inside)
                present += own
                swapped += where(night > noon, own, ZERO)
                warmth += own * (low + high)
                wet += where(amount == amount, inside, ZERO)
                fallen += where(amount == amount, inside * amount, ZERO)
                both += where(amount == amount, own, ZERO)
                for row, values in enumerate((low, high, per_amplitude(low, high), own)):
                    _put(scratch, day - earliest, row, values)
            for row, values in ((0, present), (1, swapped), (2, HALF * warmth), (-2, wet), (-1, fallen)):
                _add(totals[row, period], left, values)
            _add(complete[period], left, both)
            for row in range(len(thresholds)):
                excess = same(0)
                for day in range(latest - earliest):
                    low, high, inverse = _get(scratch, day, 0), _get(scratch, day, 1), _get(scratch, day, 2)
                    excess += _get(scratch, day, 3) * degree_days(low, high, inverse, thresholds[row], sides[row])
                _add(totals[3 + row, period], left, excess)
            for row in range(len(bins)):
                above = same(0)
                for day in range(latest - earliest if row < len(bins) - 1 and most(present) > 0 else 0):
                    low, high, inverse = _get(scratch, day, 0), _get(scratch, day, 1), _get(scratch, day, 2)
                    above += _get(scratch, day, 3) * share_above(low, high, inverse, Real(lowest_edge + row))
                _add(bins[row, period], left, present - above)
                present = above


@vectorised
def _add_plain(weather: Reals, start: int, begin: Indices, end: Indices, totals: Reals) -> None:
    for left in range(0, weather.shape[1], WIDTH):
        for period in range(len(begin)):
            first, stop, earliest, latest = _period(begin[period], end[period], left, start, len(weather))
            present = amount = same(0)
            for day in range(earliest, latest):
                inside, value = _inside(first, stop, day), day_of(weather, day, left)
                present += where(value == value, inside, ZERO)
                amount += where(value == value, inside * value, ZERO)
            _add(totals[0, period], left, present)
            _add(totals[1, period], left, amount)


@vectorised
def _add_water(
    tmin: Reals,
    tmax: Reals,
    rain: Reals,
    start: int,
    begin: Indices,
    end: Indices,
    sun: Reals,
    ground: Reals,
    hot: Real,
    totals: Reals,
    scratch: Reals,
) -> None:
    """`ground` holds the sine and cosine of latitude, the soil's water, which is carried on, and its first day."""
    regions = tmin.shape[1]
    for left in range(0, regions, WIDTH):
        sine, cosine = load(ground[0], left, regions), load(ground[1], left, regions)
        soil, opens = load(ground[2], left, regions), load(ground[3], left, regions)
        for day in range(len(tmin)):
            fallen = day_of(rain, day, left)
            own = where((fallen == fallen) & (opens < Real(start + day + 1)), ONE, ZERO)
            low, high, own = ordered(day_of(tmin, day, left), day_of(tmax, day, left), own)
            demand = evaporation(low, high, sine * sun[day, 0], cosine * sun[day, 1])
            after, unmet, spilt = bucket(soil, fallen, demand)
            soil = where(own > ZERO, after, soil)
            if start + day >= 0:
                share = soil * (ONE / CAPACITY)
                dry_heat = (ONE - share) * degree_days(low, high, per_amplitude(low, high), hot, ONE)
                for row, values in enumerate((own, share, unmet, spilt, dry_heat, demand)):
                    _put(scratch, day, row, values)
        store(ground[2], left, regions, soil)
        for period in range(len(begin)):
            first, stop, earliest, latest = _period(begin[period], end[period], left, start, len(tmin))
            present = water = deficit = surplus = dry_heat = demand = same(0)
            for day in range(earliest, latest):
                own = _inside(first, stop, day) * _get(scratch, day, 0)
                present += own
                water += own * _get(scratch, day, 1)
                deficit += own * _get(scratch, day, 2)
                surplus += own * _get(scratch, day, 3)
                dry_heat += own * _get(scratch, day, 4)
                demand += own * _get(scratch, day, 5)
            for row, values in enumerate((present, water, deficit, surplus, dry_heat, demand)):
                _add(totals[row, period], left, values)
