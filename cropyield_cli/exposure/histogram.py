"""The season's time in each temperature bin, from a sample of cells: for studies that ask for no bins."""

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.exposure import kernels
from cropyield_cli.exposure.engine import Probes
from cropyield_cli.exposure.measures import Measures
from cropyield_cli.exposure.months import Months
from cropyield_cli.study.exposure import DEFAULT_BINS

SAMPLED = Measures((), range(DEFAULT_BINS[0], DEFAULT_BINS[1] + 1))


def sampled_histogram(probes: Probes, months: Months) -> NDArray[np.float64]:
    """Days in each bin, summed over the probes whose season is all there; then the number of those."""
    seasons = [days[:, months.first[region] : months.stop[region]] for region, days in sorted(probes.items())]
    length = (months.stop - months.first).max()
    whole = [days for days in seasons if days.shape[1] == length > 0 and not np.isnan(days).any()]
    sums = np.zeros((SAMPLED.bins.stop, 1, 1), np.float32)
    if whole:
        # All their days pass as the entries of one region on one day.
        tmin, tmax = np.ascontiguousarray(np.concatenate(whole, axis=1)[:, None])
        slot = np.zeros(tmin.size, np.int64)
        entries = (np.ones(len(slot), np.float32), slot, np.array([0, len(slot)]))
        unchanged, measured = np.zeros((3, 12, 1), np.float32), (np.empty(0, np.float32), SAMPLED.edges.start)
        kernels.add_heat(tmin, tmax, slot[:1], unchanged, *entries, *measured, sums, 0, kernels.new_scratch())
    return np.append(sums[SAMPLED.bins].astype(np.float64), len(whole))
