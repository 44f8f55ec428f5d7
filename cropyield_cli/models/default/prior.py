"""The prior of the slopes: smooth across months and climates, and wider in the months that matter."""

import numpy as np

from cropyield_cli.models.default.design import MONTHLY, Responses, anomalies
from cropyield_cli.models.panel import Floats, Panel

SMOOTH_MONTHS = 1.5
ROUGH_VARIANCE = 0.1
SD_PER_DEGREE = 0.15
"""How much a slope may differ between regions whose seasons are 1 °C apart, as a share of its own prior sd."""
LEARNT_EMPHASIS = 0.6


def scales(panel: Panel, design: Responses, terms: Floats) -> Floats:
    """(term,) each quantity's spread within regions. Its months share one, so that a degree day is a degree day."""
    count = design.monthly_terms
    quantities = terms[:, :count].reshape(len(terms), *design.shape).sum(axis=1)
    monthly = np.sqrt((anomalies(panel, quantities) ** 2).mean(axis=(0, 2)))
    spread = np.append(np.broadcast_to(monthly[:, None], design.shape), anomalies(panel, terms[:, count:]).std(axis=0))
    return np.maximum(spread, [it.least_spread for it in design.quantities] + [0] * len(design.covariates))


def precision(design: Responses, slopes: Floats | None = None) -> Floats:
    """(term, term) for scaled terms. An earlier fit's scaled slopes show which months matter."""
    count, months = design.monthly_terms, np.arange(len(design.months))
    by_month = np.exp(-0.5 * ((months[:, None] - months) / SMOOTH_MONTHS) ** 2) + ROUGH_VARIANCE * np.eye(len(months))
    if slopes is not None and slopes[:count].any():
        energy = (slopes[:count].reshape(design.shape) ** 2).sum(axis=(0, 1))
        emphasis = np.sqrt(1 - LEARNT_EMPHASIS + LEARNT_EMPHASIS * energy / energy.mean())
        by_month *= np.outer(emphasis, emphasis)
    offsets = SD_PER_DEGREE * (np.array(design.climates) - np.mean(design.temperature))
    by_climate = 1 + np.outer(offsets, offsets)
    whole = np.zeros((len(design.names),) * 2)
    whole[:count, :count] = np.kron(np.linalg.inv(by_climate), np.kron(np.eye(len(MONTHLY)), np.linalg.inv(by_month)))
    whole[count, count] = 1
    return whole
