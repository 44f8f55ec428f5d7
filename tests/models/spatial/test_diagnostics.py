from dataclasses import replace

import numpy as np
import pytest
from scipy import signal, special, stats

from cropyield_cli.models.spatial.diagnostics import Chains, waic
from tests.models.spatial.fitting import fitted
from tests.panels import simulated_panel


def diagnosed(draws):
    chains = Chains(*draws.shape[1:])
    for chain in draws:
        chains.add(chain)
    return chains.ess_and_rhat()


@pytest.mark.parametrize("memory", [0, 0.5, 0.9])
def test_ess_is_that_of_an_autoregression(memory):
    noise = np.random.default_rng(0).normal(size=(8, 2100, 20))
    sizes, rhats = diagnosed(signal.lfilter([1], [1, -memory], noise, axis=1)[:, 100:])
    assert sizes.mean() == pytest.approx(16_000 * (1 - memory) / (1 + memory), rel=0.08)
    assert rhats.max() < 1.03


def test_a_chain_that_strays_shows_in_both():
    draws = np.random.default_rng(0).normal(size=(4, 1000, 1))
    draws[0] += 2
    sizes, rhats = diagnosed(draws)
    assert sizes[0] < 20
    assert rhats[0] == pytest.approx(np.sqrt(1 + np.var([2, 2, 0, 0, 0, 0, 0, 0], ddof=1)), rel=0.03)


def test_waic_follows_its_definition():
    panel = simulated_panel(years=12)
    panel = replace(panel, weight=panel.area)
    fit = fitted(panel, "county-intercepts", errors="independent", year_effects=True)
    posterior, sigma = fit.posterior, fit.scalars["sigma"]
    sd = sigma[:, None] / np.sqrt(panel.weight / panel.weight.mean())
    density = stats.norm.logpdf(panel.response, posterior.drawn(panel.weather), sd)
    penalty = density.var(axis=0, ddof=1).sum()
    expected = -2 * (special.logsumexp(density, axis=0, b=1 / len(sigma)).sum() - penalty)
    found = waic(panel, posterior.design.matrix(panel.weather), posterior.timeline, posterior.draws, sigma)
    assert found == pytest.approx((expected, penalty), rel=1e-5)
