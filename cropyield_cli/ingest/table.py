"""Daily weather by region, from tables of any length: each chunk of rows goes straight into a (day, region) array."""

import calendar
import re
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from cropyield_cli.artifacts.daily import DailyWeather, daily_artifacts, write_daily
from cropyield_cli.datasets import plausible, units
from cropyield_cli.datasets.regions.ids import LEFT_OUT, NO_SUCH_REGION, UNKNOWN, RegionSet, read_ids
from cropyield_cli.datasets.stations.readings import TRACED
from cropyield_cli.datasets.tables import Cells, Table, fold, open_table
from cropyield_cli.datasets.tables.days import DAY_NAMES, TRACE, VARIABLE_NAMES, day_columns, read_days, without_headers
from cropyield_cli.datasets.tables.notation import Dates
from cropyield_cli.datasets.tables.table import RowFilter
from cropyield_cli.errors import UserError, listing
from cropyield_cli.findings import Findings
from cropyield_cli.ingest.table_days import RegionDays, Shelf, days_in, days_to_write
from cropyield_cli.ingest.weather_faults import check_not_inches, note_no_rain, stuck_days
from cropyield_cli.progress import bar
from cropyield_cli.store.draft import Draft
from cropyield_cli.store.job import Job
from cropyield_cli.study.files import find_files
from cropyield_cli.study.study import Study
from cropyield_cli.study.weather import TABLE_KEYS, TableWeather
from cropyield_cli.variables import CORE, RAIN, TEMPERATURES

MEMBER_NAMES = ("member", "gcm", "model", "source_id")
MOST_MEMBERS = 500
Rows = NDArray[np.bool_]
END_OF_FEBRUARY = re.compile(r"(\d{4})\D?0?2\D?(29|30)(?!\d)")


def ingest_table(job: Job, name: str, source: TableWeather, regions: RegionSet, draft: Draft) -> pd.DataFrame:
    files = find_files(job.folder, source.path)
    with bar(name, len(files)) as advance, ThreadPoolExecutor(1) as pool:
        reader = _Reader(job.study, name, source, regions, pool if job.workers > 1 else None)
        for path in files:
            reader.read(path)
            advance(1)
        reader.wait()
    reader.check_rows()
    members = sorted(reader.members.names)
    for member, artifact in zip(members, daily_artifacts(draft, name, members), strict=True):
        write_daily(draft, artifact, reader.finish(member, job.study.variables_of(name)))
    return reader.findings.table()


class _Reader:
    def __init__(
        self, study: Study, name: str, source: TableWeather, regions: RegionSet, pool: Executor | None
    ) -> None:
        """The `pool` puts one chunk's values into their arrays while the next chunk is read."""
        self.pool, self.filling = pool, list[Future[None]]()
        self.source, self.regions, self.setting = source, regions, f"weather.{name}"
        self.span, self.periods = days_in(study, name), study.required_years(name)
        self.is_observed = name in study.observed_weather()
        self.members = Shelf()
        self.keep = RowFilter(source.keep, f"{self.setting}.keep")
        self.units: dict[str, str | None] = {}
        self.tables: list[Table] = []
        self.any_region = False
        self.findings = Findings()

    def read(self, path: Path) -> None:
        source = self.source
        usual = [name for names in (*VARIABLE_NAMES.values(), *DAY_NAMES.values()) for name in names]
        table = open_table(path, [*source.columns.values(), *usual], source, self.findings)
        self.tables.append(table)
        days = day_columns(table, source.columns, f"{self.setting}.columns")
        columns, options = self._variable_columns(table), self._region_options(table)
        member, ids = self._member_column(table), None
        keys = [*days.values(), *sum(options, ()), *filter(None, [member]), *self.keep.headings(table)]
        by_day = [days.get(it) for it in ("date", "day", "day_of_year")]
        for cells in table.chunks([*keys, *columns.values()], [it for it in keys if it not in by_day]):
            cells = without_headers(cells, days)
            ids = self.regions.best_headings(cells, options) if ids is None else ids
            if "date" in days and not self.is_observed:
                cells = self._without_model_days(cells, days["date"])
            dates, chosen = read_days(cells, days), self.keep.chosen(table, cells)
            cells, dates = cells.where(chosen), dates[chosen]
            sites = self._sites(cells, ids)
            used = self._used_rows(cells, sites, dates)
            for name, rows in self._by_member(cells, member, used).items():
                some = slice(None) if rows.all() else rows
                self._place(name, cells.where(rows), sites[some], dates[some], columns)

    def wait(self) -> None:
        """Until every value that was read is in its array."""
        while self.filling:
            self.filling.pop().result()

    def _member_column(self, table: Table) -> str | None:
        if "member" in self.source.columns:
            return self._heading(table, "member")
        return None if self.is_observed else table.find(*MEMBER_NAMES)

    def _without_model_days(self, cells: Cells, heading: str) -> Cells:
        """A climate model's calendar may have a 29 or 30 February in every year."""

        def is_model_day(text: str) -> bool:
            match = END_OF_FEBRUARY.match(text)
            return bool(match and not (match[2] == "29" and calendar.isleap(int(match[1]))))

        if pa.types.is_temporal(cells.arrow[heading].type):
            return cells
        extra = cells.satisfy(heading, is_model_day)
        self.findings.count("a day of February that only the model's calendar has", np.count_nonzero(extra))
        return cells.where(~extra)

    def _heading(self, table: Table, role: str) -> str:
        """Of a column that the table must have."""
        named = {it: name for it, name in self.source.columns.items() if it == role}
        return table.roles({}, named, [role], f"{self.setting}.columns")[role]

    def _variable_columns(self, table: Table) -> dict[str, str]:
        named = {it: name for it, name in self.source.columns.items() if it in self.source.variables()}
        present = {variable: name for variable, name in named.items() if table.find(name)}
        usual = {variable: names for variable, names in VARIABLE_NAMES.items() if variable not in named}
        return table.roles(usual, present, (), f"{self.setting}.columns") or {"tmin": self._heading(table, "tmin")}

    def _region_options(self, table: Table) -> list[tuple[str, ...]]:
        """A study of one region needs no column for it."""
        if "region" not in self.source.columns:
            options = self.regions.headings(table)
            if options or len(self.regions.ids) == 1:
                return options or [()]
        return [(self._heading(table, "region"),)]

    def _sites(self, cells: Cells, headings: tuple[str, ...]) -> NDArray[np.intp]:
        if not headings:
            return np.zeros(len(cells), dtype=np.intp)
        labels = cells.text(headings[0]) if len(headings) == 1 else pd.Categorical(read_ids(cells, headings))
        places = self.regions.match(labels.categories)
        if (places < 0).any():
            rows = pd.DataFrame(
                {"region": labels.categories, "count": np.bincount(labels.codes, minlength=len(places))}
            )
            self.findings.rows(NO_SUCH_REGION, rows[(places == UNKNOWN) & (rows["region"] != "")], warn=True)
            self.findings.count("region left out of the study", rows["count"][places == LEFT_OUT].sum())
        return places.take(labels.codes)

    def _used_rows(self, cells: Cells, sites: NDArray[np.intp], dates: Dates) -> Rows:
        ours = sites >= 0
        used = ours & (dates >= self.span[0]) & (dates <= self.span[-1])
        self.any_region |= bool(ours.any())
        if not used.all():
            undated = np.count_nonzero(ours & np.isnat(dates))
            self.findings.count("no date", undated, cells.path.name, warn=True)
            self.findings.count("outside the study's years", np.count_nonzero(ours & ~used) - undated)
        return used

    def _by_member(self, cells: Cells, heading: str | None, used: Rows) -> dict[str, Rows]:
        """Each member's rows. Spellings of one name are one member, and a table without members has one, unnamed."""
        rows = {"": used}
        if heading:
            labels, rows = cells.text(heading), {}
            for code, label in enumerate(labels.categories):
                name = next((it for it in [*self.members.names, *rows] if fold(it) == fold(label)), label)
                rows[name] = rows.get(name, False) | (used & (labels.codes == code))
        rows = {name: own for name, own in rows.items() if own.any()}
        names = {*self.members.names, *rows}
        if "" in names and len(names) > 1:
            raise UserError(
                f"{cells.path} ({self.setting}): some rows name a member and others do not. Name it in all."
            )
        if len(names) > MOST_MEMBERS:
            raise UserError(f"{cells.path}, column '{heading}': over {MOST_MEMBERS} members. Choose some with `keep`.")
        self.wait()  # from here on, arrays may be moved or grown
        self.members.make_room(rows)
        return rows

    def _place(self, member: str, cells: Cells, sites: NDArray[np.intp], dates: Dates, columns: dict[str, str]) -> None:
        if member in self.members.names:
            days = self.members.take(member)
        else:
            days = RegionDays(self.regions.ids, self.span, self.source.variables(), self.setting)
        slots = days.slots(dates, sites)
        if (twice := days.claim(slots, columns)) is not None:
            runs = "" if self.is_observed else " tell climate models apart with `columns.member`,"
            raise UserError(
                f"{cells.path}: {days.describe(twice)} is given more than once, here or in an earlier file. "
                f"Remove the duplicate rows,{runs} or choose among them with `{self.setting}.keep`."
            )
        for variable, heading in columns.items():
            values = self._converted(cells, variable, heading, lambda row: days.describe(slots.item(row)))
            if self.pool:
                self.filling.append(self.pool.submit(days.array(variable).__setitem__, slots, values))
            else:
                days.array(variable)[slots] = values
        self.members.put(member, days)

    def _converted(self, cells: Cells, variable: str, heading: str, place: plausible.Place) -> NDArray[np.float32]:
        where = f"{cells.path}, column '{heading}' ({self.setting})"
        unit = self.units[variable] = units.declared(self.source.units, variable, heading)
        values = cells.numbers(heading, TRACE if variable in TRACED else None).astype(np.float32)
        conversion = units.conversion(variable, unit, where)
        self.findings.count("a code for no value", plausible.blank_codes(variable, values, conversion.scale), variable)
        if conversion != (1, 0):
            values = conversion.apply(values.astype(np.float64)).astype(np.float32)
        plausible.check_values(variable, values, unit, where, place)
        return values

    def _where(self, member: str = "") -> str:
        return f"{listing((it.path for it in self.tables), most=2)} ({self.setting}{member and ', '}{member})"

    def check_rows(self) -> None:
        """Refuses a table of which no row was of use."""
        self.keep.check()
        self.findings.count("not chosen by keep", self.keep.left_out)
        if not self.any_region:
            raise self.regions.none_match(self.findings.table()["region"].dropna(), self._where())
        if not self.members.names:
            self._check_days(self.span[:0], "")

    def _check_days(self, dates: Dates, member: str) -> None:
        years = dates.astype("datetime64[Y]").astype(int) + 1970
        for first, last in self.periods:
            if not ((years >= first) & (years <= last)).any():
                raise UserError(f"{self._where(member)}: no day from {first} to {last}. Check `years` and `path`.")
        if len(gaps := np.diff(dates).astype(int)) > 5 and gaps.min() > 1:
            raise UserError(f"{self._where(member)} has one day in {np.median(gaps):.0f}. Daily weather is needed.")

    def finish(self, member: str, needed: list[str]) -> DailyWeather:
        days = self.members.take(member)
        for variable in [*needed, *self.source.columns, *(TEMPERATURES if days.values.keys() & TEMPERATURES else ())]:
            if variable not in days.values and variable not in TABLE_KEYS:
                self._heading(self.tables[0], variable)
                raise UserError(f"{self._where(member)} has no {variable} for the study's regions and years.")
        days.close()
        self._check_days(days.dates[days.held()], member)
        if not self.is_observed and days.stretch_360_days():
            self.findings.count("a 360-day calendar; the days that it lacks repeat a neighbour", item=member or None)
        days.keep_rows(days_to_write(days.dates, days.held(), self.span if self.is_observed else None))
        lat = self.regions.table["lat"].to_numpy()
        self._check_values(days, lat, member)
        self.findings.rows("no weather", self.regions.table[~days.given.any(axis=0)].assign(item=member or None))
        return DailyWeather(days.dates, np.array(days.ids), np.ones(len(lat)), lat, days.values)

    def _check_values(self, days: RegionDays, lat: NDArray[np.float64], member: str) -> None:
        where = self._where(member)
        for variable, values in days.values.items():
            if variable in self.source.accept:
                continue
            plausible.check_climate(variable, values, self.units[variable], where)
            if variable == RAIN:
                check_not_inches(values.T, days.dates, days.ids, where)
                note_no_rain(values.T, self.findings)
            for site, run in list(stuck_days(variable, values.T, days.dates, lat)) if variable in CORE else ():
                first, last = days.dates[run[[0, -1]]]
                self.findings.count(
                    f"a run of {values[run[0], site]:g} too long to be weather; left out",
                    len(run),
                    f"{member} {variable}, {first} to {last}".strip(),
                    region=days.ids[site],
                    warn=f"If it is real, say `accept: [{variable}]`.",
                )
                values[run, site] = np.nan
        if days.values.keys() >= set(TEMPERATURES):
            plausible.check_order(days.values["tmin"].ravel(), days.values["tmax"].ravel(), where, days.describe)
