"""What a model is fitted to: places, seasons of weather, and yields."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from cropyield_cli import features
from cropyield_cli.errors import UserError, suggestion
from cropyield_cli.geometry import nearest, positions_km
from cropyield_cli.threads import cached_property

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]
Mask = NDArray[np.bool_]
Response = Literal["log", "level"]


@dataclass(frozen=True)
class Places:
    """Every region of the study, with or without yields. A `region` elsewhere is an index into these."""

    ids: tuple[str, ...]
    groups: tuple[str, ...]
    group: Integers
    lon: Floats
    lat: Floats

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def positions(self) -> Floats:
        return positions_km(self.lon, self.lat)

    def nearest(self, among: Integers, count: int) -> Integers:
        """(region, count) the nearest of some regions, nearest first. Folds and models ask for the same ones."""
        if (key := (among.tobytes(), count)) not in self._nearest:
            self._nearest[key] = among[nearest(self.positions, self.positions[among], count)]
        return self._nearest[key]

    @cached_property
    def _nearest(self) -> dict[tuple[bytes, int], Integers]:
        return {}


@dataclass(frozen=True)
class Weather:
    """Seasons of exposure: one row for each region and year."""

    region: Integers
    year: Integers
    periods: tuple[str, ...]
    """Labels in the season's order: `07` for July, `3` for the third of equal parts, or a phase's name."""
    by_period: dict[str, Floats]
    """(row, period) for each column of the exposure table; zero in a period that the row's season does not touch."""
    thresholds: tuple[float, float]
    """The study's lowest and highest, in °C: where `gdd` and `edd` begin."""
    hours: Floats | None = None
    """(row, period, bin), for the models that need it."""
    bins: Floats | None = None
    """The lower edge of each bin; the first is -inf."""
    covariates: dict[str, Floats] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.region)

    def take(self, rows: Mask | Integers | slice) -> Self:
        index = rows if isinstance(rows, slice) else np.arange(len(self))[rows]

        def taken(values: Floats) -> Floats:
            """In the order of memory that they have, which is several times quicker than indexing."""
            if isinstance(index, slice):
                return values[index]
            return values.take(index, axis=0) if values.flags.c_contiguous else values.T.take(index, axis=-1).T

        return replace(
            self,
            region=self.region[index],
            year=self.year[index],
            by_period={name: taken(values) for name, values in self.by_period.items()},
            hours=None if self.hours is None else taken(self.hours),
            covariates={name: values[index] for name, values in self.covariates.items()},
        )

    def in_double_precision(self) -> Self:
        return replace(self, by_period={name: values.astype(float) for name, values in self.by_period.items()})

    def rows_of(self, region: Integers, year: Integers) -> Integers:
        """The row of each region and year; -1 where there is none."""
        first, rows = self._rows
        at = year - first
        return rows[np.where((at >= 0) & (at < len(rows)), at, -1), np.minimum(region, rows.shape[1] - 1)]

    @cached_property
    def _rows(self) -> tuple[int, Integers]:
        """The first year, and the (year, region) rows from then on, with a last line and column that have none."""
        first = int(self.year.min()) if len(self) else 0
        rows = np.full((self.year.max(initial=0) - first + 2, self.region.max(initial=0) + 2), -1)
        rows[self.year - first, self.region] = np.arange(len(self))
        return first, rows

    @property
    def columns(self) -> list[str]:
        """The names of the columns that a model may use."""
        return ["gdd", "edd", *(name for name in self.by_period if not features.is_bookkeeping(name))]

    @property
    def period_column(self) -> str:
        return features.period_column(self.periods)

    @property
    def period_values(self) -> list[Any]:
        return features.period_values(self.periods)

    def column(self, name: str, period: int | slice = slice(None)) -> Floats:
        """(row, period) values. `edd` is degree days above the top threshold, and `gdd` those between the two."""
        if name in ("gdd", "edd"):
            low, high = (f"dd_{it:g}" for it in self.thresholds)
            edd = self.by_period[high][:, period]
            return edd if name == "edd" else self.by_period[low][:, period] - edd
        if name not in self.by_period:
            raise UserError(f"this weather has no column '{name}'. {suggestion(name, self.columns)}")
        return self.by_period[name][:, period]

    def split(self, feature: str) -> tuple[str, str | None]:
        """A feature's column, and its period if it has one."""
        return features.split(feature, self.periods, self.by_period)

    def has(self, feature: str) -> bool:
        return self.split(feature)[0] in ("gdd", "edd", *self.by_period)

    def feature(self, name: str) -> Floats:
        """(row,) a column in one period, as `edd_07`, or over the season: its sum, or its mean over the days."""
        column, period = self.split(name)
        if period is not None:
            return self.column(column, self.periods.index(period))
        values = self.column(column)
        if features.column(column).summed:
            return values.sum(axis=1)
        days = self.by_period["days"]
        return (values * days).sum(axis=1) / np.where(days.any(axis=1), days.sum(axis=1), np.nan)

    def lacks(self, names: Iterable[str]) -> dict[str, Mask]:
        """By column, the rows in which one of these features is missing. Features that it never has are passed over."""
        wanted: dict[str, set[str]] = {}
        for column, period in map(self.split, filter(self.has, names)):
            wanted.setdefault(column, set()).update([period] if period else self.periods)
        return {
            column: np.logical_or.reduce(np.isnan(self.column(column).T)[[it in periods for it in self.periods]])
            for column, periods in wanted.items()
        }

    def is_complete(self, names: Iterable[str]) -> Mask:
        """(row,) whether the season has all of these features."""
        return ~np.any([np.zeros(len(self), bool), *self.lacks(names).values()], axis=0)

    def complete(self, names: Iterable[str]) -> Self:
        """The seasons that have all of these features."""
        complete = self.is_complete(names)
        return self if complete.all() else self.take(complete)


@dataclass(frozen=True)
class Panel:
    """Seasons that have both weather and a yield."""

    places: Places
    weather: Weather
    response: Floats
    """Yield, or its logarithm."""
    weight: Floats
    """In the fit."""
    area: Floats
    """Harvested area, or the region's nearest report of it; 1 throughout if the study has none."""

    def __len__(self) -> int:
        return len(self.response)

    @cached_property
    def years(self) -> Integers:
        return np.unique(self.weather.year)

    @cached_property
    def year_index(self) -> Integers:
        return np.searchsorted(self.years, self.weather.year)

    @cached_property
    def regions(self) -> Integers:
        """Those that have a row."""
        return np.flatnonzero(np.bincount(self.weather.region))

    def take(self, rows: Mask | Integers) -> Self:
        weather = self.weather.take(rows)
        return replace(
            self, weather=weather, response=self.response[rows], weight=self.weight[rows], area=self.area[rows]
        )

    def in_years(self, years: Integers) -> Self:
        return self.take(np.isin(self.weather.year, years))

    def by_year_and_region(self, values: Floats, absent: float = 0.0) -> Floats:
        """Values by row, laid out as (year, region, ...)."""
        cells = np.full((len(self.years), len(self.places), *values.shape[1:]), absent)
        cells[self.year_index, self.weather.region] = values
        return cells


def as_yield(predictor: Floats, response: Response) -> Floats:
    """Yields are never negative."""
    return np.exp(predictor) if response == "log" else np.maximum(predictor, 0)


def sums_by(labels: Integers, values: Floats, count: int = 0) -> Floats:
    """(..., label) sums of (..., item) values with (item,) labels, of which there are at least `count`."""
    counts = np.bincount(labels, minlength=count)
    sums = np.zeros((*values.shape[:-1], len(counts)))
    ordered = values if (labels[1:] >= labels[:-1]).all() else values.take(np.argsort(labels, kind="stable"), axis=-1)
    sums[..., counts > 0] = np.add.reduceat(ordered, (np.cumsum(counts) - counts)[counts > 0], axis=-1)
    return sums


def means_by(labels: Integers, values: Floats, count: int, absent: Floats | float = np.nan) -> Floats:
    """(..., label) means; `absent` for a label that no item has."""
    counts = np.bincount(labels, minlength=count)
    return np.where(counts > 0, sums_by(labels, values, count) / np.maximum(counts, 1), absent)


def sums_around(values: Floats, around: Integers) -> Floats:
    """(any, region) sums of such values over each region's (region, count) neighbours."""
    return np.ascontiguousarray(values.T).take(around.T, axis=0).sum(axis=0).T
