"""Cells' days to regions' days: each cell is measured, weighted and added to its region.

An entry is one cell's part in one region. Entries are sorted by region, and region k has those from `starts[k]` to
`starts[k + 1]`. Weather is (day, entry), with NaN for missing. Each kernel adds to `sums`, which is (row, day, region);
row 0 is the weight that had data.
"""

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.exposure.formulas import (
    CAPACITY,
    HALF,
    ONE,
    ZERO,
    Real,
    bucket,
    cap_length,
    degree_days,
    evaporation,
    larger,
    ordered,
    per_amplitude,
    share_above,
    smaller,
)
from cropyield_cli.exposure.lanes import (
    WIDTH,
    Lanes,
    aligned_rows,
    formula,
    least,
    load,
    most,
    same,
    store,
    total,
    vectorised,
    where,
)

Reals = NDArray[np.float32]
Indices = NDArray[np.int64]
Days = dict[str, Reals]
"""(day, entry) weather by variable."""
BLOCK = 256
"""Entries worked on together: few enough to stay in the first cache, and to span few bins."""
FAR = Real(999)


def new_scratch() -> Reals:
    """For a block's lower and higher temperatures, `per_amplitude` and weights."""
    return aligned_rows(4, BLOCK)


@vectorised
def add_heat(
    tmin: Reals,
    tmax: Reals,
    weight: Reals,
    starts: Indices,
    thresholds: Reals,
    sides: Reals,
    lowest_edge: int,
    sums: Reals,
    scratch: Reals,
) -> None:
    """Rows: weight, swapped weight, mean temperature, degree days for each threshold, then any bins.

    Bin k ends at the edge `lowest_edge + k`.
    """
    bins = sums[3 + len(thresholds) :]
    for day in range(len(tmin)):
        for region in range(len(starts) - 1):
            for begin in range(starts[region], starts[region + 1], BLOCK):
                end = min(begin + BLOCK, starts[region + 1])
                present = swapped = warmth = same(0)
                for entry in range(begin, end, WIDTH):
                    night, noon = load(tmin[day], entry, end), load(tmax[day], entry, end)
                    low, high, own = ordered(night, noon, load(weight, entry, end))
                    present += own
                    swapped += where(night > noon, own, ZERO)
                    warmth += own * (low + high)
                    inverse = where(own > ZERO, per_amplitude(low, high), ZERO)
                    for row, values in enumerate((low, high, inverse, own)):
                        store(scratch[row], entry - begin, entry - begin + WIDTH, values)
                sums[0, day, region] += total(present)
                sums[1, day, region] += total(swapped)
                sums[2, day, region] += HALF * total(warmth)
                for row in range(len(thresholds)):
                    excess = same(0)
                    for place in range(0, end - begin, WIDTH):
                        low, high, inverse, own = _held(scratch, place)
                        excess += own * degree_days(low, high, inverse, thresholds[row], sides[row])
                    sums[3 + row, day, region] += total(excess)
                if len(bins):
                    _add_bins(scratch, end - begin, total(present), lowest_edge, bins[:, day, region])


@formula
def _add_bins(scratch: Reals, count: int, weight: Real, lowest_edge: int, bins: Reals) -> None:
    """Only the bins that the block reaches are visited. An edge above or below all its means is quicker."""
    coldest = coolest = same(FAR)
    hottest = warmest = same(-FAR)
    for place in range(0, count, WIDTH):
        low, high, _, own = _held(scratch, place)
        low, high = where(own > ZERO, low, np.nan), where(own > ZERO, high, np.nan)
        coldest, hottest = smaller(low, coldest), larger(high, hottest)
        coolest, warmest = smaller(HALF * (low + high), coolest), larger(HALF * (low + high), warmest)
    last, rest = min(max(int(np.floor(most(hottest))) + 1 - lowest_edge, 0), len(bins) - 1), weight
    for row in range(max(int(np.floor(least(coldest))) + 1 - lowest_edge, 0), last):
        edge, shares = Real(lowest_edge + row), same(0)
        if edge < least(coolest):
            for place in range(0, count, WIDTH):
                low, _, inverse, own = _held(scratch, place)
                shares += own * cap_length(edge - low, inverse)
        elif edge > most(warmest):
            for place in range(0, count, WIDTH):
                _, high, inverse, own = _held(scratch, place)
                shares += own * cap_length(high - edge, inverse)
        else:
            for place in range(0, count, WIDTH):
                low, high, inverse, own = _held(scratch, place)
                shares += own * share_above(low, high, inverse, edge)
        above = min(weight - total(shares) if edge < least(coolest) else total(shares), rest)
        bins[row] += rest - above
        rest = above
    bins[last] += rest


@formula
def _held(scratch: Reals, place: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    stop = place + WIDTH
    return (
        load(scratch[0], place, stop),
        load(scratch[1], place, stop),
        load(scratch[2], place, stop),
        load(scratch[3], place, stop),
    )


@vectorised
def add_plain(weather: Reals, weight: Reals, starts: Indices, sums: Reals) -> None:
    """Rows: weight, and the variable as it is."""
    for day in range(len(weather)):
        for region in range(len(starts) - 1):
            present = amount = same(0)
            end = starts[region + 1]
            for entry in range(starts[region], end, WIDTH):
                value, own = load(weather[day], entry, end), load(weight, entry, end)
                present += where(value == value, own, ZERO)
                amount += where(value == value, own * value, ZERO)
            sums[0, day, region] += total(present)
            sums[1, day, region] += total(amount)


@vectorised
def add_water(
    tmin: Reals,
    tmax: Reals,
    rain: Reals,
    sun: Reals,
    weight: Reals,
    starts: Indices,
    ground: Reals,
    hot: Real,
    sums: Reals,
) -> None:
    """Rows: weight, soil water, deficit, surplus, dry heat, demand. With empty `sums`, it only spins the soil up.

    `ground` holds each entry's sine and cosine of latitude, and the water in its soil, which is carried on. Where
    anything is missing, the soil stays as it was.
    """
    sine, cosine, soils, is_summed = ground[0], ground[1], ground[2], sums.size > 0
    for day in range(len(tmin)):
        height, swing = sun[day, 0], sun[day, 1]
        for region in range(len(starts) - 1):
            present = water = deficit = surplus = dry_heat = demanded = same(0)
            end = starts[region + 1]
            for entry in range(starts[region], end, WIDTH):
                fallen, before = load(rain[day], entry, end), load(soils, entry, end)
                own = where(fallen == fallen, load(weight, entry, end), ZERO)
                low, high, own = ordered(load(tmin[day], entry, end), load(tmax[day], entry, end), own)
                demand = evaporation(low, high, load(sine, entry, end) * height, load(cosine, entry, end) * swing)
                soil, unmet, spilt = bucket(before, fallen, demand)
                store(soils, entry, end, where(own > ZERO, soil, before))
                if is_summed:
                    share = soil * (ONE / CAPACITY)
                    present += own
                    water += own * share
                    deficit += own * unmet
                    surplus += own * spilt
                    dry_heat += own * (ONE - share) * degree_days(low, high, per_amplitude(low, high), hot, ONE)
                    demanded += own * demand
            if is_summed:
                for row, lanes in enumerate((present, water, deficit, surplus, dry_heat, demanded)):
                    sums[row, day, region] += total(lanes)
