"""Cells' days to regions' days: each cell is transformed, weighted and added to its region.

An entry is one cell's part in one region. Entries are sorted by region, `slot` is each one's region, and region k has
the entries from `starts[k]` to `starts[k + 1]`. Weather is (day, entry), with NaN for missing. Each kernel adds to
`sums`, which is (row, step, slot), at the step that `at` gives for each day; row 0 is the weight that had data.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.exposure.formulas import (
    CAPACITY,
    HALF,
    ONE,
    ZERO,
    bucket,
    degree_days,
    evaporation,
    larger,
    per_amplitude,
    share_above,
    smaller,
)
from cropyield_cli.exposure.lanes import vectorised

Reals = NDArray[np.float32]
Indices = NDArray[np.int64]
Scratch = NDArray[np.void]
Days = dict[str, Reals]
"""(day, entry) weather by variable."""
BLOCK = 256
"""Entries worked on together: few enough to stay in the first cache, and to span few bins."""
FAR = np.float32(999)
_WEATHER = ("low", "high", "inverse", "present", "swapped", "values", "rest")
_WATER = ("sine", "cosine", "soil", "share", "deficit", "surplus", "dry_heat", "demand")
# Fields of one record lie at fixed distances, so the compiler can see that they never overlap, and vectorises.
_SCRATCH = np.dtype([(name, np.float32, BLOCK + 16) for name in _WEATHER + _WATER], align=True)


def new_scratch() -> Scratch:
    return np.empty(1, _SCRATCH)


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
def _prepare(tmin: Reals, tmax: Reals, weight: Reals, work: Any) -> None:
    """Puts a day's temperatures in order. An entry without them weighs nothing."""
    for entry in range(len(weight)):
        first, second, own = tmin[entry], tmax[entry], weight[entry]
        present = not np.isnan(first + second)
        low, high = smaller(first, second) if present else ZERO, larger(first, second) if present else ZERO
        work.low[entry], work.high[entry], work.inverse[entry] = low, high, per_amplitude(low, high)
        work.present[entry] = own if present else ZERO
        work.swapped[entry] = own if first > second else ZERO


@vectorised
def _add_bins(
    work: Any, count: int, starts: Indices, begin: int, lowest_edge: int, sums: Reals, day: int, left: int, right: int
) -> None:
    """Bin k ends at the edge lowest_edge + k. Only those that the block's temperatures reach are visited."""
    coldest, hottest = np.int32(FAR), np.int32(-FAR)
    for entry in range(count):
        low, high, present = work.low[entry], work.high[entry], work.present[entry]
        coldest = min(coldest, np.int32(np.floor(low if present > ZERO else FAR)))
        hottest = max(hottest, np.int32(np.floor(high if present > ZERO else -FAR)))
        work.rest[entry] = present
    last = min(max(int(hottest) + 1 - lowest_edge, 0), len(sums) - 1)
    for row in range(max(int(coldest) + 1 - lowest_edge, 0), last):
        edge = np.float32(lowest_edge + row)
        for entry in range(count):
            share = share_above(work.low[entry], work.high[entry], work.inverse[entry], edge)
            above = work.present[entry] * share
            work.values[entry], work.rest[entry] = work.rest[entry] - above, above
        _fold(work.values[:], count, starts, begin, sums[row, day, left:right])
    _fold(work.rest[:], count, starts, begin, sums[last, day, left:right])


@vectorised
def add_heat(
    tmin: Reals,
    tmax: Reals,
    weight: Reals,
    slot: Indices,
    starts: Indices,
    thresholds: Reals,
    sides: Reals,
    lowest_edge: int,
    sums: Reals,
    at: Indices,
    scratch: Scratch,
) -> None:
    """Rows: weight, swapped weight, mean temperature, degree days for each threshold, then any bins."""
    work, bins = scratch[0], sums[3 + len(thresholds) :]
    for begin in range(0, len(weight), BLOCK):
        end = min(begin + BLOCK, len(weight))
        count, left, right = end - begin, slot[begin], slot[end - 1] + 1
        own = starts[left:]
        for day in range(len(tmin)):
            if at[day] < 0:
                continue
            _prepare(tmin[day, begin:end], tmax[day, begin:end], weight[begin:end], work)
            for entry in range(count):
                work.values[entry] = work.present[entry] * HALF * (work.low[entry] + work.high[entry])
            for row, values in enumerate((work.present[:], work.swapped[:], work.values[:])):
                _fold(values, count, own, begin, sums[row, at[day], left:right])
            for row in range(len(thresholds)):
                threshold, side = thresholds[row], sides[row]
                for entry in range(count):
                    excess = degree_days(work.low[entry], work.high[entry], work.inverse[entry], threshold, side)
                    work.values[entry] = work.present[entry] * excess
                _fold(work.values[:], count, own, begin, sums[3 + row, at[day], left:right])
            if len(bins):
                _add_bins(work, count, own, begin, lowest_edge, bins, at[day], left, right)


@vectorised
def add_plain(
    weather: Reals, weight: Reals, slot: Indices, starts: Indices, sums: Reals, at: Indices, scratch: Scratch
) -> None:
    """Rows: weight, and the variable as it is."""
    work = scratch[0]
    for day in range(len(weather)):
        for begin in range(0, len(weight) if at[day] >= 0 else 0, BLOCK):
            end = min(begin + BLOCK, len(weight))
            count, left, right = end - begin, slot[begin], slot[end - 1] + 1
            given, weights = weather[day, begin:end], weight[begin:end]
            for entry in range(count):
                value, own = given[entry], weights[entry]
                work.present[entry] = own if value == value else ZERO
                work.values[entry] = own * value if value == value else ZERO
            _fold(work.present[:], count, starts[left:], begin, sums[0, at[day], left:right])
            _fold(work.values[:], count, starts[left:], begin, sums[1, at[day], left:right])


@vectorised
def _run_bucket(rain: Reals, height: np.float32, swing: np.float32, hot: np.float32, work: Any) -> None:
    """One day. Where anything is missing, the soil stays as it was."""
    for entry in range(len(rain)):
        low, high, soil, present = work.low[entry], work.high[entry], work.soil[entry], work.present[entry]
        weight = present if rain[entry] == rain[entry] else ZERO
        demand = evaporation(low, high, work.sine[entry] * height, work.cosine[entry] * swing)
        after, unmet, spilt = bucket(soil, rain[entry], demand)
        share = after * (ONE / CAPACITY)
        work.soil[entry] = after if weight > ZERO else soil
        work.present[entry] = weight
        work.share[entry] = weight * share
        work.deficit[entry] = weight * unmet
        work.surplus[entry] = weight * spilt
        work.dry_heat[entry] = weight * (ONE - share) * degree_days(low, high, work.inverse[entry], hot, ONE)
        work.demand[entry] = weight * demand


@vectorised
def add_water(
    tmin: Reals,
    tmax: Reals,
    rain: Reals,
    sun: Reals,
    weight: Reals,
    slot: Indices,
    starts: Indices,
    ground: Reals,
    hot: np.float32,
    sums: Reals,
    at: Indices,
    scratch: Scratch,
) -> None:
    """Rows: weight, soil water, deficit, surplus, dry heat, demand. Days without a step only spin the soil up.

    `ground` holds each entry's sine and cosine of latitude, and the water in its soil, which is carried on.
    """
    work = scratch[0]
    rows = (work.present[:], work.share[:], work.deficit[:], work.surplus[:], work.dry_heat[:], work.demand[:])
    for begin in range(0, len(weight), BLOCK):
        end = min(begin + BLOCK, len(weight))
        count, left, right = end - begin, slot[begin], slot[end - 1] + 1
        sine, cosine, soil = ground[0, begin:], ground[1, begin:], ground[2, begin:]
        for entry in range(count):
            work.sine[entry], work.cosine[entry], work.soil[entry] = sine[entry], cosine[entry], soil[entry]
        for day in range(len(tmin)):
            _prepare(tmin[day, begin:end], tmax[day, begin:end], weight[begin:end], work)
            _run_bucket(rain[day, begin:end], sun[day, 0], sun[day, 1], hot, work)
            for row in range(len(rows) if at[day] >= 0 else 0):
                _fold(rows[row], count, starts[left:], begin, sums[row, at[day], left:right])
        for entry in range(count):
            soil[entry] = work.soil[entry]
