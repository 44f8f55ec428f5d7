"""The fast path from bytes on disk to weather. Tests hold it equal to the plain reader, `datasets.grids.values`."""

from math import prod
from pathlib import Path

import numpy as np

from cropyield_cli.datasets.grids.catalogue import GridFile
from cropyield_cli.datasets.grids.values import read_stored
from cropyield_cli.exposure.kernels import Reals
from cropyield_cli.exposure.read.hdf5 import hdf5_layout
from cropyield_cli.exposure.read.layouts import Layout, chunk_numbers
from cropyield_cli.exposure.read.slabs import Box, Packing, Slab
from cropyield_cli.exposure.read.zarr import zarr_layout

SLAB_VALUES, DIRECT_VALUES = 2**21, 2**19
"""Read at once, unless a chunk or a step holds more. A library must open the file each time, and we stay in cache."""
LAYOUTS = {"netcdf": hdf5_layout, "zarr": zarr_layout}


class StoredFile:
    """One variable in one file, read by the quickest way that its layout allows."""

    def __init__(self, folder: Path, file: GridFile) -> None:
        self.file, self.packing, self._folder, self._path = file, Packing.of(file), folder, file.location(folder)
        self.layout = LAYOUTS[file.format](self._path, file) if file.format in LAYOUTS else Layout()

    def slab(self, box: Box) -> Slab:
        """From the box's first step on, to the end of some chunk."""
        (steps, *plane), (depth, *sides) = box, self.layout.chunk or (1, 1, 1)
        if self.layout.is_direct:
            at_once = DIRECT_VALUES // (prod(map(len, chunk_numbers(plane, sides))) * prod(sides))
        else:
            at_once = SLAB_VALUES // prod(it.stop - it.start for it in plane)
        stop = -(-min(steps.stop, steps.start + max(at_once - depth, 1)) // depth) * depth
        box = slice(steps.start, min(stop, self.file.steps)), box[1], box[2]
        return self.layout.read(self._path, self.file, box) or Slab.of(read_stored(self._folder, self.file, *box))

    def values(self, box: Box) -> Reals:
        """(step, row, column) in the variable's unit, with NaN where there are no data."""
        steps, rows, columns = box
        values = np.empty([it.stop - it.start for it in box], np.float32)
        rest, cells = values.reshape(len(values), -1), np.indices(values.shape[1:]).reshape(2, -1)
        while len(rest):
            slab = self.slab((slice(steps.stop - len(rest), steps.stop), rows, columns))
            slab.decode(0, slab.runs(*cells), self.packing, rest[: len(slab.steps)])
            rest = rest[len(slab.steps) :]
        return values
