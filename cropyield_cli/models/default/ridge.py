"""Penalised least squares on yearly cross-products, with slopes that may not be positive."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular
from scipy.optimize import nnls

from cropyield_cli.models.panel import Floats, Mask
from cropyield_cli.models.resampling import bootstrap_weights

PENALTIES = np.geomspace(1e-4, 1e3, 15)
"""The candidates, for each row."""
INNER_FOLDS = 12
VOTES = 2000
WEAKEST_SHARE = 0.1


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
        # With the free slopes first, the corner of the Cholesky factor is the problem that they leave.
        order, free = np.argsort(self.harmful, kind="stable"), np.count_nonzero(~self.harmful)
        root = cholesky(self._system(products, penalty)[np.ix_(order, order)])
        target = solve_triangular(root, products[order, -1], trans="T")
        bound = -nnls(root[free:, free:], -target[free:], maxiter=30 * len(order))[0]
        rest = solve_triangular(root[:free, :free], target[:free] - root[:free, free:] @ bound)
        return np.append(rest, bound)[np.argsort(order)]

    def choose_penalty(self, rows: int) -> tuple[float, float]:
        """The one to use, and the weakest that the years do not rule out.

        Each reweighting of the held-out years votes for its best, which is steadier than taking the one minimum.
        """
        years = len(self.products)
        errors = np.empty((years, len(PENALTIES)))
        for fold in range(min(years, INNER_FOLDS)):
            held_out = self.products[fold::INNER_FOLDS]
            others = self.total - held_out.sum(axis=0)
            slopes = [cho_solve(cho_factor(self._system(others, it * rows)), others[:-1, -1]) for it in PENALTIES]
            residuals = np.vstack([np.transpose(slopes), -np.ones(len(PENALTIES))])
            errors[fold::INNER_FOLDS] = (held_out @ residuals * residuals).sum(axis=1)
        weights = bootstrap_weights(np.random.default_rng(0), VOTES, years)  # fixed: estimates do not follow the seed
        votes = np.log(rows * PENALTIES)[(weights @ errors).argmin(axis=1)]
        return float(np.exp(votes.mean())), float(np.exp(np.quantile(votes, WEAKEST_SHARE)))

    def prior_doubt(self, slopes: Floats, penalty: float) -> Floats:
        """(direction, term) a root of the covariance of the error that shrinking makes, if the prior is right.

        The noise is measured by how the years' scores scatter, since their rows are not independent.
        """
        inverse = np.linalg.inv(self._system(self.total, penalty))
        scores = self.products[:, :-1] @ np.append(-slopes, 1)
        scores -= scores.mean(axis=0)
        noise = (scores @ inverse * scores).sum() / max((inverse * self.total[:-1, :-1]).sum(), 1e-12)
        return np.sqrt(noise) * cholesky(self._system(0 * self.total, penalty)) @ inverse
