"""The measures of one link, given the target's other parents: the paper's Table 1."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri, stdtrit

from cropyield_cli.models.network.independence import p_value, partial_correlation
from cropyield_cli.models.network.moments import Moments, workspace

POOR_SHARE = 0.25
"""The odds ratio is that of a value among the lowest quarter."""


@dataclass(frozen=True)
class Link:
    coefficient: float
    sd: float
    lower: float
    upper: float
    partial_correlation: float
    p_value: float
    link_strength: float
    link_share: float
    odds_ratio: float
    probability_at_mean: float
    probability_at_plus_sd: float


def link(moments: Moments, graph: np.ndarray, source: int, target: int, units: float) -> Link:
    """For a node that is no parent, what adding it would give. `units` scales the coefficient and its interval."""
    scatter, count = moments.scatter[0], moments.count[0]
    room = workspace(len(graph))
    correlation, size = partial_correlation(scatter, source, target, graph[target] & ~(1 << source), room)
    # The factor ends with the two nodes' cross-products given the other parents, the lower-numbered first.
    first = room[0][size - 2, size - 2]
    second = room[0][size - 1, size - 1] / (1 - correlation**2)
    of_source, of_target = (first, second) if source < target else (second, first)
    freedom, unexplained = max(count - size, 1.0), 1 - correlation**2
    slope = correlation * math.sqrt(of_target / of_source)
    noise = math.sqrt(of_target * unexplained / freedom)
    error = noise / math.sqrt(of_source)
    reach = stdtrit(freedom, 0.975) * error
    spread = np.sqrt(np.diag(scatter) / (count - 1))
    poor = (ndtri(POOR_SHARE) * spread[target] - slope * spread[source] * np.arange(2)) / noise
    log_odds = log_ndtr(poor) - log_ndtr(-poor)
    return Link(
        coefficient=slope * units,
        sd=error * units,
        lower=(slope - reach) * units,
        upper=(slope + reach) * units,
        partial_correlation=correlation,
        p_value=p_value(correlation, freedom),
        link_strength=-math.log(unexplained) / 2,
        link_share=correlation**2,
        odds_ratio=math.exp(min(log_odds[1] - log_odds[0], 700)),
        probability_at_mean=ndtr(poor[0]),
        probability_at_plus_sd=ndtr(poor[1]),
    )
