"""The least that any reader must do: inflate, with libdeflate, each chunk that a region and a wanted day lie in."""

import os
import time
from collections.abc import Iterable
from pathlib import Path

import deflate
import h5py
import numpy as np
from scipy import sparse


def inflating_seconds(paths: Iterable[Path], weights: Path, days: range) -> float:
    """CPU time, without start-up."""
    cells, seconds = np.unique(sparse.load_npz(weights).indices), 0.0
    for path in paths:
        with h5py.File(path) as file:
            data, chunks = next(it for it in file.values() if it.ndim == 3), []
            data.id.chunk_iter(chunks.append)
            (depth, height, width), size = data.chunks, int(np.prod(data.chunks)) * data.dtype.itemsize
            row, column = np.divmod(cells, data.shape[2])
        corners = set(zip((row // height * height).tolist(), (column // width * width).tolist(), strict=True))
        started = time.process_time()
        with path.open("rb") as raw:
            for chunk in chunks:
                if days.start - depth < chunk.chunk_offset[0] < days.stop and chunk.chunk_offset[1:] in corners:
                    deflate.zlib_decompress(os.pread(raw.fileno(), chunk.size, chunk.byte_offset), size)
        seconds += time.process_time() - started
    return seconds
