"""Cells' days to regions' days: each cell is transformed, weighted and added to its region.

An entry is one cell's part in one region. Entries are sorted by region, `slot` is each one's region, and region k has
the entries from `starts[k]` to `starts[k + 1]`. Weather is (day, entry), with NaN for missing. Each kernel adds to
`sums`, which is (row, day, slot) from day `at` on; its row 0 is the weight of the entries that had data.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.exposure import formulas
from cropyield_cli.exposure.formulas import CAPACITY, HALF, ONE, ZERO, larger, smaller, vectorised

Reals = NDArray[np.float32]
Indices = NDArray[np.int64]
BLOCK = 256
"""Entries worked on together: few enough to stay in the first cache, and to span few bins."""


def new_scratch() -> Reals:
    return np.empty((16, BLOCK + 16), np.float32)


@vectorised
def _fold(values: Reals, count: int, starts: Indices, begin: int, sums: Reals) -> None:
    """Adds a block's values to the regions that it touches, whose `starts` and `sums` are given."""
    if len(sums) == count:
        for entry in range(count):
            sums[entry] += values[entry]
        return
    for region in range(len(sums)):
        own = values[max(starts[region] - begin, 0) : min(starts[region + 1] - begin, count)]
        total = ZERO
        for entry in range(len(own)):
            total += own[entry]
        sums[region] += total


@vectorised
def _spread(by_slot: Reals, slot: Indices, by_entry: Reals) -> None:
    for entry in range(len(slot)):
        by_entry[entry] = by_slot[slot[entry]]


@vectorised
def _prepare(tmin: Reals, tmax: Reals, weight: Reals, scratch: Reals) -> tuple[int, int]:
    """Fills rows 2 to 6 from the day, shifted by rows 0 and 1. Returns whole degrees that enclose the temperatures."""
    coldest, hottest = np.int32(999), np.int32(-999)
    for entry in range(len(weight)):
        first, second = tmin[entry], tmax[entry]
        present = first + second == first + second
        night = smaller(first, second) + scratch[0, entry] if present else ZERO
        noon = larger(first, second) + scratch[1, entry] if present else ZERO
        low, high = smaller(night, noon), larger(night, noon)
        scratch[2, entry], scratch[3, entry], scratch[4, entry] = low, high, formulas.per_amplitude(low, high)
        scratch[5, entry] = weight[entry] if present else ZERO
        scratch[6, entry] = weight[entry] if first > second else ZERO
        coldest = min(coldest, np.int32(np.floor(low) if present else np.float32(999)))
        hottest = max(hottest, np.int32(np.floor(high) if present else np.float32(-999)))
    return int(coldest), int(hottest) + 1


@vectorised
def add_heat(
    tmin: Reals,
    tmax: Reals,
    month: Indices,
    change: Reals,
    weight: Reals,
    slot: Indices,
    starts: Indices,
    thresholds: Reals,
    lowest_edge: int,
    sums: Reals,
    at: int,
    scratch: Reals,
) -> None:
    """Rows: weight, swapped weight, mean temperature, degree days for each threshold, then any bins."""
    low, high, inverse, present, values, rest = scratch[2], scratch[3], scratch[4], scratch[5], scratch[6], scratch[7]
    first_bin = 3 + len(thresholds)
    bins = len(sums) - first_bin
    for begin in range(0, len(weight), BLOCK):
        end = min(begin + BLOCK, len(weight))
        count, left, right = end - begin, slot[begin], slot[end - 1] + 1
        own = starts[left:]
        for day in range(len(month)):
            if day == 0 or month[day] != month[day - 1]:
                for side in range(2):
                    _spread(change[side, month[day]], slot[begin:end], scratch[side])
            coldest, hottest = _prepare(tmin[day, begin:end], tmax[day, begin:end], weight[begin:end], scratch)
            _fold(present, count, own, begin, sums[0, at + day, left:right])
            _fold(values, count, own, begin, sums[1, at + day, left:right])
            for entry in range(count):
                values[entry] = present[entry] * HALF * (low[entry] + high[entry])
            _fold(values, count, own, begin, sums[2, at + day, left:right])
            for row in range(len(thresholds)):
                threshold = thresholds[row]
                if threshold >= hottest:
                    break
                for entry in range(count):
                    excess = formulas.degree_days(low[entry], high[entry], inverse[entry], threshold)
                    values[entry] = present[entry] * excess
                _fold(values, count, own, begin, sums[3 + row, at + day, left:right])
            if bins == 0:
                continue
            # Bin k ends at the edge lowest_edge + k. Only those that the block's temperatures reach are visited.
            last = min(max(hottest - lowest_edge, 0), bins - 1)
            for entry in range(count):
                rest[entry] = present[entry]
            for row in range(max(coldest + 1 - lowest_edge, 0), last):
                edge = np.float32(lowest_edge + row)
                for entry in range(count):
                    above = present[entry] * formulas.share_above(low[entry], high[entry], inverse[entry], edge)
                    values[entry], rest[entry] = rest[entry] - above, above
                _fold(values, count, own, begin, sums[first_bin + row, at + day, left:right])
            _fold(rest, count, own, begin, sums[first_bin + last, at + day, left:right])


@vectorised
def add_plain(
    weather: Reals, weight: Reals, slot: Indices, starts: Indices, sums: Reals, at: int, scratch: Reals
) -> None:
    """Rows: weight, and the variable as it is."""
    for begin in range(0, len(weight), BLOCK):
        end = min(begin + BLOCK, len(weight))
        count, left, right = end - begin, slot[begin], slot[end - 1] + 1
        own = weight[begin:end]
        for day in range(len(weather)):
            given = weather[day, begin:end]
            for entry in range(count):
                present = given[entry] == given[entry]
                scratch[0, entry] = own[entry] if present else ZERO
                scratch[1, entry] = own[entry] * given[entry] if present else ZERO
            for row in range(2):
                _fold(scratch[row], count, starts[left:], begin, sums[row, at + day, left:right])


@vectorised
def _run_bucket(rain: Reals, sun: Reals, hot: np.float32, scratch: Reals) -> None:
    """One day: fills rows 5 to 10, from the rows of `_prepare` and from rows 11 to 14."""
    height, swing = sun[0], sun[1]
    for entry in range(len(rain)):
        low, high, inverse = scratch[2, entry], scratch[3, entry], scratch[4, entry]
        weight = scratch[5, entry] if rain[entry] == rain[entry] else ZERO
        wanted = formulas.demand(low, high, scratch[12, entry] * height, scratch[13, entry] * swing)
        wetted = scratch[14, entry] + larger(rain[entry], ZERO) * scratch[11, entry]
        held = smaller(wetted, CAPACITY)
        used = wanted * held * (ONE / CAPACITY)
        share = (held - used) * (ONE / CAPACITY)
        scratch[14, entry] = held - used if weight > ZERO else scratch[14, entry]
        scratch[5, entry] = weight
        scratch[6, entry] = weight * share
        scratch[7, entry] = weight * larger(wanted - used, ZERO)
        scratch[8, entry] = weight * (wetted - held)
        scratch[9, entry] = weight * (ONE - share) * formulas.degree_days(low, high, inverse, hot)
        scratch[10, entry] = weight * wanted


@vectorised
def add_water(
    tmin: Reals,
    tmax: Reals,
    rain: Reals,
    month: Indices,
    sun: Reals,
    change: Reals,
    weight: Reals,
    slot: Indices,
    starts: Indices,
    ground: Reals,
    hot: np.float32,
    sums: Reals,
    at: int,
    scratch: Reals,
) -> None:
    """Rows: weight, soil water, deficit, surplus, dry heat, demand. Days before day 0 only spin the soil up.

    `ground` holds each entry's sine and cosine of latitude, and the water in its soil, which is carried on.
    """
    for begin in range(0, len(weight), BLOCK):
        end = min(begin + BLOCK, len(weight))
        count, left, right = end - begin, slot[begin], slot[end - 1] + 1
        for row in range(3):
            for entry in range(count):
                scratch[12 + row, entry] = ground[row, begin + entry]
        for day in range(len(month)):
            if day == 0 or month[day] != month[day - 1]:
                for side in range(3):
                    _spread(change[side, month[day]], slot[begin:end], scratch[side if side < 2 else 11])
            _prepare(tmin[day, begin:end], tmax[day, begin:end], weight[begin:end], scratch)
            _run_bucket(rain[day, begin:end], sun[day], hot, scratch)
            for row in range(6 if at + day >= 0 else 0):
                _fold(scratch[5 + row], count, starts[left:], begin, sums[row, at + day, left:right])
        for entry in range(count):
            ground[2, begin + entry] = scratch[14, entry]


@vectorised
def decode(
    stored: NDArray[Any], places: NDArray[np.uint32], missing: Reals, rule: tuple[float, ...], weather: Reals
) -> bool:
    """Gathers (day, cell) stored values into `weather`. `rule` is scale, offset, least and most; True if all obey."""
    scale, offset, least, most = rule[0], rule[1], np.float32(rule[2]), np.float32(rule[3])
    wrong = False
    for day in range(len(weather)):
        plane, values = stored[day], weather[day]
        for entry in range(len(values)):
            values[entry] = plane[places[entry]]
        for code in missing:
            for entry in range(len(values)):
                values[entry] = np.float32(np.nan) if values[entry] == code else values[entry]
        for entry in range(len(values)):
            value = np.float32(values[entry] * scale + offset)
            wrong |= bool((value < least) | (value > most))
            values[entry] = value
    return not wrong
