"""A value for each region, shrunk towards its neighbours', its group's and the whole study's."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cropyield_cli.geometry import nearest
from cropyield_cli.models.panel import Floats, Integers, Panel

NEIGHBOURS = 16


@dataclass(frozen=True)
class Circles:
    group: Integers
    """(region,)"""
    neighbours: Integers
    """(region, neighbour) among the regions that have yields, itself included."""

    @classmethod
    def of(cls, panel: Panel) -> Self:
        reporting, positions = np.unique(panel.weather.region), panel.places.positions
        return cls(panel.places.group, reporting[nearest(positions, positions[reporting], NEIGHBOURS)])

    def departures(self, xx: Floats, xy: Floats) -> Floats:
        """(region,) slopes less the pooled one, from each region's sums of products over the noise's variance.

        Each narrower circle corrects the last, by as much as such corrections exceed what noise alone would give.
        """
        pooled, departures = xy.sum() / xx.sum() if xx.any() else 0, np.zeros(len(xx))
        for total in (self._over_group, self._over_neighbours, np.asarray):
            information, evidence = total(xx), total(xy - (pooled + departures) * xx)
            known = information > 0
            excess = (evidence[known] ** 2 / information[known] - 1).sum()
            if excess > 0:
                departures += evidence / (information + information.sum() / excess)
        return departures

    def _over_group(self, values: Floats) -> Floats:
        return np.bincount(self.group, values).astype(float)[self.group]

    def _over_neighbours(self, values: Floats) -> Floats:
        return values[self.neighbours].sum(axis=1)
