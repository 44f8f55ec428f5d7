"""Steps that change the cells' days between their reading and the kernels."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from cropyield_cli.datasets.grids.calendars import month_of
from cropyield_cli.exposure.derived import mean_saturation
from cropyield_cli.exposure.formulas import ZERO, larger, smaller
from cropyield_cli.exposure.kernels import Days, Indices, Reals
from cropyield_cli.exposure.lanes import vectorised
from cropyield_cli.variables import variable


class Transform(Protocol):
    """A change of weather. It must pickle, and leave the arrays that it is given as they were."""

    @property
    def key(self) -> str:
        """Equal keys mean equal results."""
        ...

    def apply(self, weather: Days, dates: Indices, region: Indices) -> Days:
        """`dates` are YYYYMMDD, and `region` is each entry's place among the study's."""
        ...


@dataclass(frozen=True, eq=False)
class Change:
    """Warming, change factors or the removal of a trend. Other variables follow as their records say."""

    amounts: Reals
    """(3, month, region): °C added to tmin and to tmax, and the factor on rain. One region may stand for all."""

    @classmethod
    def uniform(cls, warming: float = 0.0, rain_factor: float = 1.0) -> Self:
        return cls(np.tile(np.array([warming, warming, rain_factor], np.float32)[:, None, None], (1, 12, 1)))

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(self.amounts.tobytes()).hexdigest()

    def apply(self, weather: Days, dates: Indices, region: Indices) -> Days:
        month = month_of(dates)
        on_tmin, on_tmax, on_rain = np.ascontiguousarray(self.amounts)
        changed = weather | {name: np.empty_like(weather[name]) for name in ("tmin", "tmax")}
        _shift(weather["tmin"], weather["tmax"], month, region, on_tmin, on_tmax, changed["tmin"], changed["tmax"])
        for name, values in weather.items():
            rule = variable(name).change
            if rule == "factor" and (on_rain != 1).any():
                changed[name] = np.maximum(values, 0) * _by_entry(on_rain, month, region)
            elif rule == "with tmin":
                changed[name] = values + _by_entry(on_tmin, month, region)
            elif rule == "with saturation":
                changed[name] = values * mean_saturation(changed) / mean_saturation(weather)
        return changed


def _by_entry(amounts: Reals, month: Indices, region: Indices) -> Reals:
    return amounts[month] if amounts.shape[1] == 1 else amounts[month][:, region]


@vectorised
def _shift(
    tmin: Reals, tmax: Reals, month: Indices, region: Indices, on_tmin: Reals, on_tmax: Reals, night: Reals, noon: Reals
) -> None:
    """The cooler reading takes tmin's shift. A pair comes out swapped only if it went in so, and is counted later."""
    by_region = on_tmin.shape[1] > 1
    for day in range(len(month)):
        lower, upper = on_tmin[month[day]], on_tmax[month[day]]
        for entry in range(len(region)):
            first, second = tmin[day, entry], tmax[day, entry]
            cool = smaller(first, second) + (lower[region[entry]] if by_region else lower[0])
            warm = larger(first, second) + (upper[region[entry]] if by_region else upper[0])
            missing = ZERO * (first + cool + warm)
            low, high = smaller(cool, warm) + missing, larger(cool, warm) + missing
            night[day, entry], noon[day, entry] = (high, low) if first > second else (low, high)
