"""Independent draws from the posterior: the variance ratio on a grid, then all else in closed form."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cropyield_cli.models.panel import Floats, Panel
from cropyield_cli.models.posterior import Parameters
from cropyield_cli.models.spatial.equations import Equations
from cropyield_cli.models.spatial.hierarchy import Hierarchy
from cropyield_cli.models.uncertainty import leave_one_out_weights, student_scale
from cropyield_cli.threads import cached_property

LOG_RATIOS = (-20.0, 14.0)
NEGLIGIBLE = 16.0
"""How far below its peak a log density no longer counts."""
SCOUTS = 13
NODES = 49

Deviations = Callable[[Equations, float, Floats, np.random.Generator], Floats]
"""(draw, coefficient) about their mean, given the equations at a ratio, that ratio, and (draw,) sigma."""


@dataclass(frozen=True)
class InverseGamma:
    """The prior of each of the two variances."""

    shape: float
    rate: float


@dataclass(frozen=True)
class RatioNode:
    """The posterior given one ratio, under which the errors' variance is inverse gamma."""

    ratio: float
    equations: Equations
    shape: float
    rate: float
    log_density: float
    """Of the ratio's logarithm, up to a constant."""

    @classmethod
    def at(cls, model: Hierarchy, prior: InverseGamma, log_ratio: float) -> Self:
        ratio = float(np.exp(log_ratio))
        equations = model.equations(ratio)
        shape, rate = model.freedom / 2 + 2 * prior.shape, equations.squares / 2 + prior.rate * (1 + 1 / ratio)
        cost = equations.log_determinant / 2 + (model.effects / 2 + prior.shape) * log_ratio + shape * np.log(rate)
        return cls(ratio, equations, shape, rate, -cost)


def exact_deviations(equations: Equations, ratio: float, sigma: Floats, rng: np.random.Generator) -> Floats:
    """Deviations from the posterior mean under independent errors."""
    noise = rng.standard_normal((len(sigma), len(equations.mean)))
    noise *= sigma[:, None]
    return equations.backward(noise)


@dataclass(frozen=True)
class RatioGrid:
    nodes: list[RatioNode]

    @classmethod
    def of(cls, model: Hierarchy, prior: InverseGamma) -> Self:
        """Closes in on the ratios that matter, then lays the nodes evenly over their logarithms."""
        low, high = LOG_RATIOS
        while True:
            scouts = np.linspace(low, high, SCOUTS)
            density = np.array([RatioNode.at(model, prior, it).log_density for it in scouts])
            matter = np.flatnonzero(density > density.max() - NEGLIGIBLE)
            low, high = scouts[max(matter[0] - 1, 0)], scouts[min(matter[-1] + 1, SCOUTS - 1)]
            if np.ptp(matter) >= SCOUTS // 3:
                return cls([RatioNode.at(model, prior, it) for it in np.linspace(low, high, NODES)])

    @cached_property
    def probabilities(self) -> Floats:
        density = np.array([node.log_density for node in self.nodes])
        relative = np.exp(density - density.max())
        return relative / relative.sum()

    @property
    def mode(self) -> RatioNode:
        return self.nodes[self.probabilities.argmax()]

    @property
    def mean(self) -> Floats:
        """(1, coefficient), free of sampling error."""
        return self.probabilities[None] @ [node.equations.mean for node in self.nodes]

    @property
    def width(self) -> int:
        """The length of a draw."""
        return len(self.mode.equations.mean) + 2

    def draw(self, rng: np.random.Generator, count: int, deviations: Deviations) -> Floats:
        """(draw, coefficient + 2): the coefficients, then the logarithms of sigma and tau."""
        draws = np.empty((count, self.width))
        chosen = rng.choice(len(self.nodes), count, p=self.probabilities)
        for at in np.unique(chosen):
            node, rows = self.nodes[at], np.flatnonzero(chosen == at)
            sigma = np.sqrt(node.rate / rng.gamma(node.shape, size=len(rows)))
            draws[rows, :-2] = deviations(node.equations, node.ratio, sigma, rng) + node.equations.mean
            draws[rows, -2:] = np.log(sigma[:, None] * [1, np.sqrt(node.ratio)])
        return draws


@dataclass(frozen=True)
class JackknifeShocks:
    """Draws that allow for the shocks which a year's regions share.

    An estimate errs for three reasons, and each has its own part in a draw: the years that happened to be seen (a
    jackknife over years), the pull of the prior on the random effects, and lasting differences between regions that
    the spatial patterns miss.
    """

    model: Hierarchy
    without_each_year: Parameters
    influence: Floats
    """(year, coefficient), whose cross-product is the jackknife's covariance."""
    lasting_sd: float

    @classmethod
    def of(cls, model: Hierarchy, ratio: float, panel: Panel, residuals: Floats) -> Self:
        years, means, parameters = len(panel.years), [], []
        for weights in leave_one_out_weights(years):
            refit = replace(model, year_weights=weights)
            means.append(refit.equations(ratio).mean)
            parameters.append(refit.parameters(means[-1][None]))
        influence = (means - np.mean(means, axis=0)) * np.sqrt((years - 1) / years)
        contrasts = model.fixed.moments.contrasts
        if contrasts.size:
            # A year's effect vanishes with the year, which says nothing of how well it is known.
            effects = influence[:, : contrasts.shape[1]]
            effects -= contrasts * ((effects * contrasts).sum(axis=1) / (contrasts**2).sum(axis=1))[:, None]
        lasting_sd = 0.0 if model.own_effects else _lasting_sd(panel, residuals)
        return cls(model, Parameters.stack(parameters), influence, lasting_sd)

    def deviations(self, equations: Equations, ratio: float, sigma: Floats, rng: np.random.Generator) -> Floats:
        model, count, years = self.model, len(sigma), len(self.influence)
        pushes = np.zeros((count, self.influence.shape[1]))
        if self.lasting_sd:
            missed = self.lasting_sd * rng.standard_normal((len(model.basis), count))
            pushes += np.concatenate([model.sums.region_sums[:, :-1].T @ missed, model.sums.to_groups @ missed]).T
        pushes[:, model.random] += rng.standard_normal((count, model.effects)) * (sigma / np.sqrt(ratio))[:, None]
        mix = rng.standard_normal((count, years)) * student_scale(rng, count, years - 1)[:, None]
        return equations.backward(equations.forward(pushes)) + mix @ self.influence


def _lasting_sd(panel: Panel, residuals: Floats) -> float:
    """From the covariance between a region's residuals in different years."""
    weights, weighted = (panel.by_year_and_region(it) for it in (panel.weight, panel.weight * residuals))
    products, pairs = ((it.sum(axis=0) ** 2).sum() - (it**2).sum() for it in (weighted, weights))
    return float(np.sqrt(max(products / pairs, 0)))
