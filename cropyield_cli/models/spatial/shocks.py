"""Draws that allow for the shocks which a year's regions share.

An estimate errs for three reasons, and each has its own part in a draw: the years that happened to be seen (a
jackknife over years), the pull of the prior on the random effects, and lasting differences between regions that the
spatial patterns miss.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cropyield_cli.models.panel import Floats, Panel
from cropyield_cli.models.posterior import Parameters
from cropyield_cli.models.resampling import leave_one_out_weights, student_scale
from cropyield_cli.models.spatial.equations import Equations
from cropyield_cli.models.spatial.hierarchy import Hierarchy


@dataclass(frozen=True)
class Shocks:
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
