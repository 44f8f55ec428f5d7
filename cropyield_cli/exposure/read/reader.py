"""One variable's days for one tile's entries, in the variable's unit, with each chunk inflated once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.datasets.grids.calendars import text
from cropyield_cli.datasets.grids.catalogue import DAY, GridFile
from cropyield_cli.datasets.grids.cells import centres, matching_cells
from cropyield_cli.datasets.grids.values import are_isolated, date_at
from cropyield_cli.datasets.plausible import impossible
from cropyield_cli.errors import UserError
from cropyield_cli.exposure.kernels import Days, Indices, Reals
from cropyield_cli.exposure.read.hours import DayMaker, HourlyCells
from cropyield_cli.exposure.read.slabs import Runs, Slab
from cropyield_cli.exposure.read.sources import ABSENT, Feed, Locations, Series
from cropyield_cli.exposure.read.storage import StoredFile
from cropyield_cli.exposure.weights.tiles import Shares
from cropyield_cli.progress import log
from cropyield_cli.variables import variable as record_of

LARGE_CHUNK, LARGE_CHUNK_DAYS = 2**24, 15
"""A chunk with more values and days than this is not kept between batches."""
ROWS_IN_A_BAND = 4
"""Made into days together, where a large chunk can be read row by row."""
SITES_IN_A_TILE = 2048
LEAST_TILE_SIDE = 48


def tile_shape(feed: Feed) -> tuple[int, int]:
    """Whole chunks; the whole grid if the files have none."""
    if not feed.grids:
        return 1, SITES_IN_A_TILE
    grid = feed.grids[feed.grid]
    firsts = [series.files[0] for series in feed.series.values() if series.files]
    # A file for each day would be opened once for each tile.
    chunks = [StoredFile(feed.folder, it).layout.chunk if it.steps > 1 else None for it in firsts]
    sides = np.max([chunk[1:] if chunk else (len(grid.lat), len(grid.lon)) for chunk in chunks], axis=0)
    height, width = sides * -(-LEAST_TILE_SIDE // sides)
    return int(height), int(width)


@dataclass(frozen=True)
class _Frame:
    """The box around a tile's cells in one grid, and each entry's row and column within it."""

    rows: slice
    columns: slice
    row: NDArray[np.integer]
    column: NDArray[np.integer]
    _runs: dict[bytes, Runs] = field(default_factory=dict)

    @classmethod
    def around(cls, row: NDArray[np.integer], column: NDArray[np.integer]) -> "_Frame":
        rows, columns = (slice(int(it.min()), int(it.max()) + 1) for it in (row, column))
        return cls(rows, columns, row - rows.start, column - columns.start)

    def runs_in(self, slab: Slab) -> Runs:
        if (layout := slab.rows.tobytes() + slab.columns.tobytes()) not in self._runs:
            self._runs[layout] = slab.runs(self.row, self.column)
        return self._runs[layout]


class _Held(NamedTuple):
    """A slab, and what is needed to decode it."""

    stored: StoredFile
    steps: range
    slab: Slab
    runs: Runs


class TileReader:
    """Daily weather at a tile's entries. Each variable may be read on a thread of its own."""

    def __init__(self, feed: Feed, shares: Shares) -> None:
        self._feed, self._entries = feed, len(shares.weight)
        frames: dict[int, _Frame] = {}
        self._steps = {it: _StepReader(feed, shares.row, shares.column, frames) for it in feed.series}
        self._readers = list(self._steps.values())
        self._day_makers: dict[str, DayMaker] = {}
        alike: dict[tuple[object, ...], dict[str, Series]] = {}  # tmin and tmax come from the same hours
        for variable, series in feed.series.items():
            if hours := series.hours:
                alike.setdefault(tuple((it.label, it.name) for it in hours.files), {})[variable] = hours
        for group in alike.values():
            self._day_makers |= dict.fromkeys(group, self._day_maker(group, shares))

    @property
    def impossible(self) -> int:
        """How many values so far were impossible, and were taken as missing."""
        return sum(it.impossible for it in self._readers)

    def read(self, variable: str, locations: Locations, days: slice) -> Reals:
        """(day, entry)."""

        def fill(file: GridFile, step: int, run: int, weather: Reals) -> int:
            if file.clock:
                ahead = max(min(run, _days_in_a_large_chunk(self._feed, file)), len(weather))
                return self._day_makers[variable].fill(variable, file.dates[step : step + ahead], weather)
            return self._steps[variable].fill(file, step, run, weather)

        weather = np.empty((days.stop - days.start, self._entries), np.float32)
        _follow(locations, days.start, self._feed.series[variable], fill, weather)
        return weather

    def _day_maker(self, group: dict[str, Series], shares: Shares) -> DayMaker:
        hours = list(group.values())[-1]  # tmax has the wider limits
        file, grid = hours.files[0], self._feed.grids[self._feed.grid]
        assert file.clock
        zone = file.clock.zones(centres(grid, shares.row, shares.column)[0])
        band = shares.row // (ROWS_IN_A_BAND if StoredFile(self._feed.folder, file).layout.by_rows else len(grid.lat))
        # A cell that several regions share is read once, and a band's cells in one time zone lie together.
        keys = np.array([band, zone - zone.min(), shares.row, shares.column])
        _, first, cell_of_entry = np.unique(np.ravel_multi_index(keys, keys.max(axis=1) + 1), True, True)
        bands = []
        for own in np.split(first, np.flatnonzero(np.diff(band[first])) + 1):
            self._readers.append(reader := _StepReader(self._feed, shares.row[own], shares.column[own], {}))
            bands.append((reader, HourlyCells(file.clock, zone[own], partial(_read_moments, hours, reader))))

        def make(first: int, count: int) -> Days:
            parts = []
            for reader, hourly in bands:
                parts.append(hourly.days(list(group), first, count))
                reader.drop_large_slab()
            return {variable: np.hstack([it[variable] for it in parts]) for variable in group}

        return DayMaker(file.calendar, cell_of_entry, make)


def _read_moments(hours: Series, reader: "_StepReader", moments: Indices, values: Reals) -> None:
    _follow(hours.locations(moments), 0, hours, reader.fill, values)


def _days_in_a_large_chunk(feed: Feed, file: GridFile) -> int:
    """The hours of such a chunk become days all at once, so that it need not be held; 0 for a small one."""
    layout = StoredFile(feed.folder, file).layout
    chunk = layout.chunk or (0,)
    days = chunk[0] * file.clock.step // DAY + 1 if file.clock else 0
    return days if layout.by_rows or (prod(chunk) > LARGE_CHUNK and days > LARGE_CHUNK_DAYS) else 0


def _follow(
    locations: Locations, start: int, series: Series, fill: Callable[[GridFile, int, int, Reals], int], values: Reals
) -> None:
    """Fills `values` from the locations' `start` on. `fill` does some leading rows, and says how many."""
    at = start
    while at < start + len(values):
        rest = values[at - start :][: locations.run[at]]
        if locations.file[at] == ABSENT:
            rest[:] = np.nan
            at += len(rest)
        else:
            at += fill(series.files[locations.file[at]], locations.step[at], locations.run[at], rest)


class _StepReader:
    """One variable's steps at some cells. It keeps its last slab, which the next days, or the next year, may need."""

    def __init__(self, feed: Feed, row: NDArray[np.int32], column: NDArray[np.int32], frames: dict[int, _Frame]):
        self._feed, self._row, self._column, self._frames = feed, row, column, frames
        self._held: _Held | None = None
        self.impossible = 0

    def fill(self, file: GridFile, step: int, run: int, values: Reals) -> int:
        """From `step` on, of which `run` are wanted in all. Returns how many rows of `values` it filled."""
        stored = self._held.stored if self._held and self._held.stored.file is file else None
        if not (stored and self._held and step in self._held.steps):
            self._held = None  # frees it before the next is read
            self._held = self._read(stored or StoredFile(self._feed.folder, file), step, run)
        stored, steps, slab, runs = self._held
        values = values[: steps.stop - step]
        if not slab.decode(step - steps.start, runs, stored.packing, values):
            self._drop_impossible(file, step, values)
        return len(values)

    def drop_large_slab(self) -> None:
        if self._held and _days_in_a_large_chunk(self._feed, self._held.stored.file):
            self._held = None

    def _read(self, stored: StoredFile, step: int, run: int) -> _Held:
        file = stored.file
        if file.grid not in self._frames:
            cells = (self._row, self._column) if file.grid == self._feed.grid else self._matched(file)
            self._frames[file.grid] = _Frame.around(*cells)
        frame = self._frames[file.grid]
        slab = stored.slab((slice(step, step + run), frame.rows, frame.columns))
        return _Held(stored, range(step, step + len(slab.steps)), slab, frame.runs_in(slab))

    def _matched(self, file: GridFile) -> tuple[NDArray[Any], NDArray[Any]]:
        rows, columns = matching_cells(self._feed.grids[self._feed.grid], self._feed.grids[file.grid])
        row, column = rows[self._row], columns[self._column]
        if min(row.min(), column.min()) < 0:
            raise UserError(
                f"{file.label} lacks cells that {self._feed.files[0].label} has, and one season needs both files. "
                "Give files that are all on one grid; only rain may have its own."
            )
        return row, column

    def _drop_impossible(self, file: GridFile, step: int, values: Reals) -> None:
        """Isolated ones become missing: climate models have a few cells of 80 °C. More are refused."""
        wrong, record = impossible(file.variable, values), record_of(file.variable)
        if not wrong.any():
            return
        _, cells = np.unique([self._row, self._column], axis=1, return_index=True)
        day, entry = np.argwhere(wrong)[0]
        place = ""
        if grid := self._feed.grids.get(self._feed.grid):
            lon, lat = centres(grid, self._row[[entry]], self._column[[entry]])
            place = f" at {lat[0]:.3f}°N, {lon[0]:.3f}°E"
        about = (
            f"{file.label}: {file.variable} on {text(date_at(file, step + day))}{place} would be "
            f"{values[day, entry]:.6g} {record.unit}, outside {round(record.limits[0])} to {record.limits[1]:g}"
        )
        count = int(np.count_nonzero(wrong[:, cells]))
        if not are_isolated(wrong[:, cells], np.count_nonzero(~np.isnan(values[:, cells]))):
            raise UserError(
                f"{about}, as would {count - 1:,} more values. Fix `units`; or, if that value means no data, declare "
                "it as the variable's _FillValue."
            )
        log.warning("%s. Impossible values taken as missing there: %d", about, count)
        self.impossible += count
        values[wrong] = np.nan
