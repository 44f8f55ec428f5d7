"""The sweep operator, which moves one term into or out of a regression in place.

The matrix starts as the cross-products of [terms | response]. With some terms swept in, its last row holds their
slopes and, in the corner, the residual sum of squares; their own block is minus the inverse of their cross-products.
The matrix is symmetric, and only its lower triangle is kept up to date.
"""

from dataclasses import dataclass

import numpy as np

from cropyield_cli.compiled import kernel
from cropyield_cli.models.panel import Floats, Mask

FRESH_EVERY = 32
"""Models between fresh starts, which keep rounding errors from building up."""


@kernel(inline="always")
def entry(matrix: Floats, first: int, second: int) -> float:
    return matrix[max(first, second), min(first, second)]


@kernel(fastmath={"contract"})
def flip(matrix: Floats, included: Mask, term: int) -> None:
    size, pivot = len(matrix), 1 / matrix[term, term]
    own = np.empty(size)  # a copy, without which the update is not vectorised
    for column in range(size):
        own[column] = entry(matrix, term, column)
    for row in range(size):
        factor = own[row] * pivot
        for column in range(row + 1):
            matrix[row, column] -= factor * own[column]
    signed = -pivot if included[term] else pivot
    for row in range(size):
        matrix[max(row, term), min(row, term)] = own[row] * signed
    matrix[term, term] = -pivot
    included[term] = not included[term]


@kernel()
def start(products: Floats, matrix: Floats, included: Mask) -> None:
    """Fills `matrix` with the products, swept on the included terms."""
    for row in range(len(products)):
        for column in range(len(products)):
            matrix[row, column] = products[row, column]
    for term in range(len(included)):
        if included[term]:
            included[term] = False
            flip(matrix, included, term)


@kernel(inline="always")
def squares_after(matrix: Floats, first: int, second: int) -> float:
    """The residual sum of squares if two terms were flipped, in or out; or one, if the two are the same."""
    last = len(matrix) - 1
    factor = matrix[last, first] / matrix[first, first]
    squares = matrix[last, last] - factor * matrix[last, first]
    if first != second:
        shared = entry(matrix, first, second)
        cross = matrix[last, second] - factor * shared
        squares -= cross * cross / (matrix[second, second] - shared * shared / matrix[first, first])
    return max(squares, 0.0)


@dataclass(frozen=True)
class SubsetFits:
    slopes: Floats
    """(model, term), zero where the term is left out."""
    inverse_diagonal: Floats
    """(model, term) each slope's variance for an error variance of 1."""
    squares: Floats
    """(model,) of the residuals."""


def fit_subsets(products: Floats, models: Mask) -> SubsetFits:
    """Least squares for each (model, term) subset."""
    last, diagonal = np.empty((2, len(models), len(products)))
    _fit_subsets(np.ascontiguousarray(products), np.ascontiguousarray(models), last, diagonal)
    return SubsetFits(np.where(models, last[:, :-1], 0), -diagonal[:, :-1] * models, np.maximum(last[:, -1], 0))


@kernel()
def _fit_subsets(products: Floats, models: Mask, last: Floats, diagonal: Floats) -> None:
    matrix, included = np.empty(products.shape), np.zeros(models.shape[1], np.bool_)
    for model in range(len(models)):
        if model % FRESH_EVERY == 0:
            start(products, matrix, included)
        for term in range(len(included)):
            if included[term] != models[model, term]:
                flip(matrix, included, term)
        for column in range(len(matrix)):
            last[model, column], diagonal[model, column] = matrix[-1, column], matrix[column, column]
