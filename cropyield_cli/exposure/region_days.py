"""A batch of a tile's weather as its regions' days: (row, day, slot) weighted sums, in the rows of `Measures`."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cropyield_cli.exposure import derived, kernels
from cropyield_cli.exposure.kernels import Days, Indices, Reals
from cropyield_cli.exposure.measures import HEAT, WATER, Measures
from cropyield_cli.exposure.point_sums import PointSums, new_ground
from cropyield_cli.exposure.seasons import Window
from cropyield_cli.exposure.weights.tiles import Tile
from cropyield_cli.variables import RAIN, TMAX, TMIN


@dataclass(frozen=True)
class RegionDays:
    """Takes a window's days in order, and carries the soil's water from one batch to the next."""

    tile: Tile
    measures: Measures
    window: Window
    ground: Reals

    @classmethod
    def of(cls, tile: Tile, measures: Measures, window: Window, opens: Indices) -> Self:
        """Each slot's season may start on the day that it `opens`, and its soil is spun up for as long before that."""
        entries = slice(None if WATER in measures.groups else 0)
        ground = new_ground(tile.shares.lat[entries], (opens - window.lead)[tile.slot[entries]])
        return cls(tile, measures, window, ground)

    def copy(self) -> Self:
        return replace(self, ground=self.ground.copy())

    def sums(self, weather: Days, day: int) -> Reals:
        """From this `day` of the window on. A batch of the spin-up gives no days."""
        count = len(weather[TMIN]) * (day >= self.window.lead)
        sums = np.zeros((self.measures.size + 1, count, len(self.tile.regions)), np.float32)
        (self._add_points if self.tile.is_of_points else self._add_cells)(weather, day, sums)
        return sums[:-1]

    def _add_points(self, weather: Days, day: int, sums: Reals) -> None:
        """Regions of one cell would leave most lanes of the cells' kernels idle, so each day is a point's period."""
        _, count, regions = sums.shape
        edges = np.arange(count + 1, dtype=np.int32)[:, None].repeat(regions, axis=1) + (day - self.window.lead)
        PointSums(day, sums[:-1], sums[-1], self.ground).add(weather, self.measures, self.window, edges[:-1], edges[1:])

    def _add_cells(self, weather: Days, day: int, sums: Reals) -> None:
        tile, groups = self.tile, self.measures.groups
        tmin, tmax, weight, starts = weather[TMIN], weather[TMAX], tile.shares.weight, tile.starts
        if WATER in groups and RAIN in weather:
            rain, hot = weather[RAIN], np.float32(self.measures.dry_heat_above)
            if day < (soil_starts := self.ground[3] + self.window.lead).max():
                rain = np.where(day + np.arange(len(rain))[:, None] < soil_starts, np.nan, rain)
            sun = self.window.sun[day:]
            kernels.add_water(tmin, tmax, rain, sun, weight, starts, self.ground, hot, sums[groups[WATER]])
        if sums.size:
            kernels.add_heat(tmin, tmax, weight, starts, *self.measures.heat, sums[groups[HEAT]], kernels.new_scratch())
            for name in (*[RAIN] * (RAIN in weather), *self.measures.further):
                values = weather[name] if name in weather else getattr(derived, name)(weather)
                kernels.add_plain(values, weight, starts, sums[groups[name]])
