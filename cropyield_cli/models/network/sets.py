"""Sets of nodes as the bits of one integer. A graph is each node's set of parents."""

from typing import Any

import numpy as np

from cropyield_cli.compiled import kernel

EMPTY: Any = np.int64(0)
"""A plain 0 would be typed as a literal, and each kernel that takes it compiled twice."""

inner_kernel = kernel(allocates=False)
"""For kernels that allocate nothing: counting references to their arrays would cost more than their sums."""


def as_sets(members: np.ndarray) -> np.ndarray:
    """Packs the last axis of a Boolean array."""
    return members @ (1 << np.arange(members.shape[-1]))


def as_members(sets: np.ndarray, nodes: int) -> np.ndarray:
    """Unpacks sets onto a last axis. For a graph the result is indexed [child, parent]."""
    octets = np.ascontiguousarray(sets[..., None], dtype="<i8").view(np.uint8)
    return np.unpackbits(octets, axis=-1, count=nodes, bitorder="little").view(bool)


def reversed_arcs(graphs: np.ndarray) -> np.ndarray:
    return as_sets(as_members(graphs, graphs.shape[-1]).swapaxes(-1, -2))


@inner_kernel
def has(nodes: int, node: int) -> bool:
    return (nodes >> node) & 1 == 1


@inner_kernel
def next_subset(subset: int, whole: int) -> int:
    """From the empty set, visits every subset and comes back to the empty set."""
    return (subset - whole) & whole


@inner_kernel
def ancestors(parents: np.ndarray, nodes: int) -> int:
    """The given nodes, and all that have a path to one of them."""
    before = 0
    while nodes != before:
        before = nodes
        for node in range(len(parents)):
            if has(nodes, node):
                nodes |= parents[node]
    return nodes
