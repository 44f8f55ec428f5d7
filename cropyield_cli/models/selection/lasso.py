"""The LASSO, solved exactly by an active set on the swept cross-products."""

import numpy as np

from cropyield_cli.compiled import kernel
from cropyield_cli.models.panel import Floats, Mask
from cropyield_cli.models.selection.sweep import entry, flip

PATH_LENGTH = 33
PATH_RANGE = 1e-4


def penalty_path(products: Floats, penalised: Mask) -> Floats:
    """Falling penalties, from the least that would keep every term out if all were penalised."""
    reach = np.abs(products[:-1, -1]) / np.sqrt(np.diagonal(products)[:-1])
    return np.geomspace(1, PATH_RANGE, PATH_LENGTH) * reach[penalised].max(initial=0)


def lasso(products: Floats, penalties: Floats, penalised: Mask) -> Floats:
    """(penalty, term) slopes that minimise `mean square / 2 + penalty Σ sd |slope|`, given mean cross-products."""
    matrix, included = products.copy(), np.zeros(len(penalised), bool)
    for term in np.flatnonzero(~penalised).tolist():
        flip(matrix, included, term)
    spread = np.sqrt(np.diagonal(products)[:-1]) * penalised
    slopes, signs, path = np.zeros(len(spread)), np.zeros(len(spread)), []
    for penalty in penalties:  # each solution is the next one's start
        _solve(matrix, included, penalty * spread, signs, slopes)
        path.append(slopes.copy())
    return np.array(path)


@kernel()
def _solve(matrix: Floats, included: Mask, costs: Floats, signs: Floats, slopes: Floats) -> None:
    """Moves towards the best slopes with the present signs, dropping a term that reaches zero or else adding one."""
    count = len(costs)
    aims = np.empty(count)  # an included term's slope; for any other, its product with the residual
    for _ in range(100 * count):
        step, leaving, excess, entering = 1.0, -1, 1 + 1e-9, -1
        for term in range(count):
            aim = matrix[count, term]
            for other in range(count):
                aim += entry(matrix, term, other) * costs[other] * signs[other]
            aims[term] = aim
            if aim * signs[term] < 0 and slopes[term] / (slopes[term] - aim) < step:
                step, leaving = slopes[term] / (slopes[term] - aim), term
            elif not included[term] and abs(aim) > excess * costs[term]:
                excess, entering = abs(aim) / costs[term], term
        for term in range(count):
            slopes[term] += step * (aims[term] - slopes[term]) * included[term]
        if leaving >= 0:
            slopes[leaving] = signs[leaving] = 0
            flip(matrix, included, leaving)
        elif entering >= 0:
            signs[entering] = 1 if aims[entering] > 0 else -1
            flip(matrix, included, entering)
        else:
            return
