"""Hours into local days: their minimum and maximum temperature, their total of rain, and the mean of the rest."""

import threading
from bisect import bisect_left
from collections import deque
from itertools import pairwise
from math import prod

import numpy as np

from cropyield_cli.datasets.grids.calendars import midnight
from cropyield_cli.datasets.grids.catalogue import DAY, Clock, GridFile, accumulates
from cropyield_cli.datasets.grids.cells import centres
from cropyield_cli.exposure.formulas import larger, smaller
from cropyield_cli.exposure.kernels import Days, Indices, Reals
from cropyield_cli.exposure.lanes import WIDTH, load, store, vectorised, where
from cropyield_cli.exposure.read.sources import Feed, Series
from cropyield_cli.exposure.read.steps import StepReader, fill_all
from cropyield_cli.exposure.read.storage import StoredFile
from cropyield_cli.exposure.weights.tiles import Shares
from cropyield_cli.variables import TEMPERATURES

BLOCK_VALUES = 2**19
"""Decoded at a time: few enough to stay in the processor's cache."""
BATCHES_KEPT = 4
"""One variable's thread may be this far ahead of another's."""
LARGE_CHUNK, LARGE_CHUNK_DAYS = 2**24, 15
"""A chunk with more values and days than this becomes days all at once, so that it need not be held."""
ROWS_IN_A_BAND = 4
"""Made into days together, where a large chunk can be read row by row."""


class HourReader:
    """The days of the variables that come from one series of hours, which is read once for all of them."""

    def __init__(self, feed: Feed, shares: Shares, variables: dict[str, Series]) -> None:
        hours, grid = list(variables.values())[-1], feed.grids[feed.grid]  # tmax has the wider limits
        file, self._folder, self._variables = hours.files[0], feed.folder, list(variables)
        assert file.clock
        zone = file.clock.zones(centres(grid, shares.row, shares.column)[0])
        band = shares.row // (ROWS_IN_A_BAND if StoredFile(feed.folder, file).layout.by_rows else len(grid.lat))
        # A cell that several regions share is read once, and a band's cells in one time zone lie together.
        keys = np.array([band, zone - zone.min(), shares.row, shares.column])
        _, first, self._cell_of_entry = np.unique(np.ravel_multi_index(keys, keys.max(axis=1) + 1), True, True)
        self._bands = [
            _Band(hours, file.clock, zone[own], StepReader(feed, shares.row[own], shares.column[own], {}))
            for own in np.split(first, np.flatnonzero(np.diff(band[first])) + 1)
        ]
        self._made: deque[tuple[range, Days]] = deque(maxlen=BATCHES_KEPT)
        self._lock = threading.Lock()

    @property
    def impossible(self) -> int:
        return sum(it.reader.impossible for it in self._bands)

    def fill(self, file: GridFile, step: int, run: int, weather: Reals) -> int:
        """As `StepReader.fill`, where a step is a place among the file's dates."""
        first = midnight(file.dates[step], file.calendar)
        with self._lock:
            if not any(first in span for span, _ in self._made):
                at_once = self._days_in_a_large_chunk(file)
                count = _unbroken(file.dates[step : step + max(min(run, at_once), len(weather))], file.calendar)
                self._made.append((range(first, first + count * DAY, DAY), self._make(first, count, bool(at_once))))
            span, days = next(it for it in self._made if first in it[0])
        wanted = _unbroken(file.dates[step : step + len(weather)], file.calendar)
        own = days[file.variable][span.index(first) :][:wanted]
        own.take(self._cell_of_entry, axis=1, out=weather[: len(own)], mode="clip")
        return len(own)

    def _days_in_a_large_chunk(self, file: GridFile) -> int:
        """0 for a small one."""
        assert file.clock
        layout = StoredFile(self._folder, file).layout
        chunk = layout.chunk or (0,)
        days = chunk[0] * file.clock.step // DAY + 1
        return days if layout.by_rows or (prod(chunk) > LARGE_CHUNK and days > LARGE_CHUNK_DAYS) else 0

    def _make(self, first: int, count: int, is_large: bool) -> Days:
        parts = []
        for band in self._bands:
            parts.append(band.days(self._variables, first, count))
            if is_large:
                band.reader.drop_slab()
        return {variable: np.hstack([it[variable] for it in parts]) for variable in self._variables}


def _unbroken(dates: list[int], calendar: str) -> int:
    """How many of the leading dates follow each other."""
    first = midnight(dates[0], calendar)
    return bisect_left(range(len(dates)), True, key=lambda it: midnight(dates[it], calendar) != first + it * DAY)


class _Band:
    """Some cells' hours. `zones` are their minutes ahead of UTC, ascending."""

    def __init__(self, hours: Series, clock: Clock, zones: Indices, reader: StepReader) -> None:
        self._hours, self._clock, self.reader, self._cells = hours, clock, reader, len(zones)
        distinct, starts = np.unique(zones, return_index=True)
        # For each zone, its cells and the first of its day's moments, from midnight UTC.
        self._zones = list(pairwise([*starts.tolist(), len(zones)]))
        self._first = -distinct + (clock.runs[0][0] + distinct) % clock.step
        self._held: tuple[int, Reals] = 0, np.empty((0, len(zones)), np.float32)

    def days(self, variables: list[str], first: int, count: int) -> Days:
        """(day, cell) for each variable, from the day whose midnight in UTC is `first`."""
        step, (lowest, highest, total) = self._clock.step, np.empty((3, count, self._cells), np.float32)
        in_day, lags = DAY // step, (self._first - self._first.min()) // step
        at_once = max(BLOCK_VALUES // (in_day * self._cells), 1)
        for day in range(0, count, at_once):
            days = slice(day, min(day + at_once, count))
            steps = self._steps(first + day * DAY + self._first.min(), (days.stop - day) * in_day + lags.max())
            for cells, lag in zip(self._zones, lags, strict=True):
                _over_days(steps[lag:], in_day, *cells, lowest[days], highest[days], total[days])
        extremes = dict(zip(TEMPERATURES, (lowest, highest), strict=True))
        others = (it for it in variables if it not in extremes)
        # Packed totals round a little below zero.
        return extremes | {it: total.clip(min=0) if accumulates(it) else total / np.float32(in_day) for it in others}

    def _steps(self, first: int, count: int) -> Reals:
        """(step, cell), from the moment `first`. Blocks overlap, and going back could inflate a chunk twice."""
        step, before = self._clock.step, int(self._clock.running)
        moments = first + step * np.arange(-before, count)
        values = np.empty((len(moments), self._cells), np.float32)
        held_from, held = self._held
        known = held[(moments[0] - held_from) // step :][: len(values)] if moments[0] >= held_from else held[:0]
        values[: len(known)] = known
        fill_all(values[len(known) :], self._hours, self._hours.locations(moments[len(known) :]), 0, self.reader.fill)
        tail = max(len(values) - np.ptp(self._first) // step - 1, 0)
        self._held = moments[tail], values[tail:].copy()
        return _own_amounts(values, np.flatnonzero(moments[1:] % DAY < step)) if before else values


def _own_amounts(totals: Reals, restarts: Indices) -> Reals:
    """Each step's own amount, from (step, cell) running totals that begin one step earlier."""
    amounts = totals[1:] - totals[:-1]
    amounts[restarts] = totals[1:][restarts]
    return amounts


@vectorised
def _over_days(steps: Reals, in_day: int, left: int, right: int, lowest: Reals, highest: Reals, total: Reals) -> None:
    """From (step, cell) to (day, cell), for the cells from `left` to `right`. A day that lacks a step is missing."""
    for day in range(len(total)):
        for cell in range(left, right, WIDTH):
            low = high = summed = load(steps[day * in_day], cell, right)
            for step in range(day * in_day + 1, (day + 1) * in_day):
                values = load(steps[step], cell, right)
                low, high, summed = smaller(values, low), larger(values, high), summed + values
            store(lowest[day], cell, right, where(summed == summed, low, summed))
            store(highest[day], cell, right, where(summed == summed, high, summed))
            store(total[day], cell, right, summed)
