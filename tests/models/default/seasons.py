"""Simulated panels with the columns that the default family needs."""

from dataclasses import replace

import numpy as np

from cropyield_cli.models.families import fit_family
from cropyield_cli.study.families.default import DefaultModel
from tests.panels import TRUTH, fit_options, simulated_panel


def with_water(weather):
    """Stand-ins for the other thresholds and the water balance, made from the month's rain and heat."""
    warmth, edd, rain, days = (weather.by_period[it] for it in ("dd_10", "dd_29", "precip", "days"))
    soil, demand = rain / (rain + 120), 0.35 * warmth
    columns = {
        "first_day": 151 + days.cumsum(axis=1) - days,
        "temperature": 10 + warmth / 30,
        "frost_4": np.maximum(370 - warmth, 0) / 5,
        "dd_25": 1.5 * edd + 0.1 * warmth,
        "dd_33": 0.3 * np.maximum(edd - 10, 0),
        "soil_water": soil,
        "demand": demand,
        "deficit": demand * (1 - soil),
        "surplus": np.maximum(rain - 180, 0),
    }
    return replace(weather, by_period=weather.by_period | columns)


def watered_panel(seed=0, **options):
    panel = simulated_panel(seed, **options)
    return replace(panel, weather=with_water(panel.weather))


def changed(weather, **columns):
    return replace(weather, by_period=weather.by_period | columns)


def warmed(weather, degrees):
    warmth, edd = weather.by_period["dd_10"], weather.by_period["dd_29"]
    return with_water(changed(weather, dd_29=edd * 1.3**degrees, dd_10=warmth + 30 * degrees))


def true_effect(weather):
    gdd, edd, rain = map(weather.feature, ("gdd", "edd", "precip"))
    return np.column_stack([gdd, edd, rain, rain**2]) @ list(TRUTH.values())


def fit_default(panel, draws=100, last_year=2020, **settings):
    return fit_family(panel, DefaultModel(family="default", **settings), fit_options(draws=draws, last_year=last_year))
