"""Pieces' sums to the columns of a table, with small gaps filled."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cropyield_cli import features
from cropyield_cli.artifacts.exposure import Columns
from cropyield_cli.exposure.kernels import Indices, Reals
from cropyield_cli.exposure.lanes import vectorised
from cropyield_cli.exposure.measures import HEAT, SEEN, Measures
from cropyield_cli.exposure.periods import COMPLETE, COVERAGE, SWAPPED_DAYS
from cropyield_cli.exposure.pieces import Piece, PieceSpec
from cropyield_cli.exposure.seasons import MOST_LACKING, NO_START, FixedDates
from cropyield_cli.variables import RAIN


class Stack:
    """Several pieces of one table. Its arrays end in the axes (piece, period, region)."""

    def __init__(self, specs: Sequence[PieceSpec], pieces: Sequence[Piece]) -> None:
        self.specs, self.pieces, self.measures = specs, pieces, specs[0].measures
        self.totals, self._tallies = (np.stack([vars(it)[name] for it in pieces], 1) for name in ("totals", "tallies"))
        self._begin, end, self._first = (
            np.stack([vars(it)[name] for it in pieces]) for name in ("begin", "end", "first")
        )
        self._windows = [
            spec.long_window if it.overran else spec.window for spec, it in zip(specs, pieces, strict=True)
        ]
        self.days = end - self._begin

        season, lengths = specs[0].season, by_piece([it.days for it in self._windows])
        reached = by_piece([it.days_until(spec.run.last) for spec, it in zip(specs, self._windows, strict=True)])
        self.ahead = end - np.minimum(np.maximum(reached, self._begin), end)
        """The days that lie after the end of the data, and that nothing stands for."""
        self.kept = self.days > 0
        """The periods that get a row: those with days, and one for a season that is missing."""
        stand_in = season.periods.order[0]
        self.kept[:, stand_in] |= ~self.kept.any(axis=1)
        if season.timing.follows_weather:  # the season may yet start
            self.ahead[:, stand_in] += (self._first == NO_START) & (reached < lengths)[:, 0]

    def columns(self, usual: Reals | None) -> Columns:
        """Fills the gaps of `totals`, but never days still to come. `usual` is each (row, period, region) mean day."""
        measures, totals, days = self.measures, self.totals, self.days.clip(min=1).astype(np.float32)
        seen = totals[measures.columns[SEEN]].sum(axis=1, keepdims=True) if SEEN in measures.columns else None
        np.maximum(totals[measures.columns[RAIN]], 0, out=totals[measures.columns[RAIN]])  # models round below zero
        if usual is not None:  # a completed season has further rows, for the share that was seen
            usual = np.pad(usual, ((0, measures.size - len(usual)), (0, 0), (0, 0)))
        made_up = fill_gaps(totals, self.days, self.kept & ((self.days == 0) | (self.ahead > 0)), usual, measures)

        coverage = (self._tallies[COVERAGE] / days).round(5)  # weights add to 1 only to within rounding
        _, period, region = np.indices(days.shape, np.int32, sparse=True)
        columns: Columns = {"region": region, "period": period, "days": self.days, "coverage": coverage}
        for name, row in measures.columns.items():
            columns[name] = totals[row] if features.column(name).summed else totals[row] / days
        both, incomplete = (made_up[HEAT] > 0) & (made_up[RAIN] > 0), self.days - self._count(COMPLETE)
        columns["filled_days"] = np.where(both, incomplete, made_up[HEAT] + made_up[RAIN])
        columns |= {f"filled_{name}": made_up[name] for name in measures.further if name != SEEN}
        columns["swapped_days"] = self._count(SWAPPED_DAYS)
        columns["first_day"] = self._begin + by_piece([it.offset for it in self._windows])
        if not isinstance(timing := self.specs[0].season.timing, FixedDates) or not timing.is_shared:
            starts = [it.day_of_year[it.lead + first] for it, first in zip(self._windows, self._first, strict=True)]
            columns["start_day"] = np.where(self._first == NO_START, np.nan, starts).astype(np.float32)[:, None]
        if seen is not None:
            columns[SEEN] = (seen / self.days.sum(axis=1, keepdims=True).clip(min=1)).round(6).astype(np.float32)
        return columns

    def hours(self, piece: int) -> Reals:
        """(region, period, bin), once the gaps are filled."""
        hours = np.ascontiguousarray(24 * self.totals[self.measures.bins, piece].T.clip(min=0))
        hours[self._first[piece] == NO_START] = np.nan
        return hours

    def _count(self, tally: int) -> NDArray[np.int32]:
        return self._tallies[tally].astype(np.int32)


def by_piece(values: Sequence[int]) -> NDArray[np.int32]:
    return np.array(values, np.int32)[:, None, None]


class Rows:
    """Some pieces' columns, gathered stack by stack and then laid out as the rows of a table."""

    def __init__(self, pieces: int, order: Sequence[int], regions: int) -> None:
        """`order` is that of the periods."""
        self._order, self._added = order, 0
        self._kept, self._columns = np.empty((pieces, len(order), regions), bool), Columns()

    def add(self, columns: Columns, kept: NDArray[np.bool_]) -> None:
        some = slice(self._added, self._added + len(kept))
        for name, values in columns.items():
            if name not in self._columns:
                self._columns[name] = np.empty(self._kept.shape, np.float32 if values.dtype.kind == "f" else np.int32)
            self._columns[name][some] = values
        self._kept[some], self._added = kept, some.stop

    def in_order(self) -> Columns:
        """The kept cells by region, then piece, then period."""
        pieces, periods, regions = self._kept.shape
        lines = (np.arange(pieces)[:, None] * periods + self._order).ravel() * regions
        cells, rows = np.empty(np.count_nonzero(self._kept) + 1, np.uint32), Columns()
        _find_cells(self._kept.ravel(), lines, regions, cells)
        for name in list(self._columns):
            values = self._columns.pop(name)  # whose memory the next column then takes
            rows[name] = np.empty(len(cells) - 1, values.dtype)
            _gather(values.view(np.uint32).ravel(), cells, rows[name].view(np.uint32))
        return rows


@vectorised
def _find_cells(kept: NDArray[np.bool_], lines: Indices, regions: int, cells: NDArray[np.uint32]) -> None:
    """`cells` has one place to spare, which saves a branch."""
    found = 0
    for region in range(regions):
        for line in lines:
            cells[found] = line + region
            found += kept[line + region]


@vectorised
def _gather(values: NDArray[np.uint32], cells: NDArray[np.uint32], rows: NDArray[np.uint32]) -> None:
    """Several times as fast as NumPy's `take`."""
    for row in range(len(rows)):
        rows[row] = values[cells[row]]


def fill_gaps(
    totals: Reals, days: Indices, void: NDArray[np.bool_], usual: Reals | None, measures: Measures
) -> dict[str, Indices]:
    """Extends `totals` to all of each period's days, in place. Returns, by group, the days that were made up.

    A few lacking days take their period's mean. More take the `usual` day, or leave the period missing, as is one
    that is `void`.
    """
    made_up = {}
    for name, rows in measures.groups.items():
        own = totals[rows].reshape(-1, days.size, copy=False)
        lacking = days.ravel() - own[0].astype(np.int32)
        if len(short := np.flatnonzero(lacking | void.ravel())):
            sums, count = own.take(short, axis=1), lacking[short].astype(np.float32)
            typical = np.nan if usual is None else usual[rows].reshape(len(own), -1).take(short, 1, mode="wrap")
            daily = np.where((count <= MOST_LACKING) & (sums[0] > 0), sums / sums[0].clip(min=1), typical)
            own[:, short] = sums = sums + np.where(void.ravel()[short], np.nan, daily) * count
            lacking[short] *= ~np.isnan(sums[0])
        made_up[name] = lacking.reshape(days.shape)
    return made_up
