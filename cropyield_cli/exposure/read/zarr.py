"""The direct reader of Zarr's chunks. The library would copy each, though it may hold a year, and is slow to load."""

import json
import sys
import threading
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cropyield_cli.datasets.grids.catalogue import GridFile
from cropyield_cli.datasets.grids.values import reading
from cropyield_cli.exposure.read.layouts import AXES, Layout, chunk_numbers, in_our_order
from cropyield_cli.exposure.read.slabs import Box, Slab

STREAMED_BYTES = 2**25
"""A larger chunk is decompressed as a stream, and only as far as it is needed."""
OPEN_STREAMS = 4
_THREAD = threading.local()


@dataclass(frozen=True, kw_only=True)
class _Files(Layout):
    """Each chunk is a file of compressed values, in C order and our byte order."""

    chunk: tuple[int, ...]
    stored: tuple[int, ...]
    """The chunk's sides, in stored order."""
    codec: str
    is_streamed: bool
    naming: str
    """Of a chunk's file, with a field for its number along each axis."""

    def read(self, path: Path, file: GridFile, box: Box) -> Slab | None:
        numbers = list(product(*chunk_numbers(box, self.chunk)))
        paths = [path / file.name / self.naming.format(**dict(zip(AXES, it, strict=True))) for it in numbers]
        if not all(it.exists() for it in paths):
            return None
        values = np.empty([span.stop - span.start for span in box] if len(numbers) > 1 else 0, file.dtype)
        for number, own in zip(numbers, paths, strict=True):
            inside, target = _overlap(number, self.chunk, box)
            first, *rest = (inside[AXES.index(axis)] for axis in file.axes)
            with reading(file.label, faults=(RuntimeError, ValueError)):
                part = self._slices(own, file, range(self.stored[0])[first])[:, *rest]
            part = part.transpose([file.axes.index(it) for it in AXES])
            if len(numbers) == 1:
                return Slab.of(part)
            values[target] = part
        return Slab.of(values)

    def _slices(self, path: Path, file: GridFile, wanted: range) -> NDArray[Any]:
        """Part of a chunk, along its first stored axis."""
        each = prod(self.stored[1:]) * np.dtype(file.dtype).itemsize
        if self.is_streamed:
            content = _streamed(path, file.fingerprint, wanted.start * each, len(wanted) * each)
            return np.frombuffer(content, file.dtype).reshape(len(wanted), *self.stored[1:])
        if self.codec == "zstd":
            content = pa.decompress(path.read_bytes(), self.stored[0] * each, "zstd")
        else:
            from numcodecs import blosc

            content = blosc.decompress(path.read_bytes())
        return np.frombuffer(content, file.dtype).reshape(self.stored)[wanted.start : wanted.stop]


def zarr_layout(store: Path, file: GridFile) -> Layout:
    return _layout(store / file.name, file.fingerprint, tuple(file.axes), file.dtype)


@lru_cache(maxsize=64)
def _layout(folder: Path, fingerprint: str, axes: tuple[str, ...], dtype: str) -> Layout:
    """From the array's metadata, as versions 2 and 3 of Zarr's specification define it."""
    path = folder / "zarr.json" if (folder / "zarr.json").exists() else folder / ".zarray"
    with reading(str(path), faults=(ValueError,)):
        about = json.loads(path.read_bytes())
    if about["zarr_format"] == 2:
        stored, prefix, separator = about["chunks"], False, about.get("dimension_separator") or "."
        is_plain = about["order"] == "C" and not about.get("filters") and np.dtype(about["dtype"]).isnative
        codecs = [(about["compressor"] or {}).get("id")]
    else:
        (first, *rest), naming = about["codecs"], about["chunk_key_encoding"]
        details, prefix = first.get("configuration", {}), naming["name"] == "default"
        stored = details.get("chunk_shape") or about["chunk_grid"]["configuration"]["chunk_shape"]  # within any shard
        separator = naming.get("configuration", {}).get("separator", "/" if prefix else ".")
        is_plain = first["name"] == "bytes" and details.get("endian", sys.byteorder) == sys.byteorder
        codecs = [it["name"] for it in rest]
    chunk = in_our_order(stored, axes)
    if not (is_plain and codecs in (["zstd"], ["blosc"]) and sorted(axes) == sorted(AXES)):
        return Layout(chunk)
    is_streamed = codecs == ["zstd"] and prod(stored) * np.dtype(dtype).itemsize > STREAMED_BYTES
    return _Files(
        chunk=chunk,
        is_direct=True,
        by_rows=is_streamed and axes[0] == "lat",
        stored=tuple(stored),
        codec=codecs[0],
        is_streamed=is_streamed,
        naming=separator.join(["c"] * prefix + [f"{{{axis}}}" for axis in axes]),
    )


def _overlap(number: tuple[int, ...], chunk: tuple[int, ...], box: Box) -> tuple[list[slice], tuple[slice, ...]]:
    """Where a chunk and a box meet: within the chunk, and within the box."""
    shifts = [n * side - span.start for n, side, span in zip(number, chunk, box, strict=True)]
    inside = [slice(max(-by, 0), span.stop - span.start - by) for by, span in zip(shifts, box, strict=True)]
    return inside, tuple(slice(max(by, 0), by + side) for by, side in zip(shifts, chunk, strict=True))


def _streamed(path: Path, fingerprint: str, start: int, size: int) -> Any:
    """Decompressed bytes. Each thread keeps its last streams open, so that the next rows carry on from these."""
    streams = vars(_THREAD).setdefault("streams", {})
    stream, at = streams.pop((path, fingerprint), (None, 0))
    if stream is None or at > start:
        stream, at = pa.input_stream(path, compression="zstd"), 0
    content = np.empty(size, np.uint8)
    for skipped in range(at, start, size):
        stream.readinto(content[: start - skipped])
    if stream.readinto(content) != size:
        raise EOFError("a chunk is too short")
    streams[path, fingerprint] = stream, start + size
    if len(streams) > OPEN_STREAMS:
        del streams[next(iter(streams))]
    return content
