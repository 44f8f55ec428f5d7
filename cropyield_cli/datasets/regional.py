"""Reads the small tables that are keyed by region: crop calendars, predictors and areas."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cropyield_cli.datasets import units
from cropyield_cli.datasets.regions.ids import LEFT_OUT, NO_SUCH_REGION, UNKNOWN, RegionSet, read_ids
from cropyield_cli.datasets.tables import Cells, Table, fold, open_table
from cropyield_cli.datasets.tables.cells import MONTHS
from cropyield_cli.datasets.tables.days import DAY_NAMES, day_columns, read_days
from cropyield_cli.datasets.tables.notation import dates_from_parts
from cropyield_cli.datasets.tables.table import RowFilter
from cropyield_cli.datasets.yields.table import TABLE
from cropyield_cli.errors import UserError, listing
from cropyield_cli.findings import Findings
from cropyield_cli.study.tables import AreaTable, RegionalTable

SEASON_NAMES = {
    "start": ("start", "sos", "season start", "start date", "sowing", "sowing date", "planting", "planting date"),
    "end": ("end", "eos", "season end", "end date", "harvest", "harvest date"),
}
MONTH_STARTS = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
"""The days before each month of a year of 365, and then the year's length."""
ORDINARY_SEASON = (30, 340)
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\.?")


@dataclass(frozen=True)
class RegionalReader:
    files: Sequence[Path]
    settings: RegionalTable
    setting: str
    """Where the study names the table."""
    regions: RegionSet
    findings: Findings

    @property
    def where(self) -> str:
        return f"{listing(self.files, most=2)} ({self.setting})"

    def calendar(self) -> pd.DataFrame:
        """`region`, with `start` and `end` as days of a year of 365; NaN where a cell is empty."""

        def parse(cells: Cells, roles: dict[str, str]) -> dict[str, object]:
            start, end = season_days(cells, roles["start"], roles["end"], self.settings.date_format)
            return {"start": start, "end": end}

        return self._read(SEASON_NAMES, lambda table: self._roles(table, SEASON_NAMES, SEASON_NAMES), parse)

    def predictor(self, name: str) -> pd.DataFrame:
        """`region`, `date` and `value`. A month's value is dated on its last day, before which it is not known."""
        values = {"value": (name, "value")}

        def headings(table: Table) -> dict[str, str]:
            found = self._roles(table, DAY_NAMES | values, values)
            if found.keys() == {"year", "month", "value"}:
                return found
            return day_columns(table, self.settings.columns, f"{self.setting}.columns") | {"value": found["value"]}

        def parse(cells: Cells, roles: dict[str, str]) -> dict[str, object]:
            if roles.keys() == {"year", "month", "value"}:
                first = dates_from_parts(cells.years(roles["year"]), cells.months(roles["month"]), np.ones(len(cells)))
                dates = (first.astype("datetime64[M]") + np.timedelta64(1, "M")) - np.timedelta64(1, "D")
            else:
                dates = read_days(cells, roles)
            return {"date": dates, "value": cells.numbers(roles["value"])}

        return self._read(DAY_NAMES | values, headings, parse)

    def areas(self, settings: AreaTable, year: int) -> pd.DataFrame:
        """`region`, `year`, `area` and its `unit`, which is empty if unknown. A table without years is of `year`."""
        usual = {"year": TABLE.usual["year"], "area": (*TABLE.usual["area"], "planted area", "area planted", "planted")}

        def parse(cells: Cells, roles: dict[str, str]) -> dict[str, object]:
            return {
                "year": cells.years(roles["year"]) if "year" in roles else year,
                "area": cells.numbers(roles["area"]),
                "unit": units.declared(settings.units, "area", roles["area"]) or "",
            }

        return self._read(usual, lambda table: self._roles(table, usual, ["area"]), parse)

    def _roles(self, table: Table, usual: Mapping[str, Sequence[str]], required: Iterable[str]) -> dict[str, str]:
        given = {role: name for role, name in self.settings.columns.items() if role != "region"}
        return table.roles(usual, given, required, f"{self.setting}.columns")

    def _region_options(self, table: Table) -> list[tuple[str, ...]]:
        """A study of one region needs no column for it."""
        named = [name for role, name in self.settings.columns.items() if role == "region"]
        if len(self.regions.ids) == 1 and not (named or self.regions.headings(table)):
            return [()]
        return self.regions.id_options(table, named, f"{self.setting}.columns")

    def _read(
        self,
        usual: Mapping[str, Sequence[str]],
        headings: Callable[[Table], dict[str, str]],
        parse: Callable[[Cells, dict[str, str]], dict[str, object]],
    ) -> pd.DataFrame:
        """The rows of the study's regions, from every file: `region`, and the columns that `parse` makes."""
        expected = [*self.settings.columns.values(), *self.regions.id_names, *chain(*usual.values())]
        keep = RowFilter(self.settings.keep, f"{self.setting}.keep")
        parts, strangers = [], []
        for path in self.files:
            table = open_table(path, expected, self.settings, self.findings)
            roles, options = headings(table), self._region_options(table)
            labels = [*sum(options, ()), *keep.headings(table), *(roles[it] for it in ("year", "month") if it in roles)]
            cells = table.read([*roles.values(), *labels], labels)
            ids = self.regions.best_headings(cells, options)
            cells = cells.where(keep.chosen(table, cells))
            named = read_ids(cells, ids) if ids else pd.Series(self.regions.ids * len(cells), dtype=str)
            places = self.regions.match(named)
            strangers += named[places == UNKNOWN].tolist()
            self.findings.count("region left out of the study", np.count_nonzero(places == LEFT_OUT))
            if (ours := places >= 0).any():
                regions = pd.Index(self.regions.ids)[places[ours]]
                parts.append(pd.DataFrame({"region": regions, **parse(cells.where(ours), roles)}))
        keep.check()
        if not parts:
            raise self.regions.none_match(set(strangers), self.where)
        self.findings.count("not chosen by keep", keep.left_out)
        self.findings.rows(NO_SUCH_REGION, pd.DataFrame({"region": strangers}), warn=True)
        return pd.concat(parts, ignore_index=True)


def season_days(cells: Cells, start: str, end: str, date_format: str | None) -> NDArray[np.float64]:
    """(2, row) first and last days, from days of the year, dates with or without a year, or months."""
    texts = np.array([cells.strings(start), cells.strings(end)], dtype=object)
    written = [it for it in dict.fromkeys(texts.ravel()) if re.search(r"\d|^[A-Za-z]{3}", it) and it.lower() != "nan"]
    where = f"{cells.path}, columns '{start}' and '{end}'"
    if all(_DAY_AND_MONTH.fullmatch(it) for it in written) and (readings := _by_order(texts, written, date_format)):
        return _one_reading(readings, written, where)
    if all(re.fullmatch(r"\d{1,3}([.,]\d*)?", it) for it in written):
        numbers = np.array([cells.numbers(start), cells.numbers(end)])
        if np.isin(numbers[~np.isnan(numbers)], range(1, 13)).all():  # no season lies within 1 to 12 January
            return np.array([_day_of_year(numbers[0], 1), _day_of_year(numbers[1], 31)])
        if (numbers > 366.5).any():
            raise UserError(f"{where}: {np.nanmax(numbers):g} is not a day of the year. Use 1 to 366, or dates.")
        return np.clip(np.floor(numbers + 0.5), 1, 365)
    return np.array([_named_days(cells, start, whole_month=1), _named_days(cells, end, whole_month=31)])


def _day_of_year(month: NDArray[np.float64], day: NDArray[np.float64] | int) -> NDArray[np.float64]:
    """In a year of 365 days. A day past the month's end, such as 29 February, is its last."""
    place = np.nan_to_num(month, nan=1).astype(int)
    return np.where(np.isnan(month), np.nan, np.minimum(MONTH_STARTS[place - 1] + day, MONTH_STARTS[place]))


def _by_order(
    texts: NDArray[np.object_], written: list[str], date_format: str | None
) -> dict[str, NDArray[np.float64]]:
    """The days under each order of day and month that all the cells allow."""
    pairs = {it: re.findall(r"\d+", it) for it in written}
    one, other = np.array([[pairs.get(it, [np.nan] * 2) for it in row] for row in texts], float).transpose(2, 0, 1)
    orders = {"month first": (one, other), "day first": (other, one)}
    if date_format:
        del orders["month first" if date_format.find("%d") < date_format.find("%m") else "day first"]
    return {
        order: _day_of_year(month, day)
        for order, (month, day) in orders.items()
        if not ((month < 1) | (month > 12) | (day < 1) | (day > 31)).any()
    }


def _one_reading(readings: dict[str, NDArray[np.float64]], written: list[str], where: str) -> NDArray[np.float64]:
    """The order that gives more seasons an ordinary length. With dashes, a tie goes to the study file's: 04-01."""
    shortest, longest = ORDINARY_SEASON
    lengths = {order: (days[1] - days[0]) % 365 for order, days in readings.items()}
    ordinary = {order: np.count_nonzero((it >= shortest) & (it <= longest)) for order, it in lengths.items()}
    first, *others = (days for order, days in readings.items() if ordinary[order] == max(ordinary.values()))
    if others and not np.array_equal(first, others[0], equal_nan=True) and "-" not in written[0]:
        raise UserError(
            f"{where}: '{written[0]}' may give the day or the month first. Say which, with "
            "`date_format: DD/MM/YYYY` or `date_format: MM/DD/YYYY`."
        )
    return first


def _named_days(cells: Cells, heading: str, whole_month: int) -> NDArray[np.float64]:
    """From `Apr 1`, `1-Apr`, `April`, which stands for its day `whole_month`, or else from whole dates."""
    months = {fold(name): number for name, number in MONTHS.items()} | {"sept": 9}
    texts = cells.strings(heading)
    month = texts.map(lambda it: months.get(fold(re.sub(r"\d+(st|nd|rd|th)?", "", it, count=1)), np.nan)).astype(float)
    day = texts.str.extract(r"(\d+)")[0].astype(float).fillna(whole_month)
    if (month.notna() & day.between(1, 31) | month.isna() & ~texts.str.contains(r"\d")).all():
        return _day_of_year(month.to_numpy(), day.to_numpy())
    dates = pd.DatetimeIndex(cells.dates(heading))
    return _day_of_year(dates.month.to_numpy(float), dates.day.to_numpy(float))
