"""A panel and its terms made ready for the linear core, with any search for the heat threshold."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from cropyield_cli.errors import UserError
from cropyield_cli.models.linear import Moments, Swept
from cropyield_cli.models.panel import Floats, Panel, Weather
from cropyield_cli.models.posterior import Fit, FitOptions, Parameters, Posterior, Timeline
from cropyield_cli.models.screening import hardly_varying
from cropyield_cli.models.terms import Products, check_names
from cropyield_cli.models.uncertainty import TAILS, IndependentNoise, YearShocks, bootstrap_weights, left_out_residuals
from cropyield_cli.study.families import knows_weather
from cropyield_cli.study.families.common import PanelModel
from cropyield_cli.study.families.terms import Terms

RESAMPLES = 400


@dataclass(frozen=True)
class ThresholdSearch:
    thresholds: Floats
    mean_squares: Floats
    """(threshold, weighting) of the residuals: for the sample itself, then for any reweightings of its years."""

    @classmethod
    def among(cls, thresholds: tuple[float, ...], candidates: Iterable[Moments], options: FitOptions) -> Self:
        """`candidates` are the regression's moments at each threshold."""
        seed, mean_squares = options.rng.integers(2**63), []
        for moments in candidates:
            same = np.random.default_rng(seed)  # every candidate meets the same reweightings
            weights = bootstrap_weights(same, RESAMPLES if options.final else 0, len(moments.years))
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


def explained_share(panel: Panel, squares: float) -> dict[str, float]:
    """R² as a fact, from the residuals' sum of squares under weights with a mean of 1; none if yields do not vary."""
    weight = panel.weight / panel.weight.mean()
    total = (panel.response - panel.response @ weight / len(panel)) ** 2 @ weight
    return {"r2": float(1 - squares / total)} if total else {}


def asked_design(terms: Terms, weather: Weather, options: FitOptions, searched: float | None = None) -> Products:
    if options.final and terms.only:  # a fold's weather may not reach the outermost bin
        check_names("terms.only", terms.only, Products.offered(terms, weather).names)
    return Products.of(terms, weather, searched if terms.threshold == "search" else terms.threshold)


@dataclass(frozen=True)
class Regression:
    panel: Panel
    design: Products
    terms: Floats
    """(row, term)"""
    moments: Moments
    left_out_terms: dict[str, str]
    search: ThresholdSearch | None = None

    @classmethod
    def for_terms(cls, panel: Panel, settings: PanelModel, options: FitOptions) -> Self:
        """Does all that `settings.terms` asks. Pass the finished fit through `described`."""
        if not knows_weather(settings):
            return cls.of(panel, settings, Products((), settings.terms.covariates))
        terms, weather = settings.terms, panel.weather
        if terms.threshold != "search":
            return cls.of(panel, settings, asked_design(terms, weather, options))
        thresholds = terms.candidate_thresholds(weather.thresholds)
        candidates = (cls.of(panel, settings, Products.of(terms, weather, it)).moments for it in thresholds)
        search = ThresholdSearch.among(thresholds, candidates, options)
        return replace(cls.of(panel, settings, asked_design(terms, weather, options, search.best)), search=search)

    @classmethod
    def of(cls, panel: Panel, settings: PanelModel, design: Products) -> Self:
        """Leaves out, and names, the terms that the data cannot estimate."""
        timeline = Timeline.of(panel, settings.trend, settings.year_effects is True)
        group_years = str(settings.year_effects) == "group"
        terms = design.matrix(panel.weather)
        moments = Moments.of(panel, terms, timeline, group_years)
        if moments.degrees_of_freedom < (varying := np.isfinite(moments.scale).sum()) + 2:
            raise UserError(
                f"{len(panel):,} yields in {len(panel.years)} years are too few years for {varying} terms beside "
                "the region effects and trends. Widen `years`, or use fewer `terms` or a simpler `trend`."
            )
        if left_out := hardly_varying(panel, design, moments.jackknife_products, moments.scale, settings.response):
            terms = terms[:, [name not in left_out for name in design.names]]
            design = design.only([name for name in design.names if name not in left_out])
            moments = Moments.of(panel, terms, timeline, group_years)
        return cls(panel, design, terms, moments, left_out)

    @property
    def freedom(self) -> int:
        """Of the residuals, with every term in."""
        return self.moments.degrees_of_freedom - self.terms.shape[1]

    @property
    def residual_sd(self) -> float:
        """Of a row of weight 1, with every term in."""
        return float(np.sqrt(max(residual_squares(self.moments.whole)[0], 0) / self.freedom))

    def posterior(self, estimate: Parameters, draws: Parameters) -> Posterior:
        return Posterior(self.design, self.moments.timeline, estimate, draws)

    def described(self, fit: Fit) -> Fit:
        """Adds what was learnt in making the terms."""
        fit = replace(fit, left_out_terms=self.left_out_terms | fit.left_out_terms)
        return self.search.added_to(fit) if self.search else fit

    def residuals(self, estimate: Parameters) -> Floats:
        return self.panel.response - estimate.predict(self.moments.timeline, self.terms, self.panel.weather)[0]

    def independent_noise(self, estimate: Parameters) -> IndependentNoise:
        return IndependentNoise(float(np.sqrt((self.residuals(estimate) ** 2).sum() / self.freedom)))

    def year_shocks(self, posterior: Posterior, without_each_year: Parameters) -> YearShocks:
        left_out = left_out_residuals(self.panel, self.terms, self.moments.timeline, without_each_year)
        return YearShocks.learn(self.panel, left_out, posterior)
