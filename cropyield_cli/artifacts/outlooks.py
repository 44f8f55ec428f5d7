"""The files of a model's outlook and backtest, under `fit/<model>/`: their columns and units."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cropyield_cli.artifacts.fits import IN_YIELD_UNITS, FitWriter

YIELDS = ("predicted", "lower", "upper")
PRODUCTION = ("production", "production_lower", "production_upper")
CHANGES = ("from_last_year_pct", "from_five_year_mean_pct", "from_trend_pct")
FORECAST = (
    *("year", "as_of", *YIELDS, "filled_share", "observed_share", "reported_share"),
    *("area", *PRODUCTION, *CHANGES, "poor_harvest_probability"),
)
OUTLOOK = {
    "outlook": ("region", *FORECAST),
    "outlook_groups": ("group", *FORECAST, "regions", "used_share"),
    "outlook_totals": (*FORECAST, "regions", "used_share"),
    "outlook_dates": ("year", "as_of", *YIELDS, "observed_share"),
    "outlook_drivers": ("year", "period", "driver", "change_pct"),
}
TYPES: dict[str, Any] = dict.fromkeys(("region", "group", "period", "driver"), str) | {
    "year": int,
    "regions": int,
    "as_of": "M8[s]",
}


def write_outlook(files: FitWriter, years: Sequence[Mapping[str, pd.DataFrame]], warnings: Sequence[str]) -> None:
    """From each year's tables. Without any year, the files have their columns and no rows."""
    for name, columns in OUTLOOK.items():
        types = {column: TYPES.get(column, float) for column in columns}
        if years:
            table = pd.concat([year[name] for year in years])[list(columns)]
            table = table.astype(types).sort_values(columns[0], kind="stable")
        else:
            table = pd.DataFrame(
                {column: pd.array([], "str") if kind is str else np.zeros(0, kind) for column, kind in types.items()}
            )
        _write(files, name, table, warnings=list(warnings))


def write_backtest(files: FitWriter, rows: pd.DataFrame, totals: pd.DataFrame) -> None:
    """The `totals` are those of the groups and, without a `group`, of the whole."""
    whole = totals["group"].isna()
    tables = {
        "backtest": rows,
        "backtest_groups": totals[~whole],
        "backtest_totals": totals[whole].drop(columns="group"),
    }
    for name, table in tables.items():
        _write(files, name, table)


def _write(files: FitWriter, name: str, table: pd.DataFrame, **facts: object) -> None:
    records = files.records
    units = dict.fromkeys(IN_YIELD_UNITS, records.unit) | {"area": records.area_unit}
    units |= dict.fromkeys(PRODUCTION, records.production[1]) | dict.fromkeys((*CHANGES, "change_pct"), "%")
    files.table(name, table, units, weighting=records.weighting, **facts)
