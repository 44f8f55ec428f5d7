"""Independent draws from the posterior: the variance ratio on a grid, then all else in closed form."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from cropyield_cli.models.panel import Floats, Panel
from cropyield_cli.models.posterior import Parameters
from cropyield_cli.models.spatial.equations import Equations
from cropyield_cli.models.spatial.hierarchy import Hierarchy
from cropyield_cli.models.uncertainty import jackknife_mixes, student_scale
from cropyield_cli.threads import cached_property

LOG_RATIOS = (-20.0, 14.0)
NEGLIGIBLE = 16.0
"""How far below its peak a log density no longer counts."""
SCOUTS = 13
NODES = 49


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


class Errors(Protocol):
    """How draws deviate from the mean at one ratio, given (draw,) sigma."""

    def deviations(self, node: RatioNode, sigma: Floats, rng: np.random.Generator) -> Floats:
        """(draw, coefficient)"""
        ...

    def deviations_of(self, sums: Floats, node: RatioNode, sigma: Floats, rng: np.random.Generator) -> Floats:
        """(draw, sum) the same for a few (sum, coefficient) weighted sums, without drawing each coefficient."""
        ...


class IndependentErrors:
    """The posterior itself."""

    def deviations(self, node: RatioNode, sigma: Floats, rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal((len(sigma), len(node.equations.mean)))
        noise *= sigma[:, None]
        return node.equations.backward(noise)

    def deviations_of(self, sums: Floats, node: RatioNode, sigma: Floats, rng: np.random.Generator) -> Floats:
        return sigma[:, None] * _sums_of_noise(node.equations.forward(sums.copy()), len(sigma), rng)


def _sums_of_noise(sums: Floats, count: int, rng: np.random.Generator) -> Floats:
    """(count, sum) draws of (sum, any) weighted sums of white noise, from no more normals than there are sums."""
    root = np.linalg.qr(sums.T, mode="r")
    return rng.standard_normal((count, len(root))) @ root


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

    def draw(self, rng: np.random.Generator, count: int, errors: Errors, sums: Floats | None = None) -> Floats:
        """(draw, coefficient + 2): the coefficients, or weighted `sums` of them; then sigma and tau."""
        draws = np.empty((count, len(self.mode.equations.mean if sums is None else sums) + 2))
        chosen = rng.choice(len(self.nodes), count, p=self.probabilities)
        for at in np.unique(chosen):
            node, rows = self.nodes[at], np.flatnonzero(chosen == at)
            sigma = np.sqrt(node.rate / rng.gamma(node.shape, size=len(rows)))
            if sums is None:
                draws[rows, :-2] = errors.deviations(node, sigma, rng) + node.equations.mean
            else:
                draws[rows, :-2] = errors.deviations_of(sums, node, sigma, rng) + sums @ node.equations.mean
            draws[rows, -2:] = sigma[:, None] * [1, np.sqrt(node.ratio)]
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
    """(year, coefficient) how leaving each year out moves the estimate."""
    lasting_sd: float

    @classmethod
    def of(cls, model: Hierarchy, ratio: float, panel: Panel, residuals: Floats) -> Self:
        means, parameters = [], []
        for refit in model.without_each_year():
            means.append(refit.equations(ratio).mean)
            parameters.append(refit.parameters(means[-1][None]))
        influence = means - np.mean(means, axis=0)
        contrasts = model.fixed.moments.contrasts
        if contrasts.size:
            # A year's effect vanishes with the year, which says nothing of how well it is known.
            effects = influence[:, : contrasts.shape[1]]
            effects -= contrasts * ((effects * contrasts).sum(axis=1) / (contrasts**2).sum(axis=1))[:, None]
        lasting_sd = 0.0 if model.own_effects else _lasting_sd(panel, residuals)
        return cls(model, Parameters.stack(parameters), influence, lasting_sd)

    def deviations(self, node: RatioNode, sigma: Floats, rng: np.random.Generator) -> Floats:
        model, count = self.model, len(sigma)
        pushes = np.zeros((count, self.influence.shape[1]))
        if self.lasting_sd:
            missed = self.lasting_sd * rng.standard_normal((len(model.basis), count))
            pushes += np.concatenate([model.sums.region_sums[:, :-1].T @ missed, model.sums.to_groups @ missed]).T
        pushes[:, model.random] += rng.standard_normal((count, model.effects)) * (sigma / np.sqrt(node.ratio))[:, None]
        return node.equations.solved(pushes) + self._years(count, rng) @ self.influence

    def deviations_of(self, sums: Floats, node: RatioNode, sigma: Floats, rng: np.random.Generator) -> Floats:
        count, pushed = len(sigma), node.equations.solved(sums.copy())
        deviations = _sums_of_noise(pushed[:, self.model.random], count, rng) * (sigma / np.sqrt(node.ratio))[:, None]
        if self.lasting_sd:
            dense, groups = self.model.sums.region_sums[:, :-1], self.model.sums.times
            by_region = dense @ pushed.T[: dense.shape[1]] + groups @ pushed.T[dense.shape[1] :]
            deviations += self.lasting_sd * _sums_of_noise(by_region.T, count, rng)
        return deviations + self._years(count, rng) @ (self.influence @ sums.T)

    def _years(self, count: int, rng: np.random.Generator) -> Floats:
        years = len(self.influence)
        return jackknife_mixes(rng, student_scale(rng, count, years - 1), years)


def _lasting_sd(panel: Panel, residuals: Floats) -> float:
    """From the covariance between a region's residuals in different years."""
    weights, weighted = (panel.by_year_and_region(it) for it in (panel.weight, panel.weight * residuals))
    products, pairs = ((it.sum(axis=0) ** 2).sum() - (it**2).sum() for it in (weighted, weights))
    return float(np.sqrt(max(products / pairs, 0)))
