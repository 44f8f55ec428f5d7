"""The two models as one: a fixed part, and random effects that are the regions' own or weights on spatial patterns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cropyield_cli.models.linear import Moments
from cropyield_cli.models.panel import Floats, Mask
from cropyield_cli.models.posterior import Parameters
from cropyield_cli.models.spatial.equations import Equations, Reduced, WeightedSums
from cropyield_cli.threads import cached_property

FLAT = 1e-12
"""The prior precision of a fixed coefficient, for each row. It settles what a left-out year alone would determine."""
FEWEST_CONTRASTS = 3
"""With fewer differences between regions than this, the data say next to nothing of the random effects' variance."""


@dataclass(frozen=True)
class FixedPart:
    """Year effects, terms, group trends and intercepts."""

    moments: Moments
    one_intercept: bool
    """Or else one for each group."""

    @classmethod
    def of(cls, moments: Moments, year_zero: int | None) -> Self:
        """With a `year_zero`, all groups share one intercept, and their trends part from it in that year."""
        if year_zero is None:
            return cls(moments, one_intercept=False)
        return cls(replace(moments, timeline=replace(moments.timeline, origin=float(year_zero))), one_intercept=True)

    def sums(self, basis: Floats, year_weights: Floats | None = None) -> WeightedSums:
        years = self.moments.years
        powers = self.moments.timeline.basis(years)[:, int(self.one_intercept) :]
        if self.one_intercept:
            basis = np.column_stack([np.ones(len(basis)), basis])
        return WeightedSums.of(
            self.moments, powers, basis, np.ones(len(years)) if year_weights is None else year_weights
        )


@dataclass(frozen=True)
class Hierarchy:
    fixed: FixedPart
    basis: Floats
    """(region, pattern)"""
    own_effects: bool
    """Whether each region has an effect of its own; then there are no patterns."""
    sums: WeightedSums

    @classmethod
    def of(cls, fixed: FixedPart, basis: Floats, own_effects: bool) -> Self:
        return cls(fixed, np.ascontiguousarray(basis), own_effects, fixed.sums(basis))

    def without_each_year(self) -> Iterator[Self]:
        for alone in np.eye(len(self.fixed.moments.years)):
            yield replace(self, sums=self.sums - self.fixed.sums(self.basis, alone))

    @cached_property
    def _without_own_effects(self) -> Reduced:
        return Reduced.of(self.sums)

    @cached_property
    def _fixed_columns(self) -> int:
        return len(self.sums.products) - 1 - self.basis.shape[1]

    @cached_property
    def rows(self) -> int:
        return int(np.count_nonzero(self.fixed.moments.weights))

    @cached_property
    def freedom(self) -> int:
        """The rows, less the fixed coefficients."""
        return self.rows - self._fixed_columns - len(self._without_own_effects.group_pivots)

    @cached_property
    def random(self) -> slice:
        """Where the random effects are in a vector of coefficients."""
        if self.own_effects:
            start = self._fixed_columns + self.sums.times.shape[1]
            return slice(start, start + len(self.basis))
        return slice(self._fixed_columns, self._fixed_columns + self.basis.shape[1])

    @property
    def effects(self) -> int:
        return self.random.stop - self.random.start

    def equations(self, ratio: float) -> Equations:
        """Given the ratio of the random effects' variance to the errors'."""
        precision = np.repeat([FLAT * self.rows, 1 / ratio], [self._fixed_columns, self.basis.shape[1]])
        return Equations.of(Reduced.of(self.sums, ratio) if self.own_effects else self._without_own_effects, precision)

    @cached_property
    def learns_variance(self) -> bool:
        seen = self.sums.weights > 0
        intercepts = 1 if self.fixed.one_intercept else len(np.unique(self.fixed.moments.timeline.unit[seen]))
        return bool(seen.sum() - intercepts >= FEWEST_CONTRASTS)

    @cached_property
    def known(self) -> Mask:
        """(region,) those with yields, and those that the others in their group can speak for."""
        seen, unit = self.sums.weights > 0, self.fixed.moments.timeline.unit
        return np.isin(unit, unit[seen]) if self.learns_variance else seen

    def parameters(self, coefficients: Floats) -> Parameters:
        """(draw, coefficient) in real units."""
        moments, timeline = self.fixed.moments, self.fixed.moments.timeline
        sizes = [moments.contrasts.shape[1], len(moments.scale), self.fixed.one_intercept, self.basis.shape[1]]
        ends = np.cumsum([*sizes, self.sums.times.shape[1]])
        effects, _, _, weights, groups, own = np.split(coefficients, ends, axis=1)
        groups = groups.reshape(len(groups), *self.sums.group_sums.shape[:2])
        intercepts, trend = np.split(groups, [int(not self.fixed.one_intercept)], axis=2)
        level = np.take(intercepts.sum(axis=2) + self.intercept(coefficients)[:, None], timeline.unit, axis=1)
        level += own if self.own_effects else weights @ self.basis.T
        level[:, ~self.known] = np.nan
        year_effects = (effects @ moments.contrasts.T)[:, : len(timeline.years)]
        return Parameters(self.slopes(coefficients), level, trend.copy(), year_effects)

    def slopes(self, coefficients: Floats) -> Floats:
        """(draw, term) in real units."""
        moments = self.fixed.moments
        return coefficients[:, moments.contrasts.shape[1] :][:, : len(moments.scale)] / moments.scale

    @property
    def to_slopes(self) -> Floats:
        """(term, coefficient) the same, as a matrix."""
        moments = self.fixed.moments
        width = len(self.sums.products) - 1 + self.sums.times.shape[1] + self.own_effects * len(self.basis)
        return np.eye(len(moments.scale), width, moments.contrasts.shape[1]) / moments.scale[:, None]

    def intercept(self, coefficients: Floats) -> Floats:
        """(draw,) the part of the level that all regions share."""
        moments = self.fixed.moments
        fixed = coefficients[:, moments.contrasts.shape[1] : self._fixed_columns]
        per_unit = np.append(-moments.centre[:-1] / moments.scale, np.ones(int(self.fixed.one_intercept)))
        return moments.centre[-1] + fixed @ per_unit
