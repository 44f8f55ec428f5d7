"""Summaries of draws."""

import numpy as np

from cropyield_cli.models.panel import Floats

TAILS = (0.025, 0.975)


def interval(draws: Floats) -> tuple[Floats, Floats]:
    """The central 95% along the first axis."""
    lower, upper = np.quantile(draws, TAILS, axis=0)
    return lower, upper


def weighted_interval(draws: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The same for (draw, ...) draws with (draw,) weights."""
    if np.ptp(weights) == 0:
        return interval(draws)
    lower, upper = np.quantile(draws, TAILS, axis=0, weights=weights, method="inverted_cdf")
    return lower, upper


def crps(draws: Floats, observed: Floats) -> Floats:
    """(row,) the continuous ranked probability score of (draw, row) draws: E|X − y| − E|X − X'| / 2."""
    count = len(draws)
    ranks = (2 * np.arange(count) - count + 1) / count**2
    return np.abs(draws - observed).mean(axis=0) - np.sort(np.ascontiguousarray(draws.T)) @ ranks
