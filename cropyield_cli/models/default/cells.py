"""The default model's terms and response, laid out by year and region as its fit works on them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cropyield_cli.models.default.design import DefaultDesign, anomalies
from cropyield_cli.models.panel import Floats, Panel

ROWS_AT_ONCE = 3000


@dataclass(frozen=True)
class Cells:
    values: Floats
    """(year, region, term + 1) the terms, centred and scaled, and then the centred response; zero without a row.

    The fit changes them in place, as it learns the gains and the severe losses.
    """
    centre: Floats
    scale: Floats
    """(term,)"""

    @classmethod
    def of(cls, panel: Panel, design: DefaultDesign, quantity_scales: Floats) -> Self:
        covariates = np.array([panel.weather.covariates[it] for it in design.covariates]).reshape(-1, len(panel))
        by_period = np.broadcast_to(quantity_scales[:, None], design.shape).ravel()
        scale = np.concatenate([by_period, np.ones(len(design.season_terms)), anomalies(panel, covariates).std(axis=1)])
        centre = np.append(np.zeros(len(scale) - len(covariates)), covariates.mean(axis=1)).astype(np.float32)
        values = np.zeros((len(panel.years), len(panel.places), len(scale) + 1), np.float32)
        for start in range(0, len(panel), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            terms = design.matrix(panel.weather.take(rows))
            terms -= centre
            terms /= scale.astype(np.float32)
            values[panel.year_index[rows], panel.weather.region[rows], :-1] = terms
        values[panel.year_index, panel.weather.region, -1] = panel.response - panel.response.mean()
        return cls(values, centre, scale)

    def effects(self, slopes: Floats) -> Floats:
        """(fit, year, region) of (fit, term) slopes in the terms' own units."""
        terms = self.values.reshape(-1, self.values.shape[2])[:, :-1]
        effects = (slopes * self.scale).astype(np.float32) @ terms.T
        effects += (slopes @ self.centre)[:, None].astype(np.float32)
        return effects.reshape(-1, *self.values.shape[:2])

    def year_means(self, shares: Floats) -> Floats:
        """(year, term) in the terms' own units, by (year, region) shares."""
        return self._in_own_units((shares.astype(np.float32)[:, None] @ self.values)[:, 0])

    def region_means(self, panel: Panel) -> Floats:
        """(region, term) in the terms' own units."""
        rows = np.bincount(panel.weather.region, minlength=len(panel.places))
        return self._in_own_units(self.values.sum(axis=0) / np.maximum(rows, 1)[:, None])

    def _in_own_units(self, values: Floats) -> Floats:
        return values[:, :-1] * self.scale + self.centre
