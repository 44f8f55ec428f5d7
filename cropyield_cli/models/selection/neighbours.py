"""Exact search among the models that are one or two terms away from good ones."""

import heapq
from bisect import bisect_left, insort

import numpy as np

from cropyield_cli.compiled import kernel
from cropyield_cli.models.panel import Floats, Mask
from cropyield_cli.models.selection.evidence import Evidence
from cropyield_cli.models.selection.sweep import flip, squares_after, start

LEAST_GAIN = 1e-7


def climb(products: Floats, evidence: Evidence, model: Mask) -> Mask:
    """Takes the best flip of one or two terms for as long as one helps."""
    included = model.copy()
    _climb(np.ascontiguousarray(products), evidence.coefficients(), included, np.empty(products.shape))
    return included


def best_first(products: Floats, evidence: Evidence, starts: Mask, count: int, reach: float, most: int) -> Mask:
    """(model, term): the `count` best found from `starts`, and up to `most` within `reach` of the best."""
    products, matrix, rung = np.ascontiguousarray(products), np.empty(products.shape), evidence.coefficients()
    starts, gains = np.unique(starts, axis=0), np.full((len(products) - 1,) * 2, -np.inf)
    waiting = sorted(zip(-evidence.of(products, starts), map(bytes, starts), strict=True))
    losses, seen, found = [loss for loss, _ in waiting], set(map(bytes, starts)), list[Mask]()

    def wanted(loss: float) -> bool:
        rank = bisect_left(losses, loss - LEAST_GAIN)
        return loss < np.inf and (rank < count or (rank < most and loss <= losses[0] + reach))

    while waiting and len(found) < most and wanted(waiting[0][0]):
        loss, key = heapq.heappop(waiting)
        found.append(model := np.frombuffer(key, bool).copy())
        start(products, matrix, model)
        _gains(matrix, rung, model, gains)
        for move in np.argsort(-gains, axis=None):
            if not wanted(next_loss := loss - gains.flat[move]):
                break
            neighbour = model.copy()
            neighbour[list(divmod(move, len(model)))] ^= True
            if (key := bytes(neighbour)) not in seen:
                seen.add(key)
                insort(losses, next_loss)
                heapq.heappush(waiting, (next_loss, key))
    return np.array(found)


@kernel()
def _gains(matrix: Floats, rung: Floats, included: Mask, gains: Floats) -> tuple[int, int]:
    """Fills the lower triangle with the gain in log evidence from each flip, and returns the best."""
    now, best = max(matrix[-1, -1], 0.0) + rung[1], (0, 0)
    for first in range(len(included)):
        for second in range(first + 1):
            added = 1 - 2 * included[first] + (1 - 2 * included[second]) * (first != second)
            ratio = (squares_after(matrix, first, second) + rung[1]) / now
            gains[first, second] = -rung[0] * np.log(ratio) - rung[2] * added
            if gains[first, second] > gains[best]:
                best = first, second
    return best


@kernel()
def _climb(products: Floats, rung: Floats, included: Mask, matrix: Floats) -> None:
    gains = np.empty((len(included), len(included)))
    start(products, matrix, included)
    for _ in range(4 * len(included)):  # rounding must not keep it going round a circle
        first, second = _gains(matrix, rung, included, gains)
        if not gains[first, second] > LEAST_GAIN:
            break
        flip(matrix, included, first)
        if first != second:
            flip(matrix, included, second)
