"""Daily weather by region, from tables of any length: each chunk of rows goes straight into a (region, day) array."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cropyield_cli.artifacts.daily import DailyWeather, daily_artifacts, write_daily
from cropyield_cli.datasets import plausible, units
from cropyield_cli.datasets.regions.ids import RegionSet
from cropyield_cli.datasets.stations.readings import TRACED
from cropyield_cli.datasets.tables import Cells
from cropyield_cli.datasets.tables.days import TRACE
from cropyield_cli.datasets.tables.notation import Dates
from cropyield_cli.datasets.weather_table import Rows, WeatherTableReader
from cropyield_cli.errors import UserError
from cropyield_cli.findings import Findings
from cropyield_cli.ingest.table_days import RegionDays, Shelf, days_in, days_to_write
from cropyield_cli.ingest.weather_faults import check_not_inches, note_no_rain, stuck_days
from cropyield_cli.progress import bar
from cropyield_cli.store.draft import Draft
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import Step
from cropyield_cli.study.files import find_files
from cropyield_cli.study.weather import TABLE_KEYS, TableWeather
from cropyield_cli.threads import ahead, in_order
from cropyield_cli.variables import CORE, RAIN, TEMPERATURES, TMAX, TMIN


def ingest_table(job: Job, step: Step, regions: RegionSet, draft: Draft) -> pd.DataFrame:
    name, study = step.weather, job.study
    source = study.weather[name]
    assert isinstance(source, TableWeather)
    files = find_files(job.folder, source.path)
    is_observed = name in study.observed_weather()
    reader = WeatherTableReader(source, f"weather.{name}", regions, days_in(study, name), is_observed)
    members = _Members(reader, study.required_years(name), job.workers)

    def chunks() -> Iterator[dict[str, Rows]]:
        for path in files:
            yield from reader.read(path)
            advance(1)

    with bar(name, len(files)) as advance:
        for chunk in ahead(chunks(), job.workers):
            members.add(chunk)
    reader.check()
    if not (names := sorted(reader.members)):
        members.check_days(reader.span[:0], "")
    for member, artifact in zip(names, daily_artifacts(draft, name, names), strict=True):
        write_daily(draft, artifact, members.finish(member, study.variables_of(name)), job.workers)
    if study.regions and study.regions.weights:
        members.findings.count("`regions.weights` applies to grids only; a table's weather is used as it is", warn=True)
    reader.findings.include(members.findings)
    return reader.findings.table()


class _Members:
    """Each member's values, in our units and checked."""

    def __init__(self, reader: WeatherTableReader, periods: list[tuple[int, int]], workers: int) -> None:
        self.reader, self.source, self.periods, self.workers = reader, reader.source, periods, workers
        self.lat = reader.regions.table["lat"].to_numpy()
        self.shelf, self.findings = Shelf(), Findings()
        self.units: dict[str, str | None] = {}

    def add(self, chunk: dict[str, Rows]) -> None:
        reader = self.reader
        self.shelf.make_room(chunk)
        for member, rows in chunk.items():
            days = self.shelf.take(member)
            days = days or RegionDays(reader.regions.ids, reader.span, self.source.variables(), reader.setting)
            self._place(rows, days)
            self.shelf.put(member, days)

    def _place(self, rows: Rows, days: RegionDays) -> None:
        slots = days.slots(rows.dates, rows.sites)
        if (twice := days.claim(slots, rows.columns)) is not None:
            runs = "" if self.reader.is_observed else " tell climate models apart with `columns.member`,"
            raise UserError(
                f"{rows.cells.path}: {days.describe_slot(twice)} is given more than once, here or in an earlier file. "
                f"Remove the duplicate rows,{runs} or choose among them with `{self.reader.setting}.keep`."
            )
        for variable, heading in rows.columns.items():
            values = self._converted(rows.cells, variable, heading, lambda row: days.describe_slot(slots.item(row)))
            days.array(variable)[slots] = values

    def _converted(self, cells: Cells, variable: str, heading: str, place: plausible.Place) -> NDArray[np.float32]:
        where = f"{cells.path}, column '{heading}' ({self.reader.setting})"
        unit = self.units[variable] = units.declared(self.source.units, variable, heading)
        written = cells.numbers(heading, TRACE if variable in TRACED else None)
        values, conversion = written.astype(np.float32), units.conversion(variable, unit, where)
        self.findings.count("a code for no value", plausible.blank_codes(variable, values, conversion.scale), variable)
        if conversion != (1, 0):
            np.copyto(values, conversion.apply(written), where=~np.isnan(values))
        plausible.check_values(variable, values, unit, where, place)
        return values

    def check_days(self, dates: Dates, member: str) -> None:
        years, where = dates.astype("datetime64[Y]").astype(int) + 1970, self.reader.where(member)
        for first, last in self.periods:
            if not ((years >= first) & (years <= last)).any():
                raise UserError(f"{where}: no day from {first} to {last}. Check `years` and `path`.")
        if len(gaps := np.diff(dates).astype(int)) > 5 and gaps.min() > 1:
            raise UserError(f"{where} has one day in {np.median(gaps):.0f}. Daily weather is needed.")

    def finish(self, member: str, needed: list[str]) -> DailyWeather:
        reader, days, where = self.reader, self.shelf.take(member), self.reader.where(member)
        assert days
        for variable in [*needed, *self.source.columns, *(TEMPERATURES if days.values.keys() & TEMPERATURES else ())]:
            if variable not in days.values and variable not in TABLE_KEYS:
                reader.heading(reader.tables[0], variable)
                raise UserError(f"{where} has no {variable} for the study's regions and years.")
        days.close()
        self.check_days(days.dates[days.held()], member)
        if not reader.is_observed and days.stretch_360_days():
            self.findings.count("a 360-day calendar; the days that it lacks repeat a neighbour", item=member or None)
        days.keep_days(days_to_write(days.dates, days.held(), reader.span if reader.is_observed else None))
        judged = [it for it in days.values if it not in self.source.accept]
        for findings in in_order(partial(self._clean, days, member), judged, self.workers):
            self.findings.include(findings)
        if days.values.keys() >= set(TEMPERATURES):
            plausible.check_order(days.values[TMIN], days.values[TMAX], where, days.describe)
        self.findings.rows("no weather", reader.regions.table[~days.given.any(axis=1)].assign(item=member or None))
        values = {variable: it.T for variable, it in days.values.items()}
        return DailyWeather(days.dates, np.array(days.ids), np.ones(len(self.lat)), self.lat, values)

    def _clean(self, days: RegionDays, member: str, variable: str) -> Findings:
        """Refuses a record in another unit, and blanks its stuck values."""
        values, where, findings = days.values[variable], self.reader.where(member), Findings()
        plausible.check_climate(variable, values.T, self.units[variable], where)
        if variable == RAIN:
            check_not_inches(values, days.dates, days.ids, where)
            note_no_rain(values, findings)
        for site, run in list(stuck_days(variable, values, days.dates, self.lat)) if variable in CORE else ():
            first, last = days.dates[run[[0, -1]]]
            findings.count(
                f"a run of {values[site, run[0]]:g} too long to be weather; left out",
                len(run),
                f"{member} {variable}, {first} to {last}".strip(),
                region=days.ids[site],
                warn=f"If it is real, say `accept: [{variable}]`.",
            )
            values[site, run] = np.nan
        return findings
