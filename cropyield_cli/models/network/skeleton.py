"""Which pairs of nodes no set of others separates: MMPC and SI-HITON-PC."""

import math

import numpy as np

from cropyield_cli.models.network.independence import p_value, partial_correlation
from cropyield_cli.models.network.moments import Moments, Workspace, workspace
from cropyield_cli.models.network.sets import EMPTY, has, inner_kernel, next_subset, reversed_arcs

Test = tuple[np.ndarray, float, float, Workspace]
"""A sample's scatter and count, alpha, and a workspace."""


def skeletons(moments: Moments, allowed: np.ndarray, alpha: float, hiton: bool) -> np.ndarray:
    """For each sample, each node's neighbours. An edge needs both its ends to keep the other."""
    nodes = len(allowed)
    pairs = allowed | reversed_arcs(allowed)
    kept = np.zeros((len(moments.count), nodes), np.int64)
    _keep_neighbours(moments.scatter, moments.count, pairs, alpha, hiton, kept, np.empty(nodes), workspace(nodes))
    return kept & reversed_arcs(kept)


@inner_kernel
def _keep_neighbours(
    scatter: np.ndarray,
    count: np.ndarray,
    pairs: np.ndarray,
    alpha: float,
    hiton: bool,
    kept: np.ndarray,
    rating: np.ndarray,
    room: Workspace,
) -> None:
    nodes = len(pairs)
    for sample in range(len(count)):
        test = (scatter[sample], count[sample], alpha, room)
        for target in range(nodes):
            # As in bnlearn, MMPC conditions even on nodes that may not be joined to the target.
            candidates = pairs[target] if hiton else ~(1 << target)
            members = _admit(test, target, candidates, hiton, rating) if pairs[target] else EMPTY
            for node in range(nodes):
                others = members & ~(1 << node)
                if has(members & pairs[target], node) and _largest_p(test, target, node, others, EMPTY) <= alpha:
                    kept[sample, target] |= 1 << node


@inner_kernel
def _admit(test: Test, target: int, candidates: int, hiton: bool, rating: np.ndarray) -> int:
    """Takes the best-rated candidate in turn. MMPC then rates the rest again; HITON keeps to the first ratings."""
    alpha, members = test[2], EMPTY
    for node in range(len(rating)):
        rating[node] = _largest_p(test, target, node, EMPTY, EMPTY) if has(candidates, node) else math.inf
    while True:
        best = 0
        for node in range(len(rating)):
            if rating[node] < rating[best]:
                best = node
        if rating[best] > alpha:
            return members
        rating[best] = math.inf
        if hiton and _largest_p(test, target, best, members, EMPTY) > alpha:
            continue
        for node in range(len(rating)):
            if not hiton and rating[node] <= alpha:
                rating[node] = max(rating[node], _largest_p(test, target, node, members, 1 << best))
        members |= 1 << best


@inner_kernel
def _largest_p(test: Test, x: int, y: int, optional: int, always: int) -> float:
    """Given `always` and each subset of `optional`. Any value above alpha stands for all such values."""
    scatter, count, alpha, room = test
    largest, weakest, weakest_size, subset = 0.0, 1.0, 0, EMPTY
    while True:
        correlation, size = partial_correlation(scatter, x, y, subset | always, room)
        # A stronger correlation with no fewer degrees of freedom cannot have a larger p-value.
        if abs(correlation) < weakest or size > weakest_size:
            p = _p_up_to(correlation, count - size, alpha)
            if p >= largest:
                largest, weakest, weakest_size = p, abs(correlation), size
        subset = next_subset(subset, optional)
        if largest > alpha or subset == EMPTY:
            return largest


@inner_kernel
def _p_up_to(correlation: float, freedom: float, alpha: float) -> float:
    """The normal law's tail is thinner than Student's, and far cheaper: it settles most tests."""
    t_squared = max(freedom, 0.0) * correlation**2 / (1 - correlation**2)
    return 1.0 if math.erfc(math.sqrt(t_squared / 2)) > alpha else p_value(correlation, freedom)
