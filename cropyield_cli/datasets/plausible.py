"""The refusal of weather that cannot be what it is declared to be, whatever its source.

Values are in our units and NaN is missing. `place` turns an index of the array into words: a place and a date.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.errors import UserError
from cropyield_cli.variables import RAIN, TMAX, VARIABLES

Place = Callable[..., str]
MISSING_CODES = (-9999.0, -9999.9, -9988.0, -999.9, -999.0, -99.9, -99.0, 999.9, 9988.0, 9999.0, 9999.9)
"""Numbers that stand for "no value" in weather tables, before any conversion."""
MOST_SWAPPED = 0.05
SEASON_DAYS = 120
"""The shortest record that is judged as a whole."""


def blank_codes(variable: str, values: NDArray[np.floating[Any]], scale: float = 1) -> int:
    """Turns the codes for "no value" into NaN, in place, and returns their number."""
    lowest = -99.5 if scale == 0.1 else -98  # in tenths, -99 is a cold night
    highest = 999 if variable in VARIABLES else 9000  # and 999.9 may be a pressure
    far = np.flatnonzero((values < lowest) | (values > highest))
    coded = far[np.isin(values.flat[far], np.array(MISSING_CODES, values.dtype))]
    values.flat[coded] = np.nan
    return len(coded)


def impossible(variable: str, values: NDArray[Any]) -> NDArray[np.bool_]:
    """Where values lie beyond anything ever measured."""
    low, high = VARIABLES[variable].limits if variable in VARIABLES else (-np.inf, np.inf)
    return (values < low) | (values > high)


def check_values(
    variable: str, values: NDArray[Any], unit: str | None, where: str, place: Place, tolerated: float = 0.0
) -> None:
    """Refuses the values if more than the `tolerated` share of them is impossible."""
    wrong = impossible(variable, values)
    count = np.count_nonzero(wrong)
    if count and count > tolerated * np.count_nonzero(~np.isnan(values)):
        (low, high), ours = VARIABLES[variable].limits, VARIABLES[variable].unit.replace("deg", "°")
        first = np.unravel_index(wrong.argmax(), wrong.shape)
        raise UserError(
            f"{where}: {count:,} values of {variable} cannot be in the unit '{unit}'. For {place(*first)} it would be "
            f"{values[first]:.6g} {ours}, outside {round(low)} to {high:g}. "
            "Fix `units` or the values; if it is a code, name it under `missing` or `trace`."
        )


def check_climate(variable: str, values: NDArray[Any], unit: str | None, where: str) -> None:
    """Refuses a (day, ...) record whose days are each possible, but not all together."""
    if len(values) < SEASON_DAYS or variable not in (TMAX, RAIN):
        return
    sample = values.reshape(len(values), -1)[:, :: max(1, values[0].size // 50)]
    days = np.count_nonzero(~np.isnan(sample).all(axis=1))
    if days < SEASON_DAYS:
        return
    highest, mean, is_year = np.nanmax(sample), np.nanmean(sample), days >= 365
    least_peak = 0.5 if is_year else 0.005  # a season may be dry; no flux per second reaches this
    if variable == TMAX and is_year and highest < 10 and mean < 0:
        fault = f"no day would be warmer than {highest:.1f} °C"
    elif variable == RAIN and is_year and mean > 40:
        fault = f"an average day would have {mean:.0f} mm"
    elif variable == RAIN and 0 < highest < least_peak:
        fault = f"the wettest day would have {highest:.2g} mm"
    else:
        return
    raise UserError(f"{where}: {variable} cannot be in the unit '{unit}': {fault}. Fix `units`.")


def check_order(tmin: NDArray[Any], tmax: NDArray[Any], where: str, place: Place) -> None:
    """A rare tmin above tmax is ordinary, and is swapped later. More means that the inputs are mixed up."""
    swapped = tmin > tmax
    count = np.count_nonzero(swapped)
    pairs = count and count + np.count_nonzero(tmin <= tmax)
    if count > MOST_SWAPPED * pairs:
        first = np.unravel_index(swapped.argmax(), swapped.shape)
        raise UserError(
            f"{where}: tmin is above tmax in {count:,} of {pairs:,} values ({count / pairs:.0%}), as for "
            f"{place(*first)}: {tmin[first]:.1f} and {tmax[first]:.1f} °C. The two seem to be exchanged: "
            "check the columns or files that they come from."
        )
