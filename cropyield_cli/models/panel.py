"""What a model is fitted to: places, seasons of weather, and yields."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.geometry import positions_km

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


@dataclass(frozen=True)
class Weather:
    """One row for each region and season."""

    region: Integers
    year: Integers
    months: tuple[int, ...]
    monthly: dict[str, Floats]
    """(row, month) for each column of the exposure table; zero in a month that the row's season does not touch."""
    thresholds: tuple[float, float]
    """The study's lowest and highest."""
    hours: Floats | None = None
    """(row, month, bin), for the models that need it."""
    bins: Floats | None = None
    """The lower edge of each bin; the first is -inf."""
    covariates: dict[str, Floats] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.region)

    def take(self, rows: Mask | Integers | slice) -> Self:
        return replace(
            self,
            region=self.region[rows],
            year=self.year[rows],
            monthly={name: values[rows] for name, values in self.monthly.items()},
            hours=None if self.hours is None else self.hours[rows],
            covariates={name: values[rows] for name, values in self.covariates.items()},
        )

    def degree_days(self, threshold: float) -> Floats:
        return self.monthly[f"dd_{threshold:g}"]

    def heat_and_rain(self, heat_threshold: float | None = None) -> dict[str, Floats]:
        """(row, month) `gdd`, `edd` and `precip`."""
        edd = self.degree_days(self.thresholds[1] if heat_threshold is None else heat_threshold)
        return {"gdd": self.degree_days(self.thresholds[0]) - edd, "edd": edd, "precip": self.monthly["precip"]}

    def by_name(self, heat_threshold: float | None = None) -> dict[str, Floats]:
        """(row,) the same for the season, as `edd`, and for each month, as `edd_07`."""
        named = {}
        for name, values in self.heat_and_rain(heat_threshold).items():
            named[name] = values.sum(axis=1)
            named |= {f"{name}_{month:02}": values[:, at] for at, month in enumerate(self.months)}
        return named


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
