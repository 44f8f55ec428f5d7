"""Regions' days to regions' months. What is lacking is counted here, and made up for in `gaps`."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from cropyield_cli.exposure.formulas import ONE, TINY, ZERO, larger, smaller, vectorised
from cropyield_cli.exposure.kernels import Indices, Reals
from cropyield_cli.exposure.measures import RAIN, SWAPPED, WEIGHT, Measures
from cropyield_cli.exposure.seasons import Timing, Window

COVERAGE, COMPLETE, SWAPPED_DAYS = range(3)


@dataclass(frozen=True)
class Months:
    """Some regions' year. The last axis is the region."""

    totals: Reals
    """(row, month, region), summed over the days with data; a group's first row counts those days."""
    tallies: Reals
    """(tally, month, region), summed over the season's days."""
    first: Indices
    stop: Indices
    first_swap: Indices

    @classmethod
    def empty(cls, measures: Measures, regions: int) -> Self:
        totals, tallies = (np.zeros((rows, 12, regions), np.float32) for rows in (measures.size, 3))
        return cls(totals, tallies, *np.zeros((3, regions), np.int64))

    def take_in(self, other: "Months", regions: Indices) -> None:
        for field in fields(self):
            getattr(self, field.name)[..., regions] = getattr(other, field.name)


def by_month(sums: Reals, regions: Indices, window: Window, timing: Timing, measures: Measures, wet: bool) -> Months:
    """`wet` says that the source has rain, so that a day without it is not complete."""
    months = Months.empty(measures, len(regions))
    months.first[:], months.stop[:] = timing.bounds(sums, regions, window)
    groups = np.array([*(rows.start for rows in measures.groups.values()), measures.size])
    rain = measures.groups[RAIN].start if wet else WEIGHT
    scratch = np.empty((2, len(regions)), np.float32)
    first, stop = months.first.astype(np.float32), months.stop.astype(np.float32)
    _add_days(sums, groups, rain, window.month[window.lead :], first, stop, months.totals, months.tallies, scratch)
    swapping = np.flatnonzero(months.tallies[SWAPPED_DAYS].any(axis=0))
    months.first_swap[swapping] = (sums[SWAPPED][:, swapping] > 0).argmax(axis=0)
    return months


@vectorised
def _add_days(
    sums: Reals,
    groups: Indices,
    rain: int,
    month: Indices,
    first: Reals,
    stop: Reals,
    totals: Reals,
    tallies: Reals,
    scratch: Reals,
) -> None:
    in_season, per_weight = scratch[0], scratch[1]
    for day in range(len(month)):
        today, now, any_in_season = np.float32(day), month[day], False
        for region in range(len(first)):
            inside = (first[region] <= today) & (today < stop[region])
            in_season[region] = ONE if inside else ZERO
            any_in_season |= inside
        if not any_in_season:
            continue
        for region in range(len(first)):
            covered = smaller(sums[WEIGHT, day, region], sums[rain, day, region])
            tallies[COVERAGE, now, region] += in_season[region] * covered
            tallies[COMPLETE, now, region] += in_season[region] if covered > ZERO else ZERO
            tallies[SWAPPED_DAYS, now, region] += in_season[region] if sums[SWAPPED, day, region] > ZERO else ZERO
        for group in range(len(groups) - 1):
            weight, counted = sums[groups[group], day], totals[groups[group], now]
            for region in range(len(first)):
                counts = in_season[region] if weight[region] > ZERO else ZERO
                counted[region] += counts
                per_weight[region] = counts / larger(weight[region], TINY)
            for row in range(groups[group] + 1, groups[group + 1]):
                values, total = sums[row, day], totals[row, now]
                for region in range(len(first)):
                    total[region] += values[region] * per_weight[region]
