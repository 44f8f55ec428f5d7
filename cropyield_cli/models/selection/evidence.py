"""How probable a subset of the terms is, under Zellner's g-prior."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cropyield_cli.models.panel import Floats, Integers, Mask
from cropyield_cli.models.selection.sweep import fit_subsets


@dataclass(frozen=True)
class Evidence:
    g: float
    freedom: float
    """The rows, less all that is swept out."""

    @classmethod
    def tempered(cls, rows: float, freedom: float, tempering: float) -> Self:
        """Each row counts for `tempering` of an independent one, and the prior for one such row."""
        return cls(rows * tempering, freedom * tempering)

    @property
    def shrinkage(self) -> float:
        """The posterior mean of a model's slopes, as a share of least squares."""
        return self.g / (1 + self.g)

    def coefficients(self) -> Floats:
        """(weight, floor, cost) in `-weight log(unexplained + floor) - cost size`: `log` less a constant."""
        return np.array([self.freedom / 2, 1 / self.g, np.log1p(self.g) / 2])

    def log(self, unexplained: Floats, size: Integers) -> Floats:
        """The log Bayes factor against no terms, from the share of the sum of squares that a model leaves."""
        weight, floor, cost = self.coefficients()
        return -weight * np.log((unexplained + floor) / (1 + floor)) - cost * size

    def of(self, products: Floats, models: Mask) -> Floats:
        """The same for (model, term) subsets; `products` are scaled to a total sum of squares of 1."""
        return self.log(fit_subsets(products, models).squares, models.sum(axis=1))


def probabilities(log_evidence: Floats) -> Floats:
    """Under equal priors."""
    relative = np.exp(log_evidence - log_evidence.max())
    return relative / relative.sum()
