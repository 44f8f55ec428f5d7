"""NOAA's GHCN-Daily: `.dly` files, its long and wide CSVs, and orders from Climate Data Online."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv
from numpy.typing import NDArray

from cropyield_cli.datasets.stations.places import places_in
from cropyield_cli.datasets.stations.readings import TRACE_NOTE, Readings
from cropyield_cli.datasets.tables import Cells, Table, fold, open_table
from cropyield_cli.datasets.tables.cells import Notation
from cropyield_cli.datasets.tables.delimited import open_bytes
from cropyield_cli.datasets.tables.files import refusing_damage
from cropyield_cli.datasets.tables.notation import Dates, dates_from_parts
from cropyield_cli.datasets.units import declared
from cropyield_cli.errors import UserError
from cropyield_cli.findings import Findings
from cropyield_cli.study.weather import StationWeather
from cropyield_cli.variables import RAIN, TMAX, TMIN

TOTAL, TOTAL_DAYS = "total", "days of the total"
"""Rain read once for several days, and their number."""
# Each element's variable, its unit, and how many stored steps make one such unit.
ELEMENTS = {
    "TMIN": (TMIN, "C", 10),
    "TMAX": (TMAX, "C", 10),
    "PRCP": (RAIN, "mm", 10),
    "MDPR": (TOTAL, "mm", 10),
    "DAPR": (TOTAL_DAYS, "day", 1),
    "TSUN": ("sunshine", "min", 1),
    "RHAV": ("humidity", "percent", 1),
    "AWND": ("wind", "m/s", 10),
}
LONG = ["ID", "DATE", "ELEMENT", "DATA_VALUE", "M_FLAG", "Q_FLAG", "S_FLAG", "OBS_TIME"]
WIDE = ["STATION", "DATE", "LATITUDE", "LONGITUDE", "ELEVATION", "NAME"]
DAY = np.dtype([("value", "S5"), ("measurement", "u1"), ("quality", "u1"), ("source", "u1")])
LINE = np.dtype([("station", "S11"), ("year", "S4"), ("month", "S2"), ("element", "S4"), ("days", DAY, 31)])
FLAGGED = "failed one of NOAA's quality checks; left out"
PRESUMED = "not reported, and presumed by NOAA to be zero; kept"
SYNOPTIC = "from synoptic reports (source S), which NOAA advises caution with; kept"
NO_UNIT = "the study states no unit for it; left out"
Rows = NDArray[np.bool_]
Numbers = NDArray[np.float64]


def read_ghcn(paths: list[Path], source: StationWeather, findings: Findings) -> Iterator[Readings]:
    totals, lengths = [], dict[tuple[str, np.datetime64], float]()
    for readings in _read_files(paths, source, findings):
        if readings.variable == TOTAL:
            totals.append(readings)
        elif readings.variable == TOTAL_DAYS:
            lengths.update(zip(zip(readings.station, readings.date, strict=True), readings.value, strict=True))
        else:
            yield readings
    for readings in totals:
        covers = np.array([lengths.get(it, np.nan) for it in zip(readings.station, readings.date, strict=True)])
        yield replace(readings, variable=RAIN, covers=covers)


def _read_files(paths: list[Path], source: StationWeather, findings: Findings) -> Iterator[Readings]:
    for path in paths:
        with refusing_damage(path):
            with open_bytes(path) as file:
                start = file.read(100)
            if re.search(rb"[\w-]{11}\d{6}\w{4}[ \d-]{5}", start):
                yield from _read_dly(path)
            elif headless := re.match(rb'\W*[\w-]{11}"?([,;\t]) ?"?\d{8}"?\1(?:[^,;\t\n]*\1){3}', start):
                yield from _read_long(Table(path, LONG, partial(_headless, path, headless[1].decode()), Notation(".")))
            else:
                table = open_table(path, [*LONG, *WIDE, *ELEMENTS], source, findings)
                yield from _read_long(table) if table.find("ELEMENT") else _read_wide(table, source)


def _readings(
    path: Path, element: str, station: pd.Categorical, date: Dates, stored: Numbers, flags: tuple[Rows, ...]
) -> Readings:
    """`flags` mark the rows that failed a check, that are a trace, presumed to be zero, and from source S."""
    variable, unit, steps = ELEMENTS[element]
    present = (stored != -9999) & ~np.isnan(stored)
    value = np.where(flags[0], np.nan, stored / steps)
    notes = dict(zip((FLAGGED, TRACE_NOTE, PRESUMED, SYNOPTIC), flags, strict=True))
    if variable != RAIN:
        del notes[SYNOPTIC]
    return Readings(path, variable, unit, station, date, value, notes).where(present)


def _read_dly(path: Path) -> Iterator[Readings]:
    with open_bytes(path) as file:
        texts = list(filter(None, map(bytes.rstrip, file.read().removeprefix(BOM_UTF8).splitlines())))
    # A line may end in up to three blank flags.
    if odd := set(map(len, texts)) - set(range(LINE.itemsize - 3, LINE.itemsize + 1)):
        start = next(text[:21] for text in texts if len(text) in odd).decode("latin-1")
        raise UserError(f"{path}: the line {start}… is not whole. Download the file again.")
    every_line = np.array(texts, f"S{LINE.itemsize}").view(LINE)
    for element in ELEMENTS:
        if len(lines := every_line.take(np.flatnonzero(every_line["element"] == element.encode()))):
            yield _dly_element(path, element, lines)


def _dly_element(path: Path, element: str, lines: NDArray[np.void]) -> Readings:
    days = {name: lines["days"][name].ravel() for name in ("value", "measurement", "quality", "source")}
    year, month = (_integers(lines[it], path)[:, None] for it in ("year", "month"))
    dates = dates_from_parts(year, month, np.arange(1.0, 32)).ravel()
    names, codes = np.unique(lines["station"], return_inverse=True)
    station = pd.Categorical.from_codes(codes.repeat(31), [name.decode("latin-1") for name in names])
    trace, presumed = (days["measurement"] == ord(it) for it in "TP")
    flags = days["quality"] > ord(" "), trace, presumed, days["source"] == ord("S")
    return _readings(path, element, station, dates, _integers(days["value"], path), flags)


def _integers(fields: NDArray[np.bytes_], path: Path) -> Numbers:
    """Each distinct field is parsed once; there are some hundreds among a station's 100,000."""
    codes, distinct = pd.factorize(fields.astype("S8").view(np.int64))
    try:
        return distinct.view("S8").astype(np.int64).astype(float)[codes]
    except ValueError as error:
        raise UserError(f"{path} is not a whole .dly file ({error}). Download it again.") from None


def _headless(path: Path, separator: str, columns: list[str]) -> Iterator[pa.Table]:
    numbered = [f"f{LONG.index(it)}" for it in columns]
    # The files are ASCII. As Latin-1, a damaged row can still be handed to Python, and named in the refusal.
    reading = arrow_csv.ReadOptions(autogenerate_column_names=True, encoding="latin-1")
    parsing = arrow_csv.ParseOptions(
        delimiter=separator, invalid_row_handler=lambda row: "error" if row.text.strip() else "skip"
    )
    as_text = arrow_csv.ConvertOptions(
        include_columns=numbered, include_missing_columns=True, column_types=dict.fromkeys(numbered, pa.string())
    )
    with open_bytes(path) as file:
        file.seek(len(BOM_UTF8) if file.read(len(BOM_UTF8)) == BOM_UTF8 else 0)
        for batch in arrow_csv.open_csv(file, reading, parsing, as_text):
            yield pa.Table.from_batches([batch]).rename_columns(columns)


def _read_long(table: Table) -> Iterator[Readings]:
    station, date, code, value, measurement, quality = columns = [table.column(it, "GHCN's own") for it in LONG[:6]]
    origin = table.find("S_FLAG")
    for chunk in table.chunks([*columns, *filter(None, [origin])]):
        for element in ELEMENTS:
            if len(cells := chunk.where(chunk.among(code, [element]))):
                synoptic = cells.among(origin, "S") if origin else np.zeros(len(cells), bool)
                flags = (cells.satisfy(quality, bool), *(cells.among(measurement, it) for it in "TP"), synoptic)
                yield _readings(
                    table.path, element, cells.text(station), cells.dates(date), cells.numbers(value), flags
                )


def _read_wide(table: Table, source: StationWeather) -> Iterator[Readings]:
    station, date = (table.column(it, "GHCN's own") for it in WIDE[:2])
    values = {element: heading for element in ELEMENTS if (heading := table.find(element))}
    attributes = {element: heading for element in values if (heading := table.find(f"{element}_ATTRIBUTES"))}
    position = [heading for it in ("LONGITUDE", "LATITUDE") if (heading := table.find(it))]
    # Climate Data Online puts NAME second.
    is_noaas_own = bool(attributes) and list(map(fold, table.names[:6])) == list(map(fold, WIDE))
    for cells in table.chunks([station, date, *values.values(), *attributes.values(), *position]):
        if cells.satisfy(date, re.compile(r"\d{4}(-\d\d)?").fullmatch).all():
            raise UserError(f"{table.path} holds monthly or yearly summaries. Order the Daily Summaries instead.")
        names = pd.Categorical(cells.text(station).map(lambda it: it.removeprefix("GHCND:"), na_action=None))
        dates = cells.dates(date)
        places = places_in(cells, names, position[0], position[1], dates) if len(position) == 2 else {}
        numbers = {element: cells.numbers(heading) for element, heading in values.items()}
        is_stored = is_noaas_own and not any((it % 1 > 0).any() for it in numbers.values())
        for element, written in numbers.items():
            found = _readings(table.path, element, names, dates, written, _flags(cells, attributes.get(element)))
            stated = declared(source.units, RAIN if found.variable == TOTAL else found.variable)
            steps = ELEMENTS[element][2]
            if steps > 1 and (stated or not is_stored):
                found = _as_ordered(replace(found, value=found.value * steps, unit=stated))
            yield replace(found, places=places)


def _flags(cells: Cells, attributes: str | None) -> tuple[Rows, ...]:
    """The attributes are the measurement, quality and source flags, between commas."""
    if attributes is None:
        return (np.zeros(len(cells), bool),) * 4
    patterns = (r"[^,]*, ?\w", "T,", "P,", r"[^,]*,[^,]*,S")
    return tuple(cells.satisfy(attributes, re.compile(it).match) for it in patterns)


def _as_ordered(found: Readings) -> Readings:
    """Standard and metric orders look alike, so the study must say which it is."""
    if found.unit:
        return found
    if found.variable == "wind":
        return replace(found, value=found.value * np.nan, notes={NO_UNIT: ~np.isnan(found.value)})
    raise UserError(
        f"{found.path} looks like an order from Climate Data Online, which does not say its units. State them: "
        "`units: {temperature: F, precip: in, wind: mph}` for a standard order; C, mm and m/s for a metric one; "
        "or 0.1 C and 0.1 mm if it holds GHCN's own tenths."
    )
