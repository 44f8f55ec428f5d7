"""Fits one panel model: once to all years, and once more for each fold."""

from collections import Counter
from dataclasses import dataclass

import pandas as pd

from cropyield_cli import progress
from cropyield_cli.artifacts.draws import write_posterior
from cropyield_cli.errors import UserError
from cropyield_cli.fit.inputs import Inputs, generator, read_completions, read_inputs
from cropyield_cli.fit.outlook import outlook
from cropyield_cli.fit.outputs import coefficient_table, response_unit, write_facts, write_predictions, write_validation
from cropyield_cli.fit.predictions import Predictions, predict_held_out
from cropyield_cli.fit.splits import Split
from cropyield_cli.models import responses
from cropyield_cli.models.families import fit_family
from cropyield_cli.models.panel import Panel
from cropyield_cli.models.posterior import Fit, Request
from cropyield_cli.store.draft import Draft
from cropyield_cli.store.job import Job
from cropyield_cli.study.study import AnyPanelModel
from cropyield_cli.threads import in_order

FOLD_DRAWS = 100
"""Parameter draws in a fold. Each is used several times, with new noise, which is the larger part of a prediction."""


@dataclass(frozen=True)
class Tested:
    years: list[Predictions]
    facts: dict[str, object]
    warnings: tuple[str, ...]


def fit_panel_model(job: Job, model: str, settings: AnyPanelModel, draft: Draft) -> None:
    inputs = read_inputs(job, model)

    def work(split: Split | None) -> Fit | Tested:
        if split is None:
            return fit_family(
                inputs.panel, settings, Request(generator(job, "all"), settings.draws, True, job.study.years[1])
            )
        return _test(job, settings, inputs, split)

    results = []
    with progress.bar(f"fit {model}", len(inputs.splits) + 1) as advance:
        for result in in_order(work, [None, *inputs.splits], job.workers):
            results.append(result)
            advance(1)
    fit = next(result for result in results if isinstance(result, Fit))
    _write(job, model, inputs, fit, [result for result in results if isinstance(result, Tested)], draft)


def _test(job: Job, settings: AnyPanelModel, inputs: Inputs, split: Split) -> Tested:
    request = Request(generator(job, "fold", split.fold), min(settings.draws, FOLD_DRAWS), False, job.study.years[1])
    fit = fit_family(inputs.panel.in_years(split.train), settings, request)
    years = predict_held_out(fit, inputs.panel.in_years(split.test), settings.response, request.rng)
    return Tested(
        [year.assign(fold=split.fold) for year in years],
        {"fold": split.fold, "held_out": split.test.tolist()} | fit.facts,
        fit.warnings,
    )


def _write(job: Job, model: str, inputs: Inputs, fit: Fit, folds: list[Tested], draft: Draft) -> None:
    folder, records, response = f"fit/{model}", inputs.records, job.study.models[model].response
    years = [year for fold in folds for year in fold.years]
    if not years:
        raise UserError("no region has yields both in the training years and in the held-out ones. Mend `validation`.")
    write_validation(draft, model, inputs, Predictions.join(years))

    unit = response_unit(records, response)
    units = dict.fromkeys(("estimate", "sd", "lower", "upper"), f"{unit} per the unit in `per`")
    draft.table(f"{folder}/coefficients.parquet", coefficient_table(fit.posterior).assign(**fit.by_term), units)
    write_posterior(draft, f"{folder}/draws.nc", fit.posterior, records.places, fit.scalars, unit)
    for name, table in (_responses(job, model, fit, inputs.panel) | fit.tables).items():
        draft.table(f"{folder}/{name}.parquet", table, {"effect": unit} if "effect" in table else {})

    expected = outlook(
        fit, records, inputs.weather, read_completions(job, model, inputs), response, generator(job, "outlook")
    )
    write_predictions(draft, f"{folder}/outlook.parquet", f"{folder}/outlook_totals.parquet", expected, records)

    warnings = [f"the term {name} is left out: it is {why}" for name, why in fit.left_out_terms.items()]
    in_folds = Counter(warning for fold in folds for warning in fold.warnings if warning not in fit.warnings)
    warnings += [*fit.warnings, *(f"in {count} of {len(folds)} folds, {it}" for it, count in in_folds.items())]
    facts = fit.facts | {"left_out_terms": fit.left_out_terms, "folds": [fold.facts for fold in folds]}
    write_facts(draft, model, inputs, facts, warnings)


def _responses(job: Job, model: str, fit: Fit, panel: Panel) -> dict[str, pd.DataFrame]:
    needs, has_weather = job.study.needs_of(model), job.study.models[model].family != "trend"
    # Rain that is changed by the month would not reach a water balance, which is run by the day.
    wanted = {
        "trends": (responses.group_trends, fit.posterior.timeline.degree > 0),
        "temperature_response": (responses.temperature_response, has_weather),
        "rain_response": (responses.rain_response, has_weather and not needs.water_balance),
        "marginal_effects": (responses.marginal_effects, has_weather and not (needs.water_balance or needs.bins)),
    }
    return {name: table(fit.posterior, panel) for name, (table, applies) in wanted.items() if applies}
