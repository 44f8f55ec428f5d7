"""A study's yields and weather as unbroken series of years."""

from dataclasses import dataclass, replace

import numpy as np

from cropyield_cli.models.panel import Floats, Integers, Mask, Response, Weather

OUTCOME = 0
"""The yield's place among the variables."""


@dataclass(frozen=True)
class Series:
    values: Floats
    """[region, year, variable], NaN where missing. The outcome is on the scale of the response."""
    years: Integers
    groups: Integers
    """(region,) which trend each follows."""
    response: Response
    size: Floats
    """[region, year]: the outcome over the yield. For production, the year's area over the region's latest."""

    def cells(self, weather: Weather) -> tuple[Integers, Integers]:
        return weather.region, weather.year - self.years[0]

    def knowing(self, years: Mask, weather: bool = False) -> "Series":
        """Hides the other years, or with `weather` only their outcome."""
        values = self.values.copy()
        values[:, ~years, OUTCOME if weather else slice(None)] = np.nan
        return replace(self, values=values)

    def per_area(self, outcome: Floats, weather: Weather) -> Floats:
        """The response for yield, from that for the outcome."""
        size = self.size[self.cells(weather)]
        return outcome - np.log(size) if self.response == "log" else outcome / size
