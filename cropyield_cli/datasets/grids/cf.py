"""Weather in NetCDF or Zarr, described by the CF conventions: daily or hourly, observed or from a climate model."""

import re
from dataclasses import replace

import numpy as np

from cropyield_cli.datasets.grids import era5
from cropyield_cli.datasets.grids.axes import Times, find_axes, read_grid, read_times
from cropyield_cli.datasets.grids.catalogue import DAY, Clock, GridFile, accumulates
from cropyield_cli.datasets.grids.containers import Array, Container, opened
from cropyield_cli.datasets.grids.layers import Candidate, Layer, NoDailyWeatherError
from cropyield_cli.datasets.grids.names import AIR, identify, is_instantaneous, model_run
from cropyield_cli.datasets.units import conversion, declared
from cropyield_cli.errors import UserError, listing
from cropyield_cli.variables import TEMPERATURES

LONGEST_STEP = 180
"""Minutes. Temperatures further apart miss the day's extremes by degrees."""
RATE = re.compile(r"^W|(/|per ?)(s|sec|second|h|hr|hour|d|day)\b|\b(s|h|hr|d|day)\W{0,2}[-−]1", re.IGNORECASE)


def describe(candidate: Candidate) -> list[Layer]:
    """The weather in a NetCDF file or a Zarr store."""
    layers, causes = [], []
    with opened(candidate) as container:
        arrays = [it for it in container.arrays.values() if len(it.shape) > 1]
        for array in arrays:
            held = identify(container, array, candidate)
            try:
                layers += _layers_of(candidate, container, array, held) if held in (*candidate.wanted, AIR) else []
            except NoDailyWeatherError as cause:
                causes.append(str(cause))
            except UserError as fault:
                # A mean temperature, such as a monthly one, may lie among other producers' files.
                if held != AIR or candidate.settings.dataset in era5.DATASETS:
                    raise
                causes.append(str(fault).rstrip("."))
    if not layers:
        raise NoDailyWeatherError(
            "; ".join(causes)
            or f"none of its variables ({listing(it.name for it in arrays)}) is known as {listing(candidate.wanted)}; "
            "if one is, name it, as in `variables: {tmax: NAME}`"
        )
    return layers


def _layers_of(candidate: Candidate, container: Container, array: Array, held: str) -> list[Layer]:
    """One layer; or two, where hourly temperature gives both extremes."""
    label = candidate.label
    axes = find_axes(container, array, label)
    time, y, x = (container.arrays[array.dimensions[axes.index(axis)]] for axis in ("time", "lat", "lon"))
    times, grid = read_times(container, time, label), read_grid(container, array, x, y, label)
    variables = _variables_from(array, held, times, candidate)
    unit = declared(candidate.settings.units, variables[0]) or array.text("units")
    to_ours = conversion(variables[0], unit, f"{candidate.key}: `{array.name}` in {label}")
    is_amount = accumulates(variables[0]) and not RATE.search(unit)
    meaning = era5.meaning(era5.Steps(candidate, container, array, times, grid), held, is_amount)
    times = replace(times, moments=times.moments + meaning.minutes)
    # A rate is converted to a day's amount, of which a step has its share.
    factor = meaning.factor * (times.step / DAY if accumulates(variables[0]) and not is_amount else 1)
    dtype = np.dtype(array.dtype).newbyteorder("=")
    if dtype.kind == "i" and array.text("_Unsigned").lower() == "true":
        dtype = np.dtype(f"u{dtype.itemsize}")
    # By way of text, a float32 0.01 is taken as 0.01.
    scale, offset = float(array.text("scale_factor") or 1), float(array.text("add_offset") or 0)
    file = GridFile(
        path=candidate.path,
        fingerprint=candidate.fingerprint,
        format=container.format,
        name=array.name,
        variable=held,
        axes=axes,
        dtype=dtype.name,
        dates=times.dates() if times.daily else [],
        calendar=times.calendar,
        scale=scale * to_ours.scale * factor,
        offset=to_ours.apply(offset) * factor,
        missing=_missing(array, dtype, container.format == "netcdf"),
        valid=_valid(array, dtype, scale, offset),
        clock=None if times.daily else _clock(times, meaning.running, candidate.settings.utc_offset),
        zipped=candidate.zipped,
        copy=candidate.copy,
    )
    # ECMWF advises its analysed hours before its forecast extremes.
    rank = -1 if array.name in era5.HOURLY_EXTREMES else 0
    return [
        Layer(replace(file, variable=it), grid, unit, model_run(container, candidate.name), rank) for it in variables
    ]


def _variables_from(array: Array, held: str, times: Times, candidate: Candidate) -> tuple[str, ...]:
    is_plain = held == AIR or (held in TEMPERATURES and not times.daily and is_instantaneous(array))
    if held == AIR and times.daily:
        raise NoDailyWeatherError(
            f"`{array.name}` has one temperature a day, and nothing says that it is the minimum or the maximum; if it "
            f"is, put `tmin` or `tmax` in the file's name, or name it, as in `variables: {{tmax: {array.name}}}`"
        )
    if is_plain and times.step > LONGEST_STEP:
        raise UserError(
            f"{candidate.label} has steps of {times.step / 60:g} hours, which miss the day's minimum and maximum. "
            f"Use steps of {LONGEST_STEP // 60} hours or less, or daily extremes."
        )
    named = candidate.settings.variables
    variables = tuple(it for it in TEMPERATURES if named.get(it, array.name) == array.name) if is_plain else (held,)
    if not variables:
        raise NoDailyWeatherError("`variables` takes the temperatures from other arrays")
    return variables


def _clock(times: Times, running: bool, utc_offset: float | None) -> Clock:
    starts = np.append(0, np.flatnonzero(np.diff(times.moments) != times.step) + 1)
    runs = np.column_stack([times.moments[starts], starts, np.diff(starts, append=len(times.moments))])
    return Clock(times.step, runs.tolist(), running, utc_offset)


def _missing(array: Array, dtype: np.dtype, is_netcdf: bool) -> list[float]:
    """Without a `_FillValue`, whatever was never written to a NetCDF file holds the library's default."""
    from netCDF4 import default_fillvals

    default = [default_fillvals[np.dtype(array.dtype).str[1:]]] if is_netcdf and dtype.itemsize > 1 else []
    codes = np.hstack([array.attributes.get("_FillValue", default), array.attributes.get("missing_value", [])])
    codes = codes.astype(float)[np.isfinite(codes.astype(float))]
    if dtype.kind != "f":
        codes = codes[np.abs(codes) <= 2 ** (8 * dtype.itemsize)].astype(np.int64)
    return sorted(set(codes.astype(dtype).astype(float).tolist()))


def _valid(array: Array, dtype: np.dtype, scale: float, offset: float) -> list[float]:
    """The range of stored values that are data (CF 2.5.1). Limits of packed integers that are floats are unpacked."""
    given = [*np.ravel(array.attributes.get("valid_range", []))] or [
        array.attributes.get(f"valid_{it}") for it in ("min", "max")
    ]
    if len(given) != 2 or all(it is None for it in given) or any(isinstance(it, str) for it in given):
        return []

    def stored(limit: float | None, otherwise: float) -> float:
        if limit is None:
            return otherwise
        if dtype.kind == "f":
            return float(dtype.type(limit))
        if np.asarray(limit).dtype.kind == "f":
            return round((float(limit) - offset) / scale)
        return int(limit) % 2 ** (8 * dtype.itemsize) if dtype.kind == "u" and dtype != array.dtype else int(limit)

    widest = float(np.finfo(np.float32).max)
    return sorted([stored(given[0], -widest), stored(given[1], widest)])
