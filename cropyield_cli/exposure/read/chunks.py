"""The fast path from bytes on disk to weather. Tests hold it equal to the plain reader, `datasets.grids.values`.

HDF5 only says where the bytes of a NetCDF-4 file lie, so that threads can inflate them at once.
"""

import mmap
import os
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from pathlib import Path
from typing import Any

import deflate
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from cropyield_cli.datasets.grids.catalogue import GridFile
from cropyield_cli.datasets.grids.values import read_stored, reading
from cropyield_cli.exposure.kernels import Reals
from cropyield_cli.exposure.lanes import vectorised
from cropyield_cli.exposure.read.boxes import AXES, Box, chunks_in, in_our_order, overlap
from cropyield_cli.exposure.read.zarr import read_zarr_chunks, zarr_layout
from cropyield_cli.threads import NETCDF_LOCK

Bytes = NDArray[np.uint8]
DEFLATE, SHUFFLE = 1, 2
SITE_AXES = ["time", "site"]
"""A file of sites is read as a grid of one row."""


@dataclass(frozen=True)
class Storage:
    """How a variable's values lie in its file."""

    chunk: tuple[int, ...] | None = None
    """The steps, rows and columns that are stored together."""
    shape: tuple[int, ...] = ()
    start: int | None = None
    """Where a variable without chunks begins in the file."""
    places: NDArray[np.int64] | None = None
    """Each chunk's position and size in the file, if we can read them ourselves; size 0 for one that we cannot."""
    filters: tuple[int, ...] = ()
    by_rows: bool = False
    """Reading a chunk a few rows at a time, in order, costs no more than reading it whole."""


def layout_of(folder: Path, file: GridFile) -> Storage:
    if file.format == "zarr":
        zarr = zarr_layout(file.location(folder), file)
        return Storage(zarr.chunk, by_rows=file.axes[0] == "lat" and zarr.is_streamed(file))
    if file.format != "netcdf":
        return Storage()
    return _layout(file.location(folder), file.fingerprint, file.name, tuple(file.axes), file.label, file.copy)


@lru_cache(maxsize=64)
def _layout(path: Path, fingerprint: str, name: str, axes: tuple[str, ...], label: str, copy: str) -> Storage:
    import h5py

    with reading(label, copy, (RuntimeError, KeyError)), NETCDF_LOCK:  # the two libraries may share one HDF5
        if not h5py.is_hdf5(path):
            return Storage()
        with h5py.File(path, "r", locking=False) as file:
            return _describe(file[name], axes)


def _describe(data: Any, axes: tuple[str, ...]) -> Storage:
    plain = list(axes) in (AXES, SITE_AXES) and data.dtype.isnative
    if not data.chunks:
        shape = data.shape if data.ndim == 3 else (data.shape[0], 1, data.shape[-1])
        return Storage(None, shape, data.id.get_offset() if plain else None)
    chunk = in_our_order(data.chunks, axes)
    settings = data.id.get_create_plist()
    filters = tuple(settings.get_filter(place)[0] for place in range(settings.get_nfilters()))
    # Where only a later axis is unlimited, HDF5 1.10's format makes `chunk_iter` give wrong offsets.
    is_misplaced = data.maxshape[0] is not None and data.maxshape.count(None) == 1
    if not plain or is_misplaced or filters not in ((), (DEFLATE,), (SHUFFLE,), (SHUFFLE, DEFLATE)):
        return Storage(chunk)
    stored: list[Any] = []
    data.id.chunk_iter(stored.append)
    places = np.zeros((*(-(-side // size) for side, size in zip(data.shape, chunk, strict=True)), 2), np.int64)
    if filtered := [(*it.chunk_offset, it.byte_offset, it.size) for it in stored if not it.filter_mask]:
        table = np.array(filtered)
        places[tuple((table[:, :3] // chunk).T)] = table[:, 3:]
    return Storage(chunk, data.shape, None, places, filters)


def read_box(folder: Path, file: GridFile, box: Box) -> NDArray[Any]:
    """What `read_stored` gives, by the quickest way that the file allows."""
    path, layout = file.location(folder), layout_of(folder, file)
    if file.format == "zarr" and (values := read_zarr_chunks(path, file, box)) is not None:
        return values
    with reading(file.label, file.copy):
        if layout.start is not None:
            return _map_steps(path, np.dtype(file.dtype), layout.start, layout.shape[1:], box[0])[:, box[1], box[2]]
        if layout.chunk and layout.places is not None and box[0].stop <= layout.shape[0]:
            chunks = chunks_in(box, layout.chunk)
            if all(layout.places[chunk][1] for chunk in chunks):  # an unwritten chunk takes the library's fill
                return _read_chunks(path, np.dtype(file.dtype), layout, chunks, box)
    return read_stored(folder, file, *box)


def _map_steps(path: Path, dtype: np.dtype[Any], start: int, plane: tuple[int, ...], steps: slice) -> NDArray[Any]:
    size = prod(plane) * dtype.itemsize
    first, last = start + int(steps.start) * size, start + int(steps.stop) * size
    page = first - first % mmap.ALLOCATIONGRANULARITY
    with path.open("rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size < last:
            raise EOFError("it ends before its values do")
        mapped = mmap.mmap(file.fileno(), last - page, access=mmap.ACCESS_COPY, offset=page)
    return np.frombuffer(mapped, dtype, offset=first - page).reshape(-1, *plane)


def _read_chunks(
    path: Path, dtype: np.dtype[Any], layout: Storage, chunks: list[tuple[int, ...]], box: Box
) -> NDArray[Any]:
    assert layout.chunk and layout.places is not None
    values = np.empty([span.stop - span.start for span in box], dtype)
    size = prod(layout.chunk) * dtype.itemsize
    with path.open("rb", buffering=0) as file:
        for number in chunks:
            position, length = layout.places[number]
            stored = os.pread(file.fileno(), length, position)
            inflated = deflate.zlib_decompress(stored, size) if DEFLATE in layout.filters else stored
            if len(inflated) != size:
                raise EOFError("a chunk is too short")
            chunk = np.frombuffer(inflated, np.uint8)
            shift = tuple(n * side - span.start for n, side, span in zip(number, layout.chunk, box, strict=True))
            if SHUFFLE in layout.filters:
                planes = chunk.reshape(dtype.itemsize, *layout.chunk)
                _unshuffle(tuple(planes), shift, values.view(f"u{dtype.itemsize}"))
            else:
                inside, target = overlap(number, layout.chunk, box)
                values[target] = chunk.view(dtype).reshape(layout.chunk)[inside]
    return values


@vectorised
def _unshuffle(planes: tuple[Bytes, ...], shift: tuple[int, ...], values: NDArray[Any]) -> None:
    """Puts the part of a chunk that falls within `values` there. Plane k holds byte k of every value."""
    steps, rows, columns = planes[0].shape
    left, right = max(-shift[2], 0), min(columns, values.shape[2] - shift[2])
    for step in range(max(-shift[0], 0), min(steps, values.shape[0] - shift[0])):
        for row in range(max(-shift[1], 0), min(rows, values.shape[1] - shift[1])):
            line = values[step + shift[0], row + shift[1], left + shift[2] : right + shift[2]]
            for column in range(len(line)):
                whole = np.uint64(0)
                for place in range(len(planes)):
                    whole |= np.uint64(planes[place][step, row, np.uint64(left + column)]) << np.uint64(8 * place)
                line[column] = whole


STRETCH = 16
"""A region's cells lie in short runs along the grid's rows. Copying so many values for each run, and letting the next
overwrite what was too much, takes one vector instruction where gathering cell by cell takes dozens."""
Stretches = NDArray[np.uint32]
"""(run, 2): the first entry of each run of neighbouring cells, and its place in the plane."""


def stretches_of(places: NDArray[np.integer]) -> Stretches:
    """None is longer than `STRETCH`."""
    entry = np.arange(len(places))
    begins = np.append(True, np.diff(places.astype(np.int64)) != 1)
    first = entry[(entry - np.maximum.accumulate(entry * begins)) % STRETCH == 0]
    return np.column_stack([first, places[first]]).astype(np.uint32)


def decode(stored: NDArray[Any], runs: Stretches, missing: tuple[np.float32, ...], rule: Reals, weather: Reals) -> bool:
    """Gathers (day, cell) stored values into `weather`.

    `rule` is the scale and offset, the least and most that is possible, and the valid range of stored values.
    Returns whether all values are possible.
    """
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
    runs: Stretches,
    missing: tuple[np.float32, ...],
    rule: Reals,
    weather: Reals,
    gathered: NDArray[Any],
) -> bool:
    scale, offset, least, most = rule[0], rule[1], rule[2], rule[3]
    lowest, highest = rule[4], rule[5]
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
            value = np.float32(np.nan) if (given < lowest) | (given > highest) else given * scale + offset
            for code in missing:
                value = np.float32(np.nan) if given == code else value
            wrong = np.int32(wrong | np.int32((value < least) | (value > most)))
            values[entry] = value
    return wrong == 0
