"""Readings from any number of files, brought together as one array for each variable."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cropyield_cli.datasets.plausible import blank_codes, check_climate, check_values, impossible
from cropyield_cli.datasets.stations.readings import Place, Readings
from cropyield_cli.datasets.tables import fold
from cropyield_cli.datasets.tables.notation import Dates
from cropyield_cli.datasets.units import conversion
from cropyield_cli.errors import UserError
from cropyield_cli.findings import Findings
from cropyield_cli.ingest.table_days import check_size, whole_years

MOST_IMPOSSIBLE = 0.05
"""Of one station's values. More than this are not slips of the pen but another unit."""
LONGEST_TOTAL = 19
"""Days. Rain spread over more is no longer daily weather."""
UNPLACED_TOTAL = "a total of too many or unknown days, or at odds with their own readings; left out"


@dataclass(frozen=True)
class Stations:
    """The stations' records, sorted by name, so that the order of files and rows changes nothing."""

    names: list[str]
    places: NDArray[np.float64]
    """(station, 2) longitude and latitude."""
    dates: Dates
    values: dict[str, NDArray[np.float32]]
    """(station, day), in our units."""


@dataclass(frozen=True)
class _Part:
    path: Path
    unit: str | None
    station: NDArray[np.int32]
    day: NDArray[np.int32]
    value: NDArray[np.float32]
    covers: NDArray[np.float64] | None


def spread_total(series: NDArray[np.float32], last: int, total: float, covers: float) -> NDArray[np.intp]:
    """Shares a gauge's catch equally among the days that it covers and that have no rain of their own; returns them.

    Where the number of days is not known, they are the unbroken run without readings that ends on the `last`.
    """
    before = series[max(last + 1 - LONGEST_TOTAL, 0) : last + 1]
    if np.isnan(covers):
        read = np.flatnonzero(~np.isnan(before))
        covers = len(before) - 1 - read[-1] if len(read) else 0
    if not 1 <= covers <= LONGEST_TOTAL:
        return np.empty(0, np.intp)
    days = np.arange(max(last + 1 - int(covers), 0), last + 1)
    rest, unread = total - np.nansum(series[days]), days[~(series[days] > 0)]
    if rest < 0 or not len(unread):
        return np.empty(0, np.intp)
    series[unread] = rest / (len(unread) + int(covers) - len(days))  # some may lie before the first day kept
    return unread


def note_days(findings: Findings, reason: str, station: str, variable: str, dates: Dates, warn: str = "") -> None:
    """One finding for some days of one station; it has a year if they fall within one."""
    first, last = dates.min().item(), dates.max().item()
    when = f"{first}" if first == last else f"{first} to {last}"
    year = first.year if first.year == last.year else None
    findings.count(reason, len(dates), f"{station}, {variable}, {when}", year=year, warn=warn)


class StationGatherer:
    """Keeps only the days and stations that the study can use, so that memory follows those and not the files."""

    def __init__(
        self, dates: Dates, locations: Mapping[str, Place], is_near: Callable[[Place], bool], findings: Findings
    ) -> None:
        self.findings = findings
        self.names: list[str] = []
        self.unplaced: dict[str, None] = {}
        self.far: dict[str, Place] = {}
        self._dates = dates
        self._locations = {fold(name): place for name, place in locations.items()}
        self._is_near = is_near
        self._numbers: dict[str, int] = {}
        self._places: dict[str, Place] = {}
        self._parts: dict[str, list[_Part]] = defaultdict(list)

    def add(self, readings: Readings) -> None:
        numbers = np.array([self._number(it, readings.places) for it in readings.station.categories], np.int32)
        used = numbers[readings.station.codes] >= 0
        undated = readings.value[used & np.isnat(readings.date)]
        blank_codes(readings.variable, undated, 1)
        item = f"{readings.path.name}, {readings.variable}"
        lost = np.count_nonzero(~np.isnan(undated))
        self.findings.count("a value without a date that exists; left out", lost, item, warn=True)
        readings = readings.where(used & (readings.date >= self._dates[0]) & (readings.date <= self._dates[-1]))
        for reason, rows in readings.notes.items():
            self._note(reason, readings, rows)
        if not np.isnan(readings.value).all():
            self._keep(readings, numbers[readings.station.codes])

    def _keep(self, readings: Readings, station: NDArray[np.int32]) -> None:
        to_ours = conversion(readings.variable, readings.unit, str(readings.path))
        value = readings.value.copy()
        if blank_codes(readings.variable, value, to_ours.scale):
            self._note("a code for a missing value", readings, np.isnan(value) & ~np.isnan(readings.value))
        rows = ~np.isnan(value)
        day = (readings.date[rows] - self._dates[0]).astype(np.int32)
        value = to_ours.apply(value[rows].clip(-1e30, 1e30)).astype(np.float32)
        covers = None if readings.covers is None else readings.covers[rows]
        if rows.any():
            part = _Part(readings.path, readings.unit, station[rows], day, value, covers)
            self._parts[readings.variable].append(part)

    def _note(self, reason: str, readings: Readings, rows: NDArray[np.bool_]) -> None:
        if rows.any():
            for station, dates in pd.Series(readings.date[rows]).groupby(readings.station[rows], observed=True):
                note_days(self.findings, reason, str(station), readings.variable, dates.to_numpy("datetime64[D]"))

    def stations(self, where: str, accepted: Collection[str]) -> Stations:
        """The records, over the years in which any station has a reading."""
        self._renumber()
        check_size(len(self._dates), len(self.names), len(self._parts), where)
        values = {}
        for variable in sorted(self._parts):
            parts = self._parts.pop(variable)
            values[variable] = self._lay_out(variable, [it for it in parts if it.covers is None])
            for station, series in enumerate(values[variable]):
                self._drop_impossible(variable, series, station, parts)
            self._spread_totals(variable, values[variable], parts)
            if variable not in accepted:
                check_climate(variable, values[variable].T, parts[0].unit, str(parts[0].path))
        return Stations(self.names, np.array([self._places[it] for it in self.names]), self._dates, values)

    def _renumber(self) -> None:
        """Sorts the stations by name, and keeps only the years that have a reading."""
        parts = [part for own in self._parts.values() for part in own]
        is_read = np.zeros(len(self._dates), bool)
        for part in parts:
            is_read[part.day] = True
        kept = whole_years(self._dates, np.flatnonzero(is_read))
        day = np.zeros(len(self._dates), np.int32)
        day[kept] = np.arange(len(kept))
        station = np.argsort(sorted(range(len(self.names)), key=lambda number: fold(self.names[number])))
        for part in parts:
            part.station[:], part.day[:] = station[part.station], day[part.day]
        self._dates, self.names = self._dates[kept], sorted(self.names, key=fold)

    def _spread_totals(self, variable: str, values: NDArray[np.float32], parts: list[_Part]) -> None:
        totals = {
            (row, day): (total, covers)
            for part in parts
            if part.covers is not None
            for row, day, total, covers in zip(part.station, part.day, part.value, part.covers, strict=True)
        }
        for (row, day), (total, covers) in sorted(totals.items()):
            days = spread_total(values[row], day, total, covers)
            reason = "a total of several days; spread over them" if len(days) else UNPLACED_TOTAL
            note_days(self.findings, reason, self.names[row], variable, self._dates[days if len(days) else [day]])

    def _number(self, name: str, places: Mapping[str, Place]) -> int:
        """The station's place in our list, or -1 if it is of no use."""
        key = fold(name)
        if key not in self._numbers:
            place = self._locations.get(key) or places.get(name)
            if place is None:
                self.unplaced[name] = None
                return -1
            if self._is_near(place):
                self._numbers[key], self._places[name] = len(self.names), place
                self.names.append(name)
            else:
                self._numbers[key], self.far[name] = -1, place
        return self._numbers[key]

    def _lay_out(self, variable: str, parts: list[_Part]) -> NDArray[np.float32]:
        values = np.full((len(self.names), len(self._dates)), np.nan, np.float32)
        for part in parts:
            values[part.station, part.day] = part.value
        repeats = sum(len(part.day) for part in parts) - np.count_nonzero(~np.isnan(values))
        for part in parts if repeats else ():
            kept = values[part.station, part.day]
            if (differs := np.abs(kept - part.value) > 1e-4).any():
                at = differs.argmax()
                raise UserError(
                    f"{part.path}: station {self.names[part.station[at]]} has two values of {variable} for "
                    f"{self._dates[part.day[at]]}, {part.value[at]:g} and {kept[at]:g}, here or in another file. "
                    "Remove one."
                )
        self.findings.count("given more than once with the same value; used once", repeats, variable)
        return values

    def _drop_impossible(self, variable: str, series: NDArray[np.float32], number: int, parts: list[_Part]) -> None:
        days = np.flatnonzero(impossible(variable, series))
        if not len(days):
            return
        name = self.names[number]
        part = next(it for it in parts if ((it.station == number) & (it.day == days[0])).any())
        if len(days) > 2:
            where = f"{part.path}, station {name}"
            check_values(variable, series, part.unit, where, lambda day: str(self._dates[day]), MOST_IMPOSSIBLE)
        for day in days:
            note_days(self.findings, f"impossible value {series[day]:g}; left out", name, variable, self._dates[[day]])
        series[days] = np.nan
