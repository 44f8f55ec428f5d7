"""The chance of a poor year: whole years simulated from the weather, the parameters and the shocks."""

import numpy as np

from cropyield_cli.models.panel import Floats, Response, Weather
from cropyield_cli.models.posterior import Noise
from cropyield_cli.project.yields import Expected

LOSSES = np.array([10, 20, 30])
"""Per cent below the baseline's mean."""
SIMULATED_YEARS = 4000
"""Over all members. The sampling error of a probability is then under one point."""


def loss_probabilities(
    baseline: Expected, future: Expected, area: Floats, noise: Noise, response: Response, rows: Weather, seed: list[int]
) -> Floats:
    """(baseline or future, loss). `rows` has one season of each region that has an `area`.

    Both weathers get the same shocks, so that no change in weather gives no change in risk.
    """
    regions, draw, both = rows.region, baseline.sample.draw, (baseline, future)
    effects = np.array([it.effect[regions].take(it.sample.year, axis=1) for it in both])
    shocks = np.broadcast_to(noise.draw(np.random.default_rng(seed), len(draw), rows, effects.mT).mT, effects.shape)
    means, relative = baseline.by_region[regions].take(draw, axis=1), []
    for yields, shock in zip(both, shocks, strict=True):
        expected = yields.sample.yields[regions]
        simulated = expected * np.exp(shock) if response == "log" else (expected + shock).clip(min=0)
        weights = (yields.present * area[:, None])[regions].astype(np.float32).take(yields.sample.year, axis=1)
        # Each simulated year's total, over what its draw expects of the same regions in the baseline.
        totals, usual = (np.einsum("rc,rc->c", it, weights) for it in (simulated, means))
        relative.append(totals[usual > 0] / usual[usual > 0])
    limits = relative[0].mean() * (1 - LOSSES / 100)
    return np.array([(totals[:, None] < limits).mean(axis=0) for totals in relative])
