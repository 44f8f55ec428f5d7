"""Where the stations are: from a table of locations, GHCN's station list, or the records themselves."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from cropyield_cli.datasets.stations.readings import Place
from cropyield_cli.datasets.tables import Cells, open_table
from cropyield_cli.datasets.tables.notation import Dates
from cropyield_cli.errors import UserError, listing
from cropyield_cli.findings import Findings
from cropyield_cli.study.tables import TableFormat
from cropyield_cli.study.weather import GHCN_LIST, StationWeather

USUAL_NAMES = {
    "station": ("station", "station id", "id", "station name", "site", "name"),
    "lon": ("lon", "longitude", "long", "lng"),
    "lat": ("lat", "latitude"),
}
SAME_PLACE_DEGREES = 0.25
"""Stations are moved a little, and their coordinates corrected; further apart, one id is serving two places."""


def read_locations(path: Path, source: StationWeather, findings: Findings | None = None) -> dict[str, Place]:
    if path.name == GHCN_LIST:
        return ghcn_places(path.read_text(encoding="latin-1").splitlines(), path)
    usual = {role: (source.columns.get(role, names[0]), *names) for role, names in USUAL_NAMES.items()}
    stated = TableFormat(decimal=source.decimal)  # the other conventions are those of the records
    table = open_table(path, [name for names in usual.values() for name in names], stated, findings)
    found = table.roles(usual, {}, usual, "columns")
    cells = table.read(found.values())
    return places_in(cells, cells.text(found["station"]), found["lon"], found["lat"])


def ghcn_places(lines: Iterable[str], where: object) -> dict[str, Place]:
    """From GHCN's station list or its inventory, whose lines begin alike."""
    try:
        return {line[:11]: (float(line[21:30]), float(line[12:20])) for line in lines if line.strip()}
    except ValueError as error:
        raise UserError(f"{where} is not GHCN's list of stations ({error}). Download it again.") from None


def places_in(
    cells: Cells, station: pd.Categorical, lon: str, lat: str, dates: Dates | None = None
) -> dict[str, Place]:
    """Each station's median position, from the columns with these headings. Rows without a date are no records."""
    rows = pd.DataFrame({"station": station, "lon": cells.counts(lon), "lat": cells.counts(lat)})
    rows = (rows if dates is None else rows[~np.isnat(dates)]).drop_duplicates().dropna()
    if len(wrong := rows[(rows["lat"].abs() > 90) | ~rows["lon"].between(-180, 360)]):
        name, east, north = wrong.iloc[0]
        raise UserError(
            f"{cells.path}: station '{name}' has longitude {east:g} and latitude {north:g}. Give decimal degrees, "
            "and check that the two are not exchanged."
        )
    grouped = rows.groupby("station", observed=True)
    extent = (grouped.max() - grouped.min()).max(axis=1)
    if len(scattered := extent.index[extent > SAME_PLACE_DEGREES]):
        raise UserError(f"{cells.path} gives distant places for {listing(map(repr, scattered))}. Give each its own id.")
    return {name: (east, north) for name, east, north in grouped.median().itertuples()}
