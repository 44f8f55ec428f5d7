"""The prior of the default model's slopes, as the penalty that it puts on them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cropyield_cli.models.default.design import WARMTH, DefaultDesign
from cropyield_cli.models.default.recipe import RECIPE, TINY, Kind
from cropyield_cli.models.panel import Floats, Panel
from cropyield_cli.threads import cached_property


@dataclass(frozen=True)
class SlopePrior:
    """For terms over their scales. The covariance of the slopes by period is a Kronecker product of three."""

    design: DefaultDesign
    by_climate: Floats
    by_quantity: Floats
    by_period: Floats
    warmth_sd: Floats
    """(term of the season's warmth,) in the response's unit."""
    slight: float
    """The penalty on each covariate."""
    shock: float = 0.0
    """The variance of a year's shared shock, times the weight that a year gives to what its regions share."""
    severe: float = 1.0
    """The penalty on the severe loss."""

    @classmethod
    def of(cls, design: DefaultDesign, panel: Panel, yield_unit: float) -> Self:
        """Slopes are smooth across climates and through the season, and harmful quantities tend to harm together."""
        offsets = RECIPE.sd_per_degree * (np.array(design.climates) - np.mean(design.temperature or design.climates))
        harmful = np.array([it.harmful for it in design.quantities], float)
        days = design.sums(panel.weather, "days")[0].mean(axis=1, dtype=float)
        middles = days.cumsum() - days / 2
        smooth = np.exp(-0.5 * ((middles[:, None] - middles) / RECIPE.smooth_days) ** 2)
        return cls(
            design,
            by_climate=1 + np.outer(offsets, offsets),
            by_quantity=np.eye(len(harmful)) + RECIPE.shared_harm * np.outer(harmful, harmful),
            by_period=smooth + RECIPE.rough_variance * np.eye(len(days)) + RECIPE.steady_variance,
            warmth_sd=yield_unit * np.array(RECIPE.warmth_sd[: len(design.season_terms.keys() & WARMTH)]),
            slight=RECIPE.covariate_penalty * len(panel),
        )

    def emphasising(self, slopes: Floats) -> Self:
        """Wider in the periods in which an earlier fit's slopes were large."""
        energy = (slopes[: self.design.period_terms].reshape(-1, len(self.by_period)) ** 2).sum(axis=0) + TINY
        emphasis = np.sqrt(1 - RECIPE.learnt_emphasis + RECIPE.learnt_emphasis * energy / energy.mean())
        return replace(self, by_period=self.by_period * np.outer(emphasis, emphasis))

    def penalty(self, strength: float) -> Floats:
        """(term, term). However great the `strength`, the season's warmth keeps the freedom that a crop could need."""
        warmth = 1 / (self.warmth_sd**2 / (self.shock + TINY) + RECIPE.warmth_variance / strength)
        further = [*warmth, *[self.severe] * bool(self.design.weather), *[self.slight] * len(self.design.covariates)]
        return _block_diagonal(strength * self._precision, np.diag(further))

    def plausible(self, effect_sd: float) -> Floats:
        """(direction, term) a root of the covariance of season-long slopes whose effect has about this sd.

        Only quantities that warming carries beyond their usual range count; the held-out errors speak for the others.
        """
        climates, quantities, periods = self.design.shape
        moved = [it.kind not in (Kind.WATER, Kind.PREDICTOR) for it in self.design.quantities]
        steady = np.kron(np.ones(climates), np.kron(np.eye(quantities)[moved], np.ones(periods)))
        by_period = steady * effect_sd / np.sqrt(max(quantities * periods, 1))
        further = len(self.design.names) - self.design.period_terms
        return _block_diagonal(by_period, np.eye(len(self.warmth_sd), further) * self.warmth_sd[:, None])

    @cached_property
    def _precision(self) -> Floats:
        climate, quantity, period = map(np.linalg.inv, (self.by_climate, self.by_quantity, self.by_period))
        return np.kron(climate, np.kron(quantity, period))


def _block_diagonal(first: Floats, second: Floats) -> Floats:
    (rows, columns), both = first.shape, np.zeros(np.add(first.shape, second.shape))
    both[:rows, :columns], both[rows:, columns:] = first, second
    return both
