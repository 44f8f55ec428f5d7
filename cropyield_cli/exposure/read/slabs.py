"""Stored values as they come from a file, and their decoding into weather at chosen cells, without a copy between."""

from dataclasses import dataclass
from functools import lru_cache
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
    gather,
    itemsize,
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
from cropyield_cli.variables import variable

Box = tuple[slice, slice, slice]
"""Steps, rows and columns."""
Runs = NDArray[np.int64]
"""(2, run): the first entry of each run of neighbouring cells, and its place in a step of the slab."""


@dataclass(frozen=True)
class Slab:
    """A box of stored values. The place of one among `values` is the sum of its step's, its row's and its column's."""

    values: NDArray[Any]
    steps: Indices
    rows: Indices
    columns: Indices
    spacing: int | None = None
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
            start, stop = span.start % side, span.stop - span.start // side * side
            places.append(_places(start, stop, side, between, within))
            between, within = between * -(-stop // side), within * side
        values.flags.writeable = False  # so that one compiled kernel serves all slabs
        return cls(values, places[2], places[1], places[0], prod(chunk) if shuffled else None)

    def runs(self, row: NDArray[np.integer], column: NDArray[np.integer]) -> Runs:
        """Of these cells of the box. A region's cells lie in short runs along the rows, and each is loaded at once."""
        places, entry = self.rows[row] + self.columns[column], np.arange(len(row))
        begins = np.append(True, np.diff(places) != 1)
        first = entry[(entry - np.maximum.accumulate(entry * begins)) % WIDTH == 0]
        return np.array([first, places[first]])

    def decode(self, step: int, runs: Runs, packing: "Packing", weather: Reals) -> bool:
        """Fills (step, entry) weather from a step of the slab on. True if no value in or near it is impossible."""
        return _decode(self.values, self.spacing, self.steps[step:], runs, *packing, weather)


@lru_cache(maxsize=256)
def _places(start: int, stop: int, side: int, between: int, within: int) -> Indices:
    number, inside = np.divmod(np.arange(start, stop), side)
    return number * between + inside * within


class Packing(NamedTuple):
    """What a file's stored values stand for."""

    rule: Reals
    """The scale and the offset, each in two parts, so that tenths give the same floats as their text; the least and
    greatest stored value that are data; and the least and greatest weather that is possible."""
    missing: tuple[np.float32, ...]

    @classmethod
    def of(cls, file: GridFile) -> Self:
        fraction, exponent = frexp(file.scale)
        leading = ldexp(trunc(fraction * 2**24), exponent - 24)
        rest = file.scale - leading or leading * 2**-60  # of the same sign, so that an infinite value stays so
        offset = file.offset, file.offset - float(np.float32(file.offset))
        rule = [leading, rest, *offset, *(file.valid or (-np.inf, np.inf)), *variable(file.variable).limits]
        with np.errstate(over="ignore"):
            return cls(np.array(rule, np.float32), tuple(np.array(file.missing or [np.nan], np.float32)))


@formula
def _scaled(given: Lanes, scale: float, scale_rest: float, offset: float, offset_rest: float) -> Lanes:
    """A formula, since a kernel might add the parts in any order."""
    return given * scale + (given * scale_rest + offset_rest) + offset


@vectorised
def _decode(
    stored: NDArray[Any],
    spacing: int | None,
    steps: Indices,
    runs: Runs,
    rule: Reals,
    missing: tuple[np.float32, ...],
    weather: Reals,
) -> bool:
    """Each run fills all lanes, and the next overwrites what was too much. Cells that make no runs are gathered.

    The processor cannot foresee the runs, so those of the next step are asked for.
    """
    stop = len(stored) if spacing is None else stored.nbytes - (itemsize(stored) - 1) * spacing
    parts, lowest, highest = (rule[0], rule[1], rule[2], rule[3]), rule[4], rule[5]
    firsts, places = runs[0], runs[1]
    entries, least_seen, most_seen = weather.shape[1], same(rule[7]), same(rule[6])
    are_apart, is_limited = len(places) == entries and spacing is None, lowest > -np.inf or highest < np.inf
    for step in range(len(weather)):
        values, begin, ahead = weather[step], steps[step], steps[min(step + 1, len(steps) - 1)]
        for run in range(0, len(places), WIDTH if are_apart else 1):
            place = places[run]
            if are_apart:
                given = gather(stored[begin:], places, run, entries)
            elif spacing is None:
                prefetch(stored, (ahead + place) * itemsize(stored))
                given = load(stored, begin + place, stop)
            else:
                for byte in range(itemsize(stored)):
                    prefetch(stored, ahead + place + byte * spacing)
                given = load_shuffled(stored, begin + place, stop, spacing)
            unpacked = _scaled(given, *parts)
            for code in missing:
                unpacked = where(given == code, np.nan, unpacked)
            if is_limited:
                unpacked = where((given < lowest) | (given > highest), np.nan, unpacked)
            least_seen, most_seen = smaller(unpacked, least_seen), larger(unpacked, most_seen)
            store(values, firsts[run], entries, unpacked)
    return rule[6] <= least(least_seen) and most(most_seen) <= rule[7]
