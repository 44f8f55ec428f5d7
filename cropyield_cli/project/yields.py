"""Expected yields of one member's seasons under every draw, summed up as they are made."""

from dataclasses import dataclass

import numpy as np

from cropyield_cli.models.panel import Floats, Integers, Mask, Response, Weather, as_yield

BLOCK_VALUES = 131_072
"""Draws times rows held at once: few enough to stay in the processor's cache."""
MOST_LOG_YIELD = 40
"""Far beyond any yield, and yet safe in single precision. Only a trend carried for generations reaches it."""


@dataclass(frozen=True)
class Predictor:
    """A fit at one technology year. Draw 0 is the point estimate."""

    slopes: Floats
    """(draw, term)"""
    rest: Floats
    """(draw, region)"""
    response: Response


@dataclass(frozen=True)
class Expected:
    years: Integers
    present: Mask
    """(region, year) seasons that have weather, in regions that the model knows."""
    by_region: Floats
    """(region, draw) the mean yield over years."""
    by_year: Floats
    """(year, draw) the sum over regions of area times yield."""
    predictor: Floats
    """(region,) the mean over years at the point estimate."""
    floored: float
    """The share of yields that would have been negative."""


def expected_yields(predictor: Predictor, terms: Floats, weather: Weather, area: Floats) -> Expected:
    known = np.isfinite(predictor.rest[0, weather.region] + terms.sum(axis=1))
    years, year = np.unique(weather.year, return_inverse=True)
    draws, regions = predictor.rest.shape
    present = np.zeros((regions, len(years)), bool)
    present[weather.region[known], year[known]] = True
    cells = np.zeros((regions, len(years), terms.shape[1]))
    cells[weather.region[known], year[known]] = terms[known]
    seasons = np.where(present.any(axis=1), present.sum(axis=1), np.nan)
    # Single precision is ample once each region's mean weather is taken out in double.
    mean_terms = cells.sum(axis=1) / seasons[:, None]
    level = predictor.rest.T + mean_terms @ predictor.slopes.T
    if predictor.response == "log":  # one factor for all of a draw's yields changes none of its percentages
        rest = np.nanmax(predictor.rest, axis=1)
        level -= rest - np.clip(rest, -MOST_LOG_YIELD, MOST_LOG_YIELD)
    anomalies = np.where(present[..., None], cells - mean_terms[:, None], 0).astype(np.float32)
    slopes, levels = predictor.slopes.T.astype(np.float32), np.nan_to_num(level).astype(np.float32)

    by_region, by_year, floored = np.zeros((regions, draws)), np.zeros((len(years), draws)), 0
    size = max(1, BLOCK_VALUES // max(1, draws * len(years)))
    for block in (slice(start, start + size) for start in range(0, regions, size)):
        values = np.tensordot(anomalies[block], slopes, 1)
        values += levels[block, None]
        values[~present[block]] = 0 if predictor.response == "level" else -np.inf
        floored += int(np.count_nonzero(values < 0)) if predictor.response == "level" else 0
        values = as_yield(values, predictor.response)
        by_region[block] = values.sum(axis=1)
        by_year += np.tensordot(area[block].astype(np.float32), values, 1)
    share = floored / max(1, present.sum() * draws)
    return Expected(years, present, by_region / seasons[:, None], by_year, level[:, 0], share)
