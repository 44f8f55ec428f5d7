"""Each station's usual level in each calendar month, relative to the others.

Means over each station's own years would mistake a warm decade for a warm place. So neighbours are compared on the
days that both report, and the levels are those that fit all the comparisons best.
"""

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.compiled import kernel
from cropyield_cli.datasets.stations.sites import Neighbours

PARTNERS = 6
"""How many neighbours a station is compared with."""
LEAST_SHARED_DAYS = 20
BORROWED_DAYS = 60
"""A month's comparison is steadied by this many days of the whole year's."""
ANCHOR_WEIGHT = 1e-4
"""Against about one for each shared day, so that a station's own mean counts only where no comparison does."""

Floats = NDArray[np.float64]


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


@kernel()
def _shared_sums(first: NDArray[np.float32], second: NDArray[np.float32], month: NDArray[np.intp]) -> Floats:
    """(3, month): the number of days on which both report, and the sum of each over those days."""
    sums = np.zeros((3, 12))
    for day in range(len(month)):
        if not np.isnan(first[day] + second[day]):
            sums[0, month[day]] += 1
            sums[1, month[day]] += first[day]
            sums[2, month[day]] += second[day]
    return sums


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
    from scipy import sparse
    from scipy.sparse.linalg import splu

    signs = np.tile([1.0, -1.0], len(pairs))
    contrasts = sparse.csr_array((signs, (np.arange(pairs.size) // 2, pairs.ravel())), (len(pairs), len(anchors)))
    weighted = contrasts.T * weights
    normal = weighted @ contrasts + ANCHOR_WEIGHT * sparse.eye_array(len(anchors))
    return splu(normal.tocsc()).solve(weighted @ differences + ANCHOR_WEIGHT * anchors)
