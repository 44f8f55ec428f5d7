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
from cropyield_cli.exposure.lanes import WIDTH, Lanes, formula, load, same, store, vectorised, where
from cropyield_cli.variables import TEMPERATURES, TMAX, TMIN, variable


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
        month, amounts = month_of(dates), self.amounts
        if amounts.shape[2] > 1:
            months, month = np.unique(month, return_inverse=True)
            amounts = amounts.take(months, axis=1).take(region, axis=2)
        on_tmin, on_tmax, on_rain = np.ascontiguousarray(amounts)
        changed = weather | {name: np.empty_like(weather[name]) for name in TEMPERATURES}
        _shift(weather[TMIN], weather[TMAX], month, on_tmin, on_tmax, changed[TMIN], changed[TMAX])
        for name, values in weather.items():
            rule = variable(name).change
            if rule == "factor" and (on_rain != 1).any():
                changed[name] = np.empty_like(values)
                _scale(values, month, on_rain, changed[name])
            elif rule == "with tmin":
                changed[name] = values + on_tmin[month]
            elif rule == "with saturation":
                changed[name] = values * mean_saturation(changed) / mean_saturation(weather)
        return changed


@formula
def _amount(by_entry: Reals, at: int) -> Lanes:
    return load(by_entry, at, len(by_entry)) if len(by_entry) > 1 else same(by_entry[0])


@vectorised
def _shift(tmin: Reals, tmax: Reals, month: Indices, on_tmin: Reals, on_tmax: Reals, night: Reals, noon: Reals) -> None:
    """The cooler reading takes tmin's shift. A pair comes out swapped only if it went in so, and is counted later."""
    entries = tmin.shape[1]
    for day in range(len(month)):
        for at in range(0, entries, WIDTH):
            first, second = load(tmin[day], at, entries), load(tmax[day], at, entries)
            cool = smaller(first, second) + _amount(on_tmin[month[day]], at)
            warm = larger(first, second) + _amount(on_tmax[month[day]], at)
            missing = ZERO * (first + cool + warm)
            low, high = smaller(cool, warm) + missing, larger(cool, warm) + missing
            store(night[day], at, entries, where(first > second, high, low))
            store(noon[day], at, entries, where(first > second, low, high))


@vectorised
def _scale(values: Reals, month: Indices, factors: Reals, scaled: Reals) -> None:
    entries = values.shape[1]
    for day in range(len(month)):
        for at in range(0, entries, WIDTH):
            amount = larger(ZERO, load(values[day], at, entries))
            store(scaled[day], at, entries, amount * _amount(factors[month[day]], at))
