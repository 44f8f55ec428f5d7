"""Daily weather at a site: a fixed level, plus the departures of the nearest stations that report on the day.

Means over each station's own years would mistake a warm decade for a warm place. So neighbours are compared on the
days that both report, and the stations' levels are those that fit all the comparisons best.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.compiled import kernel
from cropyield_cli.geometry import Sites, distances_km, positions_km
from cropyield_cli.variables import RAIN, VARIABLES

NEAREST = 8
MOST_NEIGHBOURS = 200
AS_RATIOS = (RAIN, "wind")
"""One place has a multiple of another's rain, not a fixed amount more: a dry day must stay dry."""
LINKED_LIMITS = 4
"""Stations that serve one large region can be several times the distance limit apart, and must be compared."""
LEAST_KM = 0.001
"""Keeps the weight finite for a station at the site itself."""
PARTNERS = 6
"""How many neighbours a station is compared with."""
LEAST_SHARED_DAYS = 20
BORROWED_DAYS = 60
"""A month's comparison is steadied by this many days of the whole year's."""
ANCHOR_WEIGHT = 1e-4
"""Against about one for each shared day, so that a station's own mean counts only where no comparison does."""
MOST_SOLVED_DENSELY = 1000
"""Stations. Up to here, that takes less time than loading SciPy's sparse solver."""

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Neighbours:
    """The stations that may speak for a site, nearest first."""

    station: NDArray[np.intp]
    km: Floats
    spread_km: float = 0.0


def site_neighbours(sites: Sites, stations: Floats, limit_km: float) -> list[Neighbours]:
    """A station within the limit of one site serves all the sites of that region.

    They then have weather on the same days, so that a region's mean never jumps from one part of it to another.
    """
    found = []
    for members in sites.by_region():
        km = distances_km(sites.positions[members], stations)
        serving = np.flatnonzero(km.min(axis=0) <= limit_km)
        found += [_in_order(serving, row, spread) for row, spread in zip(km, sites.spread_km[members], strict=True)]
    return found


def station_neighbours(stations: Floats, limit_km: float) -> list[Neighbours]:
    """For each station, the nearest others within the limit."""
    found = []
    for own in range(len(stations)):
        km = distances_km(stations[own : own + 1], stations)[0]
        within = np.flatnonzero(km <= limit_km)
        nearest = within[np.argsort(km[within], kind="stable")][: MOST_NEIGHBOURS + 1]
        found.append(_in_order(nearest[nearest != own], km))
    return found


def _in_order(stations: NDArray[np.intp], km: Floats, spread_km: float = 0.0) -> Neighbours:
    ordered = stations[np.argsort(km[stations], kind="stable")]
    return Neighbours(ordered, km[ordered], spread_km)


@dataclass(frozen=True)
class StationNetwork:
    """The stations that report one variable."""

    variable: str
    values: NDArray[np.float32]
    """(station, day)"""
    month: NDArray[np.intp]
    """(day,), 0 to 11."""
    positions: Floats
    neighbours: list[Neighbours]
    """Of each station, among the others."""
    levels: Floats
    """(station, month)"""
    reported: NDArray[np.intp]
    """(station,) the number of days with a reading."""


def link_stations(
    variable: str, values: NDArray[np.float32], month: NDArray[np.intp], places: Floats, limit_km: float
) -> StationNetwork:
    """From (station, day) values and (station, 2) longitudes and latitudes. Stations that never report are dropped."""
    reported = np.isfinite(values).sum(axis=1)
    values, positions = values[reported > 0], positions_km(*places[reported > 0].T)
    neighbours = station_neighbours(positions, LINKED_LIMITS * limit_km)
    levels = station_levels(values, month, neighbours, as_ratio=variable in AS_RATIOS)
    return StationNetwork(variable, values, month, positions, neighbours, levels, reported[reported > 0])


def estimate(network: StationNetwork, near: Neighbours) -> NDArray[np.float32]:
    """(day,) values at a site; NaN on the days when none of its neighbours reports."""
    blended = np.full(len(network.month), np.nan, np.float32)
    if not len(near.station):
        return blended
    weights = 1 / (near.km**2 + near.spread_km**2 + LEAST_KM**2)
    levels = network.levels[near.station]
    # A station with a few months of record says little about the level of the land around it.
    trust = (weights * network.reported[near.station])[:NEAREST]
    to_site = (trust / trust.sum()) @ levels[:NEAREST] - levels
    as_ratio = network.variable in AS_RATIOS
    scale, shift = (np.exp(to_site), np.zeros_like(to_site)) if as_ratio else (np.ones_like(to_site), to_site)
    blend(network.values, network.month, near.station, weights, scale, shift, NEAREST, blended)
    return np.clip(blended, *VARIABLES[network.variable].limits, out=blended)


@kernel(allocates=False)
def blend(
    values: NDArray[np.float32],
    month: NDArray[np.intp],
    stations: NDArray[np.intp],
    weights: Floats,
    scale: Floats,
    shift: Floats,
    count: int,
    blended: NDArray[np.float32],
) -> None:
    """Each day, the weighted mean of `value * scale + shift` over the first `count` of `stations` that report."""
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


def station_levels(
    values: NDArray[np.float32], month: NDArray[np.intp], neighbours: list[Neighbours], *, as_ratio: bool
) -> Floats:
    """(station, month) from (station, day) values and each day's month, 0 to 11. With `as_ratio`, logarithms."""
    if len(values) == 1:
        return np.zeros((1, 12))
    own = np.array([_shared_sums(row, row, month) for row in values])
    typical = own[:, 1].sum() / own[:, 0].sum() if as_ratio else None
    anchors = np.array([_anchor(own[at], own[[at, *near.station]], typical) for at, near in enumerate(neighbours)])
    pairs, weights, differences = [], [], []
    for first, near in enumerate(neighbours):
        for second, km, (days, *sums) in _partners(values, month, first, near):
            pairs.append((first, second))
            weights.append(days.sum() / (1 + (km / 50) ** 2))
            differences.append(_monthly_level(sums[0], days, typical) - _monthly_level(sums[1], days, typical))
    return _best_fit(np.array(pairs), np.array(weights), np.array(differences), anchors) if pairs else anchors


def _shared_sums(first: NDArray[np.float32], second: NDArray[np.float32], month: NDArray[np.intp]) -> Floats:
    """(3, month): the number of days on which both report, and the sum of each over those days."""
    sums = np.zeros((3, 12))
    _add_shared_days(first, second, month, sums)
    return sums


@kernel(allocates=False)
def _add_shared_days(
    first: NDArray[np.float32], second: NDArray[np.float32], month: NDArray[np.intp], sums: Floats
) -> None:
    for day in range(len(month)):
        if not np.isnan(first[day] + second[day]):
            sums[0, month[day]] += 1
            sums[1, month[day]] += first[day]
            sums[2, month[day]] += second[day]


def _partners(
    values: NDArray[np.float32], month: NDArray[np.intp], station: int, near: Neighbours
) -> list[tuple[int, float, Floats]]:
    """The nearest stations that share enough days with this one."""
    found = []
    for other, km in zip(near.station, near.km, strict=True):
        sums = _shared_sums(values[station], values[other], month)
        if sums[0].sum() >= LEAST_SHARED_DAYS:
            found.append((other, km, sums))
        if len(found) == PARTNERS:
            break
    return found


def _steadied(total: float, days: float, typical: float | None) -> float:
    """The mean. For a ratio it is drawn towards the typical amount, since one storm can dominate a short record."""
    return total / days if typical is None else (total + BORROWED_DAYS * typical) / (days + BORROWED_DAYS)


def _on_scale(mean: Floats | float, typical: float | None) -> Floats:
    return np.asarray(mean if typical is None else np.log(mean + 1e-9))


def _monthly_level(sums: Floats, days: Floats, typical: float | None) -> Floats:
    all_year = _steadied(sums.sum(), days.sum(), typical)
    return _on_scale((sums + BORROWED_DAYS * all_year) / (days + BORROWED_DAYS), typical)


def _anchor(own: Floats, around: Floats, typical: float | None) -> Floats:
    """The neighbourhood's mean, moved by the station's departure from it in the months that the station has."""
    days, sums = around[:, 0].sum(axis=0), around[:, 1].sum(axis=0)

    def level(total: float, count: float) -> Floats:
        return _on_scale(_steadied(total, count, typical), typical)

    expected = own[0] @ (sums / np.maximum(days, 1))
    departure = level(own[1].sum(), own[0].sum()) - level(expected, own[0].sum())
    return np.full(12, level(sums.sum(), days.sum()) + departure)


def _best_fit(pairs: NDArray[np.intp], weights: Floats, differences: Floats, anchors: Floats) -> Floats:
    """Weighted least squares for the levels, given (pair, month) differences between them."""
    first, second = pairs.T
    every = np.arange(len(anchors))
    places = np.r_[first, second, first, second, every], np.r_[first, second, second, first, every]
    entries = np.r_[weights, weights, -weights, -weights, np.full(len(every), ANCHOR_WEIGHT)]
    pulls = ANCHOR_WEIGHT * anchors
    np.add.at(pulls, first, weights[:, None] * differences)
    np.add.at(pulls, second, -weights[:, None] * differences)
    if len(every) > MOST_SOLVED_DENSELY:
        from scipy.sparse import csc_array, linalg

        return linalg.splu(csc_array((entries, places))).solve(pulls)
    normal = np.zeros((len(every), len(every)))
    np.add.at(normal, places, entries)
    return np.asarray(np.linalg.solve(normal, pulls), float)
