"""NASA POWER's daily CSV for a point: a reanalysis cell, which is treated as a station."""

import re
from collections.abc import Iterator
from pathlib import Path

from cropyield_cli.datasets.stations.readings import Readings, one_station
from cropyield_cli.datasets.tables import open_table
from cropyield_cli.datasets.tables.days import day_columns, read_days
from cropyield_cli.datasets.tables.delimited import open_bytes
from cropyield_cli.datasets.units import declared
from cropyield_cli.errors import UserError
from cropyield_cli.findings import Findings
from cropyield_cli.study.weather import StationWeather

# For each variable, the parameters that can give it, best first.
PARAMETERS = {
    "tmin": ("T2M_MIN",),
    "tmax": ("T2M_MAX",),
    "precip": ("PRECTOTCORR", "PRECTOT", "IMERG_PRECTOT"),
    "humidity": ("RH2M",),
    "wind": ("WS2M", "WS10M"),
}
_NUMBER = r"(-?\d+(?:\.\d+)?)"


def read_power(paths: list[Path], source: StationWeather, findings: Findings) -> Iterator[Readings]:
    for path in paths:
        yield from _read_file(path, source, findings)


def _read_file(path: Path, source: StationWeather, findings: Findings) -> Iterator[Readings]:
    table = open_table(path, ["PARAMETER", "YEAR", "DOY", "MO", "DY", "JAN"], source, findings)
    if table.find("JAN", "HR"):
        step = "hourly" if table.find("HR") else "monthly"
        raise UserError(f"{path} holds {step} values, and degree days need daily ones. Ask POWER for daily data.")
    with open_bytes(path) as file:
        preamble = file.read(20_000).decode("latin-1").replace("\r", "\n")
    if not (location := re.search(rf"latitude\W+?{_NUMBER}\W+longitude\W+?{_NUMBER}", preamble, re.IGNORECASE)):
        raise UserError(f"{path} has no `Location` line. Give POWER's daily CSV for a single point, with its header.")
    lat, lon = map(float, location.groups())
    name = f"POWER {abs(lat)}{'NS'[lat < 0]} {abs(lon)}{'EW'[lon < 0]}"
    found = table.roles(PARAMETERS, source.columns, (), "columns")
    days = day_columns(table, {}, "columns")
    cells = table.read([*days.values(), *found.values()])
    dates = read_days(cells, days)
    for variable, heading in found.items():
        in_header = re.search(rf"^\W*{re.escape(heading)}\s.*\((.+)\)", preamble, re.MULTILINE | re.IGNORECASE)
        unit = declared(source.units, variable) or (in_header[1] if in_header else None)
        values, station = cells.numbers(heading), one_station(name, len(cells))
        yield Readings(path, variable, unit, station, dates, values, places={name: (lon, lat)})
