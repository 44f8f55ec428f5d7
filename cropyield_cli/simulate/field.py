"""Simulated daily weather on a grid: seasons, passing weather systems, hot dry years and local noise.

A date's weather depends on nothing but the field and the date, so every layout and calendar holds the same values.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import shapely
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from cropyield_cli.simulate.regions import Box
from cropyield_cli.variables import CORE, RAIN, TMAX

SLOTS = 12 * 31
"""A year has a slot for each day of each month in any calendar."""
WAVES = 6
"""Along each axis; the longest is 80 degrees and the shortest 13."""
NOISE_STARTS = 100_000
NOISE_SD = 0.3
"""In °C. It makes a national year of temperature compress to about 140 MB, as METDATA does."""


@dataclass(frozen=True, eq=False)
class Field:
    lon: NDArray[np.float64]
    """West to east, in -180..180."""
    lat: NDArray[np.float64]
    """North to south."""
    seed: int = 0
    land: shapely.Polygon | None = None
    """Cells outside it hold no data."""
    warming: float = 0.0

    @classmethod
    def covering(cls, box: Box, step: float, seed: int = 0) -> Self:
        west, south, east, north = box
        return cls(np.arange(west + step / 2, east, step), np.arange(north - step / 2, south, -step), seed)

    def values(self, variable: str, dates: Sequence[int], rows: slice = slice(None)) -> NDArray[np.float32]:
        """(date, lat, lon) in °C or mm, NaN at sea. Dates are YYYYMMDD."""
        years, month_days = np.divmod(np.asarray(dates), 10_000)
        slots = (month_days // 100 - 1) * 31 + month_days % 100 - 1
        days = np.stack([_systems(self.seed, year)[slot] for year, slot in zip(years, slots, strict=True)])
        warmth, wetness = days[:, 0], days[:, 1]
        noise = self._noise[:, rows][(np.asarray(dates) * 7919 + CORE.index(variable) * 33_331) % NOISE_STARTS]
        if variable == RAIN:
            values = np.maximum(self._spread(wetness, rows) - 0.45 + noise / 3, 0) * 13
        else:
            side = 1 if variable == TMAX else -1
            # Wet days are cloudy, which narrows the daily range.
            values = self._spread(3.6 * warmth - 0.9 * side * wetness, rows) + noise
            values += (self._normal(slots, rows) + 6 * side)[:, :, None]
        values[:, self._sea[rows]] = np.nan
        return values

    def _normal(self, slots: NDArray[np.int64], rows: slice) -> NDArray[np.float32]:
        """(date, lat) mean temperature, like the Corn Belt's at 41° north."""
        lat = self.lat[rows]
        summer = np.cos(2 * np.pi * (slots - 203) / SLOTS)
        mean = np.minimum(27, 11 - 0.75 * (np.abs(lat) - 41)) + self.warming
        return (mean + np.outer(summer, 0.33 * lat)).astype(np.float32)

    def _spread(self, strengths: NDArray[np.float32], rows: slice) -> NDArray[np.float32]:
        return waves(self.lat[rows]) @ strengths @ waves(self.lon).T

    @cached_property
    def _noise(self) -> NDArray[np.float32]:
        """Maps of noise as overlapping windows on one sequence, which is far quicker than drawing each."""
        cells = self.lat.size * self.lon.size
        sequence = NOISE_SD * np.random.default_rng([self.seed, 0]).standard_normal(cells + NOISE_STARTS, np.float32)
        return sliding_window_view(sequence, cells).reshape(-1, self.lat.size, self.lon.size)

    @cached_property
    def _sea(self) -> NDArray[np.bool_]:
        if self.land is None:
            return np.zeros((self.lat.size, self.lon.size), bool)
        return ~shapely.contains_xy(self.land, self.lon[None, :], self.lat[:, None])


def waves(degrees: NDArray[np.float64]) -> NDArray[np.float32]:
    """(place, wave) sines and cosines whose squares add up to one at every place."""
    order = np.arange(1, WAVES + 1)
    angles, heights = np.outer(degrees, 2 * np.pi * order / 80), order**-0.5
    heights /= np.linalg.norm(heights)
    return np.hstack([heights * np.cos(angles), heights * np.sin(angles)]).astype(np.float32)


@lru_cache(maxsize=64)
def _systems(seed: int, year: int) -> NDArray[np.float32]:
    """(slot, warmth or wetness, wave, wave) strengths: each day's own, and the year's, in which hot goes with dry."""
    rng = np.random.default_rng([seed, year])
    days = rng.standard_normal((SLOTS, 2, 2 * WAVES, 2 * WAVES), np.float32)
    for slot in range(1, SLOTS):
        days[slot, 0] = 0.7 * days[slot - 1, 0] + np.sqrt(1 - 0.7**2) * days[slot, 0]
    hot, wet = rng.standard_normal((2, 2 * WAVES, 2 * WAVES), np.float32)
    return days + np.stack([0.25 * hot, 0.1 * wet - 0.06 * hot])
