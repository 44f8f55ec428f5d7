"""The axes of a NetCDF variable, found by their attributes and names and never by position."""

from typing import Any

import cftime
import netCDF4
import numpy as np
from numpy.typing import NDArray

from cropyield_cli.datasets.grids.calendars import CALENDARS, number
from cropyield_cli.datasets.grids.catalogue import Calendar, Grid
from cropyield_cli.datasets.grids.layers import shared_grid
from cropyield_cli.errors import UserError, listing

NAMES = {"lat": ("lat", "latitude"), "lon": ("lon", "long", "longitude")}
UNITS = {"lat": ("north", "_n", "degreen", "degreesn"), "lon": ("east", "_e", "degreee", "degreese")}
SECONDS_A_DAY = 86_400
WIDEST_STEP = 1.9
"""Times an axis's usual step."""


def attribute(holder: Any, name: str) -> str:
    return str(holder.getncattr(name)).strip() if name in holder.ncattrs() else ""


def find_axes(dataset: netCDF4.Dataset, variable: netCDF4.Variable, path: str) -> list[str]:
    """`time`, `lat`, `lon` or `other` for each of the variable's dimensions."""
    axes = [_role(dataset.variables.get(name)) for name in variable.dimensions]
    about = f"{path}: `{variable.name}` has the dimensions ({', '.join(variable.dimensions)})"
    if axes.count("lat") != 1 or axes.count("lon") != 1:
        raise UserError(
            f"{about}, without an axis each for latitude and longitude. Rotated, projected and curvilinear grids and "
            "lists of points cannot be read: regrid it to latitude and longitude, as `cdo remapbil` does. If its axes "
            "are such already, give them the units degrees_north and degrees_east."
        )
    if axes.count("time") != 1:
        raise UserError(f"{about}, without one time axis in units such as 'days since 1900-01-01'. Add one.")
    for name, axis, length in zip(variable.dimensions, axes, variable.shape, strict=True):
        if axis == "other" and length != 1:
            raise UserError(f"{about}, and `{name}` has {length} values. Save one of them to a file of its own.")
        if length == 0:
            raise UserError(f"{about}, and `{name}` is empty. Download the file again.")
    return axes


def _role(coordinate: netCDF4.Variable | None) -> str:
    if coordinate is None or coordinate.ndim != 1:
        return "other"
    units, standard_name = attribute(coordinate, "units").lower(), attribute(coordinate, "standard_name").lower()
    if " since " in units:
        return "time"
    if standard_name.startswith(("grid_l", "projection_")) or units in ("m", "km", "meter", "metre", "meters"):
        return "other"
    for axis, names in NAMES.items():
        in_degrees = "degree" in units and units.endswith(UNITS[axis])
        if in_degrees or standard_name in names or coordinate.name.lower() in names:
            return axis
    return "other"


def read_grid(lon: netCDF4.Variable, lat: netCDF4.Variable, path: str) -> Grid:
    return shared_grid(_degrees(lon, 360, path), _degrees(lat, 90, path))


def _degrees(axis: netCDF4.Variable, limit: float, path: str) -> tuple[float, ...]:
    values = _numbers(axis)
    if not np.all(np.abs(values) <= limit + 1e-3):
        raise UserError(
            f"{path}: `{axis.name}` holds {listing(values.round(4), most=4)}, which are not all degrees. Regrid the "
            "file to latitude and longitude."
        )
    # Around the circle, the widest step is the part of the globe that the grid leaves out.
    around = np.unique(values % 360)
    steps = np.sort(np.diff(around, append=around[0] + 360))[:-1]
    if steps.size and steps[-1] > WIDEST_STEP * steps[(steps.size - 1) // 2]:
        raise UserError(
            f"{path}: `{axis.name}` has a gap of {steps[-1]:.4g} degrees, so the extent of its cells is unknown. Keep "
            "every row and column between the first and the last, with missing values where there are no data."
        )
    return tuple(values.tolist())


def read_dates(dataset: netCDF4.Dataset, time: netCDF4.Variable, path: str) -> tuple[list[int], Calendar]:
    """The date of each step: that of the middle of its bounds, or else of its stamp."""
    named = attribute(time, "calendar").lower() or "standard"
    if named not in CALENDARS:
        raise UserError(f"{path}: the calendar '{named}' is not one of CF's: {', '.join(CALENDARS)}. Mend it.")
    units, stamps = attribute(time, "units"), _numbers(time)
    if units.lower().startswith(("month", "year")):
        raise _not_daily(path, "a month or more")
    bounds = dataset.variables.get(attribute(time, "bounds"))
    ends = _numbers(bounds) if bounds is not None and bounds.shape == (len(stamps), 2) else np.full((1, 2), np.nan)
    try:
        if np.isnan(stamps).any():
            raise ValueError("some of its values are missing")
        origin, next_unit = cftime.num2date([0, 1], units, named)
        in_days = (next_unit - origin).total_seconds() / SECONDS_A_DAY
        middles = ends.mean(axis=1)
        # Tools that rewrite the time axis often leave the old bounds behind.
        trusted = np.all(np.abs(middles - stamps) <= np.ptp(ends, axis=1))
        # A minute is added, since a midnight stored as a float may fall just short.
        moments = cftime.num2date((middles if trusted else stamps) + 1 / 1440 / in_days, units, named)
    except (ValueError, OverflowError) as error:
        raise UserError(f"{path}: the time axis, in '{units}', cannot be read ({error}). Mend it.") from error
    steps = np.diff(np.unique(stamps)) if len(stamps) > 1 or not trusted else np.ptp(ends, axis=1)
    _check_daily(steps * in_days, path)
    return [number(it) for it in moments], CALENDARS[named]


def _check_daily(steps: NDArray[np.float64], path: str) -> None:
    """`steps` are in days. Gaps are allowed, so the shortest step decides."""
    if steps.size and 0 < steps.min() < 0.9:
        raise UserError(
            f"{path} has steps of {steps.min() * 24:.3g} hours, and only daily values can be read. Reduce it to each "
            "day's minimum, maximum and total first; beware that ERA5-Land's hourly rain is a running total."
        )
    if steps.size and steps.min() > 1.5:
        raise _not_daily(path, "a month" if 28 <= steps.min() <= 31 else f"{steps.min():g} days")


def _not_daily(path: str, step: str) -> UserError:
    return UserError(f"{path} has steps of {step}, and daily values are needed. Use the daily, not the monthly, files.")


def _numbers(variable: netCDF4.Variable) -> NDArray[np.float64]:
    return np.ma.filled(variable[:].astype(np.float64), np.nan)
