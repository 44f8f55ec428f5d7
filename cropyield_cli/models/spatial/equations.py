"""The mixed-model equations, factored block by block from sums over regions.

A vector of coefficients is [dense columns | each group's block | each region's own effect]. The last part is
diagonal and the middle one block-diagonal, so the work grows only linearly with regions and groups.
"""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.sparse import csc_array, csr_array

from cropyield_cli.models.linear import Moments, inverse_root
from cropyield_cli.models.panel import Floats
from cropyield_cli.threads import cached_property


@dataclass(frozen=True)
class WeightedSums:
    """Weighted sums of the columns [year effects | terms | patterns | response], and of the groups' powers of time."""

    products: Floats
    """(column, column)"""
    group_products: Floats
    """(group, power, power)"""
    group_sums: Floats
    """(group, power, column)"""
    weights: Floats
    """(region,)"""
    varying_sums: Floats
    """(region, column) of all but the patterns."""
    region_times: Floats
    """(region, power)"""
    times: csr_array
    """(region, group × power) the same, each in its group's place."""
    patterns: Floats

    @classmethod
    def of(cls, moments: Moments, powers: Floats, patterns: Floats, year_weights: Floats) -> Self:
        """For (year, power) powers, and (region, pattern) columns that are the same in every year."""
        weights, counted = year_weights @ moments.weights, year_weights > 0
        sums = np.tensordot(year_weights[counted], moments.sums.mT[counted], 1).T
        timed, count = year_weights[:, None] * powers, powers.shape[1]
        region_times, groups = moments.weights.T @ timed, moments.unit_weights.shape[1]
        places = moments.timeline.unit[:, None] * count + np.arange(count)
        starts = np.arange(len(weights) + 1) * count
        times = csr_array((region_times.ravel(), places.ravel(), starts), shape=(len(weights), groups * count))

        with_others, seen = sums.T @ patterns, weights > 0
        rooted = patterns[seen]
        rooted *= np.sqrt(weights[seen])[:, None]
        rows = _with_patterns(np.tensordot(year_weights, moments.products, 1), with_others)
        products = _with_patterns(rows.T, _with_patterns(with_others.T, rooted.T @ rooted).T)
        group_sums = _with_patterns(
            np.einsum("tp,tgc->gpc", timed, moments.unit_sums),
            (times.T @ patterns).reshape(groups, count, patterns.shape[1]),
        )
        group_products = np.einsum("tp,tq,tg->gpq", timed, powers, moments.unit_weights)
        return cls(products, group_products, group_sums, weights, sums, region_times, times, patterns)

    def __sub__(self, other: Self) -> Self:
        names = [it.name for it in fields(self) if it.name != "patterns"]
        return replace(self, **{name: getattr(self, name) - getattr(other, name) for name in names})

    @cached_property
    def region_sums(self) -> Floats:
        """(region, column)"""
        return _with_patterns(self.varying_sums, self.weights[:, None] * self.patterns)

    @cached_property
    def to_groups(self) -> csc_array:
        """Kept, since transposing costs more than a small product."""
        return self.times.T


@dataclass(frozen=True)
class Reduced:
    """The equations once the regions' own effects, if they have any, and the groups' blocks are eliminated."""

    sums: WeightedSums
    products: Floats
    group_root: Floats
    """(group, power, power) inverse Cholesky factors."""
    group_cross: Floats
    """(group × power, column)"""
    spread: Floats
    """(own effect,) its standard deviation given all else, in units of the errors'."""

    @classmethod
    def of(cls, sums: WeightedSums, ratio: float | None = None) -> Self:
        """With a `ratio`, each region has an effect of that many times the errors' variance."""
        products, blocks, cross, spread = sums.products, sums.group_products, sums.group_sums, np.zeros(0)
        if ratio:
            variance = 1 / (sums.weights[:, None] + 1 / ratio)
            shrunk, spread = variance * sums.region_sums, np.sqrt(variance[:, 0])
            products = products - sums.region_sums.T @ shrunk
            blocks = blocks - (sums.to_groups @ (variance * sums.region_times)).reshape(blocks.shape)
            cross = cross - (sums.to_groups @ shrunk).reshape(cross.shape)
        root = inverse_root(blocks, np.diagonal(sums.group_products, axis1=1, axis2=2))
        cross = (root @ cross).reshape(-1, len(products))
        return cls(sums, products - cross.T @ cross, root, cross, spread)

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
        own = reduced.spread * reduced.sums.varying_sums[: len(reduced.spread), -1]
        return self.backward(np.concatenate([self._dense_response, reduced.group_cross[:, -1], own])[None])[0]

    def solved(self, vectors: Floats) -> Floats:
        """Applies (L Lᵀ)⁻¹ in place."""
        return self.backward(self.forward(vectors))

    def forward(self, vectors: Floats) -> Floats:
        """Applies L⁻¹ in place."""
        reduced, (dense, groups, own) = self.reduced, self._parts(vectors)
        if own.size:
            own *= reduced.spread
            shrunk = own * reduced.spread
            groups -= (reduced.sums.to_groups @ shrunk.T).T
            dense -= shrunk @ reduced.sums.region_sums[:, :-1]
        groups[:] = _by_group(reduced.group_root, groups)
        dense -= groups @ reduced.group_cross[:, :-1]
        dense[:] = solve_triangular(self.lower, dense.T, lower=True, check_finite=False).T
        return vectors

    def backward(self, vectors: Floats) -> Floats:
        """Applies L⁻ᵀ in place, which turns white noise into draws."""
        reduced, (dense, groups, own) = self.reduced, self._parts(vectors)
        dense[:] = solve_triangular(self.lower, dense.T, lower=True, trans="T", check_finite=False).T
        groups[:] = _by_group(reduced.group_root.mT, groups - dense @ reduced.group_cross[:, :-1].T)
        if own.size:
            explained = reduced.sums.times @ groups.T
            explained += reduced.sums.region_sums[:, :-1] @ dense.T
            own -= explained.T * reduced.spread
            own *= reduced.spread
        return vectors

    def _parts(self, vectors: Floats) -> list[Floats]:
        first, second = len(self.lower), len(self.lower) + len(self.reduced.group_cross)
        return [vectors[:, :first], vectors[:, first:second], vectors[:, second:]]


def _with_patterns(columns: Floats, theirs: Floats) -> Floats:
    return np.concatenate([columns[..., :-1], theirs, columns[..., -1:]], axis=-1)


def _by_group(blocks: Floats, vectors: Floats) -> Floats:
    """Multiplies (vector, group × power) by the block-diagonal matrix."""
    stacked = vectors.T.reshape(*blocks.shape[:2], len(vectors))
    return (blocks @ stacked).reshape(vectors.shape[::-1]).T
