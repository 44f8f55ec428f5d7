"""The Ghana Meteorological Agency's sheets: a row for each station, element and month, and a column for each day."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cropyield_cli.datasets.stations.places import places_in
from cropyield_cli.datasets.stations.readings import TRACE_NOTE, Place, Readings
from cropyield_cli.datasets.tables import Cells, fold, open_table
from cropyield_cli.datasets.tables.days import TRACE
from cropyield_cli.datasets.tables.notation import dates_from_parts
from cropyield_cli.datasets.units import declared
from cropyield_cli.errors import UserError
from cropyield_cli.findings import Findings
from cropyield_cli.study.weather import StationWeather

# For each variable, the codes of its element and its unit.
ELEMENTS = {
    "tmin": (("Tn", "Tmin"), "C"),
    "tmax": (("Tx", "Tmax"), "C"),
    "precip": (("RR",), "mm"),
    "sunshine": (("SUNHR", "SUN", "SS"), "h"),
    "humidity": (("RH",), "percent"),
    "wind": (("Kts",), "knots"),
}
KEYS = {
    "station": ("Eg Gh Id", "Station ID"),
    "element": ("Eg El Abbreviation", "Element ID"),
    "year": ("Year",),
    "month": ("Month",),
}
OPTIONAL = {"time": ("Time",), "lon": ("Geogr1",), "lat": ("Geogr2",)}
DAYS = {f"day {day}": (f"Val{day:02}", f"Val{day}", f"{day:02}") for day in range(1, 32)}
AT_AN_HOUR = ("humidity", "wind")
OTHER_HOUR = "read at another hour than most of the station's; left out"
UNKNOWN = "not an element that is known; left out (name it under `columns` to use it)"


@dataclass(frozen=True)
class Sheet:
    path: Path
    rows: pd.DataFrame
    """`station`, `variable`, `hour`, `year` and `month`."""
    values: NDArray[np.float64]
    """(row, day)"""
    trace: NDArray[np.bool_]
    places: dict[str, Place]


def read_gmet(paths: list[Path], source: StationWeather, findings: Findings) -> Iterator[Readings]:
    sheets = [_read_sheet(path, source, findings) for path in paths]
    hours = _usual_hours(pd.concat(sheet.rows for sheet in sheets))
    for sheet in sheets:
        for variable, at in sheet.rows.groupby("variable").indices.items():
            rows, values = sheet.rows.iloc[at], sheet.values[at]
            if variable not in ELEMENTS:
                unit, reason, unused = None, UNKNOWN, np.ones(len(rows), bool)
            else:
                unit, reason = declared(source.units, variable) or ELEMENTS[variable][1], OTHER_HOUR
                unused = np.array([hours[it.station, variable] != it.hour for it in rows.itertuples()])
            year, month = (rows[[it]].to_numpy() for it in ("year", "month"))
            yield Readings(
                sheet.path,
                variable,
                unit,
                pd.Categorical(rows["station"]).repeat(31),
                dates_from_parts(year, month, np.arange(1.0, 32)).ravel(),
                np.where(unused[:, None], np.nan, values).ravel(),
                {reason: unused.repeat(31), TRACE_NOTE: sheet.trace[at].ravel()},
                sheet.places,
            ).where(~np.isnan(values).ravel())


def _read_sheet(path: Path, source: StationWeather, findings: Findings) -> Sheet:
    usual = KEYS | OPTIONAL | DAYS
    table = open_table(path, [name for names in usual.values() for name in names], source, findings)
    found = {role: heading for role, names in usual.items() if (heading := table.find(*names))}
    if absent := [role for role in KEYS | DAYS if role not in found]:
        raise UserError(
            f"{path} is not one of the agency's sheets: it has no column {' or '.join(usual[absent[0]])}. "
            "For a table with a row for each day, use `dataset: stations`."
        )
    cells = table.read(found.values(), [found[it] for it in (*KEYS, *OPTIONAL) if it in found])
    cells = cells.where(~np.isnan(cells.years(found["year"])))
    station, days = cells.text(found["station"]), [found[day] for day in DAYS]
    return Sheet(
        path,
        _keys(cells, found, source),
        np.column_stack([cells.numbers(day, TRACE) for day in days]),
        np.column_stack([cells.among(day, TRACE) for day in days]),
        places_in(cells, station, found["lon"], found["lat"]) if found.keys() >= {"lon", "lat"} else {},
    )


def _keys(cells: Cells, found: dict[str, str], source: StationWeather) -> pd.DataFrame:
    codes = {variable: names for variable, (names, _) in ELEMENTS.items() if variable not in source.columns}
    codes |= {variable: (name,) for variable, name in source.columns.items()}
    variable_of = {fold(name): variable for variable, names in codes.items() for name in names}
    variables = [variable_of.get(fold(it), f"element '{it}'") for it in cells.text(found["element"])]
    times = cells.text(found["time"]) if "time" in found else [""] * len(cells)
    return pd.DataFrame(
        {
            "station": np.asarray(cells.text(found["station"])),
            "variable": variables,
            "hour": [_hour(time) if it in AT_AN_HOUR else 0 for it, time in zip(variables, times, strict=True)],
            "year": cells.years(found["year"]),
            "month": cells.months(found["month"]),
        }
    )


def _hour(time: str) -> int:
    """From 09:00, 9:00:00, 3:00 PM or 0900."""
    hour = re.search(r"(\d\d?)(?=:|\d\d$|$)", time)
    return int(hour[1]) + 12 * (time.upper().endswith("PM") and hour[1] != "12") if hour else 0


def _usual_hours(rows: pd.DataFrame) -> dict[tuple[str, str], int]:
    """Humidity at dawn and at 15:00 are different things, so a station keeps to one: its commonest, then latest."""
    counts = rows.groupby(["station", "variable", "hour"]).size().sort_values(kind="stable")
    return {(station, variable): hour for station, variable, hour in counts.index}
