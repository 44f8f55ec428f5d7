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
from numpy.typing import NDArray

from cropyield_cli.datasets.grids.catalogue import GridFile
from cropyield_cli.datasets.grids.values import read_stored, reading
from cropyield_cli.exposure.kernels import Reals
from cropyield_cli.exposure.read.boxes import AXES, Box, chunks_in, in_our_order
from cropyield_cli.exposure.read.slabs import Packing, Slab
from cropyield_cli.exposure.read.zarr import read_zarr_chunks, zarr_layout
from cropyield_cli.threads import NETCDF_LOCK

SLAB_VALUES, DIRECT_VALUES = 2**21, 2**19
"""Read at once, unless a chunk or a step holds more."""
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
    direct: bool = False
    """Whether we decompress the chunks ourselves."""
    by_rows: bool = False
    """Reading a chunk a few rows at a time, in order, costs no more than reading it whole."""


def layout_of(folder: Path, file: GridFile) -> Storage:
    if file.format == "zarr":
        zarr = zarr_layout(file.location(folder), file)
        return Storage(zarr.chunk, direct=bool(zarr.codec), by_rows=file.axes[0] == "lat" and zarr.is_streamed(file))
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
    return Storage(chunk, data.shape, None, places, filters, direct=True)


def read_slab(folder: Path, file: GridFile, box: Box) -> Slab:
    """The box, by the quickest way that the file allows. It begins with the first step, and ends where a chunk does."""
    path, layout = file.location(folder), layout_of(folder, file)
    box = slice(box[0].start, min(_convenient_stop(layout, box), file.steps)), box[1], box[2]
    if file.format == "zarr" and (values := read_zarr_chunks(path, file, box)) is not None:
        return Slab.of(values)
    with reading(file.label, file.copy):
        if layout.start is not None:
            steps = _map_steps(path, np.dtype(file.dtype), layout.start, layout.shape[1:], box[0])
            return Slab.of(steps[:, box[1], box[2]])
        if layout.chunk and layout.places is not None and box[0].stop <= layout.shape[0]:
            places = [layout.places[it] for it in chunks_in(box, layout.chunk)]
            if all(size for _, size in places):  # an unwritten chunk takes the library's fill
                values = _read_chunks(path, np.dtype(file.dtype), layout, places)
                return Slab.of_chunks(values, layout.chunk, box, SHUFFLE in layout.filters)
    return Slab.of(read_stored(folder, file, *box))


def read_values(folder: Path, file: GridFile, box: Box) -> Reals:
    """(step, row, column) in the variable's unit, with NaN where there are no data."""
    steps, rows, columns = box
    values = np.empty([it.stop - it.start for it in box], np.float32)
    rest, cells = values.reshape(len(values), -1), np.indices(values.shape[1:]).reshape(2, -1)
    while len(rest):
        slab = read_slab(folder, file, (slice(steps.stop - len(rest), steps.stop), rows, columns))
        slab.decode(0, slab.runs(*cells), Packing.of(file), rest[: len(slab.steps)])
        rest = rest[len(slab.steps) :]
    return values


def _convenient_stop(layout: Storage, box: Box) -> int:
    """Our own readers take little at a time, to stay in the cache. A library must open the file each time."""
    (steps, *plane), (depth, *sides) = box, layout.chunk or (1, 1, 1)
    if layout.direct:
        reached = (-(-it.stop // side) - it.start // side for it, side in zip(plane, sides, strict=True))
        at_once = DIRECT_VALUES // (prod(reached) * prod(sides))
    else:
        at_once = SLAB_VALUES // prod(it.stop - it.start for it in plane)
    return -(-min(steps.stop, steps.start + max(at_once - depth, 1)) // depth) * depth


def _map_steps(path: Path, dtype: np.dtype[Any], start: int, plane: tuple[int, ...], steps: slice) -> NDArray[Any]:
    size = prod(plane) * dtype.itemsize
    first, last = start + int(steps.start) * size, start + int(steps.stop) * size
    page = first - first % mmap.ALLOCATIONGRANULARITY
    with path.open("rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size < last:
            raise EOFError("it ends before its values do")
        mapped = mmap.mmap(file.fileno(), last - page, access=mmap.ACCESS_READ, offset=page)
    return np.frombuffer(mapped, dtype, offset=first - page).reshape(-1, *plane)


def _read_chunks(path: Path, dtype: np.dtype[Any], layout: Storage, places: list[NDArray[np.int64]]) -> NDArray[Any]:
    size, chunks = prod(layout.chunk or ()) * dtype.itemsize, []
    with path.open("rb", buffering=0) as file:
        for position, length in places:
            stored = os.pread(file.fileno(), length, position)
            chunks.append(deflate.zlib_decompress(stored, size) if DEFLATE in layout.filters else stored)
            if len(chunks[-1]) != size:
                raise EOFError("a chunk is too short")
    return np.frombuffer(chunks[0] if len(chunks) == 1 else b"".join(chunks), dtype)
