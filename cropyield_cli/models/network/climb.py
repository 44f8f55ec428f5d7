"""Hill climbing on BIC, one arc at a time."""

import numpy as np

from cropyield_cli.models.network.moments import Moments, Workspace, workspace
from cropyield_cli.models.network.scores import bic
from cropyield_cli.models.network.sets import ancestors, has, inner_kernel

TOLERANCE = 2.0**-26
"""A later move must gain this much more than an earlier one, so that rounding decides no tie."""
ADD, DELETE, REVERSE = range(3)


def climb(moments: Moments, free: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Each sample's graph, once no move among that sample's `free` arcs gains."""
    nodes = len(start)
    graphs = np.tile(start, (len(free), 1))
    _climb(moments.scatter, moments.count, free, graphs, np.empty((nodes, nodes)), workspace(nodes))
    return graphs


@inner_kernel
def _climb(
    scatter: np.ndarray, count: np.ndarray, free: np.ndarray, graphs: np.ndarray, gain: np.ndarray, room: Workspace
) -> None:
    """`gain[child, parent]` keeps what adding or deleting each arc would bring."""
    nodes = graphs.shape[1]
    for sample in range(len(count)):
        own, parents, movable = scatter[sample], graphs[sample], free[sample]
        changed = -1
        while changed:
            for child in range(nodes):
                if has(changed, child) and movable[child]:
                    score = bic(own, count[sample], child, parents[child], room)
                    for node in range(nodes):
                        if has(movable[child], node):
                            other = parents[child] ^ 1 << node
                            gain[child, node] = bic(own, count[sample], child, other, room) - score
            changed = _make_best_move(parents, movable, gain)


@inner_kernel
def _make_best_move(parents: np.ndarray, free: np.ndarray, gain: np.ndarray) -> int:
    """Returns the nodes whose parents changed. Ties go to the move met first, in bnlearn's order."""
    most, best_move, best_source, best_target = 0.0, -1, 0, 0
    for move in range(3):
        for source in range(len(parents)):
            for target in range(len(parents)):
                if not has(free[target], source) or has(parents[target], source) == (move == ADD):
                    continue
                if move == REVERSE and not has(free[source], target):
                    continue
                gained = gain[target, source] + (gain[source, target] if move == REVERSE else 0.0)
                if gained > most + TOLERANCE and not _makes_cycle(parents, move, source, target):
                    most, best_move, best_source, best_target = gained, move, source, target
    if best_move < 0:
        return 0
    parents[best_target] ^= 1 << best_source
    if best_move == REVERSE:
        parents[best_source] |= 1 << best_target
    return 1 << best_target | 1 << best_source


@inner_kernel
def _makes_cycle(parents: np.ndarray, move: int, source: int, target: int) -> bool:
    if move == ADD:
        return has(ancestors(parents, parents[source]), target)
    return move == REVERSE and has(ancestors(parents, parents[target] & ~(1 << source)), source)
