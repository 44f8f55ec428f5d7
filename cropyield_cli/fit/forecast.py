"""The forecast of one season from one day. The live outlook and its backtest are both made here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from cropyield_cli import features
from cropyield_cli.artifacts.exposure import Completions
from cropyield_cli.artifacts.records import Records
from cropyield_cli.fit.predictions import PREDICTIVE_DRAWS, filled_share
from cropyield_cli.fit.predictors import Predictor, with_predictors
from cropyield_cli.models.panel import Floats, Integers, Mask, Response, Weather, as_yield
from cropyield_cli.models.posterior import Fit, in_turn
from cropyield_cli.models.totals import WHOLE, Total, percent_change, ratio
from cropyield_cli.study.families.common import Needs
from cropyield_cli.study.validation import MOST_PAST_YEARS
from cropyield_cli.threads import cached_property
from cropyield_cli.variables import RAIN, TMAX

ERROR_CLASSES = 4
"""A model's error depends on the weather, so it is drawn for this many members, from the worst to the best."""
LASTING = ("temperature", RAIN, "soil_water")
"""The columns whose latest values may say something of the weather to come."""
PRIOR_YEARS = 10
"""The weight, in years, of the assumption that they do not."""


@dataclass(frozen=True)
class CompletedSeason:
    """One year's weather as far as it has been seen, completed once by each member."""

    weather: Weather
    member: Integers
    """(row,) the past year that completes the row, or the number of a seasonal forecast's member."""
    as_of: np.datetime64 | None = None
    """The last day of weather that was seen; None for a season that is over."""
    replayed: bool = False
    """Predictors too are cut at that day."""

    @classmethod
    def whole(cls, weather: Weather) -> Self:
        return cls(weather, np.zeros(len(weather), int))

    @classmethod
    def read(cls, table: Completions, year: int, replayed: bool) -> Self:
        weather, member = table.of_year(year, [*table.measures, "filled_days"])
        numbers = np.array([int(name) if name.isdecimal() else at for at, name in enumerate(table.members)])
        return cls(weather, numbers[member], np.datetime64(table.dates[year]), replayed)


@dataclass(frozen=True)
class Forecast:
    """Yields in every region of the study; NaN where there is no forecast."""

    predicted: Floats
    """(region,)"""
    draws: Floats
    """(draw, region)"""
    shares: dict[str, Floats]
    """(region,) shares of the season's days: those seen, and those filled in."""

    @property
    def regions(self) -> Mask:
        return np.isfinite(self.predicted)

    def within(self, regions: Mask) -> Self:
        return replace(self, predicted=np.where(regions, self.predicted, np.nan))

    def knowing(self, reported: Floats) -> "Forecast":
        """With the (region,) yields that have been reported in place of their forecasts."""
        known = np.isfinite(reported)
        shares = {name: np.where(known, name == "observed_share", it) for name, it in self.shares.items()}
        return Forecast(np.where(known, reported, self.predicted), np.where(known, reported, self.draws), shares)


@dataclass(frozen=True)
class Harvest:
    """A year to be forecast, and all that is known before its season."""

    year: int
    fit: Fit
    response: Response
    needs: Needs
    records: Records
    area: Floats
    """(region,)"""
    history: Weather
    """The observed seasons of other years."""
    predictors: Sequence[Predictor] = ()

    def forecast(self, season: CompletedSeason, rng: np.random.Generator) -> Forecast:
        weather, rows, expected = self._members(self._with_predictors(season))
        regions, own = weather.region[rows[0]], expected
        expected = expected + self._persistence(season, rows, expected)
        order = np.argsort(as_yield(expected, self.response) @ self.area[regions], kind="stable")
        draws = []
        for members in np.array_split(order, min(ERROR_CLASSES, len(order))) if len(regions) else ():
            middle, count = members[len(members) // 2], -(-PREDICTIVE_DRAWS // len(order)) * len(members)
            draws.append(self.fit.simulate(rng, count, weather.take(rows[middle])))
            draws[-1] += in_turn(expected[members] - own[middle], count)
        seen = weather.by_period.get("observed_share", np.ones((len(weather), 1)))[rows[0]].max(axis=1)
        shares = {"observed_share": seen.astype(float), "filled_share": filled_share(weather)[rows[0]]}
        return Forecast(
            self._everywhere(regions, as_yield(np.median(expected, axis=0), self.response)),
            self._everywhere(regions, as_yield(np.concatenate(draws or [expected]), self.response)),
            {name: self._everywhere(regions, values) for name, values in shares.items()},
        )

    @cached_property
    def trend(self) -> Floats:
        """(region,) the mean yield that this year's technology would give in the past years' weather."""
        weather, rows, expected = self._members(self._usual)
        return self._everywhere(weather.region[rows[0]], as_yield(expected, self.response).mean(axis=0))

    def drivers(self, season: CompletedSeason) -> pd.DataFrame:
        """The % change in the total that each period's heat, water or predictor has brought, beside past years'."""
        (now, rows, _), (usual, usual_rows, _) = (
            self._members(self._with_predictors(season)),
            self._members(self._usual),
        )
        regions, here, there = np.intersect1d(now.region[rows[0]], usual.region[usual_rows[0]], return_indices=True)
        turns = np.arange(max(len(rows), len(usual_rows)))
        now, usual = now.take(_rows_in_turn(rows, turns, here)), usual.take(_rows_in_turn(usual_rows, turns, there))
        total = Total.of(self.records.places, self.area[regions], regions)

        def production(weather: Weather) -> Floats:
            yields = as_yield(self.fit.expected(weather), self.response).reshape(len(turns), len(regions))
            return total.sum(np.nanmean(yields, axis=0))[WHOLE]

        actual = production(now)
        effects = [
            (period, driver, percent_change(actual, production(_swapped(now, usual, columns, at))).item())
            for at, period in enumerate(now.periods[: _periods_begun(now)])
            for driver, columns in _drivers(now).items()
        ]
        return pd.DataFrame(effects, columns=["period", "driver", "change_pct"])

    @cached_property
    def _past(self) -> Weather:
        years = np.unique(self.history.year)
        nearest = years[np.argsort(np.abs(years - self.year), kind="stable")[:MOST_PAST_YEARS]]
        return self.history.take(np.isin(self.history.year, nearest))

    @cached_property
    def _usual(self) -> CompletedSeason:
        """This year, in the weather of each past one."""
        past = with_predictors(self._past, self.predictors)
        return CompletedSeason(replace(past, year=np.full(len(past), self.year)), past.year)

    @cached_property
    def _covariates(self) -> dict[str, Floats]:
        return {name: self.records.known_in(name, self.year) for name in self.needs.covariates}

    def _persistence(self, season: CompletedSeason, rows: Integers, expected: Floats) -> Floats:
        """(member, region) what to add, as the weather to come depends on the last whole period that was seen."""
        weather, past = season.weather, self.history
        names = [it for it in LASTING if it in weather.by_period and it in past.by_period]
        if season.as_of is None or not (names and len(past) and rows.size):
            return np.zeros_like(expected)
        own, today = rows[0], (season.as_of - np.datetime64(f"{self.year}-01-01")).astype(int)
        first, days = weather.by_period["first_day"][own], weather.by_period["days"][own]
        over = (days > 0) & (first + days <= today + 1)
        period, then = over.cumsum(axis=1).argmax(axis=1), past.rows_of(weather.region[own], season.member[rows])
        before = np.array([past.by_period[it][then, period] for it in names], float)
        present = np.array([weather.by_period[it][own, period] for it in names], float)
        return persistence(expected, np.where((then >= 0) & over.any(axis=1), before, np.nan), present)

    def _with_predictors(self, season: CompletedSeason) -> CompletedSeason:
        if not self.predictors:
            return season
        weather, past, until = season.weather, np.unique(self._past.year), season.as_of if season.replayed else None
        columns = {it.name: it.completed(weather, season.member, past, until) for it in self.predictors}
        return replace(season, weather=replace(weather, by_period=weather.by_period | columns))

    def _members(self, season: CompletedSeason) -> tuple[Weather, Integers, Floats]:
        """The weather that the model sees, the (member, region) rows of it that it can use, and its response there."""
        covariates = {name: values[season.weather.region] for name, values in self._covariates.items()}
        weather = replace(season.weather, covariates=covariates)
        expected = self.fit.expected(weather) if len(weather) else np.zeros(0)
        usable = np.isfinite(expected) & weather.is_complete(self.needs.features)
        rows = member_rows(season.member, weather.region, usable)
        return weather, rows, expected[rows]

    def _everywhere(self, regions: Integers, values: Floats) -> Floats:
        if len(regions) == len(self.area):
            return values
        spread = np.full((*values.shape[:-1], len(self.area)), np.nan, values.dtype, order="F")
        spread[..., regions] = values
        return spread


def persistence(outcome: Floats, before: Floats, now: Floats) -> Floats:
    """Moves each member's outcome by b · (now − before), from the state in which its own year stood to this year's.

    `outcome` is (member, region), `before` (variable, member, region) and `now` (variable, region). b is the ridge
    regression of the outcomes on `before`, as anomalies and pooled over the regions. A missing state moves nothing.
    """
    change = now[:, None] - before
    known = np.isfinite(change).all(axis=0)
    change = np.where(known, change, 0)
    usual = change.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=0), 1)
    anomalies = ((usual - change) * known).reshape(len(now), -1)
    products = anomalies @ anomalies.T
    products += np.diag(np.diag(products)) * PRIOR_YEARS / len(outcome)
    slopes = np.linalg.lstsq(products, anomalies @ (outcome - outcome.mean(axis=0)).ravel())[0]
    return np.tensordot(slopes, change, 1)


def member_rows(member: Integers, region: Integers, usable: Mask) -> Integers:
    """(member, region) usable rows, in the regions that have any. Where a member lacks one, others take turns."""
    members, regions = (np.bincount(it[usable]) > 0 for it in (member, region))
    rows = np.full((max(members.sum(), 1), regions.sum()), -1)
    rows[members.cumsum()[member[usable]] - 1, regions.cumsum()[region[usable]] - 1] = np.flatnonzero(usable)
    if not (lacking := rows < 0).any():
        return rows
    present_first = np.take_along_axis(rows, np.argsort(lacking, axis=0, kind="stable"), axis=0)
    turn = (lacking.cumsum(axis=0) - 1) % (~lacking).sum(axis=0)
    return np.where(lacking, np.take_along_axis(present_first, turn, axis=0), rows)


def _rows_in_turn(rows: Integers, turns: Integers, regions: Integers) -> Integers:
    return rows[turns % len(rows)][:, regions].ravel()


def _periods_begun(weather: Weather) -> int:
    days = weather.by_period["days"]
    seen = weather.by_period.get("observed_share", np.ones_like(days)).max(axis=1, keepdims=True)
    return int(((ratio(days.cumsum(axis=1) - days, days.sum(axis=1, keepdims=True)) < seen - 1e-6).any(axis=0)).sum())


def _drivers(weather: Weather) -> dict[str, list[str]]:
    """The columns that move together: those of temperature, those that rain enters, and each of the others."""
    drivers: dict[str, list[str]] = {}
    for name in weather.by_period:
        if name != "days" and not features.is_bookkeeping(name):
            variables = features.column(name).variables
            driver = "water" if RAIN in variables else "temperature" if TMAX in variables else name
            drivers.setdefault(driver, []).append(name)
    return drivers


def _swapped(weather: Weather, other: Weather, columns: list[str], period: int) -> Weather:
    """With the other's values of some columns in one period."""
    there = np.arange(len(weather.periods)) == period
    by_period = {name: np.where(there, other.by_period[name], weather.by_period[name]) for name in columns}
    hours = weather.hours
    if hours is not None and other.hours is not None and "temperature" in columns:
        hours = np.where(there[:, None], other.hours, hours)
    return replace(weather, by_period=weather.by_period | by_period, hours=hours)
