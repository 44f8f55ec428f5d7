"""Penalised least squares on yearly cross-products, with slopes that may not be positive."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from cropyield_cli.models.panel import Floats, Mask


@dataclass(frozen=True)
class Ridge:
    products: Floats
    """(year, term + 1, term + 1), with the response last."""
    precision: Floats
    """(term, term) of the prior, for a penalty of 1."""
    fixed: Floats
    """(term,) further penalties, which are not chosen."""
    harmful: Mask

    @cached_property
    def total(self) -> Floats:
        return self.products.sum(axis=0)

    def _system(self, products: Floats, penalty: float) -> Floats:
        return products[:-1, :-1] + penalty * self.precision + np.diag(self.fixed)

    def slopes(self, penalty: float, without: int | None = None) -> Floats:
        """(term,) from all years, or from all but one."""
        products = self.total if without is None else self.total - self.products[without]
        return self._solve(self._system(products, penalty), products[None, :-1, -1])[0]

    def nearest_allowed(self, slopes: Floats, penalty: float) -> Floats:
        """For each of (draw, term) slopes, those of allowed signs that fit the training years most like them."""
        system = self._system(self.total, penalty)
        return self._solve(system, slopes @ system)

    def _solve(self, system: Floats, sides: Floats) -> Floats:
        # With the free slopes first, the corner of the Cholesky factor is the problem that they leave.
        order, free = np.argsort(self.harmful, kind="stable"), np.count_nonzero(~self.harmful)
        root = cholesky(system[np.ix_(order, order)])
        targets = solve_triangular(root, sides.T[order], trans="T")
        bound = -np.transpose([nnls(root[free:, free:], -it, maxiter=30 * len(order))[0] for it in targets[free:].T])
        rest = solve_triangular(root[:free, :free], targets[:free] - root[:free, free:] @ bound)
        return np.vstack([rest, bound])[np.argsort(order)].T

    def prior_doubt(self, slopes: Floats, penalty: float) -> Floats:
        """(direction, term) a root of the covariance of the error that shrinking makes, if the prior is right.

        The noise is measured by how the years' scores scatter, since their rows are not independent.
        """
        inverse = np.linalg.inv(self._system(self.total, penalty))
        scores = self.products[:, :-1] @ np.append(-slopes, 1)
        scores -= scores.mean(axis=0)
        noise = (scores @ inverse * scores).sum() / max((inverse * self.total[:-1, :-1]).sum(), 1e-12)
        return np.sqrt(noise) * cholesky(self._system(0 * self.total, penalty)) @ inverse
