"""Stored values as they come from a file, and their decoding into weather at chosen cells, without a copy between."""

from dataclasses import dataclass
from math import frexp, ldexp, prod, trunc
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from cropyield_cli.datasets.grids.catalogue import GridFile
from cropyield_cli.exposure.formulas import larger, smaller
from cropyield_cli.exposure.kernels import Indices, Reals
from cropyield_cli.exposure.lanes import (
    WIDTH,
    Lanes,
    formula,
    least,
    load,
    load_shuffled,
    most,
    prefetch,
    same,
    store,
    vectorised,
    where,
)
from cropyield_cli.exposure.read.boxes import Box
from cropyield_cli.variables import variable

Numbers = tuple[np.float32, ...]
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
        steps, rows, columns = (np.arange(box.shape[it]) * (box.strides[it] // box.itemsize) for it in range(3))
        size = steps[-1] + rows[-1] + columns[-1] + 1
        return cls(as_strided(box, (size,), (box.itemsize,), writeable=False), steps, rows, columns)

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
        """Fills (step, entry) weather from a step of the slab on. True if no value in or near it is impossible."""
        return _decode(self.values, self.spacing, self.steps[step:], runs, *packing, weather)


class Packing(NamedTuple):
    """What a file's stored values stand for. Kernels take tuples, whose values can stay in registers."""

    conversion: Numbers
    """The scale in two parts, so that tenths give the same floats as their text; and the offset."""
    valid: Numbers
    missing: Numbers
    """Both as in `GridFile`."""
    possible: Numbers

    @classmethod
    def of(cls, file: GridFile) -> Self:
        fraction, exponent = frexp(file.scale)
        leading = ldexp(trunc(fraction * 2**24), exponent - 24)
        # Both parts have the scale's sign, so that an infinite value stays so.
        conversion = leading, file.scale - leading or leading * 2**-60, file.offset
        missing = [*file.missing, np.nan, np.nan][: max(len(file.missing), 2)]  # each length is compiled apart
        parts = conversion, file.valid or (-np.inf, np.inf), missing, variable(file.variable).limits
        with np.errstate(over="ignore"):
            return cls(*(tuple(np.array(it, np.float32)) for it in parts))


@formula
def _unpacked(given: Lanes, conversion: Numbers, valid: Numbers, missing: Numbers) -> Lanes:
    lacks = (given < valid[0]) | (given > valid[1])
    for code in missing:
        lacks = lacks | (given == code)
    return where(lacks, np.float32(np.nan), given * conversion[0] + (given * conversion[1] + conversion[2]))


@vectorised
def _decode(
    stored: NDArray[Any],
    spacing: int,
    steps: Indices,
    runs: Runs,
    conversion: Numbers,
    valid: Numbers,
    missing: Numbers,
    possible: Numbers,
    weather: Reals,
) -> bool:
    """Each run fills all lanes, and the next overwrites what was too much. Cells that make no runs are gathered."""
    stop = stored.nbytes - (stored.itemsize - 1) * spacing if spacing else len(stored)
    entries, least_seen, most_seen = weather.shape[1], same(possible[1]), same(possible[0])
    are_apart = len(runs) == entries and not spacing
    for step in range(len(weather)):
        values, begin, ahead = weather[step], steps[step], steps[min(step + 1, len(steps) - 1)]
        for run in range(entries if are_apart else 0):
            values[run] = stored[np.uint64(begin + runs[run, 1])]
        for run in range(0, len(runs), WIDTH if are_apart else 1):
            entry, place = runs[run, 0], runs[run, 1]
            if spacing:
                for byte in range(stored.itemsize):  # the processor cannot foresee the runs
                    prefetch(stored, ahead + place + byte * spacing)
                given = load_shuffled(stored, begin + place, stop, spacing)
            elif are_apart:
                given = load(values, entry, entries)
            else:
                prefetch(stored, (ahead + place) * stored.itemsize)
                given = load(stored, begin + place, stop)
            unpacked = _unpacked(given, conversion, valid, missing)
            least_seen, most_seen = smaller(unpacked, least_seen), larger(unpacked, most_seen)
            store(values, entry, entries, unpacked)
    return possible[0] <= least(least_seen) and most(most_seen) <= possible[1]
