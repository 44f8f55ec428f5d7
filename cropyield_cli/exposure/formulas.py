"""A day's heat and water at one place, in float32 and without branches. Each formula takes numbers or `Lanes`.

Temperature follows one sine wave between tmin and tmax. With s = 1 - |threshold - mean| / amplitude, the cap of the
wave beyond a threshold lasts arccos(1 - s) / π of the day. That and the cap's area are √s times smooth functions,
for which minimax polynomials stand.
"""

import numpy as np

from cropyield_cli.exposure.lanes import Lanes, formula, sqrt, where

Real = np.float32
ZERO, HALF, ONE, TINY = Real(0), Real(0.5), Real(1), Real(1e-12)
CAP_AREA = tuple(map(Real, (0.300054727, 0.0153848547, 0.0015012433, 0.00136835658)))  # error 7e-7 amplitudes
CAP_LENGTH = tuple(map(Real, (0.450174229, 0.0372189134, 0.00992535566, -0.000418104261, 0.00309808088)))  # 2e-6 days
CAPACITY = Real(250)
"""Of the soil, in mm."""


@formula
def larger(first: Lanes, second: Lanes) -> Lanes:
    """One instruction, where `max` would take several. The second if either is NaN."""
    return where(first > second, first, second)


@formula
def smaller(first: Lanes, second: Lanes) -> Lanes:
    return where(first < second, first, second)


@formula
def ordered(tmin: Lanes, tmax: Lanes, weight: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The lower and the higher temperature, and the weight. All are 0 where a temperature is missing."""
    present = (tmin == tmin) & (tmax == tmax)
    low, high = where(present, smaller(tmin, tmax), ZERO), where(present, larger(tmin, tmax), ZERO)
    return low, high, where(present, weight, ZERO)


@formula
def per_amplitude(low: Lanes, high: Lanes) -> Lanes:
    return ONE / larger(HALF * (high - low), TINY)


@formula
def cap_area(depth: Lanes, inverse: Lanes) -> Lanes:
    """The day's mean excess over a level that lies `depth` within one extreme. `inverse` is `per_amplitude`."""
    depth = larger(depth, ZERO)
    s = depth * inverse
    a, b, c, d = CAP_AREA
    return depth * sqrt(s) * (a + s * (b + s * (c + s * d)))


@formula
def cap_length(depth: Lanes, inverse: Lanes) -> Lanes:
    """The share of the day spent beyond that level. In both, the depth is at most the amplitude."""
    s = larger(depth, ZERO) * inverse
    a, b, c, d, e = CAP_LENGTH
    return sqrt(s) * (a + s * (b + s * (c + s * (d + s * e))))


@formula
def degree_days(low: Lanes, high: Lanes, inverse: Lanes, threshold: Lanes, side: Lanes) -> Lanes:
    """The day's mean distance above the threshold, or with a `side` of -1 below it."""
    cap = cap_area(smaller(high - threshold, threshold - low), inverse)
    return larger(side * (HALF * (low + high) - threshold), ZERO) + cap


@formula
def share_above(low: Lanes, high: Lanes, inverse: Lanes, edge: Lanes) -> Lanes:
    """The share of the day spent at or above the edge."""
    above, below = high - edge, edge - low
    cap = cap_length(smaller(above, below), inverse)
    return where(above < below, cap, ONE - cap)


@formula
def evaporation(low: Lanes, high: Lanes, level: Lanes, swing: Lanes) -> Lanes:
    """Hargreaves' evaporation in mm (FAO paper 56, equation 52). Sunlight is a sine wave too, cut off at night."""
    radiation = larger(level, ZERO) + cap_area(smaller(swing + level, swing - level), ONE / larger(swing, TINY))
    return Real(0.0023) * radiation * larger(HALF * (low + high) + Real(17.8), ZERO) * sqrt(high - low)


@formula
def bucket(soil: Lanes, rain: Lanes, demand: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The water in the soil after a day, the demand that went unmet, and the rain that ran off; all in mm."""
    wetted = soil + larger(rain, ZERO)
    held = smaller(wetted, CAPACITY)
    used = demand * held * (ONE / CAPACITY)
    return held - used, larger(demand - used, ZERO), wetted - held
