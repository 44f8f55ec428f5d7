"""The (region, day) arrays that a weather table's rows are placed in. Only years that have rows take memory."""

import pickle
from collections.abc import Collection, Iterable, Sequence
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.artifacts.daily import DAYS_BEFORE
from cropyield_cli.datasets.tables.notation import Dates
from cropyield_cli.errors import UserError
from cropyield_cli.study.study import Study

Slots = NDArray[np.int64]
MOST_VALUES = 2_000_000_000
"""Days times places times variables, of one source or member: 8 GB."""
MEMBERS_BYTES = 400e6
"""Past this, the members that are not being read wait on disk."""


def days_in(study: Study, source: str) -> Dates:
    """Every day that a source is read for."""
    first = np.datetime64(f"{study.years_of(source)[0]}-01-01") - np.timedelta64(DAYS_BEFORE, "D")
    return np.arange(first, np.datetime64(study.last_day_of(source)) + np.timedelta64(1, "D"))


def whole_years(dates: Dates, days: NDArray[np.integer]) -> NDArray[np.intp]:
    """The places in `dates` of all the days of the years that `days` fall in."""
    year = dates.astype("datetime64[Y]")
    return np.flatnonzero(np.isin(year, year[np.flatnonzero(np.bincount(days))]))


def days_to_write(dates: Dates, held: NDArray[np.bool_], span: Dates | None) -> slice:
    """From the first day with data to the last; in whole years within the study's, if its `span` is given."""
    first, last = np.flatnonzero(held)[[0, -1]]
    if span is None:
        return slice(first, last + 1)
    return slice(min(first, np.searchsorted(dates, span[DAYS_BEFORE])), None)


def check_size(days: int, places: int, variables: int, where: str) -> None:
    if days * places * variables > MOST_VALUES:
        raise UserError(
            f"{where}: {days:,} days at {places:,} places for {variables} variables are more than the limit of "
            f"{MOST_VALUES:,} values. Narrow `years` or the regions."
        )


class RegionDays:
    """One member's values. Years are added in the order in which they are met, and sorted by `close`."""

    def __init__(self, ids: Sequence[str], span: Dates, variables: Sequence[str], where: str) -> None:
        self.ids, self.dates, self._span, self._where = ids, span[:0], span, where
        self.values: dict[str, NDArray[np.float32]] = {}
        # One bit for each variable, as they may come in separate files.
        self._bits = {variable: 1 << place for place, variable in enumerate(variables)}
        self.given = np.zeros((len(ids), 0), np.min_scalar_type(sum(self._bits.values())))
        self._column = np.full(len(span), -1)

    @property
    def nbytes(self) -> int:
        return self.given.nbytes + sum(it.nbytes for it in self.values.values())

    def slots(self, dates: Dates, sites: NDArray[np.intp]) -> Slots:
        """Places in the flattened arrays, which hold until the next call."""
        days = dates.view(np.int64) - self._span[0].astype(np.int64)
        if (columns := self._column.take(days)).min() < 0:
            self._add(whole_years(self._span, days[columns < 0]))
            columns = self._column.take(days)
        return sites * self.given.shape[1] + columns

    def _add(self, days: NDArray[np.intp]) -> None:
        before = len(self.dates)
        check_size(before + len(days), len(self.ids), len(self._bits), self._where)
        self._column[days] = before + np.arange(len(days))
        self.dates = np.concatenate([self.dates, self._span[days]])
        if len(self.dates) > self.given.shape[1]:
            room = min(max(len(self.dates), 2 * before), len(self._span))  # so that files by year are seldom copied
            self.given = _widened(self.given, room)
            for variable, values in self.values.items():
                self.values[variable] = _widened(values, room)

    def claim(self, slots: Slots, variables: Iterable[str]) -> int | None:
        """Marks the slots as given; returns one that was given twice, if any was."""
        bits, given = sum(self._bits[it] for it in variables), self.given.reshape(-1)
        if not (slots[1:] > slots[:-1]).all():
            slots = np.sort(slots.astype(np.min_scalar_type(given.size)))
        before = given.take(slots)
        twice = (before & bits).astype(bool)
        twice[1:] |= slots[1:] == slots[:-1]
        given[slots] = before | bits
        return int(slots[twice.argmax()]) if twice.any() else None

    def array(self, variable: str) -> NDArray[np.float32]:
        """The variable's values, by slot."""
        if variable not in self.values:
            self.values[variable] = np.empty(self.given.shape, np.float32)
        return self.values[variable].reshape(-1)

    def held(self) -> NDArray[np.bool_]:
        """(day,) whether any region has a row."""
        return np.bitwise_or.reduce(self.given) > 0

    def close(self) -> None:
        """Puts the days in order, and makes NaN of those that were not given."""
        self.keep_days(self.dates.argsort() if (np.diff(self.dates).astype(int) < 0).any() else slice(len(self.dates)))
        self.values = {variable: self.values[variable] for variable in self._bits if variable in self.values}
        for variable, values in self.values.items():
            for series, given in zip(values, self.given, strict=True):
                series[given & self._bits[variable] == 0] = np.nan

    def keep_days(self, days: slice | NDArray[np.intp]) -> None:
        def kept(array: NDArray[Any]) -> NDArray[Any]:
            return array[:, days] if isinstance(days, slice) else array.take(days, axis=1)

        self.dates, self.given = self.dates[days], kept(self.given)
        for variable, values in self.values.items():
            self.values[variable] = kept(values)

    def stretch_360_days(self) -> bool:
        """If every year has 360 days, gives each day that it lacks a neighbour's weather. Returns whether it did."""
        dates, held = self.dates, self.held()
        day_of_month = (dates - dates.astype("datetime64[M]")).astype(int)
        day_of_year = (dates - dates.astype("datetime64[Y]")).astype(int)
        if held[day_of_month == 29].sum() >= 6 and not held[day_of_month == 30].any():
            back = (day_of_month == 30).astype(int)
        elif held[day_of_year == 359].sum() >= 2 and not held[day_of_year >= 360].any():
            back = (day_of_year * 6 + 183) // 366
        else:
            return False
        self.keep_days((np.arange(len(dates)) - back).clip(0))
        self.dates = dates
        return True

    def describe(self, site: int, day: int) -> str:
        return f"region {self.ids[site]} on {self.dates[day]}"

    def describe_slot(self, slot: int) -> str:
        return self.describe(*divmod(slot, self.given.shape[1]))


def _widened(array: NDArray[Any], columns: int) -> NDArray[Any]:
    wider = np.zeros((len(array), columns), array.dtype)
    wider[:, : array.shape[1]] = array
    return wider


class Shelf:
    """The members of a table, of which only a few are in memory at a time."""

    def __init__(self) -> None:
        self._in_memory: dict[str, RegionDays] = {}
        self._on_disk: dict[str, IO[bytes]] = {}

    def put(self, name: str, days: RegionDays) -> None:
        self._in_memory[name] = days

    def take(self, name: str) -> RegionDays | None:
        if name not in self._on_disk:
            return self._in_memory.pop(name, None)
        with self._on_disk.pop(name) as file:
            file.seek(0)
            return pickle.load(file)  # our own nameless file

    def make_room(self, in_use: Collection[str]) -> None:
        if sum(it.nbytes for it in self._in_memory.values()) > MEMBERS_BYTES:
            for name in self._in_memory.keys() - set(in_use):
                self._on_disk[name] = TemporaryFile()  # noqa: SIM115 - closed by `take`
                pickle.dump(self._in_memory.pop(name), self._on_disk[name], protocol=5)
