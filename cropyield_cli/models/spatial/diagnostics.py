"""Effective sample size and R-hat (Gelman et al., Bayesian Data Analysis, 3rd edition, chapter 11), and WAIC."""

from dataclasses import dataclass, field

import numpy as np
from scipy import fft

from cropyield_cli.models.panel import Floats, Panel
from cropyield_cli.models.posterior import Parameters, Timeline

BLOCK_VALUES = 131_072


@dataclass
class Chains:
    """Sums up chains of one length, each split in two, so that their draws need not be kept."""

    length: int
    means: list[Floats] = field(default_factory=list)
    power: Floats | float = 0.0
    """(frequency, parameter) the halves' summed periodograms."""

    def add(self, chain: Floats) -> None:
        """(draw, parameter)"""
        for half in np.split(chain, 2):
            self.means.append(half.mean(axis=0))
            spectrum = fft.rfft((half - self.means[-1]).astype(np.float32), self.length, axis=0)
            self.power = self.power + (spectrum.real**2 + spectrum.imag**2)

    @property
    def draws(self) -> int:
        return len(self.means) * self.length // 2

    def ess_and_rhat(self) -> tuple[Floats, Floats]:
        """For each parameter that varies."""
        half = self.length // 2
        covariance = fft.irfft(self.power, self.length, axis=0)[:half] / self.draws
        varies = covariance[0] > 0
        covariance, means = covariance[:, varies], np.array(self.means)[:, varies]
        within, pooled = covariance[0] * half / (half - 1), covariance[0] + means.var(axis=0, ddof=1)
        correlation = 1 - (within - covariance) / pooled
        correlation[0] = 1
        # Geyer's rule: sums of successive pairs count for as long as they are positive, and may only fall.
        pairs = np.minimum.accumulate(correlation[0::2] + correlation[1::2], axis=0)
        time = 2 * np.maximum(pairs, 0).sum(axis=0) - 1
        return self.draws / time, np.sqrt(pooled / within)


def waic(panel: Panel, terms: Floats, timeline: Timeline, draws: Parameters, sigma: Floats) -> tuple[float, float]:
    """On the scale of deviance, and its effective number of parameters, for normal and independent errors."""
    precision = panel.weight / panel.weight.mean()
    scale, log_sigma = (np.sqrt(0.5) / sigma).astype(np.float32), np.log(sigma).astype(np.float32)
    density, penalty = np.log(precision / (2 * np.pi)).sum() / 2, 0.0
    for year in panel.years:
        rest = np.ascontiguousarray(draws.without_weather(timeline, year).T)
        in_year = np.flatnonzero(panel.weather.year == year)
        for rows in np.array_split(in_year, 1 + len(in_year) * len(sigma) // BLOCK_VALUES):
            errors = terms[rows] @ draws.slopes.T
            errors += rest[panel.weather.region[rows]]
            errors -= panel.response[rows, None]
            cost = (errors.astype(np.float32) * scale) ** 2 * precision[rows, None].astype(np.float32) + log_sigma
            least = cost.min(axis=1, keepdims=True)
            density += (np.log(np.exp(least - cost).mean(axis=1)) - least[:, 0]).sum(dtype=float)
            penalty += cost.var(axis=1, ddof=1).sum(dtype=float)
    return float(-2 * (density - penalty)), float(penalty)
