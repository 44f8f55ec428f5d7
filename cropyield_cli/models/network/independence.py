"""The exact test of a partial correlation."""

import math

import numpy as np

from cropyield_cli.models.network.moments import Workspace, eliminate
from cropyield_cli.models.network.sets import inner_kernel


@inner_kernel
def partial_correlation(scatter: np.ndarray, x: int, y: int, given: int, room: Workspace) -> tuple[float, int]:
    """The correlation, and the number of nodes involved. Among nodes that determine one another it counts as 0."""
    size = eliminate(scatter, given, 1 << x | 1 << y, room)
    if size == 0:
        return 0.0, 0
    factor, first, second = room[0], size - 2, size - 1
    product = factor[first, second]
    return product / math.sqrt(factor[first, first] * factor[second, second] + product * product), size


@inner_kernel
def p_value(correlation: float, freedom: float) -> float:
    """Two-sided, from Student's t: the incomplete beta function I(1 - r², freedom / 2, 1 / 2)."""
    explained, half = correlation * correlation, freedom / 2
    if explained == 0 or freedom <= 0:
        return 1.0
    log_beta = math.lgamma(half) + math.lgamma(0.5) - math.lgamma(half + 0.5)
    front = math.exp(half * math.log1p(-explained) + 0.5 * math.log(explained) - log_beta)
    if explained > 1.5 / (half + 2.5):
        return front * _beta_fraction(half, 0.5, 1 - explained) / half
    return 1 - front * _beta_fraction(0.5, half, explained) / 0.5


@inner_kernel
def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of DLMF 8.17.22, summed forwards. Compiled code cannot call scipy's."""
    numerator, denominator, value = 0.0, 1.0, 1.0
    for m in range(10_000):
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        numerator, denominator = value + odd * numerator, 1 + odd * denominator
        scale, before = 1 / (denominator + even), value
        value = (numerator + even * value) * scale
        numerator, denominator = numerator * scale, denominator * scale
        if abs(value - before) <= 1e-15 * value:
            break
    return value
