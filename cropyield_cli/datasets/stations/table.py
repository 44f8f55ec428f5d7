"""A long table, with a row for each station and day."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.datasets.stations.places import SAME_PLACE_DEGREES, USUAL_NAMES, places_in
from cropyield_cli.datasets.stations.readings import TRACED, Readings, one_station
from cropyield_cli.datasets.tables import Cells, Table, open_table
from cropyield_cli.datasets.tables.days import DAY_NAMES, TRACE, VARIABLE_NAMES, day_columns, read_days, without_headers
from cropyield_cli.datasets.tables.notation import Dates
from cropyield_cli.datasets.units import declared
from cropyield_cli.errors import UserError, listing
from cropyield_cli.findings import Findings
from cropyield_cli.study.weather import StationWeather
from cropyield_cli.variables import TMIN, VARIABLES


def read_table(paths: list[Path], source: StationWeather, findings: Findings) -> Iterator[Readings]:
    usual = [name for names in (USUAL_NAMES | DAY_NAMES | VARIABLE_NAMES).values() for name in names]
    absent = {variable: name for variable, name in source.columns.items() if variable in VARIABLES}
    for path in paths:
        table = open_table(path, [*source.columns.values(), *usual], source, findings)
        absent = {variable: name for variable, name in absent.items() if not table.find(name)}
        if path == paths[-1]:  # each variable may have files of its own, but some file must hold it
            table.roles({}, absent, (), "columns")
        yield from _read_file(table, source)


def _read_file(table: Table, source: StationWeather) -> Iterator[Readings]:
    days, variables = day_columns(table, source.columns, "columns"), _variable_columns(table, source)
    # `lon` and `lat` may be headings of the table of locations alone.
    named = {
        it: name for it, name in source.columns.items() if it == "station" or (it in USUAL_NAMES and table.find(name))
    }
    keys = table.roles(USUAL_NAMES, named, (), "columns")
    position = [keys["lon"], keys["lat"]] if keys.keys() >= {"lon", "lat"} else []
    labels = [*keys.values(), *(days[it] for it in ("year", "month") if it in days)]
    own_name = Path(table.path.name.removesuffix(".gz")).stem  # without a column of stations, a file is one station
    for cells in table.chunks([*keys.values(), *days.values(), *variables.values()], labels):
        cells = without_headers(cells, days)
        station = cells.text(keys["station"]) if "station" in keys else one_station(own_name, len(cells))
        dates = read_days(cells, days)
        if "station" not in keys:
            _check_one_station(cells, dates, position, table)
        places = places_in(cells, station, position[0], position[1], dates) if position else {}
        for variable, heading in variables.items():
            values = cells.numbers(heading, TRACE if variable in TRACED else None)
            unit = declared(source.units, variable, heading)
            yield Readings(table.path, variable, unit, station, dates, values, places=places)


def _check_one_station(cells: Cells, dates: Dates, position: list[str], table: Table) -> None:
    """A day that comes again and again, or places far apart, mean that the column of stations was not found."""
    dated = ~np.isnat(dates)
    repeats = 2 * len(np.unique(dates[dated])) <= dated.sum() > 2 and not _are_copies(cells, dated, dates)
    places = (cells.counts(it)[dated] for it in position)
    if repeats or any(
        np.fmax.reduce(it, initial=-999) - np.fmin.reduce(it, initial=999) > SAME_PLACE_DEGREES for it in places
    ):
        raise UserError(
            f"{table.path} seems to hold several stations, and has no column that names them. Add one, or name it as "
            f"in `columns: {{station: NAME}}`. Its columns are: {listing(filter(None, table.names), most=20)}."
        )


def _are_copies(cells: Cells, dated: NDArray[np.bool_], dates: Dates) -> bool:
    """Whether the rows of each day are all alike."""
    return len(cells.where(dated).arrow.to_pandas().drop_duplicates()) == len(np.unique(dates[dated]))


def _variable_columns(table: Table, source: StationWeather) -> dict[str, str]:
    """Variables other than temperatures and rain are taken only if the study names their column or their unit."""
    named = {variable: name for variable, name in source.columns.items() if variable in VARIABLES}
    usual = {it: (it,) for it in VARIABLES if it in source.units} | VARIABLE_NAMES
    usual = {variable: names for variable, names in usual.items() if variable not in named}
    present = {variable: name for variable, name in named.items() if table.find(name)}
    return table.roles(usual, present, (), "columns") or table.roles(usual, named, [TMIN], "columns")
