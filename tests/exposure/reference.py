"""The slow and obvious exposure, in float64, against which the kernels are judged. Arrays are (day, cell)."""

import numpy as np
import pandas as pd


def _angle(low, high, threshold):
    """Half the angle of the day's circle that is spent at or above the threshold."""
    with np.errstate(divide="ignore", invalid="ignore"):
        cosine = (threshold - (low + high) / 2) / ((high - low) / 2)
    return np.arccos(np.where(high == low, np.where(low >= threshold, -1, 1), cosine.clip(-1, 1)))


def degree_days(low, high, threshold):
    angle = _angle(low, high, threshold)
    return (((low + high) / 2 - threshold) * angle + (high - low) / 2 * np.sin(angle)) / np.pi


def hours_above(low, high, threshold):
    return 24 * _angle(low, high, threshold) / np.pi


def hours_in_bins(low, high, edges):
    above = [24 + 0 * low, *(hours_above(low, high, edge) for edge in edges), 0 * low]
    return -np.diff(above, axis=0)


def radiation(day_of_year, lat):
    """FAO paper 56, equations 21 to 25, in MJ a square metre."""
    angle, lat = 2 * np.pi * day_of_year / 365, np.radians(lat)
    declination = 0.409 * np.sin(angle - 1.39)
    sunset = np.arccos((-np.tan(lat) * np.tan(declination)).clip(-1, 1))
    height = sunset * np.sin(lat) * np.sin(declination) + np.cos(lat) * np.cos(declination) * np.sin(sunset)
    return 24 * 60 / np.pi * 0.0820 * (1 + 0.033 * np.cos(angle)) * height


def water_balance(low, high, rain, dates, lat, hot):
    soil, days = np.full(low.shape[1], 125.0), []
    for date, tmin, tmax, precip in zip(dates, low, high, rain, strict=True):
        sun = 0.408 * radiation(date.day_of_year, lat)
        demand = 0.0023 * sun * np.maximum((tmin + tmax) / 2 + 17.8, 0) * np.sqrt(tmax - tmin)
        held = np.minimum(soil + precip, 250)
        used = demand * held / 250
        left = held - used
        day = [left / 250, demand - used, soil + precip - held, (1 - left / 250) * degree_days(tmin, tmax, hot), demand]
        days.append(np.where(np.isnan(left), np.nan, day))
        soil = np.where(np.isnan(left), soil, left)
    return dict(zip(["soil_water", "deficit", "surplus", "dry_heat", "demand"], np.swapaxes(days, 0, 1), strict=True))


def over_region(values, weights):
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(values) @ weights / (~np.isnan(values) @ weights)


def onset(temperature, threshold=10, window=21):
    """The first day's place, given a calendar year of daily means."""
    return int(np.flatnonzero(pd.Series(temperature).rolling(window).mean() >= threshold - 1e-9)[0])


def months(weather, weights, lat, dates, season, edges=(), water_from=None):
    """One region's months in a season, which is a slice of the days. Also its hours in the bins."""
    low, high = np.minimum(weather["tmin"], weather["tmax"]), np.maximum(weather["tmin"], weather["tmax"])
    cells = {f"dd_{threshold}": degree_days(low, high, threshold) for threshold in (10, 29)}
    cells |= {"precip": weather["precip"], "temperature": (low + high) / 2}
    cells |= dict(enumerate(hours_in_bins(low, high, edges))) if len(edges) else {}
    daily = pd.DataFrame({name: over_region(values, weights) for name, values in cells.items()}, dates)
    if water_from is not None:
        days = slice(water_from, season.stop)
        for name, values in water_balance(low[days], high[days], weather["precip"][days], dates[days], lat, 29).items():
            daily[name] = pd.Series(over_region(values, weights), dates[days])
    by_month = daily[season].groupby(dates[season].month)
    table = by_month.mean().mul(by_month.size(), axis=0)
    for name in {"temperature", "soil_water"} & set(table):
        table[name] = by_month[name].mean()
    return table
