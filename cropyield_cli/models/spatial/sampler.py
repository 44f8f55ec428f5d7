"""Independent draws from the posterior: the variance ratio on a grid, then all else in closed form."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from cropyield_cli.models.panel import Floats
from cropyield_cli.models.spatial.equations import Equations
from cropyield_cli.models.spatial.hierarchy import Hierarchy

LOG_RATIOS = (-20.0, 14.0)
NEGLIGIBLE = 16.0
"""How far below its peak a log density no longer counts."""
SCOUTS = 13
NODES = 49

Deviations = Callable[[Equations, float, Floats, np.random.Generator], Floats]
"""(draw, coefficient) about their mean, given the equations at a ratio, that ratio, and (draw,) sigma."""


@dataclass(frozen=True)
class Prior:
    """Inverse gamma, for each of the two variances."""

    shape: float
    rate: float


@dataclass(frozen=True)
class Node:
    """The posterior given one ratio, under which the errors' variance is inverse gamma."""

    ratio: float
    equations: Equations
    shape: float
    rate: float
    log_density: float
    """Of the ratio's logarithm, up to a constant."""

    @classmethod
    def at(cls, model: Hierarchy, prior: Prior, log_ratio: float) -> Self:
        ratio = float(np.exp(log_ratio))
        equations = model.equations(ratio)
        shape, rate = model.freedom / 2 + 2 * prior.shape, equations.squares / 2 + prior.rate * (1 + 1 / ratio)
        cost = equations.log_determinant / 2 + (model.effects / 2 + prior.shape) * log_ratio + shape * np.log(rate)
        return cls(ratio, equations, shape, rate, -cost)


def exact_deviations(equations: Equations, ratio: float, sigma: Floats, rng: np.random.Generator) -> Floats:
    """Under independent errors."""
    noise = rng.standard_normal((len(sigma), len(equations.mean)))
    noise *= sigma[:, None]
    return equations.backward(noise)


@dataclass(frozen=True)
class Grid:
    nodes: list[Node]

    @classmethod
    def of(cls, model: Hierarchy, prior: Prior) -> Self:
        """Closes in on the ratios that matter, then lays the nodes evenly over their logarithms."""
        low, high = LOG_RATIOS
        while True:
            scouts = np.linspace(low, high, SCOUTS)
            density = np.array([Node.at(model, prior, it).log_density for it in scouts])
            matter = np.flatnonzero(density > density.max() - NEGLIGIBLE)
            low, high = scouts[max(matter[0] - 1, 0)], scouts[min(matter[-1] + 1, SCOUTS - 1)]
            if np.ptp(matter) >= SCOUTS // 3:
                return cls([Node.at(model, prior, it) for it in np.linspace(low, high, NODES)])

    @cached_property
    def probabilities(self) -> Floats:
        density = np.array([node.log_density for node in self.nodes])
        relative = np.exp(density - density.max())
        return relative / relative.sum()

    @property
    def mode(self) -> Node:
        return self.nodes[self.probabilities.argmax()]

    @property
    def mean(self) -> Floats:
        """(1, coefficient), free of sampling error."""
        return self.probabilities[None] @ [node.equations.mean for node in self.nodes]

    @property
    def width(self) -> int:
        """Of a draw."""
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
