"""The choice of a penalty or a tempering, by how well it predicts training years that are held out in turn."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from cropyield_cli.models.panel import Floats
from cropyield_cli.models.regression import Regression

INNER_FOLDS = 10
RIDGE = 1e-9
"""Without some years a term may be all zeros, as April's heat can be; this then gives it no slope."""


@dataclass(frozen=True)
class Tuning:
    residuals: Floats
    """(candidate, row) under the fit that did not see the row's year; NaN for a region that it did not see."""
    rmse: Floats
    """(candidate,)"""

    @classmethod
    def of(cls, regression: Regression, slopes_of: Callable[[Floats], Floats]) -> Self:
        """`slopes_of` turns a fold's mean cross-products into (candidate, term) slopes."""
        panel, moments = regression.panel, regression.moments
        fold_of_year = np.arange(len(panel.years)) % INNER_FOLDS
        held_out, parts = [], []
        for fold in np.unique(fold_of_year):
            training = fold_of_year != fold
            swept, rows = moments.sweep(training[None].astype(float)), np.flatnonzero(~training[panel.year_index])
            products = swept.products[0] / moments.weights[training].sum()
            products[:-1, :-1] += RIDGE * np.eye(len(products) - 1)
            fitted = swept.parameters(slopes_of(products))
            predicted = fitted.predict(moments.timeline, regression.terms[rows], panel.weather.take(rows))
            held_out.append(rows)
            parts.append(panel.response[rows] - predicted)
        residuals = np.concatenate(parts, axis=1)[:, np.argsort(np.concatenate(held_out))]
        seen = np.isfinite(residuals[0])
        return cls(residuals, np.sqrt(np.average(residuals[:, seen] ** 2, axis=1, weights=panel.weight[seen])))

    @property
    def best(self) -> int:
        """Each score is averaged with its neighbours', since a sparse model's jumps as single terms come and go."""
        return int(np.convolve(np.pad(self.rmse**2, 1, "edge"), [1, 2, 1], "valid").argmin())
