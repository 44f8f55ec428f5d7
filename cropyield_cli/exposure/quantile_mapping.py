"""Quantile delta mapping (Cannon, Sobie and Murdock 2015, J. Climate 28, 6938), for each region and calendar month.

A model's value x at the quantile τ of its own period becomes x + Qo(τ) - Qh(τ), or for rain x · Qo(τ) / Qh(τ), where
Qo and Qh are the quantiles of the observations and of the model's history. So the model keeps its change at every
quantile, and its history takes the observed distribution.

Distributions are histograms of all of a region's cells, weighted by area, so that no series is held or sorted.
A histogram is (bin, 2): the weight, and the weighted sum of the values. A mapping is a row of corrections at evenly
spaced values, so that applying it takes no search.
"""

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.compiled import kernel
from cropyield_cli.exposure.kernels import Indices, Reals

Floats = NDArray[np.float64]

BINS = 192
RAIN_STEP = 0.1
"""Rain is binned by its square root, in mm^½. The first bin, under 0.01 mm, is a dry day."""
NODES = 32
_EVEN = np.linspace(0, 1, NODES + 1)
EDGES = 0.2 * _EVEN + 0.4 * (1 - np.cos(np.pi * _EVEN))
"""The probabilities that bound the slices of a distribution; narrower in the tails, where the damage is."""
RAIN_FLOOR = 0.1
"""mm. Added before a ratio is taken, so that it stays finite where the model's history is dry."""
LARGEST_RATIO = 5.0
"""Allowed where the history has 1 mm or more. From less, a change is added rather than multiplied."""
# A mapping's row: where its nodes start, their number per unit, the corrections, and for rain what dry days are given.
START, DENSITY, FIRST_NODE, FIRST_DRY = 0, 1, 2, 2 + NODES


@kernel(allocates=False)
def count(
    values: Reals, month: Indices, region: Indices, weight: Reals, low: float, width: float, histograms: Reals
) -> None:
    """Adds (day, entry) values to (month, region) histograms whose bins start at `low`. A `width` of 0 is rain's."""
    per_unit = 1 / (width or RAIN_STEP)
    for day in range(len(values)):
        own = histograms[month[day]]
        for entry in range(len(region)):
            value = values[day, entry]
            if value == value:
                place = value - low if width else np.sqrt(max(value, np.float32(0)))
                at = min(max(int(place * per_unit), 0), BINS - 1)
                own[region[entry], at, 0] += weight[entry]
                own[region[entry], at, 1] += weight[entry] * value


@kernel()
def _slice_means(histogram: Reals, edges: Floats, width: float) -> Floats:
    """The mean value between each two probabilities. A bin's values lie evenly within `width` about their own mean."""
    total, integrals = histogram[:, 0].astype(np.float64).sum(), np.empty(len(edges))
    at, below, sum_below = 0, 0.0, 0.0
    for edge in range(len(edges)):
        wanted = edges[edge] * total
        while at < BINS - 1 and below + histogram[at, 0] <= wanted:
            below, sum_below, at = below + histogram[at, 0], sum_below + histogram[at, 1], at + 1
        share = min((wanted - below) / histogram[at, 0], 1.0) if histogram[at, 0] else 0.0
        integrals[edge] = sum_below + share * histogram[at, 1] - histogram[at, 0] * width * share * (1 - share) / 2
    means = np.empty(len(edges) - 1)
    for part in range(len(means)):
        means[part] = (integrals[part + 1] - integrals[part]) / (max(edges[part + 1] - edges[part], 1e-12) * total)
    return means


@kernel(allocates=False)
def _set_nodes(row: Reals, start: float, places: Floats, corrections: Floats) -> None:
    """Interpolates corrections, known at ascending places, to evenly spaced nodes from `start` to the last place."""
    step, right = max(places[-1] - start, 1e-3) / (NODES - 1), 0
    row[START], row[DENSITY] = start, 1 / step
    for node in range(NODES):
        place = start + node * step
        while right < len(places) - 1 and places[right] < place:
            right += 1
        left = max(right - 1, 0)
        share = min(max((place - places[left]) / max(places[right] - places[left], 1e-9), 0.0), 1.0)
        row[FIRST_NODE + node] = corrections[left] + share * (corrections[right] - corrections[left])


@kernel()
def _scaled_rain(observed: Reals, history: Reals, own: Floats, edges: Floats) -> Floats:
    """Each slice's observed rain times the model's change: `own` without a bias, the observed without a change."""
    seen, past = _slice_means(observed, edges, 0.0), _slice_means(history, edges, 0.0)
    scaled = np.empty(len(own))
    for part in range(len(own)):
        by_ratio = (seen[part] + RAIN_FLOOR) * (own[part] + RAIN_FLOOR) / (past[part] + RAIN_FLOOR) - RAIN_FLOOR
        most = max(seen[part], own[part]) * (1 + (LARGEST_RATIO - 1) * min(past[part], 1.0))
        scaled[part] = max(min(by_ratio, max(most, seen[part] + own[part] - past[part])), 0.0)
    return scaled


@kernel()
def _spread_to_nodes(row: Reals, start: float, places: Floats, corrections: Floats, weights: Floats) -> None:
    """Gives each node the weighted mean of the corrections near it, which keeps their sum even if places tie."""
    _set_nodes(row, start, places, corrections)  # for the nodes that have none near
    sums = np.zeros((2, NODES))
    for part in range(len(places)):
        position = min(max((places[part] - start) * row[DENSITY], 0.0), NODES - 1.0)
        left = min(int(position), NODES - 2)
        for node, share in ((left, left + 1 - position), (left + 1, position - left)):
            sums[0, node] += share * weights[part]
            sums[1, node] += share * weights[part] * corrections[part]
    for node in range(NODES):
        if sums[0, node] > 0:
            row[FIRST_NODE + node] = sums[1, node] / sums[0, node]


@kernel()
def _train_rain(observed: Reals, history: Reals, own: Reals, row: Reals) -> None:
    """A model with too many wet days loses its lightest; one with too few gets rain on some of its dry days."""
    below = np.cumsum(own[:, 0].astype(np.float64))
    below /= below[-1]
    dry, dry_seen, dry_past = below[0], observed[0, 0] / observed[:, 0].sum(), history[0, 0] / history[:, 0].sum()
    cut = max(dry, dry_seen + min(dry - dry_past, 0.0))
    row[:], row[START], row[DENSITY] = 0, BINS * RAIN_STEP, 1
    wet = np.flatnonzero((below > cut) & (own[:, 0] > 0))
    if len(wet):
        edges, amounts = np.append(cut, below[wet]), (own[wet, 1] / own[wet, 0]).astype(np.float64)
        dropped = (cut - below[wet[0] - 1]) / (below[wet[0]] - below[wet[0] - 1])
        start = RAIN_STEP * (wet[0] + dropped if cut > dry else 1)
        corrections = _scaled_rain(observed, history, amounts, edges) - amounts
        _spread_to_nodes(row, start, np.sqrt(amounts), corrections, np.diff(edges))
    if dry_seen < min(dry, dry_past):
        row[FIRST_DRY:] = _scaled_rain(observed, history, np.zeros(NODES), dry * _EVEN)


@kernel()
def train(observed: Reals, history: Reals, own: Reals, width: float) -> Reals:
    """(month, region) mappings for the period whose histograms are `own`. NaN where any of the three is empty."""
    mappings = np.full((own.shape[0], own.shape[1], FIRST_DRY if width else FIRST_DRY + NODES), np.nan, np.float32)
    for month in range(own.shape[0]):
        for region in range(own.shape[1]):
            seen, past, now = observed[month, region], history[month, region], own[month, region]
            if not (seen[:, 0].any() and past[:, 0].any() and now[:, 0].any()):
                continue
            if width:
                places = _slice_means(now, EDGES, width)
                corrections = _slice_means(seen, EDGES, width) - _slice_means(past, EDGES, width)
                _set_nodes(mappings[month, region], places[0], places, corrections)
            else:
                _train_rain(seen, past, now, mappings[month, region])
    return mappings


@kernel(allocates=False)
def _correction(mappings: Reals, region: int, place: np.float32) -> np.float32:
    """Beyond the first and last nodes it is theirs."""
    position = (place - mappings[region, START]) * mappings[region, DENSITY]
    position = min(position, np.float32(NODES - 1)) if position > 0 else np.float32(0)
    node = min(int(position), NODES - 2)
    left, right = mappings[region, FIRST_NODE + node], mappings[region, FIRST_NODE + node + 1]
    return left + (position - np.float32(node)) * (right - left)


@kernel(allocates=False)
def shift(values: Reals, month: Indices, region: Indices, mappings: Reals, adjusted: Reals) -> None:
    """Applies additive mappings to (day, entry) values."""
    for day in range(len(values)):
        own = mappings[month[day]]
        for entry in range(len(region)):
            adjusted[day, entry] = values[day, entry] + _correction(own, region[entry], values[day, entry])


@kernel(allocates=False)
def _wet_day(mappings: Reals, region: int, rain: np.float32) -> float:
    """Above the last node the ratio holds, not the difference."""
    top = mappings[region, START] + (NODES - 1) / mappings[region, DENSITY]
    return max(float(rain + _correction(mappings, region, np.sqrt(rain)) * max(rain / (top * top), 1)), 0.0)


@kernel(allocates=False)
def _chance(date: int, region: int) -> float:
    """Uniform on [0, 1), and always the same for a region's day (the mixing step of SplitMix64)."""
    bits = np.uint64(date) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(region)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64(bits >> np.uint64(40))) / 2**24


@kernel(allocates=False)
def scale_rain(
    values: Reals, month: Indices, dates: Indices, region: Indices, mappings: Reals, adjusted: Reals
) -> None:
    """Applies rain's mappings. Days that tie, as dry days or a constant drizzle do, are ranked by chance."""
    for day in range(len(values)):
        own = mappings[month[day]]
        for entry in range(len(region)):
            value, at = values[day, entry], region[entry]
            root, chance = np.sqrt(max(value, np.float32(0))), _chance(dates[day], at)
            if np.isnan(value + own[at, START]):
                adjusted[day, entry] = np.nan
            elif root < RAIN_STEP:
                adjusted[day, entry] = own[at, FIRST_DRY + int(chance * NODES)]
            elif (int(root / RAIN_STEP) + chance) * RAIN_STEP < own[at, START]:
                adjusted[day, entry] = 0
            else:
                adjusted[day, entry] = _wet_day(own, at, value)


@kernel()
def adjusted_sums(histograms: Reals, mappings: Reals, width: float) -> Floats:
    """(month, region) weighted sums of what the mappings make of the values, each taken at the mean of its bin."""
    sums = np.zeros((len(histograms), histograms.shape[1]))
    for cell in range(sums.size):
        month, region = cell // sums.shape[1], cell % sums.shape[1]
        own = mappings[month]
        for at in range(BINS if own[region, START] == own[region, START] else 0):
            weight = histograms[month, region, at, 0]
            if weight == 0:
                continue
            value = histograms[month, region, at, 1] / weight
            if width:
                sums[month, region] += weight * (value + _correction(own, region, value))
            elif at == 0:
                sums[month, region] += weight * own[region, FIRST_DRY:].mean()
            else:
                kept = min(max(at + 1 - own[region, START] / RAIN_STEP, 0), 1)
                sums[month, region] += weight * kept * _wet_day(own, region, value)
    return sums


def put_in_order(tmin: Reals, tmax: Reals) -> None:
    """Exchanges, in place, the pairs that their separate corrections have crossed."""
    if (crossed := tmin > tmax).any():
        tmin[crossed], tmax[crossed] = tmax[crossed], tmin[crossed]
