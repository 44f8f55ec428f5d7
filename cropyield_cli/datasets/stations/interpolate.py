"""Daily weather at a site: a fixed level, plus the departures of the nearest stations that report on the day."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.compiled import kernel
from cropyield_cli.datasets.plausible import RANGES
from cropyield_cli.datasets.stations.levels import station_levels
from cropyield_cli.datasets.stations.sites import Neighbours, station_neighbours
from cropyield_cli.geometry import positions_km

NEAREST = 8
AS_RATIOS = ("precip", "wind")
"""One place has a multiple of another's rain, not a fixed amount more: a dry day must stay dry."""
LINKED_LIMITS = 4
"""Stations that serve one large region can be several times the distance limit apart, and must be compared."""
LEAST_KM = 0.001
"""Keeps the weight finite for a station at the site itself."""


@dataclass(frozen=True)
class Network:
    """The stations that report one variable."""

    variable: str
    values: NDArray[np.float32]
    """(station, day)"""
    month: NDArray[np.intp]
    """(day,), 0 to 11."""
    positions: NDArray[np.float64]
    neighbours: list[Neighbours]
    """Of each station, among the others."""
    levels: NDArray[np.float64]
    """(station, month)"""
    reported: NDArray[np.intp]
    """(station,) days."""


def link_stations(
    variable: str, values: NDArray[np.float32], month: NDArray[np.intp], places: NDArray[np.float64], limit_km: float
) -> Network:
    """From (station, day) values and (station, 2) longitudes and latitudes. Stations that never report are dropped."""
    reported = np.isfinite(values).sum(axis=1)
    values, positions = values[reported > 0], positions_km(*places[reported > 0].T)
    neighbours = station_neighbours(positions, LINKED_LIMITS * limit_km)
    levels = station_levels(values, month, neighbours, as_ratio=variable in AS_RATIOS)
    return Network(variable, values, month, positions, neighbours, levels, reported[reported > 0])


def estimate(network: Network, near: Neighbours) -> NDArray[np.float32]:
    """(day,) values at a site; NaN on the days when none of its neighbours reports."""
    if not len(near.station):
        return np.full(len(network.month), np.nan, np.float32)
    weights = 1 / (near.km**2 + near.spread_km**2 + LEAST_KM**2)
    levels = network.levels[near.station]
    # A station with a few months of record says little about the level of the land around it.
    trust = (weights * network.reported[near.station])[:NEAREST]
    to_site = (trust / trust.sum()) @ levels[:NEAREST] - levels
    as_ratio = network.variable in AS_RATIOS
    scale, shift = (np.exp(to_site), np.zeros_like(to_site)) if as_ratio else (np.ones_like(to_site), to_site)
    blended = blend(network.values, network.month, near.station, weights, scale, shift, NEAREST)
    return np.clip(blended, *RANGES[network.variable][:2], out=blended)


@kernel()
def blend(
    values: NDArray[np.float32],
    month: NDArray[np.intp],
    stations: NDArray[np.intp],
    weights: NDArray[np.float64],
    scale: NDArray[np.float64],
    shift: NDArray[np.float64],
    count: int,
) -> NDArray[np.float32]:
    """Each day, the weighted mean of `value * scale + shift` over the first `count` of `stations` that report."""
    blended = np.empty(len(month), np.float32)
    for day in range(len(month)):
        total, weight, found = 0.0, 0.0, 0
        for rank in range(len(stations)):
            value = values[stations[rank], day]
            if not np.isnan(value):
                total += weights[rank] * (value * scale[rank, month[day]] + shift[rank, month[day]])
                weight += weights[rank]
                found += 1
                if found == count:
                    break
        blended[day] = total / weight
    return blended
