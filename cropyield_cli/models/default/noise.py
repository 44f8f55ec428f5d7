"""Year shocks that are wider in bad seasons and small regions, and that lean the way the residuals do."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cropyield_cli.models.default.design import region_means
from cropyield_cli.models.intervals import TAILS
from cropyield_cli.models.noise import YearShocks
from cropyield_cli.models.panel import Floats, Panel, Weather
from cropyield_cli.models.posterior import Posterior

PRIOR_ROWS = 100
"""The weight of the assumption that errors are alike in all rows, and symmetric."""
FURTHEST = 3
"""Standard deviations of a feature past which errors are not widened further."""
STEPS = 8
OPTIMISM = 1.07
"""The fits that leave a year out keep the gains, weights and prior of all years, so they miss by too little."""


@dataclass(frozen=True)
class Spread:
    """A scale for each row's error, log-linear in its features."""

    centre: Floats
    sd: Floats
    slopes: Floats

    @classmethod
    def learn(cls, features: Floats, residuals: Floats) -> Self:
        """A gamma regression of the residuals' sizes, by Fisher scoring."""
        spread = cls(features.mean(axis=0), features.std(axis=0) + 1e-9, np.zeros(features.shape[1]))
        columns, slopes = spread._standard(features), spread.slopes
        information = columns.T @ columns + PRIOR_ROWS * np.eye(len(slopes))
        for _ in range(STEPS):
            ratios = np.abs(residuals) / np.exp(columns @ slopes) + 1e-30
            slopes = slopes + np.linalg.solve(
                information, columns.T @ (ratios / ratios.mean() - 1) - PRIOR_ROWS * slopes
            )
        return cls(spread.centre, spread.sd, slopes)

    def of(self, features: Floats) -> Floats:
        return np.exp(self._standard(features) @ self.slopes)

    def _standard(self, features: Floats) -> Floats:
        return np.clip((features - self.centre) / self.sd, -FURTHEST, FURTHEST)


@dataclass(frozen=True)
class ShapedShocks:
    posterior: Posterior
    usual_effect: Floats
    """(region,) of the terms."""
    spread: Spread
    shocks: YearShocks
    reach: float
    """Half the width of the scaled residuals' central 95%."""
    lean: float
    """The share by which their upper tail is longer than that, and their lower one shorter."""

    @classmethod
    def learn(cls, panel: Panel, terms: Floats, left_out: Floats, posterior: Posterior) -> Self:
        """From (row,) residuals of fits that did not see the row's year."""
        effect, known = terms @ posterior.estimate.slopes[0], np.isfinite(left_out)
        usual = region_means(panel, effect)
        features = _features(effect - usual[panel.weather.region], panel.area)
        spread = Spread.learn(features[known], left_out[known])
        scaled = OPTIMISM * left_out / spread.of(features)
        lower, middle, upper = np.quantile(scaled[known], [TAILS[0], 0.5, TAILS[1]])
        reach = (upper - lower) / 2 + 1e-30
        lean = ((upper - middle) / reach - 1) * known.sum() / (known.sum() + PRIOR_ROWS)
        return cls(posterior, usual, spread, YearShocks.learn(panel, scaled, posterior), reach, lean)

    def draw(self, rng: np.random.Generator, count: int, weather: Weather, area: Floats) -> Floats:
        effect = self.posterior.design.matrix(weather) @ self.posterior.estimate.slopes[0]
        shocks = self.shocks.draw(rng, count, weather, area)
        shocks *= 1 + self.lean * np.clip(shocks / self.reach, -1, 1)
        return shocks * self.spread.of(_features(effect - self.usual_effect[weather.region], area))


def _features(unusual_effect: Floats, area: Floats) -> Floats:
    return np.column_stack([unusual_effect, np.log(np.maximum(area, 1e-3))])
