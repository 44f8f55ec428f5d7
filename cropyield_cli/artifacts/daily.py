"""Daily weather at fixed sites: what ingest makes of tables and stations, as `ingest/weather/<name>.nc`."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import netCDF4
import numpy as np
from numpy.typing import NDArray

from cropyield_cli.store.draft import Draft
from cropyield_cli.threads import NETCDF_LOCK, in_order
from cropyield_cli.variables import variable

DAYS_BEFORE = 365
"""Days kept before the first harvest year: for seasons across New Year, and to spin up the water balance."""
NO_STEPS = -32768
"""NaN, in a variable that is stored as whole steps."""


@dataclass(frozen=True)
class DailyWeather:
    """A region is one site, or several that share its area. Years without data are left out, and NaN is missing."""

    dates: NDArray[np.datetime64]
    region: NDArray[np.str_]
    """(site,)"""
    weight: NDArray[np.float64]
    """(site,), adding to 1 in each region."""
    lat: NDArray[np.float64]
    """(site,)"""
    values: dict[str, NDArray[np.float32]]
    """(day, site) for `tmin`, `tmax`, `precip` and any others."""


def _artifacts(name: str, members: Sequence[str]) -> list[str]:
    """Members are numbered, since their names may not suit a file."""
    return [f"ingest/weather/{name}{f'.member-{at + 1}' if member else ''}.nc" for at, member in enumerate(members)]


def daily_artifacts(draft: Draft, name: str, members: Sequence[str] = ("",)) -> list[str]:
    """Where each member of a source is to be written. Named members are listed in a file beside them."""
    if any(members):
        draft.json(f"ingest/weather/{name}.members.json", {"members": list(members)})
    return _artifacts(name, members)


def daily_files(path_of: Callable[[str], Path], name: str) -> dict[str, Path]:
    """Each member's file. A source without members has one, named ""."""
    index = path_of(f"ingest/weather/{name}.members.json")
    members = json.loads(index.read_bytes())["members"] if index.exists() else [""]
    return dict(zip(members, map(path_of, _artifacts(name, members)), strict=True))


def write_daily(draft: Draft, artifact: str, weather: DailyWeather, workers: int = 1) -> None:
    steps = in_order(lambda it: _step_of(*it), weather.values.items(), workers)
    with NETCDF_LOCK, netCDF4.Dataset(draft.path(artifact), "w") as file:
        file.set_fill_off()
        file.setncatts(draft.stamp({it: variable(it).unit for it in weather.values}))
        file.createDimension("time", len(weather.dates))
        file.createDimension("site", len(weather.region))
        time = file.createVariable("time", "i4", ("time",))
        time.units = "days since 1970-01-01"
        time[:] = weather.dates.astype("datetime64[D]").astype(np.int32)
        file.createVariable("region", str, ("site",))[:] = weather.region.astype(object)
        file.createVariable("weight", "f8", ("site",))[:] = weather.weight
        file.createVariable("lat", "f8", ("site",))[:] = weather.lat
        for (name, values), step in zip(weather.values.items(), steps, strict=True):
            kind, fill = ("i2", NO_STEPS) if step else ("f4", False)
            stored = file.createVariable(name, kind, ("time", "site"), contiguous=True, fill_value=fill)
            stored.setncatts({"units": variable(name).unit} | ({"scale_factor": step} if step else {}))
            stored.set_auto_maskandscale(False)
            for days in _blocks(values, 1 << 20):
                stored[days] = _in_steps(values[days], step) if step else values[days]


def _step_of(name: str, values: NDArray[np.float32]) -> float | None:
    """A step of which every value is an exact multiple, within 16 bits. Such values are stored in half the space.

    Most tables are written to a tenth or a hundredth of their unit.
    """

    def is_exact(some: NDArray[np.float32], step: float) -> bool:
        steps = np.rint(some * np.float32(1 / step))
        if (np.abs(steps) >= -NO_STEPS).any():
            return False
        return not (np.abs(np.multiply(steps, step, dtype=float).astype(np.float32) - some) > 0).any()

    scales = dict.fromkeys([1, *(it.scale for it in variable(name).spellings.values())])
    steps = (scale / parts for scale in scales for parts in (10, 100))
    blocks = [values.T[sites] for sites in _blocks(values.T, 1 << 17)]
    with np.errstate(over="ignore"):
        return next((step for step in steps if all(is_exact(it, step) for it in blocks)), None)


def _in_steps(values: NDArray[np.float32], step: float) -> NDArray[np.int16]:
    steps = np.rint(values * np.float32(1 / step))
    steps[np.isnan(steps)] = NO_STEPS
    return steps.astype(np.int16)


def _blocks(values: NDArray[np.float32], size: int) -> list[slice]:
    """Runs of rows with about so many values."""
    rows = max(size // values.shape[1], 1)
    return [slice(first, first + rows) for first in range(0, len(values), rows)]
