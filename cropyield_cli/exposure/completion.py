"""The completion of a season that was cut at a date: another year's weather bridges its gaps."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.exposure.kernels import Days
from cropyield_cli.exposure.measures import HEAT, SEEN, Measures
from cropyield_cli.variables import CORE, RAIN, TMAX, TMIN


def bridged(weather: Days, spare: Callable[[], Days], is_past: NDArray[np.bool_], measures: Measures) -> Days:
    """The weather with its gaps filled from the `spare` year, and with 1 for each value that was really seen.

    `is_past` marks the days up to the date. The spare year is read only if there are gaps.
    """
    seen = is_past[:, None].astype(np.float32)
    if not any(np.isnan(values.min(initial=0)) for values in weather.values()):
        return weather | {SEEN: seen.repeat(weather[CORE[0]].shape[1], axis=1)}
    gaps = {name: np.isnan(values) for name, values in weather.items()}
    gaps[TMIN] = gaps[TMAX] = gaps[TMIN] | gaps[TMAX]
    whole = weather | {name: np.where(gaps[name], values, weather[name]) for name, values in spare().items()}
    held = [name for name in CORE if name in weather and (RAIN if name == RAIN else HEAT) in measures.held]
    # Cells that never have data, such as those at sea, count neither way.
    return whole | {SEEN: seen * ~np.any([gaps[it] for it in held], axis=0) + 0 * whole[held[0]]}
