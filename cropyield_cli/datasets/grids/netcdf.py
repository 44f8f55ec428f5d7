"""What all the NetCDF producers share: opening a file, and describing the weather variables in it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import netCDF4
import numpy as np

from cropyield_cli.datasets.grids.axes import attribute, find_axes, read_dates, read_grid
from cropyield_cli.datasets.grids.catalogue import GridFile, Variable
from cropyield_cli.datasets.grids.layers import Candidate, Layer, NoDailyWeatherError, Run
from cropyield_cli.datasets.grids.names import identify
from cropyield_cli.datasets.grids.values import NETCDF_LOCK, READ_FAULTS, damaged
from cropyield_cli.datasets.units import conversion, declared
from cropyield_cli.errors import UserError, listing

CLASSIC = (b"CDF\x01", b"CDF\x02")
SIGNATURES = (*CLASSIC, b"CDF\x05", b"\x89HDF")


def describe_netcdf(candidate: Candidate, run_of: Callable[[netCDF4.Dataset], Run] = lambda _: Run()) -> list[Layer]:
    with _opened(candidate) as dataset:
        arrays = {name: it for name, it in dataset.variables.items() if it.ndim and name not in dataset.dimensions}
        known = {name: identify(it, candidate.name, candidate.settings.variables) for name, it in arrays.items()}
        layers = [_layer(candidate, dataset, name, held, run_of(dataset)) for name, held in known.items() if held]
    if not layers:
        raise NoDailyWeatherError(
            f"none of its variables ({listing(arrays)}) is known as daily minimum or maximum temperature or rain; "
            "if one is, name it, as in `variables: {tmax: NAME}`"
        )
    return layers


@contextmanager
def _opened(candidate: Candidate) -> Iterator[netCDF4.Dataset]:
    with candidate.location.open("rb") as file:
        start = file.read(80)
    if not start.startswith(SIGNATURES):
        if not candidate.location.suffix.lower().startswith(".nc"):
            raise NoDailyWeatherError("it is not a NetCDF file")
        content = f"begins {start.decode('ascii', 'ignore')!r}" if start else "is empty"
        raise UserError(f"{candidate.path} is not a NetCDF file: it {content}. Delete it and download it again.")
    try:
        if start.startswith(CLASSIC):
            # The NetCDF library reads zeros past the end of a classic file that was cut short; SciPy objects.
            from scipy.io import netcdf_file

            netcdf_file(candidate.location, mmap=True).close()
        with NETCDF_LOCK, netCDF4.Dataset(candidate.location) as dataset:
            yield dataset
    except (*READ_FAULTS, IndexError) as error:
        raise damaged(candidate.path, error) from error


def _layer(candidate: Candidate, dataset: netCDF4.Dataset, name: str, held: Variable, run: Run) -> Layer:
    variable, path = dataset[name], candidate.path
    axes = find_axes(dataset, variable, path)
    time, lat, lon = (dataset[variable.dimensions[axes.index(axis)]] for axis in ("time", "lat", "lon"))
    dates, calendar = read_dates(dataset, time, path)
    unit = declared(candidate.settings.units, held) or attribute(variable, "units")
    to_ours = conversion(held, unit, f"{candidate.key}: `{name}` in {path}")
    dtype = np.dtype(variable.dtype).newbyteorder("=")
    if dtype.kind == "i" and attribute(variable, "_Unsigned").lower() == "true":
        dtype = np.dtype(f"u{dtype.itemsize}")
    # By way of text, a float32 0.01 is taken as 0.01.
    scale, offset = float(attribute(variable, "scale_factor") or 1), float(attribute(variable, "add_offset") or 0)
    file = GridFile(
        path=path,
        fingerprint=candidate.fingerprint,
        format="netcdf",
        name=name,
        variable=held,
        member=run.model,
        experiment=run.experiment,
        grid=0,
        axes=axes,
        dtype=dtype.name,
        scale=scale * to_ours.scale,
        offset=to_ours.apply(offset),
        missing=_missing(variable, dtype),
        calendar=calendar,
        dates=dates,
    )
    return Layer(file, read_grid(lon, lat, path), unit, run.variant)


def _missing(variable: netCDF4.Variable, dtype: np.dtype) -> list[float]:
    """Without a `_FillValue`, whatever was never written holds the library's default."""
    default = [netCDF4.default_fillvals[variable.dtype.str[1:]]] if dtype.itemsize > 1 else []
    codes = np.hstack([getattr(variable, "_FillValue", default), getattr(variable, "missing_value", [])]).astype(float)
    codes = codes[np.isfinite(codes)]
    if dtype.kind != "f":
        codes = codes[np.abs(codes) <= 2 ** (8 * dtype.itemsize)].astype(np.int64)
    return sorted(set(codes.astype(dtype).astype(float).tolist()))
