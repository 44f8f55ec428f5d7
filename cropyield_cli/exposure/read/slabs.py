"""Stored values as they come from a file, and their decoding into weather at chosen cells, without a copy between."""

from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from cropyield_cli.datasets.grids.catalogue import GridFile
from cropyield_cli.exposure.kernels import Indices, Reals
from cropyield_cli.exposure.lanes import WIDTH, load, load_shuffled, prefetch, store, vectorised
from cropyield_cli.exposure.read.boxes import Box
from cropyield_cli.variables import variable

Runs = NDArray[np.int64]
"""(run, 2): the first entry of each run of neighbouring cells, and its place in a step of the slab."""


@dataclass(frozen=True)
class Slab:
    """A box of stored values. The place of one among `values` is the sum of its step's, its row's and its column's."""

    values: NDArray[Any]
    steps: Indices
    rows: Indices
    columns: Indices
    spacing: int = 0
    """Between the bytes of a value, if they are shuffled. Places are then counted in bytes."""

    @classmethod
    def of(cls, box: NDArray[Any]) -> Self:
        """From a (step, row, column) array, or a view of one with its axes in any order."""
        places = [np.arange(side) * (by // box.itemsize) for side, by in zip(box.shape, box.strides, strict=True)]
        return cls(as_strided(box, (sum(it[-1] for it in places) + 1,), (box.itemsize,), writeable=False), *places)

    @classmethod
    def of_chunks(cls, values: NDArray[Any], chunk: tuple[int, ...], box: Box, shuffled: bool) -> Self:
        """From the chunks that the box reaches into, one after another."""
        places, between, within = [], prod(chunk) * (values.itemsize if shuffled else 1), 1
        for span, side in zip(box[::-1], chunk[::-1], strict=True):
            number, inside = np.divmod(np.arange(span.start, span.stop), side)
            places.append((number - number[0]) * between + inside * within)
            between, within = between * (number[-1] - number[0] + 1), within * side
        values.flags.writeable = False  # so that one compiled kernel serves all slabs
        return cls(values, places[2], places[1], places[0], prod(chunk) * shuffled)

    def runs(self, row: NDArray[np.integer], column: NDArray[np.integer]) -> Runs:
        """Of these cells of the box. A region's cells lie in short runs along the rows, and each is loaded at once."""
        places, entry = self.rows[row] + self.columns[column], np.arange(len(row))
        begins = np.append(True, np.diff(places) != 1)
        first = entry[(entry - np.maximum.accumulate(entry * begins)) % WIDTH == 0]
        return np.column_stack([first, places[first]])

    def decode(self, step: int, runs: Runs, packing: "Packing", weather: Reals) -> bool:
        """Fills (step, entry) weather from a step of the slab on. Returns whether all values are possible."""
        return _decode(self.values, self.spacing, self.steps[step:], runs, *packing, weather)


class Packing(NamedTuple):
    """What a file's stored values stand for."""

    scale: float
    offset: float
    missing: tuple[np.float32, ...]
    limits: Reals
    """The least and the greatest stored value that are data, and the least and the greatest possible weather."""

    @classmethod
    def of(cls, file: GridFile) -> Self:
        with np.errstate(over="ignore"):
            # Padded, since each length of tuple is compiled apart.
            missing = np.array([*file.missing, np.nan, np.nan][: max(len(file.missing), 2)], np.float32)
            limits = np.array([*(file.valid or (-np.inf, np.inf)), *variable(file.variable).limits], np.float32)
        return cls(float(file.scale), float(file.offset), tuple(missing), limits)


@vectorised
def _decode(
    stored: NDArray[Any],
    spacing: int,
    steps: Indices,
    runs: Runs,
    scale: float,
    offset: float,
    missing: tuple[np.float32, ...],
    limits: Reals,
    weather: Reals,
) -> bool:
    lowest, highest, least, most = limits[0], limits[1], limits[2], limits[3]
    stop, wrong = stored.nbytes - (stored.itemsize - 1) * spacing if spacing else len(stored), np.int32(0)
    for step in range(len(weather)):
        values, begin, ahead = weather[step], steps[step], steps[min(step + 1, len(steps) - 1)]
        # Each run fills all lanes, and the next overwrites what was too much. The processor cannot foresee the runs.
        if spacing:
            for run in range(len(runs)):
                entry, place = runs[run, 0], runs[run, 1]
                for byte in range(stored.itemsize):
                    prefetch(stored, ahead + place + byte * spacing)
                store(values, entry, len(values), load_shuffled(stored, begin + place, stop, spacing))
        elif len(runs) < len(values):
            for run in range(len(runs)):
                entry, place = runs[run, 0], runs[run, 1]
                prefetch(stored, (ahead + place) * stored.itemsize)
                store(values, entry, len(values), load(stored, begin + place, stop))
        else:
            for run in range(len(runs)):
                values[run] = stored[np.uint64(begin + runs[run, 1])]
        for entry in range(len(values)):
            given = values[entry]
            lacks = (given < lowest) | (given > highest)
            for code in missing:
                lacks |= given == code
            value = np.float32(np.nan) if lacks else np.float32(given * scale + offset)
            wrong = np.int32(wrong | np.int32((value < least) | (value > most)))
            values[entry] = value
    return wrong == 0
