"""Stored numbers to °C and mm, for just the cells that regions need."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.exposure.formulas import vectorised
from cropyield_cli.exposure.kernels import Reals

STRETCH = 2048
"""Entries that are gathered, and then converted while they are still in the first cache."""


@vectorised
def _touch(plane: NDArray[Any]) -> np.float32:
    """Draws a day into the cache in order, which is quicker than by the jumps of gathering. The result is of no use."""
    total = np.float32(0)
    for cell in range(0, len(plane), 64 // plane.itemsize):
        total += np.float32(plane[cell])
    return total


@vectorised
def decode(
    stored: NDArray[Any], places: NDArray[np.uint32], missing: tuple[np.float32, ...], rule: Reals, weather: Reals
) -> bool:
    """Gathers (day, cell) stored values into `weather`. `rule` is scale, offset, least and most; True if all obey."""
    scale, offset, least, most = rule[0], rule[1], rule[2], rule[3]
    wrong = np.int32(0)
    for day in range(len(weather)):
        plane = stored[day]
        if len(plane) < 8 * len(places):
            weather[day, 0] = _touch(plane)
        for begin in range(0, len(places), STRETCH):
            own, values = places[begin : begin + STRETCH], weather[day, begin:]
            for entry in range(len(own)):
                values[entry] = plane[own[entry]]
            for entry in range(len(own)):
                given = values[entry]
                value = given * scale + offset
                for code in missing:
                    value = np.float32(np.nan) if given == code else value
                wrong = np.int32(wrong | np.int32((value < least) | (value > most)))
                values[entry] = value
    return wrong == 0
