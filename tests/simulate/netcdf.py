"""Writes a simulated field as NetCDF-4 in a producer's layout, a band of chunks at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import cftime
import deflate
import h5py
import netCDF4
import numpy as np
from numpy.typing import NDArray

from cropyield_cli.datasets.grids.calendars import moment
from cropyield_cli.simulate.field import Field
from cropyield_cli.simulate.grid import SIMULATED

BAND_VALUES = 2**20
"""Simulated at once, unless one band of chunks holds more."""
FROM_OUR_UNITS = {"K": (1, 273.15), "C": (1, 0), "degC": (1, 0), "mm": (1, 0), "kg m-2 s-1": (1 / 86_400, 0)}


@dataclass(frozen=True)
class Layout:
    """How a producer stores one variable."""

    name: str
    units: str
    dtype: str
    fill: float
    chunks: tuple[int, int, int]
    """Time, lat, lon."""
    attributes: dict[str, Any] = field(default_factory=dict)
    """The values are packed by any `scale_factor` and `add_offset` among them."""
    time_name: str = "time"
    time_units: str = "days since 1900-01-01 00:00:00"
    time_dtype: str = "f8"
    time_of_day: float = 0.0
    calendar: str = "gregorian"
    south_first: bool = False
    east_of_greenwich: bool = False
    """Longitudes run from 0 to 360."""
    file_attributes: dict[str, str] = field(default_factory=dict)


def write_netcdf(path: Path, weather: Field, variable: str, dates: Sequence[int], layout: Layout) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    _write_header(path, weather, dates, layout)
    # Compressing the chunks ourselves is several times quicker than leaving it to the NetCDF library.
    with h5py.File(path, "r+") as file:
        stored = file[layout.name]
        steps, rows, columns = stored.chunks
        depth = steps * max(1, BAND_VALUES // (steps * rows * weather.lon.size))
        for first, row in product(range(0, len(dates), depth), range(0, weather.lat.size, rows)):
            wanted = range(weather.lat.size)[:: -1 if layout.south_first else 1][row : row + rows]
            window = slice(wanted.start, wanted.stop if wanted.stop >= 0 else None, wanted.step)
            band = _pack(weather.values(variable, dates[first : first + depth], window), layout)
            for step, column in product(range(0, len(band), steps), range(0, weather.lon.size, columns)):
                chunk = _compress(band[step : step + steps, :, column : column + columns], stored.chunks, layout.fill)
                stored.id.write_direct_chunk((first + step, row, column), chunk)
    return path


def _write_header(path: Path, weather: Field, dates: Sequence[int], layout: Layout) -> None:
    days = cftime.date2num([moment(date, layout.calendar) for date in dates], layout.time_units, layout.calendar)
    lat = weather.lat[::-1] if layout.south_first else weather.lat
    lon = weather.lon % 360 if layout.east_of_greenwich else weather.lon
    axes = {
        layout.time_name: (
            (days + layout.time_of_day).astype(layout.time_dtype),
            {"standard_name": "time", "units": layout.time_units, "calendar": layout.calendar},
        ),
        "lat": (lat, {"standard_name": "latitude", "units": "degrees_north"}),
        "lon": (lon, {"standard_name": "longitude", "units": "degrees_east"}),
    }
    with netCDF4.Dataset(path, "w") as file:
        file.setncatts({"title": SIMULATED} | layout.file_attributes)
        for name, (values, attributes) in axes.items():
            file.createDimension(name, len(values))
            file.createVariable(name, values.dtype, (name,))[:] = values
            file[name].setncatts(attributes)
        chunks = np.minimum(layout.chunks, (len(dates), lat.size, lon.size)).tolist()
        stored = file.createVariable(
            layout.name, layout.dtype, tuple(axes), zlib=True, shuffle=True, chunksizes=chunks, fill_value=layout.fill
        )
        stored.setncatts({"units": layout.units} | layout.attributes)


def _pack(values: NDArray[np.float32], layout: Layout) -> NDArray[Any]:
    factor, shift = FROM_OUR_UNITS[layout.units]
    scale, offset = (float(layout.attributes.get(*it)) for it in (("scale_factor", 1), ("add_offset", 0)))
    values *= factor / scale
    values += (shift - offset) / scale
    if np.dtype(layout.dtype).kind != "f":
        np.rint(values, out=values)
    values[np.isnan(values)] = layout.fill
    return values.astype(layout.dtype, copy=False)


def _compress(values: NDArray[Any], shape: tuple[int, ...], fill: float) -> bytes:
    """HDF5's shuffle and deflate filters. A chunk at the array's edge is stored whole."""
    chunk = np.full(shape, fill, values.dtype)
    chunk[tuple(map(slice, values.shape))] = values
    shuffled = chunk.view(np.uint8).reshape(-1, chunk.itemsize).T
    return bytes(deflate.zlib_compress(shuffled.tobytes(), 1))
