"""What the selecting families share: the terms open to choice, tuning by inner folds, and draws."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Self

import numpy as np

from cropyield_cli.models.least_squares import without_each_year
from cropyield_cli.models.panel import Floats, Mask
from cropyield_cli.models.posterior import FitOptions, Parameters
from cropyield_cli.models.regression import Regression
from cropyield_cli.models.terms import check_names
from cropyield_cli.models.uncertainty import bootstrap_weights, stretched, widening
from cropyield_cli.study.families.selection import SelectionModel


@dataclass(frozen=True)
class Candidates:
    """A regression, and which of its terms are open to choice."""

    regression: Regression
    optional: Mask
    """(term,)"""

    @classmethod
    def of(cls, regression: Regression, settings: SelectionModel, options: FitOptions) -> Self:
        """Covariates are controls, and so always in."""
        names = regression.design.names
        if options.final:
            check_names("always", settings.always, [*names, *regression.left_out_terms])
        forced = {*settings.always, *settings.terms.covariates}
        return cls(regression, np.array([name not in forced for name in names], bool))

    @property
    def products(self) -> Floats:
        """The mean cross-products of all the terms and the response."""
        return self.regression.moments.whole.products[0] / len(self.regression.panel)

    def reduced(self, products: Floats) -> Floats:
        """The optional terms and the response with the other terms partialled out, as shares of the total variance."""
        kept = np.append(self.optional, True)
        cross = products[~kept][:, kept]
        rest = products[kept][:, kept] - cross.T @ np.linalg.solve(products[~kept][:, ~kept], cross)
        scale = np.sqrt(np.append(np.diagonal(rest)[:-1], max(products[-1, -1], 1e-30)))
        return rest / scale / scale[:, None]

    def completed(self, chosen: Mask) -> Mask:
        """(model, term) from (model, optional term)."""
        models = np.ones((len(chosen), len(self.optional)), bool)
        models[:, self.optional] = chosen
        return models


INNER_FOLDS = 10
RIDGE = 1e-9
"""Without some years a term may be all zeros, as April's heat can be; this then gives it no slope."""


@dataclass(frozen=True)
class Tuning:
    """How well each penalty or tempering predicts training years that are held out in turn."""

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


FULL_EVERY = 5
"""One draw in so many keeps every term. An effect too weak to be chosen would otherwise be drawn as exactly zero."""
Estimator = Callable[[Floats, int], Floats]
"""From mean cross-products and the number of the draw to (term,) standardised slopes."""


def with_years_reweighted(
    regression: Regression, estimator: Estimator, centre: Floats, options: FitOptions
) -> Parameters:
    """The Bayesian bootstrap, widened about (draw or 1, term) slopes by as much as that of least squares has to be.

    The factor is that of all the terms, kept or not: the choice among them leans on the same few extreme years.
    """
    moments, draw, drawn, full = regression.moments, count(), [], []
    for swept in moments.sweeps(bootstrap_weights(options.rng, options.draws, len(moments.years))):
        full.append(swept.least_squares())
        slopes = [
            every_term if at % FULL_EVERY == 0 else estimator(products / len(regression.panel), at)
            for products, every_term, at in zip(swept.products, full[-1], draw, strict=False)
        ]
        drawn.append(swept.parameters(np.array(slopes)))
    bootstrap = np.concatenate(full) / moments.scale
    factors = widening(options.rng, options.draws, bootstrap, without_each_year(moments).slopes)
    is_full = np.arange(options.draws)[:, None] % FULL_EVERY == 0
    middle = moments.whole.parameters(np.where(is_full, moments.whole.least_squares(), centre))
    return stretched(middle, Parameters.stack(drawn), factors, about=middle)


def with_independent_errors(
    regression: Regression, estimator: Estimator, sigma: Floats, rng: np.random.Generator, shrinkage: float = 1.0
) -> Parameters:
    """Adds normal errors of (draw,) `sigma` to the response. For a given subset this is the g-prior's posterior."""
    whole, rows = regression.moments.whole, len(regression.panel)
    products = whole.products[0] / rows
    root = np.linalg.cholesky(products[:-1, :-1] / (rows * shrinkage))
    moved = products[-1, :-1] + sigma[:, None] * rng.standard_normal((len(sigma), len(root))) @ root.T
    slopes = np.empty_like(moved)
    for draw, cross in enumerate(moved):
        products[-1, :-1] = products[:-1, -1] = cross
        slopes[draw] = estimator(products, draw)
    return whole.parameters(slopes, sigma, rng)
