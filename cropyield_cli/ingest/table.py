"""Daily weather by region, from tables of any length: each chunk of rows goes straight into a (day, region) array."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cropyield_cli.datasets import plausible, units
from cropyield_cli.datasets.findings import Findings
from cropyield_cli.datasets.regions.ids import UNKNOWN, RegionSet, read_ids
from cropyield_cli.datasets.tables import Cells, Table, open_table
from cropyield_cli.datasets.tables.days import DAY_NAMES, day_columns, read_days
from cropyield_cli.datasets.tables.keep import RowFilter
from cropyield_cli.errors import UserError, listing
from cropyield_cli.progress import bar
from cropyield_cli.store.daily import DAYS_BEFORE, DailyWeather, write_daily
from cropyield_cli.store.draft import Draft
from cropyield_cli.store.job import Job
from cropyield_cli.study.files import find_files
from cropyield_cli.study.records import TableWeather

VARIABLE_NAMES = {
    "tmin": ("tmin", "tasmin", "tmmn", "tn", "t2m_min", "min temperature", "minimum temperature", "min temp"),
    "tmax": ("tmax", "tasmax", "tmmx", "tx", "t2m_max", "max temperature", "maximum temperature", "max temp"),
    "precip": ("precip", "precipitation", "prcp", "ppt", "pr", "prec", "rain", "rainfall", "rr"),
}
TRACE = {"t": 0.0, "tr": 0.0, "trace": 0.0}


def ingest_table(job: Job, name: str, source: TableWeather, regions: RegionSet, draft: Draft) -> pd.DataFrame:
    reader = _Reader(source, regions, job.study.years, f"weather.{name}")
    files = find_files(job.folder, source.path)
    with bar(name, len(files)) as advance:
        for path in files:
            reader.read(path)
            advance(1)
    only_lends = name not in job.study.observed_weather()
    needed = ["precip"] if only_lends else ["tmin", "tmax", *([] if source.precip_from else ["precip"])]
    write_daily(draft, name, reader.finish(needed))
    return reader.findings.table()


class _Reader:
    def __init__(self, source: TableWeather, regions: RegionSet, years: tuple[int, int], setting: str) -> None:
        self.source, self.regions, self.setting = source, regions, setting
        self.dates = np.arange(np.datetime64(f"{years[0]}-01-01") - DAYS_BEFORE, np.datetime64(f"{years[1] + 1}-01-01"))
        self.variables = source.variables()
        self.values: dict[str, NDArray[np.float32]] = {}
        self.units: dict[str, str | None] = {}
        # One bit for each variable, as they may come in separate files.
        self.given = np.zeros((len(self.dates), len(regions.ids)), np.min_scalar_type(2 ** len(self.variables) - 1))
        self.keep = RowFilter(source.keep, f"{setting}.keep")
        self.strangers: Counter[str] = Counter()
        self.tables: list[Table] = []
        self.findings = Findings()

    def read(self, path: Path) -> None:
        source, setting = self.source, f"{self.setting}.columns"
        usual = [name for names in (*VARIABLE_NAMES.values(), *DAY_NAMES.values()) for name in names]
        expected = [*source.columns.values(), *usual]
        table = open_table(path, expected, decimal=source.decimal, date_format=source.date_format)
        self.tables.append(table)
        days, columns = day_columns(table, source.columns, setting), self._variable_columns(table)
        options = self._region_options(table)
        ids = None
        for cells in table.chunks([*days.values(), *columns.values(), *sum(options, ()), *self.keep.headings(table)]):
            ids = self.regions.best_headings(cells, options) if ids is None else ids
            cells = cells.where(self.keep.chosen(table, cells))
            self._place(cells, self._sites(cells, ids), read_days(cells, days), columns)

    def _variable_columns(self, table: Table) -> dict[str, str]:
        named = {it: self.source.columns[it] for it in self.variables if it in self.source.columns}
        present = {variable: name for variable, name in named.items() if table.find(name)}
        usual = {variable: names for variable, names in VARIABLE_NAMES.items() if variable not in named}
        columns = table.roles(usual, present, (), f"{self.setting}.columns")
        return columns or table.roles(usual, named, ["tmin"], f"{self.setting}.columns")

    def _region_options(self, table: Table) -> list[tuple[str, ...]]:
        """A study of one region needs no column for it."""
        options = [] if "region" in self.source.columns else self.regions.headings(table)
        if options or (len(self.regions.ids) == 1 and "region" not in self.source.columns):
            return options or [()]
        named = {role: name for role, name in self.source.columns.items() if role == "region"}
        return [(table.roles({}, named, ["region"], f"{self.setting}.columns")["region"],)]

    def _sites(self, cells: Cells, headings: tuple[str, ...]) -> NDArray[np.intp]:
        if not headings:
            return np.zeros(len(cells), dtype=np.intp)
        labels = cells.text(headings[0]) if len(headings) == 1 else pd.Categorical(read_ids(cells, headings))
        places = self.regions.match(labels.categories)
        if (places < 0).any():
            counts = np.bincount(labels.codes, minlength=len(places))
            unknown = places == UNKNOWN
            self.strangers.update(dict(zip(labels.categories[unknown], counts[unknown], strict=True)))
            self.findings.count("region left out of the study", counts[(places < 0) & ~unknown].sum())
        return places[labels.codes]

    def _place(
        self, cells: Cells, sites: NDArray[np.intp], dates: NDArray[np.datetime64], columns: dict[str, str]
    ) -> None:
        in_years = (dates >= self.dates[0]) & (dates <= self.dates[-1])
        undated = np.count_nonzero((sites >= 0) & np.isnat(dates))
        self.findings.count("no date", undated, cells.path.name)
        self.findings.count("outside the study's years", np.count_nonzero((sites >= 0) & ~in_years) - undated)
        used = in_years & (sites >= 0)
        slots = ((dates - self.dates[0]).view(np.int64) * self.given.shape[1] + sites)[used]
        self._claim(slots, sum(1 << self.variables.index(it) for it in columns), cells.path)
        cells = cells.where(used)
        for variable, heading in columns.items():
            if variable not in self.values:
                self.values[variable] = np.full(self.given.shape, np.nan, np.float32)
            self.values[variable].reshape(-1)[slots] = self._converted(cells, variable, heading, slots)

    def _claim(self, slots: NDArray[np.int64], bits: int, path: Path) -> None:
        given, ordered = self.given.reshape(-1), np.sort(slots)
        before = given[ordered]
        twice = (before & bits).astype(bool)
        twice[1:] |= ordered[1:] == ordered[:-1]
        if twice.any():
            raise UserError(
                f"{path}: {self._describe(ordered[twice.argmax()])} is given more than once, here or in an earlier "
                f"file. A table has one row for each region and day: remove the others, or use `{self.setting}.keep`."
            )
        given[ordered] = before | bits

    def _converted(self, cells: Cells, variable: str, heading: str, slots: NDArray[np.int64]) -> NDArray[np.float32]:
        where = f"{cells.path}, column '{heading}' ({self.setting})"
        unit = self.units[variable] = units.declared(self.source.units, variable, heading)
        values = cells.numbers(heading, TRACE if variable == "precip" else None)
        if len(values) and not np.fmin.reduce(values) > -99 < 9988 > np.fmax.reduce(values):
            coded = np.isin(values.astype(np.float32), np.float32(plausible.MISSING_CODES))
            self.findings.count("a code for no value", np.count_nonzero(coded), variable)
            values = np.where(coded, np.nan, values)
        converted = units.conversion(variable, unit, where).apply(values).astype(np.float32)
        plausible.check_values(variable, converted, unit, where, lambda row: self._describe(slots[row]))
        return converted

    def _describe(self, slot: int) -> str:
        day, site = divmod(slot, self.given.shape[1])
        return f"region {self.regions.ids[site]} on {self.dates[day]}"

    def finish(self, needed: list[str]) -> DailyWeather:
        self.keep.check()
        self._check_coverage(needed)
        for variable, values in self.values.items():
            plausible.check_climate(variable, values, self.units[variable], self.setting)
        if {"tmin", "tmax"} <= self.values.keys():
            width = self.given.shape[1]
            tmin, tmax = self.values["tmin"], self.values["tmax"]
            plausible.check_order(tmin, tmax, self.setting, lambda day, site: self._describe(day * width + site))
        self.findings.count("not chosen by keep", self.keep.left_out)
        strangers = pd.DataFrame(self.strangers.items(), columns=["region", "count"])
        self.findings.rows("no region has this id", strangers[strangers["region"] != ""])
        self.findings.rows("no weather", self.regions.table[~self.given.any(axis=0)])
        first = min(int(self.given.any(axis=1).argmax()), DAYS_BEFORE)
        values = {it: self.values[it][first:] for it in self.variables if it in self.values}
        ids, lat = np.array(self.regions.ids), self.regions.table["lat"].to_numpy()
        return DailyWeather(self.dates[first:], ids, np.ones(len(ids)), lat, values)

    def _check_coverage(self, needed: list[str]) -> None:
        for variable in self.variables:
            if variable not in self.values and (variable in needed or variable in self.source.columns):
                named = {it: name for it, name in self.source.columns.items() if it == variable}
                self.tables[0].roles({}, named, [variable], f"{self.setting}.columns")
        if not self.given[DAYS_BEFORE:].any():
            where = f"{listing((it.path for it in self.tables), most=2)} ({self.setting})"
            if "outside the study's years" not in set(self.findings.table()["reason"]) and not self.given.any():
                raise self.regions.none_match(self.strangers, where)
            raise UserError(f"{where}: no day from {self.dates[DAYS_BEFORE]} to {self.dates[-1]}. Check `years`.")
