"""Predictors such as satellite greenness: dated values as means by period, with the unseen days completed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cropyield_cli.artifacts.records import read_predictor
from cropyield_cli.models.panel import Floats, Integers, Places, Weather
from cropyield_cli.models.totals import ratio
from cropyield_cli.store.job import Job
from cropyield_cli.threads import cached_property

LEAD_IN = 31
"""Days before a season in which an observation still says how it began."""
LEAST_SPAN = 2 / 3
"""A season is missing if its observations span less than this share of the days that they usually do."""
PRIOR_YEARS = 2
"""The weight, in years, of the assumption that an anomaly does not last."""
PARTS_OF_A_MONTH = (1, 2, 3, 6)
"""Months, half months, dekads and pentads."""
LONGEST_COMPOSITE = 31
Dates = NDArray[np.datetime64]


def intervals(dates: Dates, region: Integers, days: int | None = None) -> tuple[Dates, Dates]:
    """The first and last day that each value stands for, from dates in order within each region.

    Unless `days` says otherwise: dates that keep their place in a month, dekad or the like stand for the whole of it,
    and any others for the series' usual step, from the date on.
    """
    if days:
        return dates, dates + (days - 1)
    steps = np.diff(dates).astype(int)[np.diff(region) == 0]
    month = dates.astype("datetime64[M]")
    start, next_month = month.astype(dates.dtype), (month + 1).astype(dates.dtype)
    for parts in PARTS_OF_A_MONTH:
        length = 30 // parts
        part = np.minimum((dates - start).astype(int) // length, parts - 1)
        first = start + part * length
        last = np.where(part == parts - 1, next_month, first + length) - 1
        moves = min(np.ptp((dates - it).astype(int)) for it in (first, last))  # a month's middle does, by two days
        if moves <= 2 and (parts == 1 or (steps <= length + 1).any()):
            return first, last
    return intervals(dates, region, min(int(np.median(steps)), LONGEST_COMPOSITE) if len(steps) else 1)


@dataclass(frozen=True)
class Predictor:
    name: str
    observations: pd.DataFrame
    """`region` and `value`; of the days that it stands for, the middle `date` and the last, when it is `seen`."""
    regions: int
    days: Integers
    """Those of any season, counted from 1 January of the harvest year."""

    @classmethod
    def read(cls, job: Job, name: str, places: Places, weather: Weather) -> Self:
        rows = read_predictor(job.store, name, places)
        dates = rows["date"].to_numpy("datetime64[D]")
        begun, seen = intervals(dates, rows["region"].to_numpy(), job.study.predictors[name].days)
        rows = rows.assign(date=begun + (seen - begun) // 2, seen=seen)
        if job.study.as_of:
            rows = rows[rows["seen"] <= pd.Timestamp(job.study.as_of)]
        first, days = weather.by_period["first_day"], weather.by_period["days"]
        span = int(first[days > 0].min()) - LEAD_IN, int((first + days)[days > 0].max())
        return cls(name, rows, len(places), np.arange(*span))

    def whole(self, weather: Weather) -> Floats:
        """(row, period) means in seasons that are over."""
        years, year = np.unique(weather.year, return_inverse=True)
        return self._by_period(self._whole_curves(years), year, weather)

    def completed(self, weather: Weather, member: Integers, past: Integers, until: np.datetime64 | None) -> Floats:
        """(row, period) means in one year, seen up to a date and completed by each row's `member` of the `past` years.

        After its last observation, on day t, a region follows x(d) = past(d) + b(t, d) · (x(t) − past(t)), where
        b is the slope of day d's anomaly on day t's over the past years and all regions.
        """
        seen, _, last = self._curves(int(weather.year[0]), until)
        curves = self._whole_curves(past)
        observed = np.isfinite(curves[..., 0])
        usual = ratio(np.nansum(curves, axis=0), observed.sum(axis=0)[:, None])
        anomalies, years = np.nan_to_num(curves - usual)[observed.any(axis=1)], past[observed.any(axis=1)]
        if not len(years):
            return np.full(weather.by_period["days"].shape, np.nan)
        region, flat = np.arange(self.regions), anomalies.reshape(-1, len(self.days))
        days, at = np.unique(last, return_inverse=True)
        slopes = np.nan_to_num(ratio(flat[:, days].T @ flat, (flat[:, days] ** 2).sum(axis=0)[:, None]))[at]
        slopes *= len(years) / (len(years) + PRIOR_YEARS)
        surprise = np.nan_to_num(seen[region, last] - usual[region, last] - anomalies[:, region, last])
        ahead = usual + anomalies + slopes * surprise[..., None]
        curves = np.where(np.arange(len(self.days)) <= last[:, None], seen, ahead)
        turn = np.where(np.isin(member, years), np.searchsorted(years, member), member % len(years))
        return self._by_period(curves, turn, weather)

    def _whole_curves(self, years: Iterable[int]) -> Floats:
        """(year, region, day), NaN in the seasons that were observed too briefly."""
        curves, first, last = map(np.array, zip(*(self._year(int(year)) for year in years), strict=True))
        spans = pd.DataFrame(np.where(last >= 0, last - np.maximum(first, LEAD_IN), np.nan))
        return np.where((spans >= LEAST_SPAN * spans.median()).to_numpy()[..., None], curves, np.nan)

    @cached_property
    def _year(self) -> Callable[[int], tuple[Floats, Integers, Integers]]:
        return cache(self._curves)

    def _curves(self, year: int, until: np.datetime64 | None = None) -> tuple[Floats, Integers, Integers]:
        """(region, day) values, straight between observations and level beyond; then the first and last observed day.

        A region without observations has NaN, and -1 for both days.
        """
        dates, width = self.observations["date"].to_numpy("datetime64[D]"), len(self.days)
        day = (dates - np.datetime64(f"{year}-01-01")).astype(int) - self.days[0]
        inside = (day >= 0) & (day < width)
        if until is not None:
            inside &= self.observations["seen"].to_numpy() <= until
        region, day = self.observations["region"].to_numpy()[inside], day[inside]
        first, last = np.full((2, self.regions), -1)
        first[region[::-1]], last[region] = day[::-1], day
        if not inside.any():
            return np.full((self.regions, width), np.nan), first, last
        wanted = np.arange(self.regions)[:, None] * width + np.clip(np.arange(width), first[:, None], last[:, None])
        values = np.interp(wanted, region * width + day, self.observations["value"].to_numpy(float)[inside])
        return np.where(last[:, None] >= 0, values, np.nan), first, last

    def _by_period(self, curves: Floats, which: Integers, weather: Weather) -> Floats:
        """Each row's means of (curve, region, day) values; zero in a period that its season does not touch."""
        sums, days = np.pad(curves.cumsum(axis=2), [(0, 0), (0, 0), (1, 0)]), weather.by_period["days"]
        first = weather.by_period["first_day"] - self.days[0]
        start, stop = (np.clip(it, 0, len(self.days)).astype(int) for it in (first, first + days))
        rows = which[:, None], weather.region[:, None]
        return np.where(days > 0, ratio(sums[*rows, stop] - sums[*rows, start], stop - start), 0)


def read_predictors(job: Job, model: str, places: Places, weather: Weather) -> list[Predictor]:
    return [Predictor.read(job, name, places, weather) for name in job.study.needs_of(model).predictors]


def with_predictors(weather: Weather, predictors: Iterable[Predictor]) -> Weather:
    """Whole seasons, with a column for each predictor."""
    return replace(weather, by_period=weather.by_period | {it.name: it.whole(weather) for it in predictors})
