"""The mixed-model equations, factored block by block from sums over regions.

A vector of coefficients is [dense columns | each group's block | each region's own effect]. The last part is
diagonal and the middle one block-diagonal, so the work grows only linearly with regions and groups.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.sparse import csr_array

from cropyield_cli.models.linear import Moments, inverse_root
from cropyield_cli.models.panel import Floats


@dataclass(frozen=True)
class Sums:
    """Weighted sums of the columns [year effects | terms | patterns | response], and of the groups' powers of time."""

    products: Floats
    """(column, column)"""
    group_products: Floats
    """(group, power, power)"""
    group_sums: Floats
    """(group, power, column)"""
    weights: Floats
    """(region,)"""
    region_sums: Floats
    """(region, column)"""
    region_times: Floats
    """(region, power)"""
    times: csr_array
    """(region, group × power) the same, each in its group's place."""

    @classmethod
    def of(cls, moments: Moments, powers: Floats, patterns: Floats, year_weights: Floats) -> Self:
        """For (year, power) powers, and (region, pattern) columns that are the same in every year."""
        weights, sums = year_weights @ moments.weights, np.tensordot(year_weights, moments.sums, 1)
        timed, count = year_weights[:, None] * powers, powers.shape[1]
        unit_weights = moments.by_unit(moments.weights)
        region_times, groups = moments.weights.T @ timed, unit_weights.shape[1]
        places = moments.timeline.unit[:, None] * count + np.arange(count)
        starts = np.arange(len(weights) + 1) * count
        times = csr_array((region_times.ravel(), places.ravel(), starts), shape=(len(weights), groups * count))

        def with_patterns(columns: Floats, theirs: Floats) -> Floats:
            return np.concatenate([columns[..., :-1], theirs, columns[..., -1:]], axis=-1)

        region_sums = with_patterns(sums, weights[:, None] * patterns)
        rows = with_patterns(np.tensordot(year_weights, moments.products, 1), sums.T @ patterns)
        group_sums = with_patterns(
            np.einsum("tp,tgc->gpc", timed, moments.unit_sums),
            (times.T @ patterns).reshape(groups, count, patterns.shape[1]),
        )
        products = with_patterns(rows.T, region_sums.T @ patterns)
        group_products = np.einsum("tp,tq,tg->gpq", timed, powers, unit_weights)
        return cls(products, group_products, group_sums, weights, region_sums, region_times, times)


@dataclass(frozen=True)
class Reduced:
    """The equations once the regions' own effects, if they have any, and the groups' blocks are eliminated."""

    products: Floats
    group_root: Floats
    """(group, power, power) inverse Cholesky factors."""
    group_cross: Floats
    """(group × power, column)"""
    spread: Floats
    """(own effect,) its standard deviation given all else, in units of the errors'."""
    region_sums: Floats
    times: csr_array

    @classmethod
    def of(cls, sums: Sums, ratio: float | None = None) -> Self:
        """With a `ratio`, each region has an effect of that many times the errors' variance."""
        own = slice(None if ratio else 0)
        region_sums, times = sums.region_sums[own], sums.times[own]
        variance = 1 / (sums.weights[own, None] + 1 / (ratio or 1))
        blocks, cross, shrunk = sums.group_products, sums.group_sums, variance * region_sums
        explained = (times.T @ (variance * sums.region_times[own])).reshape(blocks.shape)
        root = inverse_root(blocks - explained, np.diagonal(blocks, axis1=1, axis2=2))
        cross = (root @ (cross - (times.T @ shrunk).reshape(cross.shape))).reshape(-1, cross.shape[-1])
        products = sums.products - region_sums.T @ shrunk - cross.T @ cross
        return cls(products, root, cross, np.sqrt(variance[:, 0]), region_sums, times)

    @property
    def group_pivots(self) -> Floats:
        """One for each group coefficient that the data determine."""
        pivots = np.diagonal(self.group_root, axis1=1, axis2=2)
        return pivots[pivots > 0]


@dataclass(frozen=True)
class Equations:
    """The precision of the coefficients, for errors of variance 1, as L Lᵀ. Vectors are rows."""

    reduced: Reduced
    lower: Floats
    """The dense part of L."""

    @classmethod
    def of(cls, reduced: Reduced, prior_precision: Floats) -> Self:
        """With a (dense column,) prior precision."""
        return cls(reduced, cholesky(reduced.products[:-1, :-1] + np.diag(prior_precision), lower=True))

    @property
    def log_determinant(self) -> float:
        inverse_pivots = np.concatenate([self.reduced.group_pivots, self.reduced.spread])
        return 2 * (np.log(np.diagonal(self.lower)).sum() - np.log(inverse_pivots).sum())

    @cached_property
    def _dense_response(self) -> Floats:
        return solve_triangular(self.lower, self.reduced.products[:-1, -1], lower=True)

    @property
    def squares(self) -> float:
        """The least penalised sum of squares."""
        return max(self.reduced.products[-1, -1] - self._dense_response @ self._dense_response, 0)

    @cached_property
    def mean(self) -> Floats:
        reduced = self.reduced
        parts = [self._dense_response, reduced.group_cross[:, -1], reduced.spread * reduced.region_sums[:, -1]]
        return self.backward(np.concatenate(parts)[None])[0]

    def forward(self, vectors: Floats) -> Floats:
        """Applies L⁻¹ in place."""
        reduced, (dense, groups, own) = self.reduced, self._parts(vectors)
        own *= reduced.spread
        shrunk = own * reduced.spread
        groups[:] = _by_group(reduced.group_root, groups - shrunk @ reduced.times)
        dense -= shrunk @ reduced.region_sums[:, :-1] + groups @ reduced.group_cross[:, :-1]
        dense[:] = solve_triangular(self.lower, dense.T, lower=True, check_finite=False).T
        return vectors

    def backward(self, vectors: Floats) -> Floats:
        """Applies L⁻ᵀ in place, which turns white noise into draws."""
        reduced, (dense, groups, own) = self.reduced, self._parts(vectors)
        dense[:] = solve_triangular(self.lower, dense.T, lower=True, trans="T", check_finite=False).T
        groups[:] = _by_group(reduced.group_root.mT, groups - dense @ reduced.group_cross[:, :-1].T)
        explained = reduced.times @ groups.T
        explained += reduced.region_sums[:, :-1] @ dense.T
        own -= explained.T * reduced.spread
        own *= reduced.spread
        return vectors

    def _parts(self, vectors: Floats) -> list[Floats]:
        return np.split(vectors, np.cumsum([len(self.lower), len(self.reduced.group_cross)]), axis=1)


def _by_group(blocks: Floats, vectors: Floats) -> Floats:
    """Multiplies (vector, group × power) by the block-diagonal matrix."""
    stacked = vectors.T.reshape(*blocks.shape[:2], len(vectors))
    return (blocks @ stacked).reshape(vectors.shape[::-1]).T
