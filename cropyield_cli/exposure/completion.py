"""The completion of a season that was cut at a date, by a forecast, and by another year's weather."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.exposure.kernels import Days, Indices
from cropyield_cli.exposure.measures import HEAT, SEEN, Measures
from cropyield_cli.exposure.read.sources import Feed, Run
from cropyield_cli.exposure.transforms import Transform
from cropyield_cli.variables import CORE, RAIN, TMAX, TMIN

RegionMeans = Callable[[Feed | None, Indices], Days]
"""As `Pass.region_means`."""


@dataclass(frozen=True, eq=False)
class ForecastMember:
    """One run of a seasonal forecast. Where it has days after those seen, its regions' means stand for every cell."""

    run: Run
    adjustment: Transform | None = None

    def means(self, dates: Indices, means_of: RegionMeans) -> Days:
        """In the form that `means_of` gives."""
        means = means_of(self.run.feed, dates) | means_of(self.run.separate_rain, dates)
        if self.adjustment:
            raw = {name: values[1] for name, values in means.items()}
            for name, values in self.adjustment.apply(raw, dates, np.arange(next(iter(raw.values())).shape[1])).items():
                means[name][1] = values
        return means

    def key(self, dates: Indices) -> list[Any]:
        """Equal keys mean equal weather on these dates."""
        return [self.run.only(dates).fingerprints(), self.adjustment and self.adjustment.key]


def bridged(weather: Days, spare: Callable[[], Days], is_past: NDArray[np.bool_], measures: Measures) -> Days:
    """The weather with its gaps filled from the `spare` year, and with 1 for each value that was really seen.

    `is_past` marks the days up to the date. The spare year is read only if there are gaps.
    """
    seen = is_past[:, None].astype(np.float32)
    if not any(np.isnan(values.min(initial=0)) for values in weather.values()):
        return weather | {SEEN: seen.repeat(weather[CORE[0]].shape[1], axis=1)}
    gaps = {name: np.isnan(values) for name, values in weather.items()}
    gaps[TMIN] = gaps[TMAX] = gaps[TMIN] | gaps[TMAX]
    whole = weather | {name: np.where(gaps[name], values, weather[name]) for name, values in spare().items()}
    held = [name for name in CORE if name in weather and (RAIN if name == RAIN else HEAT) in measures.held]
    # Cells that never have data, such as those at sea, count neither way.
    return whole | {SEEN: seen * ~np.any([gaps[it] for it in held], axis=0) + 0 * whole[held[0]]}
