"""Cells' shares in regions, cut into tiles that match the chunks of the files."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.exposure.kernels import Indices, Reals

MOST_PROBES = 256


@dataclass(frozen=True)
class Shares:
    """One entry for each cell's part in a region, sorted by region. A region wholly on the grid weighs 1."""

    region: NDArray[np.int32]
    row: NDArray[np.int32]
    column: NDArray[np.int32]
    weight: Reals
    lat: Reals

    def __getitem__(self, entries: NDArray[np.bool_] | Indices) -> Self:
        return type(self)(*(values[entries] for values in vars(self).values()))


@dataclass(frozen=True)
class Tile:
    shares: Shares
    regions: Indices
    """The region in each slot."""
    starts: Indices
    """Where each slot's entries begin, and where the last ends."""
    whole: NDArray[np.bool_]
    """The slots whose regions lie in no other tile."""
    closes: NDArray[np.bool_]
    """The slots whose regions lie in no later tile."""
    probes: Indices
    """The entries that belong to the sample for the histogram."""

    @cached_property
    def is_of_points(self) -> bool:
        """Whether each of its regions is one place."""
        return bool(len(self.slot) == len(self.regions) and self.whole.all() and (self.shares.weight == 1).all())

    @cached_property
    def slot(self) -> Indices:
        return np.repeat(np.arange(len(self.regions)), np.diff(self.starts))


def cut_into_tiles(shares: Shares, height: int, width: int) -> list[Tile]:
    if not len(shares.region):
        return []
    place = shares.row // height * (shares.column.max() // width + 1) + shares.column // width
    starts = _starts(shares.region)
    earliest, latest = np.zeros((2, shares.region[-1] + 1), place.dtype)
    earliest[shares.region[starts[:-1]]] = np.minimum.reduceat(place, starts[:-1])
    latest[shares.region[starts[:-1]]] = np.maximum.reduceat(place, starts[:-1])
    probed = np.zeros(len(place), bool)
    for slot in range(0, len(starts) - 1, -(-(len(starts) - 1) // MOST_PROBES)):
        probed[starts[slot] + _median_place(shares.weight[starts[slot] : starts[slot + 1]])] = True
    order = np.argsort(place.astype(np.min_scalar_type(place.max())), kind="stable")  # by radix, if they are small
    tiles = []
    for entries in np.split(order, _starts(place[order])[1:-1]):
        own = shares[entries]
        slots = _starts(own.region)
        regions = own.region[slots[:-1]].astype(np.int64)
        whole, closes = earliest[regions] == latest[regions], latest[regions] == place[entries[0]]
        tiles.append(Tile(own, regions, slots, whole, closes, np.flatnonzero(probed[entries])))
    return tiles


def _starts(ordered: NDArray[np.int32]) -> Indices:
    return np.concatenate([[0], np.flatnonzero(np.diff(ordered)) + 1, [len(ordered)]])


def _median_place(weight: Reals) -> int:
    running = weight.cumsum()
    return int(np.searchsorted(running, running[-1] / 2))
