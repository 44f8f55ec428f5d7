"""All that tests, scores and fits need of the rows: their number, means and centred cross-products."""

from dataclasses import dataclass

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from cropyield_cli.models.network.sets import inner_kernel

DEGENERATE = 1e-11
"""A node with less than this share of its variance left unexplained is a function of the others."""
Workspace = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Moments:
    """Of several samples at once, along the first axis."""

    count: np.ndarray
    mean: np.ndarray
    scatter: np.ndarray

    def take(self, samples: np.ndarray | slice) -> "Moments":
        return Moments(self.count[samples], self.mean[samples], self.scatter[samples])

    def first_nodes(self, nodes: int) -> "Moments":
        return Moments(self.count, self.mean[:, :nodes], np.ascontiguousarray(self.scatter[:, :nodes, :nodes]))

    def discounted(self, design_effect: float) -> "Moments":
        """As if from fewer rows, with the same variances."""
        return Moments(self.count / design_effect, self.mean, self.scatter / design_effect)


def moments_of(rows: np.ndarray) -> Moments:
    """A single sample."""
    mean = rows.mean(axis=0)
    return Moments(np.array([float(len(rows))]), mean[None], ((rows - mean).T @ (rows - mean))[None])


def products(rows: np.ndarray) -> np.ndarray:
    """The cross-products of [1, nodes] over the last axis but one. Sums of these are resamples."""
    padded = np.concatenate([np.ones_like(rows[..., :1]), rows], axis=-1)
    return padded.swapaxes(-1, -2) @ padded


def from_products(sums: np.ndarray) -> Moments:
    count, total = sums[:, 0, 0].copy(), sums[:, 0, 1:]
    mean = total / count[:, None]
    return Moments(count, mean, sums[:, 1:, 1:] - total[:, :, None] * mean[:, None, :])


def is_singular(moments: Moments) -> np.ndarray:
    """For each sample, whether a node is constant in it or two nodes move as one."""
    spread = np.diagonal(moments.scatter, axis1=1, axis2=2)
    constant = spread <= DEGENERATE * (spread + moments.count[:, None] * moments.mean**2)
    as_one = moments.scatter**2 >= (1 - DEGENERATE) * spread[:, :, None] * spread[:, None, :]
    return constant.any(axis=1) | (as_one.sum(axis=(1, 2)) > spread.shape[1])


def can_fit(moments: Moments, graphs: np.ndarray) -> np.ndarray:
    """For each sample, whether every node's regression on its parents has one solution and leaves a residual."""
    possible = np.ones(len(graphs), bool)
    _mark_degenerate(moments.scatter, graphs, possible, workspace(graphs.shape[1]))
    return possible


@inner_kernel
def _mark_degenerate(scatter: np.ndarray, graphs: np.ndarray, possible: np.ndarray, room: Workspace) -> None:
    for sample in range(len(graphs)):
        for child in range(graphs.shape[1]):
            if eliminate(scatter[sample], graphs[sample, child], 1 << child, room) == 0:
                possible[sample] = False


def workspace(nodes: int) -> Workspace:
    """Room for `eliminate`, which runs too often to allocate its own."""
    return np.empty((nodes, nodes)), np.empty(nodes, np.int64)


@inner_kernel
def eliminate(scatter: np.ndarray, given: int, last: int, room: Workspace) -> int:
    """Factors the scatter of the nodes `given`, then of those in `last`, as L D L'. Returns how many there are.

    The first array of `room` takes D on its diagonal: each node's residual sum of squares given those before it.
    L goes below the diagonal, and L D above. The result is 0 if some node is a function of those before it.
    """
    factor, index = room
    size = 0
    for nodes in (given, last):
        while nodes:
            index[size] = trailing_zeros(nodes)  # type: ignore[call-arg]  # numba supplies the first argument
            nodes &= nodes - 1
            size += 1
    for row in range(size):
        left = scatter[index[row], index[row]]
        for column in range(row):
            product = scatter[index[row], index[column]]
            for earlier in range(column):
                product -= factor[earlier, row] * factor[column, earlier]
            factor[column, row] = product
            factor[row, column] = product / factor[column, column]
            left -= product * factor[row, column]
        if left <= DEGENERATE * scatter[index[row], index[row]]:
            return 0
        factor[row, row] = left
    return size
