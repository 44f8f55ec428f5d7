"""What the checks found, as rows for the list of what was left out or changed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cropyield_cli.datasets.tables.dates import Dates


@dataclass(frozen=True)
class Finding:
    reason: str
    item: str = ""
    count: int = 1
    year: int | None = None
    region: str | None = None


def on_days(reason: str, station: str, variable: str, dates: Dates) -> Finding:
    """One row for some days of one station; it has a year if they fall within one."""
    first, last = dates.min().item(), dates.max().item()
    when = f"{first}" if first == last else f"{first} to {last}"
    return Finding(
        reason, f"{station}, {variable}, {when}", len(dates), first.year if first.year == last.year else None
    )


def by_station(reason: str, stations: pd.Categorical, variable: str, dates: Dates) -> list[Finding]:
    order = np.argsort(stations.codes, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(stations.codes[order])) + 1)
    return [on_days(reason, stations[rows[0]], variable, dates[rows]) for rows in groups]
