"""Monthly change factors from a climate model's series. Arrays are (year, ...), and NaN is missing."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
HALF_WINDOW = 10
LARGEST_RATIO = 5.0
"""A model's nearly dry month can grow a hundredfold, which must not multiply an observed month that is not dry."""


def mean_of(series: Array) -> tuple[Array, NDArray[np.intp]]:
    """The mean over the years that have a value, and their number."""
    count = np.count_nonzero(~np.isnan(series), axis=0)
    return np.nansum(series, axis=0) / np.where(count, count, np.nan), count


def running_mean(series: Array, rows: range) -> tuple[Array, NDArray[np.intp]]:
    """The 21-year mean centred on each of the rows, over those of its years that exist, and their number."""
    means, counts = zip(
        *(mean_of(series[max(row - HALF_WINDOW, 0) : row + HALF_WINDOW + 1]) for row in rows), strict=True
    )
    return np.stack(means), np.stack(counts)


def rain_ratio(future: Array, baseline: Array) -> Array:
    """1 where the model's baseline has no rain to scale."""
    return np.minimum(np.divide(future, baseline, out=np.ones_like(future), where=baseline > 0), LARGEST_RATIO)
