"""How well the method does, measured by estimating each station's record from the other stations alone."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.ingest.stations.interpolate import Neighbours, StationNetwork, blend, estimate

MOST_TESTED = 200
COLUMNS = ["stations", "days", "rmse", "bias", "mae", "monthly_rmse", "nearest_station_rmse", "median_km"]


def leave_out(network: StationNetwork, limit_km: float) -> dict[str, float] | None:
    """Errors are estimates less readings, pooled over stations. None if no two stations can test each other."""
    tested = np.unique(np.linspace(0, len(network.values) - 1, MOST_TESTED).round().astype(int))
    within = {it: _within(network.neighbours[it], limit_km) for it in tested}
    sums = {it: _error_sums(network, network.values[it], near) for it, near in within.items() if len(near.km)}
    sums = {it: own for it, own in sums.items() if own[0]}
    if not sums:
        return None
    days, total, absolute, squares, monthly_squares, nearest_squares = np.sum(list(sums.values()), axis=0)
    scores = [
        len(sums),
        int(days),
        np.sqrt(squares / days),
        total / days,
        absolute / days,
        np.sqrt(monthly_squares / days),
        np.sqrt(nearest_squares / days),
        np.median([within[it].km[0] for it in sums]),
    ]
    return dict(zip(COLUMNS, scores, strict=True))


def _within(near: Neighbours, limit_km: float) -> Neighbours:
    return replace(near, station=near.station[near.km <= limit_km], km=near.km[near.km <= limit_km])


def _error_sums(network: StationNetwork, readings: NDArray[np.float32], near: Neighbours) -> list[float]:
    errors = (estimate(network, near) - readings).astype(float)
    days = ~np.isnan(errors)
    errors, ones = errors[days], np.ones((len(near.km), 12))
    nearest = np.empty_like(readings)
    blend(network.values, network.month, near.station, np.ones(len(ones)), ones, 0 * ones, 1, nearest)
    month_number = np.cumsum(np.diff(network.month, prepend=0) != 0)[days]
    monthly = np.bincount(month_number, errors) ** 2 / np.maximum(np.bincount(month_number), 1)
    nearest_squares = np.square((nearest - readings)[days], dtype=float).sum()
    return [len(errors), errors.sum(), np.abs(errors).sum(), errors @ errors, monthly.sum(), nearest_squares]
