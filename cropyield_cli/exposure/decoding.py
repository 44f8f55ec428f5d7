"""Stored numbers to °C and mm, for just the cells that regions need.

A region's cells lie in short runs along the grid's rows. Copying a fixed stretch for each run, and letting the next
overwrite what was too much, takes one vector instruction where gathering cell by cell takes dozens.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from cropyield_cli.exposure.formulas import vectorised
from cropyield_cli.exposure.kernels import Reals

STRETCH = 16
Runs = NDArray[np.uint32]
"""(run, 2): the first entry of each run of neighbouring cells, and its place in the plane."""


def runs_of(places: NDArray[np.integer]) -> Runs:
    """None is longer than `STRETCH`."""
    entry = np.arange(len(places))
    begins = np.append(True, np.diff(places.astype(np.int64)) != 1)
    first = entry[(entry - np.maximum.accumulate(entry * begins)) % STRETCH == 0]
    return np.column_stack([first, places[first]]).astype(np.uint32)


def decode(stored: NDArray[Any], runs: Runs, missing: tuple[np.float32, ...], rule: Reals, weather: Reals) -> bool:
    """Gathers (day, cell) stored values into `weather`. `rule` is scale, offset, least and most; True if all obey."""
    return _decode(stored, runs, missing, rule, weather, np.empty(weather.shape[1] + STRETCH, stored.dtype))


@intrinsic
def _copy_stretch(typing_context: Any, target: Any, at: Any, source: Any, start: Any) -> Any:
    """`target[at : at + STRETCH] = source[start : start + STRETCH]` for contiguous arrays, with no check."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        def pointer(argument: int) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, given[argument])
            return builder.gep(array.data, [given[argument + 1]])

        count = context.get_constant(types.intp, STRETCH)
        cgutils.raw_memcpy(builder, pointer(0), pointer(2), count, target.dtype.bitwidth // 8)
        return context.get_dummy_value()

    return types.void(target, types.intp, source, types.intp), generate


@vectorised
def _decode(
    stored: NDArray[Any],
    runs: Runs,
    missing: tuple[np.float32, ...],
    rule: Reals,
    weather: Reals,
    gathered: NDArray[Any],
) -> bool:
    scale, offset, least, most = rule[0], rule[1], rule[2], rule[3]
    wrong = np.int32(0)
    for day in range(len(weather)):
        plane, values = stored[day], weather[day]
        for run in range(len(runs)):
            at, start = np.int64(runs[run, 0]), np.int64(runs[run, 1])
            if start + STRETCH <= len(plane):
                _copy_stretch(gathered, at, plane, start)  # type: ignore[call-arg]
            else:
                for step in range(len(plane) - start):
                    gathered[at + step] = plane[start + step]
        for entry in range(len(values)):
            given = np.float32(gathered[entry])
            value = given * scale + offset
            for code in missing:
                value = np.float32(np.nan) if given == code else value
            wrong = np.int32(wrong | np.int32((value < least) | (value > most)))
            values[entry] = value
    return wrong == 0
