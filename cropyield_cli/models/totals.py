"""Totals over regions: sums by area, for their groups and for the whole study."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cropyield_cli.models.panel import Floats, Integers, Mask, Places, sums_by
from cropyield_cli.threads import cached_property

GROUPS, WHOLE = slice(None, -1), slice(-1, None)
"""The rows of any total."""
FEW_GROUPS = 100
"""Up to which a dense matrix is the quickest way to add up draws."""


@dataclass(frozen=True)
class Total:
    """Applied to draws, it gives intervals that respect what the regions have in common."""

    weights: Floats
    """(row,) harvested areas. The values of a row without any may be missing."""
    group: Integers
    """(row,)"""
    groups: int

    @classmethod
    def of(cls, places: Places, area: Floats, region: Integers | slice = slice(None)) -> Self:
        """For rows in the given regions, by default one in each, with their (row,) areas."""
        return cls(np.where(area > 0, area, 0.0), places.group[region], len(places.groups))

    @cached_property
    def area(self) -> Floats:
        """(group + 1,)"""
        return self.sum(np.ones(len(self.weights)))

    def sum(self, values: Floats) -> Floats:
        """(..., group + 1) sums of area times (..., row) values. Of yields, that is production."""
        if values.ndim > 1 and self.groups <= FEW_GROUPS:
            sums = values @ self._matrix.astype(np.result_type(values, np.float32))
            if np.isfinite(sums).all():  # or a missing value would have spread to every group
                return sums.astype(float)
        rows = np.flatnonzero(self.weights)
        sums = sums_by(self.group[rows], values.T[rows].T * self.weights[rows], self.groups)
        return np.concatenate([sums, sums.sum(axis=-1, keepdims=True)], axis=-1)

    @cached_property
    def _matrix(self) -> Floats:
        """(row, group + 1)"""
        return np.column_stack([self.weights[:, None] * (self.group[:, None] == np.arange(self.groups)), self.weights])

    def mean(self, values: Floats) -> Floats:
        """(..., group + 1) means by area; NaN for a group that has none."""
        return ratio(self.sum(values), self.area)

    def change_pct(self, after: Floats, before: Floats) -> Floats:
        """(..., group + 1) the change in production, over the rows that have both yields."""
        both = np.isfinite(after + before)
        return percent_change(self.sum(np.where(both, after, 0)), self.sum(np.where(both, before, 0)))


class EachRow(Total):
    """Every row by itself, so that the code for totals serves regions too."""

    def __init__(self, present: Mask) -> None:
        super().__init__(present.astype(float), np.arange(len(present)), len(present))

    def sum(self, values: Floats) -> Floats:
        return np.where(self.weights > 0, values, 0)


def ratio(above: Floats | Integers, below: Floats | Integers) -> Floats:
    """NaN where there is nothing to divide by."""
    return above / np.where(below > 0, below, np.nan)


def percent_change(after: Floats, before: Floats) -> Floats:
    return 100 * (ratio(after, before) - 1)
