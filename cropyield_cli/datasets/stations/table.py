"""A long table, with a row for each station and day."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cropyield_cli.datasets.stations import places
from cropyield_cli.datasets.stations.readings import TRACE_MARKS, Readings, one_station
from cropyield_cli.datasets.tables import open_table
from cropyield_cli.datasets.units import declared
from cropyield_cli.study.stations import MEASURED, StationWeather


def read_table(paths: list[Path], source: StationWeather) -> Iterator[Readings]:
    for path in paths:
        table = open_table(path, source.columns.values(), decimal=source.decimal, date_format=source.date_format)
        found = table.roles(
            places.USUAL_NAMES | {it: (it,) for it in ["date", *MEASURED]}, source.columns, ["date"], "columns"
        )
        for cells in table.chunks(found.values()):
            station = cells.text(found["station"]) if "station" in found else one_station(path.stem, len(cells))
            dates = cells.dates(found["date"])
            for variable in [it for it in MEASURED if it in found]:
                values = cells.numbers(found[variable])
                yield Readings(
                    path, variable, declared(source.units, variable, found[variable]), station, dates, values
                )
