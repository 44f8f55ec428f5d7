"""The direct reader of NetCDF-4. HDF5 only says where the bytes lie, so that threads can inflate them at once."""

import mmap
import os
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import deflate
import numpy as np

from cropyield_cli.datasets.grids.catalogue import GridFile
from cropyield_cli.datasets.grids.values import reading
from cropyield_cli.exposure.kernels import Indices
from cropyield_cli.exposure.read.layouts import AXES, Layout, chunk_numbers, in_our_order
from cropyield_cli.exposure.read.slabs import Box, Slab
from cropyield_cli.threads import NETCDF_LOCK

DEFLATE, SHUFFLE = 1, 2
SITE_AXES = ["time", "site"]
"""A file of sites is read as a grid of one row."""


@dataclass(frozen=True, kw_only=True)
class _Contiguous(Layout):
    start: int
    plane: tuple[int, ...]

    def read(self, path: Path, file: GridFile, box: Box) -> Slab:
        size = prod(self.plane) * np.dtype(file.dtype).itemsize
        first, last = self.start + int(box[0].start) * size, self.start + int(box[0].stop) * size
        page = first - first % mmap.ALLOCATIONGRANULARITY
        with reading(file.label, file.copy), path.open("rb", buffering=0) as raw:
            if os.fstat(raw.fileno()).st_size < last:
                raise EOFError("it ends before its values do")
            mapped = mmap.mmap(raw.fileno(), last - page, access=mmap.ACCESS_READ, offset=page)
        return Slab.of(np.frombuffer(mapped, file.dtype, offset=first - page).reshape(-1, *self.plane)[:, *box[1:]])


@dataclass(frozen=True, kw_only=True)
class _Chunked(Layout):
    chunk: tuple[int, ...]
    places: Indices
    """Each chunk's position and size in the file; size 0 if it was not written, or not through all the filters."""
    filters: tuple[int, ...]

    def read(self, path: Path, file: GridFile, box: Box) -> Slab | None:
        places = [self.places[it].tolist() for it in product(*chunk_numbers(box, self.chunk))]
        if not all(length for _, length in places):
            return None
        size, chunks = prod(self.chunk) * np.dtype(file.dtype).itemsize, []
        with reading(file.label, file.copy), path.open("rb", buffering=0) as raw:
            for position, length in places:
                stored = os.pread(raw.fileno(), length, position)
                chunks.append(deflate.zlib_decompress(stored, size) if DEFLATE in self.filters else stored)
                if len(chunks[-1]) != size:
                    raise EOFError("a chunk is too short")
        values = np.frombuffer(chunks[0] if len(chunks) == 1 else b"".join(chunks), file.dtype)
        return Slab.of_chunks(values, self.chunk, box, SHUFFLE in self.filters)


def hdf5_layout(path: Path, file: GridFile) -> Layout:
    return _layout(path, file.fingerprint, file.name, tuple(file.axes), file.steps, file.label, file.copy)


@lru_cache(maxsize=256)  # a backtest goes round some thirty years of several variables
def _layout(
    path: Path, fingerprint: str, name: str, axes: tuple[str, ...], steps: int, label: str, copy: str
) -> Layout:
    import h5py

    with reading(label, copy, (RuntimeError, KeyError)), NETCDF_LOCK:  # the two libraries may share one HDF5
        if not h5py.is_hdf5(path):
            return Layout()
        with h5py.File(path, "r", locking=False) as file:
            return _describe(file[name], axes, steps)


def _describe(data: Any, axes: tuple[str, ...], steps: int) -> Layout:
    # On an unlimited time axis, an array may stop short of the file's last step.
    is_plain = list(axes) in (AXES, SITE_AXES) and data.dtype.isnative and data.shape[0] >= steps
    if not data.chunks:
        start = data.id.get_offset() if is_plain else None
        return Layout() if start is None else _Contiguous(start=start, plane=(1, *data.shape[1:])[-2:])
    chunk, settings = in_our_order(data.chunks, axes), data.id.get_create_plist()
    filters = tuple(settings.get_filter(place)[0] for place in range(settings.get_nfilters()))
    # Where only a later axis is unlimited, HDF5 1.10's format makes `chunk_iter` give wrong offsets.
    is_misplaced = data.maxshape[0] is not None and data.maxshape.count(None) == 1
    if not is_plain or is_misplaced or filters not in ((), (DEFLATE,), (SHUFFLE,), (SHUFFLE, DEFLATE)):
        return Layout(chunk)
    stored: list[Any] = []
    data.id.chunk_iter(stored.append)
    places = np.zeros((*(-(-side // size) for side, size in zip(data.shape, chunk, strict=True)), 2), np.int64)
    if filtered := [(*it.chunk_offset, it.byte_offset, it.size) for it in stored if not it.filter_mask]:
        table = np.array(filtered)
        places[tuple((table[:, :3] // chunk).T)] = table[:, 3:]
    return _Chunked(chunk=chunk, is_direct=True, places=places, filters=filters)
