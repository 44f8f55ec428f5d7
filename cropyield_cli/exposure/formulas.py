"""One cell's day, in float32 and without branches, so that loops over cells compile to vector instructions.

Temperature follows one sine wave between tmin and tmax. With s = 1 - |threshold - mean| / amplitude, the cap of the
wave beyond a threshold lasts arccos(1 - s) / π of the day. That and the cap's area are √s times smooth functions,
for which minimax polynomials stand.
"""

import numpy as np

from cropyield_cli.compiled import kernel

Real = np.float32
ZERO, HALF, ONE, TINY = Real(0), Real(0.5), Real(1), Real(1e-12)
CAP_AREA = tuple(map(Real, (0.300054727, 0.0153848547, 0.0015012433, 0.00136835658)))  # error 7e-7 amplitudes
CAP_LENGTH = tuple(map(Real, (0.450174229, 0.0372189134, 0.00992535566, -0.000418104261, 0.00309808088)))  # 2e-6 days
CAPACITY = Real(250)
"""Of the soil, in mm."""

vectorised = kernel(allocates=False, fastmath={"reassoc", "contract", "nsz"})  # NaN keeps its meaning


@vectorised
def larger(first: Real, second: Real) -> Real:
    """One instruction, where `max` would take several. The second if either is NaN."""
    return first if first > second else second


@vectorised
def smaller(first: Real, second: Real) -> Real:
    return first if first < second else second


@vectorised
def per_amplitude(low: Real, high: Real) -> Real:
    return ONE / larger(HALF * (high - low), TINY)


@vectorised
def degree_days(low: Real, high: Real, inverse: Real, threshold: Real) -> Real:
    """The day's mean excess over the threshold; `inverse` is `per_amplitude(low, high)`."""
    depth = larger(smaller(high - threshold, threshold - low), ZERO)
    s = depth * inverse
    a, b, c, d = CAP_AREA
    return larger(HALF * (low + high) - threshold, ZERO) + depth * np.sqrt(s) * (a + s * (b + s * (c + s * d)))


@vectorised
def share_above(low: Real, high: Real, inverse: Real, edge: Real) -> Real:
    """The share of the day spent at or above the edge."""
    above, below = high - edge, edge - low
    s = larger(smaller(above, below), ZERO) * inverse
    a, b, c, d, e = CAP_LENGTH
    cap = np.sqrt(s) * (a + s * (b + s * (c + s * (d + s * e))))
    return cap if above < below else ONE - cap


@vectorised
def demand(low: Real, high: Real, level: Real, swing: Real) -> Real:
    """Hargreaves' evaporation in mm. Sunlight at the top of the air is a sine wave too, cut off at the horizon."""
    midnight, noon = level - swing, level + swing
    radiation = degree_days(midnight, noon, per_amplitude(midnight, noon), ZERO)
    return Real(0.0023) * radiation * larger(HALF * (low + high) + Real(17.8), ZERO) * np.sqrt(high - low)
