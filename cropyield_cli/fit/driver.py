"""Fits one model of any family: once to all years, and once more for each fold."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cropyield_cli import progress
from cropyield_cli.artifacts.fits import FitWriter
from cropyield_cli.artifacts.forecaster import write_forecaster
from cropyield_cli.artifacts.outlooks import write_backtest
from cropyield_cli.artifacts.shares import NEARLY_ALL, area_share, checked_share, regions_of
from cropyield_cli.errors import UserError, listing
from cropyield_cli.fit.backtest import Backtest
from cropyield_cli.fit.inputs import Inputs, Split, generator
from cropyield_cli.fit.predictions import PredictedYear, Predictions, predict_held_out
from cropyield_cli.fit.workers import Workers
from cropyield_cli.models import responses
from cropyield_cli.models.families import fit_family
from cropyield_cli.models.panel import Mask, Panel, as_yield, means_by
from cropyield_cli.models.posterior import Fit, FitOptions, Posterior, fitted_rows
from cropyield_cli.models.uncertainty import interval
from cropyield_cli.store.draft import Draft
from cropyield_cli.store.job import Job
from cropyield_cli.study.families import family_of

FOLD_DRAWS = 100
"""Parameter draws in a fold. Each is used several times, with new noise, which is the larger part of a prediction."""
Share = tuple[float, str | None]
"""How much of something a result rests on, and the warning if part was lost."""


@dataclass(frozen=True)
class Fold:
    split: Split
    years: list[PredictedYear]
    forecasts: list[PredictedYear]
    """Of the same years, from each date of `validation.as_of`."""
    facts: dict[str, Any]
    warnings: tuple[str, ...]
    fit: Fit | None
    """Kept only for a family that writes artifacts of its own."""


class Fitting:
    """A model's fits while they are under way."""

    def __init__(self, job: Job, model: str, inputs: Inputs, workers: Workers) -> None:
        self._job, self._model, self._inputs, self._settings = job, model, inputs, job.study.models[model]
        self._basis = _basis_of_fit(inputs, regions_of(inputs.records, self._settings))
        self._backtest = Backtest(job, model, inputs)
        self._results = workers.map(
            lambda split: self._test(split) if split else self._fit(), [None, *inputs.splits], f"fit {model}"
        )

    def write(self, draft: Draft) -> None:
        """Waits for each fit in turn."""
        job, model, inputs, settings = self._job, self._model, self._inputs, self._settings
        family, files = family_of(settings), FitWriter(draft, model, inputs.records, settings.response)
        basis, folds = list(self._basis), []
        with progress.bar(f"fit {model}", len(inputs.splits) + 1) as advance:
            fit = next(self._results)
            _write_estimates(files, fit, inputs.panel, _responses(job, model, fit, inputs.panel))
            advance(1)
            for fold in self._results:
                folds.append(fold)
                advance(1)
        held_out = _held_out(folds) if family.validated else None
        excluded = _excluded(model, inputs, folds)
        files.table("excluded", excluded)
        if held_out:
            scored = len(held_out.rows) / (len(held_out.rows) + len(excluded) - len(inputs.excluded))
            cause = "the training years lack their regions"
            basis.append((scored, checked_share(scored, "each score", "the held-out yields", cause)))
            _write_validation(files, held_out, folds)
            write_forecaster(files, fit)
        if family.artifacts:
            fitted, rng = [(fold.split, fold.fit) for fold in folds], generator(job, "artifacts")
            more = family.load("artifacts")(files, inputs, fit, fitted, held_out, rng)
            fit = replace(fit, facts=fit.facts | more)
        facts = _facts(inputs.panel, fit, folds, basis)
        for warning in facts["warnings"]:
            progress.log.warning("fit: %s: %s", model, warning)
        files.facts(facts)

    def _fit(self) -> Fit:
        job, inputs, draws = self._job, self._inputs, self._settings.draws
        options = FitOptions(generator(job, "all"), draws, True, job.study.years[1], inputs.weather, job.workers)
        return fit_family(inputs.panel, self._settings, options)

    def _test(self, split: Split) -> Fold:
        inputs, settings, rng = self._inputs, self._settings, generator(self._job, "fold", split.fold)
        options = FitOptions(rng, min(settings.draws, FOLD_DRAWS), False, self._job.study.years[1], inputs.weather)
        train = inputs.panel.in_years(split.train)
        try:
            fit = fit_family(train, settings, options)
        except UserError as error:
            held_out = listing(split.test, most=4)
            raise UserError(f"with {held_out} held out for `validation`, {error} Or hold out fewer years.") from error
        yields = as_yield(train.response, settings.response)
        means, years = means_by(train.weather.region, yields, len(train.places), absent=yields.mean()), []
        for year in predict_held_out(fit, inputs.panel.in_years(split.test), settings.response, rng):
            rows = year.rows | {"fold": split.fold, "region_mean": means[year.rows["region"]]}
            years.append(replace(year, rows=rows, totals=year.totals | {"fold": split.fold}))
        return Fold(
            split,
            years,
            list(self._backtest.of_fold(split, fit)),
            {"fold": split.fold, "held_out": split.test.tolist(), "left_out_terms": fit.left_out_terms} | fit.facts,
            fit.warnings,
            fit if family_of(settings).artifacts else None,
        )


def _write_estimates(files: FitWriter, fit: Fit, panel: Panel, curves: dict[str, pd.DataFrame]) -> None:
    design = fit.posterior.design
    files.coefficients(_coefficients(fit.posterior).assign(**fit.by_term))
    files.posterior(fit.posterior, fit.scalars)
    rows = fitted_rows(panel, design.names, design.matrix(panel.weather))
    for name, table in ({"panel": rows} | curves | fit.tables).items():
        files.table(name, table)


def _write_validation(files: FitWriter, held_out: Predictions, folds: list[Fold]) -> None:
    files.predictions("predictions", held_out.rows)
    files.predictions("totals", held_out.totals)
    if forecasts := [it for fold in folds for it in fold.forecasts]:
        record = Predictions.join(forecasts)
        write_backtest(files, record.rows, record.totals)


def _basis_of_fit(inputs: Inputs, wanted: Mask) -> list[Share]:
    """The share of its yields that the model rests on and, if that does not explain it, the share of the area."""
    panel, records, reasons = inputs.panel, inputs.records, inputs.excluded["reason"].value_counts()
    of_yields = len(panel) / (len(panel) + len(inputs.excluded))
    cause = "; ".join(f"{count:,} left out: {reason}" for reason, count in reasons.items())
    basis = [(of_yields, checked_share(of_yields, "the fit", "its yields", cause))]
    fitted = np.isin(range(len(records.places)), panel.regions)
    of_area = area_share(records, fitted, wanted)
    if of_area >= of_yields - (1 - NEARLY_ALL):
        return basis
    lacking = {"no usable yield": wanted & ~fitted, "no harvested area": fitted & (records.latest_area() == 0)}
    causes = [f"{what} in {it.sum():,} of {wanted.sum():,} regions" for what, it in lacking.items() if it.any()]
    causes += ["without any areas, regions would count equally"] if lacking["no harvested area"].any() else []
    return [*basis, (of_area, checked_share(of_area, "the mean yield", "the study's area", "; ".join(causes)))]


def _held_out(folds: list[Fold]) -> Predictions:
    if not (years := [year for fold in folds for year in fold.years]):
        raise UserError("no region has yields both in the training years and in the held-out ones. Fix `validation`.")
    return Predictions.join(years)


def _excluded(model: str, inputs: Inputs, folds: list[Fold]) -> pd.DataFrame:
    """Every yield that was not fitted, or could not be predicted."""
    panel, excluded = inputs.panel, inputs.excluded
    unscored = np.zeros((len(panel.years), len(panel.places)), bool)
    unscored[panel.year_index, panel.weather.region] = np.isin(
        panel.weather.year, [year for fold in folds for year in fold.split.test]
    )
    for year in (it for fold in folds for it in fold.years):
        unscored[panel.years == year.rows["year"], year.rows["region"]] = False
    if unscored.any():
        region, at = np.nonzero(unscored.T)
        reason = "fitted but not scored: the training years say nothing of this region"
        more = pd.DataFrame({"region": np.array(panel.places.ids)[region], "year": panel.years[at], "reason": reason})
        excluded = pd.concat([excluded, more])
    excluded = excluded.astype({"region": str, "year": int, "reason": str})
    for reason, count in excluded["reason"].value_counts().items():
        progress.log.info("fit: %s: %s yields: %s", model, f"{count:,}", reason)
    return excluded


def _coefficients(posterior: Posterior) -> pd.DataFrame:
    slopes = posterior.draws.slopes
    lower, upper = interval(slopes)
    return pd.DataFrame(
        {
            "term": pd.Series(posterior.design.names, dtype=str),
            "estimate": posterior.estimate.slopes[0],
            "sd": slopes.std(axis=0, ddof=1),
            "lower": lower,
            "upper": upper,
            "per": pd.Series(posterior.design.units, dtype=str),
        }
    )


def _responses(job: Job, model: str, fit: Fit, panel: Panel) -> dict[str, pd.DataFrame]:
    needs, settings = job.study.needs_of(model), job.study.models[model]
    used = {panel.weather.split(it)[0] for it in fit.posterior.design.features if family_of(settings).response_curves}
    heat, rain = any(it in ("gdd", "edd") or it.startswith("dd_") for it in used), "precip" in used
    # A curve would draw a term that was left out as having no effect.
    curve = {"gdd", "edd"} if len(set(panel.weather.thresholds)) > 1 else {"edd"}
    heat, rain = heat and not curve & fit.left_out_terms.keys(), rain and "precip" not in fit.left_out_terms
    # Rain that is changed by the month would not reach a water balance, which is run by the day.
    wanted = {
        "temperature_response": (responses.temperature_response, heat),
        "rain_response": (responses.rain_response, rain and not needs.water_balance),
        "marginal_effects": (responses.marginal_effects, heat and rain and not (needs.water_balance or needs.bins)),
    }
    tables = {name: table(fit.posterior, panel) for name, (table, applies) in wanted.items() if applies}
    if fit.posterior.timeline.degree:
        tables["trends"] = responses.group_trends(fit.posterior, panel.places, panel.regions, panel.years)
    return tables


def _facts(panel: Panel, fit: Fit, folds: list[Fold], basis: list[Share]) -> dict[str, Any]:
    """`fit.json`: the sample, the range of weather that it spans, and what the family chose or found."""
    used = {name: panel.weather.feature(name) for name in fit.posterior.design.features}
    losses = [warning for _, warning in basis if warning]
    return {
        "rows": len(panel),
        "regions": len(panel.regions),
        "years": panel.years.tolist(),
        "ranges": {name: [float(values.min()), float(values.max())] for name, values in used.items()},
        "used_share": min(share for share, _ in basis),
        "losses": losses,
        **fit.facts,
        "left_out_terms": fit.left_out_terms,
        "folds": [fold.facts for fold in folds],
        "warnings": [*losses, *_left_out(fit.left_out_terms), *fit.warnings, *_only_in_folds(fit, folds)],
    }


def _only_in_folds(fit: Fit, folds: list[Fold]) -> Iterator[str]:
    warnings = Counter(it for fold in folds for it in fold.warnings if it not in fit.warnings)
    yield from (f"in {count} of {len(folds)} folds, {it}" for it, count in warnings.items())
    if terms := Counter(it for fold in folds for it in fold.facts["left_out_terms"] if it not in fit.left_out_terms):
        yield f"up to {max(terms.values())} of {len(folds)} folds leave out {listing(terms)}, as hardly varying"


def _left_out(terms: dict[str, str]) -> list[str]:
    """A warning for each reason."""
    by_reason = {why: [name for name in terms if terms[name] == why] for why in terms.values()}
    return [
        f"the term {names[0]} is left out: it is {why}"
        if len(names) == 1
        else f"the terms {', '.join(names)} are left out: each is {why}"
        for why, names in by_reason.items()
    ]
