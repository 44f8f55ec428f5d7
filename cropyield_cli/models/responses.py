"""What a fitted model says of heat and rain, found by changing the weather, so that one method serves every design."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from cropyield_cli import features
from cropyield_cli.models.panel import Floats, Integers, Panel, Places, Weather
from cropyield_cli.models.posterior import Posterior
from cropyield_cli.models.uncertainty import interval

SAMPLE_ROWS = 1000
COLDEST = -5
"""°C. The curve of temperature reaches at least this far down, to show frost."""
ROUNDING = 1e-3
STEP = 0.01
"""Of a day or a degree day: small enough to give the slope of a curved response."""


def temperature_response(posterior: Posterior, panel: Panel) -> pd.DataFrame:
    """The effect of a day at each temperature, against a day at the low threshold."""
    weather = _sample(panel)
    low, high = weather.thresholds
    # A bin stands for its middle; degree days bend at whole degrees.
    temperatures = np.arange(min(np.floor(low) - 8, COLDEST), high + 12) + (0 if weather.hours is None else 0.5)
    before = _mean_terms(posterior, weather)
    changes = [_mean_terms(posterior, _with_time_at(weather, it)) - before for it in temperatures]
    return _effects(posterior, np.array(changes) / STEP).assign(temperature=temperatures)


def rain_response(posterior: Posterior, panel: Panel) -> pd.DataFrame:
    """The effect of the season's rain against its median, with each season keeping its pattern by period."""
    weather = _sample(panel)
    rain = weather.by_period["precip"]
    totals = rain.sum(axis=1, keepdims=True)
    pattern = np.divide(rain, totals, out=np.full_like(rain, 1 / rain.shape[1]), where=totals > 0)
    amounts = np.linspace(np.quantile(totals, 0.005), np.quantile(totals, 0.995), 41)
    median, *others = (
        _mean_terms(posterior, _with(weather, precip=pattern * it)) for it in (np.median(totals), *amounts)
    )
    return _effects(posterior, np.array(others) - median).assign(precip=amounts)


def marginal_effects(posterior: Posterior, panel: Panel) -> pd.DataFrame:
    """The effect of one more degree day in each period, with that period's rain at its 25th and 75th percentile."""
    weather = _sample(panel)
    low, high = weather.thresholds
    # A degree day above every threshold is heat; one above the lowest alone is growth, unless that is the only one.
    tops = ({"gdd": low} if low < high else {}) | {"edd": np.inf}
    keys, changes = [], []
    for at, period in enumerate(weather.period_values):
        in_period = np.arange(len(weather.periods)) == at
        for percentile in (25, 75):
            rain = np.percentile(panel.weather.by_period["precip"][:, at], percentile)
            given = _with(weather, precip=np.where(in_period, rain, weather.by_period["precip"]))
            for term, top in tops.items():
                more = {name: given.by_period[name] + STEP * in_period for name, it in _thresholds(given) if it <= top}
                changes.append(_mean_terms(posterior, _with(given, **more)) - _mean_terms(posterior, given))
                keys.append(
                    {"term": term, weather.period_column: period, "rain_percentile": percentile, "precip": rain}
                )
    table = pd.DataFrame(keys).join(_effects(posterior, np.array(changes) / STEP))
    # Where no term moves, the effect was not estimated: it is not zero.
    return table[np.abs(changes).max(axis=1) > ROUNDING * STEP].reset_index(drop=True)


def group_trends(posterior: Posterior, places: Places, regions: Integers, years: Integers) -> pd.DataFrame:
    """The mean technology of each group's `regions` in each year, against the first."""
    levels = np.array([posterior.estimate.technology(posterior.timeline, year)[0, regions] for year in years])
    groups = pd.Index(places.groups, name="group")[places.group[regions]]
    gains = pd.DataFrame((levels - levels[0]).T, groups, pd.Index(years, name="year"))
    return gains.groupby("group").mean().stack().rename("effect").reset_index()


def _with_time_at(weather: Weather, temperature: float) -> Weather:
    """Moves `STEP` days from the low threshold to `temperature`, by way of the thresholds between them."""
    low, high = weather.thresholds
    bends = (high, *features.thresholds_in(weather.by_period, "frost"))
    stops = sorted({low, temperature, *(it for it in bends if min(low, temperature) < it < max(low, temperature))})
    moved = weather
    for start, end in pairwise(stops if temperature > low else stops[::-1]):
        moved = _moved(moved, start, end, STEP * _period_shares(weather, (start + end) / 2))
    return moved


def _period_shares(weather: Weather, temperature: float) -> Floats:
    """(period,) where in the season such heat or cold occurs."""
    low, high = weather.thresholds
    below = [f"frost_{it:g}" for it in features.thresholds_in(weather.by_period, "frost") if temperature < it]
    usual = weather.column(below[-1] if below else f"dd_{high if temperature > high else low:g}").mean(axis=0) + 1e-12
    return usual / usual.sum()


def _moved(weather: Weather, start: float, end: float, days: Floats) -> Weather:
    """With (period,) days moved from one temperature to another."""
    more = {name: days * (max(end - it, 0) - max(start - it, 0)) for name, it in _thresholds(weather)}
    for it in features.thresholds_in(weather.by_period, "frost"):
        more[f"frost_{it:g}"] = days * (max(it - end, 0) - max(it - start, 0))
    if "temperature" in weather.by_period:
        more["temperature"] = days * (end - start) / np.maximum(weather.by_period["days"], 1)
    if "dry_heat" in weather.by_period:
        more["dry_heat"] = more[f"dd_{weather.thresholds[1]:g}"] * (1 - weather.by_period["soil_water"])
    changed = _with(weather, **{name: weather.by_period[name] + added for name, added in more.items()})
    if weather.hours is None or weather.bins is None:
        return changed
    moved = np.zeros(len(weather.bins))
    np.add.at(moved, np.searchsorted(weather.bins, [end, start], side="right") - 1, [24, -24])
    return replace(changed, hours=weather.hours + np.outer(days, moved))


def _thresholds(weather: Weather) -> Iterator[tuple[str, float]]:
    return ((name, float(name.removeprefix("dd_"))) for name in weather.by_period if name.startswith("dd_"))


def _sample(panel: Panel) -> Weather:
    rows = np.linspace(0, len(panel) - 1, min(len(panel), SAMPLE_ROWS)).astype(int)
    return panel.weather.take(rows).in_double_precision()


def _with(weather: Weather, **columns: Floats) -> Weather:
    return replace(weather, by_period=weather.by_period | columns)


def _mean_terms(posterior: Posterior, weather: Weather) -> Floats:
    return posterior.design.matrix(weather).mean(axis=0, dtype=float)


def _effects(posterior: Posterior, changes: Floats) -> pd.DataFrame:
    """From (case, term) changes in the terms."""
    lower, upper = interval(posterior.draws.slopes @ changes.T)
    return pd.DataFrame({"effect": changes @ posterior.estimate.slopes[0], "lower": lower, "upper": upper})
