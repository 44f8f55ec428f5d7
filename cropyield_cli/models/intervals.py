"""Summaries of draws."""

import numpy as np

from cropyield_cli.models.panel import Floats

TAILS = (0.025, 0.975)


def interval(draws: Floats) -> tuple[Floats, Floats]:
    """The central 95% along the first axis."""
    return _tails(_in_order(draws))


def interval_and_crps(draws: Floats, observed: Floats) -> tuple[Floats, Floats, Floats]:
    """The interval of (draw, row) draws, and their continuous ranked probability score: E|X − y| − E|X − X'| / 2."""
    ordered, count = _in_order(draws), len(draws)
    ranks = (2 * np.arange(count) - count + 1) / count**2  # they add up to zero, so errors serve as well as draws
    errors = ordered - observed[:, None].astype(ordered.dtype)
    return *_tails(ordered), np.abs(errors).mean(axis=1) - errors @ ranks.astype(errors.dtype)


def weighted_interval(draws: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The same for (draw, ...) draws with (draw,) weights."""
    if np.ptp(weights) == 0:
        return interval(draws)
    lower, upper = np.quantile(draws, TAILS, axis=0, weights=weights, method="inverted_cdf")
    return lower, upper


def _in_order(draws: Floats) -> Floats:
    """Sorted, with the draw last. A vectorised sort is several times quicker than the partition in `np.quantile`."""
    ordered = np.moveaxis(draws, 0, -1).copy()
    ordered.sort()
    return ordered


def _tails(ordered: Floats) -> tuple[Floats, Floats]:
    """Interpolated between neighbours; NaN where any draw is."""
    positions = np.array(TAILS) * (ordered.shape[-1] - 1)
    below, above = ordered[..., np.floor(positions).astype(int)], ordered[..., np.ceil(positions).astype(int)]
    tails = np.where(np.isnan(ordered[..., -1:]), np.nan, below + (above - below) * (positions % 1))
    return tails[..., 0], tails[..., 1]
