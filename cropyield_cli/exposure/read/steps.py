"""One variable's steps, days or hours, at some cells and in its unit, with each chunk inflated once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.datasets.grids.calendars import text
from cropyield_cli.datasets.grids.catalogue import GridFile
from cropyield_cli.datasets.grids.cells import centres, matching_cells
from cropyield_cli.datasets.grids.values import are_isolated, date_at
from cropyield_cli.datasets.plausible import impossible
from cropyield_cli.errors import UserError
from cropyield_cli.exposure.kernels import Reals
from cropyield_cli.exposure.read.slabs import Runs, Slab
from cropyield_cli.exposure.read.sources import ABSENT, Feed, Locations, Series
from cropyield_cli.exposure.read.storage import StoredFile
from cropyield_cli.progress import log
from cropyield_cli.variables import variable as record_of


@dataclass(frozen=True)
class CellBox:
    """The box around a tile's cells in one grid, and each entry's row and column within it."""

    rows: slice
    columns: slice
    row: NDArray[np.integer]
    column: NDArray[np.integer]
    _runs: dict[bytes, Runs] = field(default_factory=dict)

    @classmethod
    def around(cls, row: NDArray[np.integer], column: NDArray[np.integer]) -> "CellBox":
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


def fill_all(
    values: Reals, series: Series, locations: Locations, start: int, fill: Callable[[GridFile, int, int, Reals], int]
) -> None:
    """Fills `values` from the locations' `start` on. `fill` is as `StepReader.fill`."""
    at = start
    while at < start + len(values):
        rest = values[at - start :][: locations.run[at]]
        if locations.file[at] == ABSENT:
            rest[:] = np.nan
            at += len(rest)
        else:
            at += fill(series.files[locations.file[at]], locations.step[at], locations.run[at], rest)


class StepReader:
    """One variable's steps at some cells. It keeps its last slab, which the next days, or the next year, may need."""

    def __init__(self, feed: Feed, row: NDArray[np.int32], column: NDArray[np.int32], boxes: dict[int, CellBox]):
        self._feed, self._row, self._column, self._boxes = feed, row, column, boxes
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

    def drop_slab(self) -> None:
        self._held = None

    def _read(self, stored: StoredFile, step: int, run: int) -> _Held:
        file = stored.file
        if file.grid not in self._boxes:
            cells = (self._row, self._column) if file.grid == self._feed.grid else self._matched(file)
            self._boxes[file.grid] = CellBox.around(*cells)
        box = self._boxes[file.grid]
        slab = stored.slab((slice(step, step + run), box.rows, box.columns))
        return _Held(stored, range(step, step + len(slab.steps)), slab, box.runs_in(slab))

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
