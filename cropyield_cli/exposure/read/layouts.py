"""How a variable's values lie in its file, and the chunks that a box of steps, rows and columns reaches into."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cropyield_cli.datasets.grids.catalogue import GridFile
from cropyield_cli.exposure.read.slabs import Box, Slab

AXES = ["time", "lat", "lon"]


@dataclass(frozen=True)
class Layout:
    """That of a file which is left to its library. Those that we read ourselves are subclasses."""

    chunk: tuple[int, ...] | None = None
    """The steps, rows and columns that are stored together."""
    is_direct: bool = False
    """We decompress the chunks ourselves."""
    by_rows: bool = False
    """Reading a chunk a few rows at a time, in order, costs no more than reading it whole."""

    def read(self, path: Path, file: GridFile, box: Box) -> Slab | None:
        """None leaves the box to the library, which also knows what an unwritten chunk holds."""
        return None


def in_our_order(sides: Sequence[int], axes: Sequence[str]) -> tuple[int, ...]:
    return tuple(sides[axes.index(axis)] if axis in axes else 1 for axis in AXES)


def chunk_numbers(box: Sequence[slice], chunk: Sequence[int]) -> list[range]:
    """Along each axis."""
    return [range(span.start // side, -(-span.stop // side)) for span, side in zip(box, chunk, strict=True)]
