"""Tables of daily weather by region: the member, region and day of each row."""

import calendar
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from cropyield_cli.datasets.regions.ids import LEFT_OUT, NO_SUCH_REGION, UNKNOWN, RegionSet, read_ids
from cropyield_cli.datasets.tables import Cells, Table, fold, open_table
from cropyield_cli.datasets.tables.days import (
    DAY_NAMES,
    MEMBER_NAMES,
    VARIABLE_NAMES,
    day_columns,
    read_days,
    without_headers,
)
from cropyield_cli.datasets.tables.notation import Dates
from cropyield_cli.datasets.tables.table import RowFilter
from cropyield_cli.errors import UserError, listing
from cropyield_cli.findings import Findings
from cropyield_cli.study.weather import TableWeather
from cropyield_cli.variables import TMIN

MOST_MEMBERS = 500
END_OF_FEBRUARY = re.compile(r"(\d{4})\D?0?2\D?(29|30)(?!\d)")
Mask = NDArray[np.bool_]


class Rows(NamedTuple):
    """Some of one member's rows."""

    cells: Cells
    sites: NDArray[np.intp]
    dates: Dates
    columns: dict[str, str]
    """The heading of each variable."""


class WeatherTableReader:
    def __init__(self, source: TableWeather, setting: str, regions: RegionSet, span: Dates, is_observed: bool) -> None:
        self.source, self.setting, self.regions = source, setting, regions
        self.span, self.is_observed = span, is_observed
        self.members: list[str] = []
        self.tables: list[Table] = []
        self.findings = Findings()
        self._keep = RowFilter(source.keep, f"{setting}.keep")
        self._any_region = False

    def read(self, path: Path) -> Iterator[dict[str, Rows]]:
        """Each chunk's rows that are of the study's regions and days, by member."""
        source = self.source
        usual = [name for names in (*VARIABLE_NAMES.values(), *DAY_NAMES.values()) for name in names]
        table = open_table(path, [*source.columns.values(), *usual], source, self.findings)
        self.tables.append(table)
        days = day_columns(table, source.columns, f"{self.setting}.columns")
        columns, options = self._variable_columns(table), self._region_options(table)
        member, ids = self._member_column(table), None
        keys = [*days.values(), *sum(options, ()), *filter(None, [member]), *self._keep.headings(table)]
        by_day = [days.get(it) for it in ("date", "day", "day_of_year")]
        for cells in table.chunks([*keys, *columns.values()], [it for it in keys if it not in by_day]):
            cells = without_headers(cells, days)
            ids = self.regions.best_headings(cells, options) if ids is None else ids
            if "date" in days and not self.is_observed:
                cells = self._without_model_days(cells, days["date"])
            dates, chosen = read_days(cells, days), self._keep.chosen(table, cells)
            cells, dates = cells.where(chosen), _where(dates, chosen)
            sites = self._sites(cells, ids)
            by_member = self._by_member(cells, member, self._used_rows(cells, sites, dates))
            yield {
                name: Rows(cells.where(own), _where(sites, own), _where(dates, own), columns)
                for name, own in by_member.items()
            }

    def check(self) -> None:
        """After the last file: refuses a table that has none of the regions, or of the rows to `keep`."""
        self._keep.check()
        self.findings.count("not chosen by keep", self._keep.left_out)
        if not self._any_region:
            raise self.regions.none_match(self.findings.table()["region"].dropna(), self.where())

    def where(self, member: str = "") -> str:
        return f"{listing((it.path for it in self.tables), most=2)} ({self.setting}{member and ', '}{member})"

    def heading(self, table: Table, role: str) -> str:
        """Of a column that the table must have."""
        named = {it: name for it, name in self.source.columns.items() if it == role}
        return table.roles({}, named, [role], f"{self.setting}.columns")[role]

    def _member_column(self, table: Table) -> str | None:
        if "member" in self.source.columns:
            return self.heading(table, "member")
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

    def _variable_columns(self, table: Table) -> dict[str, str]:
        named = {it: name for it, name in self.source.columns.items() if it in self.source.variables()}
        present = {variable: name for variable, name in named.items() if table.find(name)}
        usual = {variable: names for variable, names in VARIABLE_NAMES.items() if variable not in named}
        return table.roles(usual, present, (), f"{self.setting}.columns") or {TMIN: self.heading(table, TMIN)}

    def _region_options(self, table: Table) -> list[tuple[str, ...]]:
        """A study of one region needs no column for it."""
        if "region" not in self.source.columns:
            options = self.regions.headings(table)
            if options or len(self.regions.ids) == 1:
                return options or [()]
        return [(self.heading(table, "region"),)]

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

    def _used_rows(self, cells: Cells, sites: NDArray[np.intp], dates: Dates) -> Mask:
        ours = sites >= 0
        days, (first, last) = dates.view(np.int64), self.span[[0, -1]].view(np.int64)  # NaT is the least integer
        used = ours & (days >= first) & (days <= last)
        self._any_region |= bool(ours.any())
        if not used.all():
            undated = np.count_nonzero(ours & np.isnat(dates))
            self.findings.count("no date", undated, cells.path.name, warn=True)
            self.findings.count("outside the study's years", np.count_nonzero(ours & ~used) - undated)
        return used

    def _by_member(self, cells: Cells, heading: str | None, used: Mask) -> dict[str, Mask]:
        """Each member's rows. Spellings of one name are one member, and a table without members has one, unnamed."""
        rows = {"": used}
        if heading:
            labels, rows = cells.text(heading), {}
            for code, label in enumerate(labels.categories):
                name = next((it for it in [*self.members, *rows] if fold(it) == fold(label)), label)
                rows[name] = rows.get(name, False) | (used & (labels.codes == code))
        rows = {name: own for name, own in rows.items() if own.any()}
        self.members = names = list(dict.fromkeys([*self.members, *rows]))
        if "" in names and len(names) > 1:
            raise UserError(
                f"{cells.path} ({self.setting}): some rows name a member and others do not. Name it in all."
            )
        if len(names) > MOST_MEMBERS:
            raise UserError(f"{cells.path}, column '{heading}': over {MOST_MEMBERS} members. Choose some with `keep`.")
        return rows


def _where(values: NDArray[Any], chosen: Mask) -> NDArray[Any]:
    return values if chosen.all() else values[chosen]
