"""The containers that arrays come in: NetCDF files and Zarr stores."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.datasets.grids.catalogue import Format
from cropyield_cli.datasets.grids.layers import Candidate, NoDailyWeatherError
from cropyield_cli.datasets.grids.values import damaged, reading
from cropyield_cli.errors import UserError
from cropyield_cli.threads import NETCDF_LOCK

CLASSIC = {b"CDF\x01": (4, 4), b"CDF\x02": (4, 8), b"CDF\x05": (8, 8)}
"""By a classic file's first bytes, the bytes in each count and in each offset of its header."""
GRIB_ADVICE = "it is GRIB: ask for NetCDF, or convert it with `grib_to_netcdf`"


@dataclass(frozen=True)
class Described:
    attributes: Mapping[str, Any]

    def text(self, attribute: str) -> str:
        return str(self.attributes.get(attribute, "")).strip()


@dataclass(frozen=True)
class Array(Described):
    name: str
    dimensions: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: Any
    read: Callable[[Any], NDArray[np.float64]]
    """The values at an index, unpacked, with NaN for missing. It is meant for coordinates."""


@dataclass(frozen=True)
class Container(Described):
    format: Format
    arrays: dict[str, Array]


@contextmanager
def opened(candidate: Candidate) -> Iterator[Container]:
    if candidate.location.is_dir():
        yield _zarr(candidate)
        return
    import netCDF4

    start = first_bytes(candidate)
    if not start.startswith((*CLASSIC, b"\x89HDF")):
        if start.startswith(b"GRIB") or not Path(candidate.name).suffix.lower().startswith(".nc"):
            raise NoDailyWeatherError(GRIB_ADVICE if start.startswith(b"GRIB") else "it is not a NetCDF file")
        raise not_a("NetCDF file", candidate, start)
    blame = partial(reading, candidate.label, candidate.copy, (RuntimeError,))

    def read(variable: Any, index: Any) -> NDArray[np.float64]:
        with blame():
            return np.ma.filled(variable[index].astype(np.float64), np.nan)

    with NETCDF_LOCK, ExitStack() as closing:
        with blame():
            file = closing.enter_context(netCDF4.Dataset(candidate.location))
            parts = {name: (vars(it), name, it.dimensions, it.shape, it.dtype) for name, it in file.variables.items()}
        arrays = {name: Array(*it, partial(read, file.variables[name])) for name, it in parts.items()}
        container = Container(vars(file), "netcdf", arrays)
        # The NetCDF library reads zeros past the end of a classic file that was cut short.
        if start[:4] in CLASSIC:
            size, least = candidate.location.stat().st_size, _classic_size(container, *CLASSIC[start[:4]])
            if size < least:
                raise damaged(candidate.label, f"it has {size:,} bytes, and its header needs {least:,}")
        yield container


def first_bytes(candidate: Candidate) -> bytes:
    with reading(candidate.label), candidate.location.open("rb") as file:
        return file.read(200)


def not_a(kind: str, candidate: Candidate, start: bytes) -> UserError:
    content = f"begins {start[:80].decode('ascii', 'ignore')!r}" if start else "is empty"
    return UserError(f"{candidate.label} is not a {kind}: it {content}. Delete it and download it again.")


def _classic_size(container: Container, count: int, offset: int) -> int:
    """The bytes of the header and the values, without optional padding (NetCDF User's Guide, file format)."""

    def counted(size: int) -> int:
        return count + -(-size // 4) * 4

    def attributes(holder: Described) -> int:
        sizes = {
            key: len(it) if isinstance(it, str) else np.asarray(it).nbytes for key, it in holder.attributes.items()
        }
        return 4 + count + sum(counted(len(key)) + 4 + counted(size) for key, size in sizes.items())

    arrays = container.arrays.values()
    dimensions = sum(counted(len(name)) + count for name in {name for it in arrays for name in it.dimensions})
    entries = sum(counted(len(it.name)) + count * (len(it.shape) + 2) + attributes(it) + 4 + offset for it in arrays)
    values = sum(prod(it.shape) * np.dtype(it.dtype).itemsize for it in arrays)
    return 3 * (4 + count) + dimensions + attributes(container) + entries + values


def _zarr(candidate: Candidate) -> Container:
    import xarray as xr

    blame = partial(reading, candidate.label, faults=(RuntimeError, ValueError, KeyError))

    def read(variable: Any, index: Any) -> NDArray[np.float64]:
        with blame():
            return variable[index].to_numpy().astype(np.float64)

    with blame():
        store = xr.open_zarr(candidate.location, chunks=None, decode_cf=False, consolidated=False)
    arrays = {
        name: Array(it.attrs, name, it.dims, it.shape, it.dtype, partial(read, it))
        for name, it in store.variables.items()
    }
    return Container(store.attrs, "zarr", arrays)
