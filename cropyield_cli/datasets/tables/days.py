"""Tables of daily weather: their usual headings, and the day of each row, from one column or several."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cropyield_cli.datasets.tables.cells import Cells
from cropyield_cli.datasets.tables.files import SHEET
from cropyield_cli.datasets.tables.notation import Dates, dates_from_parts
from cropyield_cli.datasets.tables.table import Table
from cropyield_cli.errors import UserError
from cropyield_cli.variables import VARIABLES

DAY_NAMES = {
    "date": ("date", "datetime", "time", "timestamp"),
    "year": ("year", "yr", "yyyy"),
    "month": ("month", "mo", "mon"),
    "day": ("day", "dy", "day of month"),
    "day_of_year": ("day of year", "doy", "yday"),
}
VARIABLE_NAMES = {name: it.headings for name, it in VARIABLES.items() if it.headings}
MEMBER_NAMES = ("member", "gcm", "model", "source_id")
TRACE = {"t": 0.0, "tr": 0.0, "trace": 0.0}
_WAYS = (("date",), ("year", "month", "day"), ("year", "day_of_year"))


def day_columns(table: Table, given: Mapping[str, str], setting: str) -> dict[str, str]:
    """The headings, by role, that give the day. Those that the study names come first."""
    named = {role: name for role, name in given.items() if role in DAY_NAMES}
    found = table.roles(DAY_NAMES, named, (), setting)
    ways = [way for way in _WAYS if set(way) <= set(found)]
    if not ways:
        return table.roles({"date": ["day"]} if "year" not in found else {}, {}, ["date"], setting)
    clock = found.get("date", "").casefold() == "time"  # beside year, month and day, it is the time of day
    best = max(ways, key=lambda way: (len(named.keys() & way), not (clock and "date" in way)))
    return {role: found[role] for role in best}


def without_headers(cells: Cells, days: Mapping[str, str]) -> Cells:
    """Files that were joined end to end repeat their header."""
    column, headings = cells.arrow[next(iter(days.values()))], cells.arrow.column_names
    if not pa.types.is_string(column.type):
        return cells
    return cells.without_header(pc.is_in(column, pa.array(headings)).to_numpy(), [it for it in headings if it != SHEET])


def read_days(cells: Cells, columns: Mapping[str, str]) -> Dates:
    """NaT for rows without a day."""
    if "date" in columns:
        return cells.dates(columns["date"])
    year = cells.years(columns["year"])
    cells, dated = cells.where(~np.isnan(year)), ~np.isnan(year)
    year = year[dated]
    if "day_of_year" in columns:
        day, one = cells.counts(columns["day_of_year"]), np.ones_like(year)
        found = dates_from_parts(year, one, one) + (day.clip(0, 367) - 1).astype("timedelta64[D]")
        wrong = found.astype("datetime64[Y]").astype(int) + 1970 != year
        if wrong.any():
            raise UserError(f"{cells.path}: {year[wrong][0]:g} has no day {day[wrong][0]:g}. Count days from 1.")
    else:
        found = dates_from_parts(year, cells.months(columns["month"]), cells.counts(columns["day"]))
    dates = np.full(len(dated), np.datetime64("NaT", "D"))
    dates[dated] = found
    return dates
