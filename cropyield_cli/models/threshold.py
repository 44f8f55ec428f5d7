"""The search for the temperature at which growth turns to harm."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from cropyield_cli.models.intervals import TAILS
from cropyield_cli.models.linear import Moments, Swept
from cropyield_cli.models.panel import Floats
from cropyield_cli.models.posterior import Fit, Request
from cropyield_cli.models.resampling import bootstrap_weights

RESAMPLES = 400


@dataclass(frozen=True)
class ThresholdSearch:
    thresholds: Floats
    mean_squares: Floats
    """(threshold, weighting) of the residuals: for the sample itself, then for any reweightings of its years."""

    @classmethod
    def among(cls, thresholds: tuple[float, ...], candidates: Iterable[Moments], request: Request) -> Self:
        """`candidates` are the regression's moments at each threshold."""
        seed, mean_squares = request.rng.integers(2**63), []
        for moments in candidates:
            same = np.random.default_rng(seed)  # every candidate meets the same reweightings
            weights = bootstrap_weights(same, RESAMPLES if request.final else 0, len(moments.years))
            squares = [residual_squares(swept) for swept in (moments.whole, *moments.sweeps(weights))]
            mean_squares.append(np.concatenate(squares) / moments.weights.sum())
        return cls(np.array(thresholds, float), np.array(mean_squares))

    @property
    def best(self) -> float:
        return float(self.thresholds[self.mean_squares[:, 0].argmin()])

    def added_to(self, fit: Fit) -> Fit:
        resampled = self.thresholds[self.mean_squares[:, 1:].argmin(axis=0)]
        if not len(resampled):
            return replace(fit, facts=fit.facts | {"threshold": self.best})
        lower, upper = np.quantile(resampled, TAILS, method="inverted_cdf").tolist()
        facts = {"threshold": self.best, "threshold_interval": [min(lower, self.best), max(upper, self.best)]}
        table = pd.DataFrame(
            {
                "threshold": self.thresholds,
                "rmse": np.sqrt(np.maximum(self.mean_squares[:, 0], 0)),
                "share": (resampled == self.thresholds[:, None]).mean(axis=1),
            }
        )
        warnings = fit.warnings
        if self.best in self.thresholds[[0, -1]]:
            warnings += (
                f"the best heat threshold, {self.best:g} °C, is at the end of those searched, so a better one may lie "
                "beyond. Move the top value of `exposure.thresholds` towards it",
            )
        return replace(fit, facts=fit.facts | facts, tables=fit.tables | {"thresholds": table}, warnings=warnings)


def residual_squares(swept: Swept) -> Floats:
    return swept.products[:, -1, -1] - (swept.least_squares() * swept.products[:, :-1, -1]).sum(axis=1)
