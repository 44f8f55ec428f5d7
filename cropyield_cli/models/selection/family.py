"""The families that choose among terms: `lasso`, `bvs` (the most probable subset) and `bma` (their average)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from cropyield_cli.models.panel import Floats, Integers, Mask, Panel
from cropyield_cli.models.posterior import Fit, FitOptions, Parameters
from cropyield_cli.models.regression import Regression
from cropyield_cli.models.selection.estimators import Candidates, Tuning, with_independent_errors, with_years_reweighted
from cropyield_cli.models.selection.search import (
    MOST_ENUMERATED,
    TOP_MODELS,
    GPrior,
    SubsetPosterior,
    Subsets,
    climb,
    enumerate_models,
    peaks,
    sample_models,
    survey,
)
from cropyield_cli.models.selection.sweep import SubsetFits, fit_subsets, lasso, penalty_path
from cropyield_cli.models.uncertainty import YearShocks, student_scale
from cropyield_cli.study.families.selection import BmaModel, LassoModel, SubsetModel
from cropyield_cli.threads import cached_property

# The standard error allowed in an inclusion probability.
SAMPLE_TOLERANCE = 0.006
RANKING_TOLERANCE = 0.015  # the best model and Occam's window are exact once they are found
FOLD_TOLERANCE = 0.04  # a fold only predicts, and terms that stand in for each other predict alike


def fit_lasso(panel: Panel, settings: LassoModel, options: FitOptions) -> Fit:
    regression = Regression.for_terms(panel, settings, options)
    candidates = Candidates.of(regression, settings, options)
    optional = candidates.optional
    penalties = np.array([settings.penalty]) if settings.penalty else penalty_path(candidates.products, optional)
    tuning = Tuning.of(regression, lambda products: lasso(products, penalties, optional))

    penalty, doubt = penalties[[tuning.best]], options.rng.standard_normal(options.draws)

    def estimator(products: Floats, draw: int) -> Floats:
        """The penalty's pull is a bias that resampling cannot see, so it is added to the draws as a further error."""
        shrunk = lasso(products, penalty, optional)
        return (shrunk + doubt[draw] * (fit_subsets(products, shrunk != 0).slopes - shrunk))[0]

    slopes = lasso(candidates.products, penalty, optional)
    estimate = regression.moments.whole.parameters(slopes)
    if settings.errors == "independent":
        sigma = regression.residual_sd * student_scale(options.rng, options.draws, regression.freedom)
        draws = with_independent_errors(regression, estimator, sigma, options.rng)
        fit = Fit(regression.posterior(estimate, draws), regression.independent_noise(estimate))
    else:
        posterior = regression.posterior(estimate, with_years_reweighted(regression, estimator, slopes, options))
        fit = Fit(posterior, YearShocks.learn(panel, tuning.residuals[tuning.best], posterior))
    kept = np.array(regression.design.names)[slopes[0] != 0]
    facts = {"penalty": penalty.item(), "kept_terms": kept.tolist()}
    tables = {"tuning": pd.DataFrame({"penalty": penalties, "rmse": tuning.rmse})}
    return regression.described(replace(fit, facts=facts, tables=tables))


def fit_subset_model(panel: Panel, settings: SubsetModel, options: FitOptions) -> Fit:
    """`bvs` or `bma`, as the type of the settings says."""
    candidates = Candidates.of(Regression.for_terms(panel, settings, options), settings, options)
    if settings.errors == "independent":
        return _Chosen.of(candidates, settings, 1.0, options).with_independent_errors(options)
    temperings = _temperings(candidates)
    tuning = Tuning.of(candidates.regression, lambda it: _surveyed(candidates, it, temperings, settings))
    chosen = _Chosen.of(candidates, settings, float(temperings[tuning.best]), options)
    fit = chosen.with_year_shocks(tuning.residuals[tuning.best], options)
    return replace(fit, tables=fit.tables | {"tuning": pd.DataFrame({"tempering": temperings, "rmse": tuning.rmse})})


def _temperings(candidates: Candidates) -> Floats:
    """By halves, from each row's counting in full to each year's counting as one row."""
    panel = candidates.regression.panel
    return 0.5 ** np.arange(round(np.log2(len(panel) / len(panel.years))) + 1)


def _evidence(candidates: Candidates, tempering: float) -> GPrior:
    regression = candidates.regression
    return GPrior.tempered(len(regression.panel), regression.moments.degrees_of_freedom, tempering)


def _surveyed(candidates: Candidates, products: Floats, temperings: Floats, settings: SubsetModel) -> Floats:
    """(tempering, term) slopes."""
    reduced, evidences = candidates.reduced(products), [_evidence(candidates, it) for it in temperings]
    slopes = []
    for evidence, models in zip(evidences, survey(reduced, evidences), strict=True):
        if not isinstance(settings, BmaModel):
            models = Subsets(peaks(reduced, evidence, models.included, climbs=1), np.ones(1))
        slopes.append(
            evidence.shrinkage * models.weight @ fit_subsets(products, candidates.completed(models.included)).slopes
        )
    return np.array(slopes)


@dataclass(frozen=True)
class _Chosen:
    """The outcome of the search at one tempering."""

    candidates: Candidates
    tempering: float
    found: SubsetPosterior
    averaged: bool

    @classmethod
    def of(cls, candidates: Candidates, settings: SubsetModel, tempering: float, options: FitOptions) -> Self:
        reduced, evidence = candidates.reduced(candidates.products), _evidence(candidates, tempering)
        averaged, window = (True, settings.occam_window) if isinstance(settings, BmaModel) else (False, None)
        if candidates.optional.sum() <= MOST_ENUMERATED:
            found = enumerate_models(reduced, evidence)
        else:
            final = SAMPLE_TOLERANCE if averaged and not window else RANKING_TOLERANCE
            tolerance = final if options.final else FOLD_TOLERANCE
            found = sample_models(reduced, evidence, options.rng, tolerance, settings.max_steps, window or 1)
        return cls(candidates, tempering, found.within(window) if window else found, averaged)

    @property
    def evidence(self) -> GPrior:
        return _evidence(self.candidates, self.tempering)

    @property
    def models(self) -> Subsets:
        """Those that the estimate rests on."""
        return self.found.models if self.averaged else Subsets(self.found.top.included[:1], np.ones(1))

    @cached_property
    def fits(self) -> SubsetFits:
        return fit_subsets(self.candidates.products, self.candidates.completed(self.models.included))

    @cached_property
    def mean(self) -> Floats:
        return self.evidence.shrinkage * self.models.weight @ self.fits.slopes

    def with_year_shocks(self, left_out: Floats, options: FitOptions) -> Fit:
        """`bma` refits a drawn model to each reweighting of the years; `bvs` chooses again in each."""
        regression, picks = self.candidates.regression, self._picks(options)
        evidence, included = self.evidence, self.models.included[picks]

        def estimator(products: Floats, draw: int) -> Floats:
            model = included[draw]
            return self._slopes(
                products, model if self.averaged else climb(self.candidates.reduced(products), evidence, model)
            )

        draws = with_years_reweighted(regression, estimator, evidence.shrinkage * self.fits.slopes[picks], options)
        posterior = regression.posterior(self._estimate(), draws)
        return self._described(Fit(posterior, YearShocks.learn(regression.panel, left_out, posterior)))

    def with_independent_errors(self, options: FitOptions) -> Fit:
        regression, picks, evidence = self.candidates.regression, self._picks(options), self.evidence
        rows, shrinkage, included = len(regression.panel), evidence.shrinkage, self.models.included[picks]
        squares = shrinkage * (self.fits.squares + self.candidates.products[-1, -1] / evidence.g)
        sigma = np.sqrt(rows * squares[picks] / options.rng.chisquare(evidence.freedom, options.draws))
        draws = with_independent_errors(
            regression, lambda products, draw: self._slopes(products, included[draw]), sigma, options.rng, shrinkage
        )
        within = shrinkage * squares[:, None] / (evidence.freedom - 2) * self.fits.inverse_diagonal
        sd = np.sqrt(self.models.weight @ (within + (shrinkage * self.fits.slopes - self.mean) ** 2))
        estimate = self._estimate()
        fit = Fit(regression.posterior(estimate, draws), regression.independent_noise(estimate))
        return self._described(replace(fit, by_term={"sd": sd / regression.moments.scale}, scalars={"sigma": sigma}))

    def _picks(self, options: FitOptions) -> Integers:
        return options.rng.choice(len(self.models.weight), options.draws, p=self.models.weight)

    def _slopes(self, products: Floats, model: Mask) -> Floats:
        return self.evidence.shrinkage * fit_subsets(products, self.candidates.completed(model[None])).slopes[0]

    def _estimate(self) -> Parameters:
        return self.candidates.regression.moments.whole.parameters(self.mean[None])

    def _described(self, fit: Fit) -> Fit:
        found, names = self.found, np.array(self.candidates.regression.design.names)
        top = self.candidates.completed(found.top.included[:TOP_MODELS])
        inclusion = np.ones(len(names))
        inclusion[self.candidates.optional] = found.models.inclusion
        table = {
            "rank": np.arange(len(top)) + 1,
            "probability": found.top.weight[: len(top)],
            "log_bayes_factor": found.log_evidence[: len(top)] - found.log_evidence[0],
            "size": top.sum(axis=1),
            "terms": [", ".join(names[model]) for model in top],
        }
        chosen = replace(
            fit,
            facts={"tempering": self.tempering, "best_model": names[top[0]].tolist()} | found.facts,
            warnings=found.warnings,
            by_term=fit.by_term | ({"inclusion": inclusion} if self.averaged else {}),
            tables={"top_models": pd.DataFrame(table)},
        )
        return self.candidates.regression.described(chosen)
