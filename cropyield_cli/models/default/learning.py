"""Learns the response to weather in a few passes, each of which refines the weights, gains and severe losses."""

from dataclasses import dataclass, replace

import numpy as np

from cropyield_cli.models.default import prior
from cropyield_cli.models.default.design import Kind, Responses, anomalies, region_means
from cropyield_cli.models.default.penalty import Choice, choose_penalty
from cropyield_cli.models.default.pooling import Circles
from cropyield_cli.models.default.products import Within
from cropyield_cli.models.default.ridge import Ridge
from cropyield_cli.models.panel import Floats, Panel
from cropyield_cli.models.posterior import Timeline

PASSES = 2
TAIL_FREEDOM = 4
AREA_POWER = 0.4
"""A yield's precision grows as this power of its harvested area."""
GAIN_RANGE = (0.1, 3)
SLIGHT_PENALTY = 1e-4
"""For each row, on the covariates."""
SEVERE_SD = 0.5
"""Of the prior of the share by which a severe loss is worse than the monthly terms add up to."""
SHARING_ROWS = 0.1
"""The share of a year's rows that count as one, in weighing that prior."""


@dataclass(frozen=True)
class Learnt:
    design: Responses
    ridge: Ridge
    """For the terms over their `scales`."""
    scales: Floats
    choice: Choice
    reliability: Floats
    """(year, region) weights by area and against outliers, with a mean of 1."""
    noise_variance: float


def learn(panel: Panel, design: Responses, timeline: Timeline, circles: Circles) -> Learnt:
    by_area, chosen = panel.by_year_and_region(_area_precision(panel.area)), panel.by_year_and_region(panel.weight)
    within, weights = Within.of(panel, timeline), _normalised(by_area)
    terms, kinds = design.matrix(panel.weather), np.array([it.kind for it in design.quantities])
    scales, count, severe = prior.scales(panel, design, terms), design.monthly_terms, len(kinds) - 1
    cells = within.detrended(_cells(panel, np.column_stack([terms / scales, panel.response])), weights)

    harmful = np.array([it.harmful for it in design.quantities] + [False] * len(design.covariates))
    fixed = np.where(np.arange(len(scales)) >= severe, SLIGHT_PENALTY * len(panel), 0)
    ridge = Ridge(within.products(cells, _normalised(by_area * chosen)), prior.precision(design), fixed, harmful)
    choice = choose_penalty(ridge, within, cells, _normalised(by_area * chosen))
    gains: Floats = np.ones((len(panel.places), len(Kind)))
    for _ in range(PASSES):
        slopes = ridge.slopes(choice.penalty)
        effects = cells[..., : len(kinds)] @ (slopes[: len(kinds), None] * np.eye(len(Kind))[kinds]).astype(np.float32)
        residuals = cells @ np.append(-slopes, 1).astype(np.float32)
        reliability, variance = _reliability(by_area, residuals.astype(float))
        new_gains = _gains(circles, effects / gains, effects.sum(axis=2) + residuals, reliability / variance)
        cells[..., :severe] *= (new_gains / gains).astype(np.float32)[:, kinds[:severe]]
        gains = new_gains
        design, excess = _with_severe_losses(panel, design, terms[:, :count], -(slopes / scales)[:count])
        cells[..., severe] = within.detrended(_cells(panel, excess[:, None]), weights)[..., 0] * gains[:, kinds[severe]]
        fixed[severe] = variance * max(1, SHARING_ROWS * len(panel) / len(panel.years)) / SEVERE_SD**2
        products = within.products(cells, _normalised(reliability * chosen))
        ridge = Ridge(products, prior.precision(design, slopes), fixed.copy(), harmful)
    return Learnt(replace(design, gains=gains.tolist()), ridge, scales, choice, reliability, variance)


def _cells(panel: Panel, columns: Floats) -> Floats:
    """Single precision is ample once the means are out, and halves the time."""
    cells = np.zeros((len(panel.years), len(panel.places), columns.shape[1]), np.float32)
    cells[panel.year_index, panel.weather.region] = columns - columns.mean(axis=0)
    return cells


def _normalised(weights: Floats) -> Floats:
    return weights / weights[weights > 0].mean()


def _area_precision(area: Floats) -> Floats:
    typical = np.median(area[area > 0]) if area.any() else 1
    return np.clip(area / typical, 0.01, 100) ** AREA_POWER


def _reliability(by_area: Floats, residuals: Floats) -> tuple[Floats, float]:
    """The weights that Student's t gives these residuals, and the variance of one whose weight is 1."""
    squares, rows = by_area * residuals**2 + 1e-24, by_area > 0
    weights = _normalised(by_area / (TAIL_FREEDOM + squares / squares[rows].mean()))
    return weights, float((weights * residuals**2)[rows].mean() + 1e-24)


def _gains(circles: Circles, effects: Floats, observed: Floats, precision: Floats) -> Floats:
    """(region, kind) how strongly each responds to the (year, region, kind) effects, with means of about 1.

    One gain is learnt for all the kinds together, and then what each kind adds to it.
    """

    def departures(effect: Floats, left: Floats) -> Floats:
        xx, xy = (precision * effect**2).sum(axis=0), (precision * effect * left).sum(axis=0)
        return circles.departures(xx, xy)

    whole = effects.sum(axis=2)
    gains = np.tile(1 + departures(whole, observed - whole)[:, None], len(Kind))
    for kind in Kind:
        gains[:, kind] += departures(effects[..., kind], observed - (effects * gains).sum(axis=2))
    return np.clip(gains, *GAIN_RANGE)


def _with_severe_losses(panel: Panel, design: Responses, terms: Floats, slopes: Floats) -> tuple[Responses, Floats]:
    """A loss is severe from one standard deviation beyond the region's usual one. Also gives the (row,) excess."""
    loss = terms @ slopes
    start = region_means(panel, loss) + anomalies(panel, loss).std()
    excess = np.maximum(loss - start[panel.weather.region], 0)
    return replace(
        design, loss_slopes=slopes.tolist(), loss_start=start.tolist(), loss_limit=float(excess.max())
    ), excess
