"""The network's weather variables: one value of each for a season."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cropyield_cli.models.panel import Floats, Weather
from cropyield_cli.study.families.network import column_and_month

TOTALS = ("precip", "gdd", "edd", "deficit", "surplus", "dry_heat", "demand", "days")
"""These and degree days add up over the season. Any other column is a mean over its days."""


@dataclass(frozen=True)
class Nodes:
    names: Sequence[str]
    units: Sequence[str]
    usual: Sequence[Sequence[float]]
    """[region, variable]: observed means, which stand for a variable that a climate model lacks."""

    def matrix(self, weather: Weather) -> Floats:
        matrix = np.array(self.usual)[weather.region]
        for place, name in enumerate(self.names):
            if (values := season_values(weather, name)) is not None:
                matrix[:, place] = values
        return matrix


def columns_of(weather: Weather) -> dict[str, Floats]:
    return weather.monthly | weather.heat_and_rain()


def season_values(weather: Weather, variable: str) -> Floats | None:
    """None if the weather has no such column or month."""
    columns = columns_of(weather)
    column, month = (variable, None) if variable in columns else column_and_month(variable)
    if column not in columns or month not in (None, *weather.months):
        return None
    months = slice(None) if month is None else np.equal(weather.months, month)
    values, days = columns[column][:, months], columns["days"][:, months]
    if column in TOTALS or column.startswith("dd_"):
        return values.sum(axis=1)
    return (values * days).sum(axis=1) / np.where(days.any(axis=1), days.sum(axis=1), np.nan)
