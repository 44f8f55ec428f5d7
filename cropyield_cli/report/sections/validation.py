"""How well each model predicts years that it has not seen."""

from collections.abc import Iterator
from itertools import islice

import pandas as pd

from cropyield_cli.artifacts.shares import NEARLY_ALL
from cropyield_cli.report import wording
from cropyield_cli.report.blocks import Block, Figure, Note
from cropyield_cli.report.figures import validation as figures
from cropyield_cli.report.figures.maps import maps
from cropyield_cli.report.results import MOST_PANELS, Results
from cropyield_cli.report.tables import TableBlock, labels, stacked

MAPPED_YEARS = 4
MAPPED_MODELS = 2


def blocks(results: Results) -> Iterator[Block]:
    study = results.study
    yield (
        f"Models are tested on years that they have not seen: {wording.validation(study.validation)}. All that is "
        f"learnt from yields is learnt again in each fold. Skill is the share of `{study.benchmark()}`'s squared error "
        "that a model removes, and R² that of the yields' variance. The region mean predicts each region's plain mean "
        "over the training years. CRPS scores the whole predictive distribution, and less is better."
    )
    models = pd.DataFrame({"model": results.models, "what": [wording.model(study.models[it]) for it in results.models]})
    yield TableBlock("models", "The study's models.", models, {"model": ("Model", ""), "what": ("What it is", "")})
    yield from _scores(results)
    if totals := results.by_model("totals"):
        yield from _held_out(results, totals)
    yield from _diagnostics(results)


def _scores(results: Results) -> Iterator[Block]:
    study, scores, unit = results.study, results.scores, results.unit
    table, columns = scores.with_region_mean(), _score_columns(unit)
    table["years_covered"] = [
        f"{it.totals_covered:.0f} of {it.totals:.0f}" if it.totals > 0 else None for it in table.itertuples()
    ]
    if (table["used_share"] < NEARLY_ALL).any():
        columns["used_share"] = ("Share of the study", ".0%")
    notes = "".join(f" `{it.model}` is {it.note}." for it in table.dropna(subset="note").itertuples())
    folds = " MAPE, CRPS and the yields in their interval are means over folds." if study.validation.folds else ""
    yield TableBlock("scores", f"Scores of all held-out yields together.{folds}{notes}", table, columns)
    caption = f"Further scores{', as means over folds' if study.validation.folds else ''}."
    by_fold = {"model": ("Model", ""), "rmse_log": ("RMSE (log)", ".4f")}
    if any(results.terms(it).by == "month" for it in results.models):
        by_fold["mape_log"] = ("MAPE (log)", ".4f")
        caption += " MAPE (log) divides by log yield, so it depends on the unit: it is only for comparison with papers."
    by_fold |= {
        "bias_log": ("Bias (log)", "+z.3f"),
        "rmse": (f"RMSE ({unit})", "#.4g"),
        "correlation": ("Correlation", ".3f"),
    }
    yield TableBlock("scores-by-fold", caption, scores.models[list(by_fold)], by_fold, folded=True)

    shared, rows = results.shared_scores.with_region_mean(), scores.models["rows"]
    sources = {model: study.weather_of(model) for model in results.models}
    if shared["rows"].any() and (rows[rows > 0].nunique() > 1 or len(set(sources.values())) > 1):
        shared = shared[shared["rows"] > 0].assign(weather=shared["model"].map(sources))
        caption = f"The same scores on only the {shared['rows'].max():,.0f} yields that all models share."
        several = labels("weather") if len(set(sources.values())) > 1 else {}
        yield TableBlock("shared-scores", caption, shared, labels("model") | several | _score_columns(unit))


def _held_out(results: Results, totals: dict[str, pd.DataFrame]) -> Iterator[Block]:
    unit, drawn = results.unit, list(totals)[:MOST_PANELS]
    weighting = results.fits[drawn[0]].stamp("totals")["weighting"]
    caption = "The mean yield of each held-out year against its prediction."
    caption += f" Regions are weighted {weighting}." * (len(results.regions) > 1)
    yield Figure("held-out-years", caption, figures.predicted_totals({model: totals[model] for model in drawn}, unit))
    by_year = labels("model") | {
        "year": ("Year", "d"),
        "rmse": (f"RMSE ({unit})", ".3g"),
        "morans_i": ("Moran's I", ".2f"),
    }
    caption = f"The error in each held-out year{', and its spatial autocorrelation' * (len(results.regions) > 1)}."
    yield TableBlock("errors-by-year", caption, stacked(totals), by_year, folded=True)
    if len(results.regions) > 1:
        caption = "The distribution of held-out errors. The end points count all errors beyond them."
        drawing = figures.error_distributions(results.by_model("predictions", drawn), unit, results.palette)
        yield Figure("errors", caption, drawing)
        yield from _residual_maps(results, totals)


def _score_columns(unit: str) -> dict[str, tuple[str, str]]:
    return {
        "model": ("Model", ""),
        "rmse_log_pooled": ("RMSE (log)", ".4f"),
        "rmse_pooled": (f"RMSE ({unit})", "#.4g"),
        "nrmse": ("RMSE / mean", ".1%"),
        "mape": ("MAPE", ".1%"),
        "r2": ("R²", ".3f"),
        "skill": ("Skill", "z.3f"),
        "crps": (f"CRPS ({unit})", "#.4g"),
        "coverage": ("Yields in interval", ".1%"),
        "years_covered": ("Years in interval", "s"),
    }


def _residual_maps(results: Results, tested: dict[str, pd.DataFrame]) -> Iterator[Block]:
    """For the best model and the best of another family or source, in the years that the best one missed most."""
    study, order = results.study, [it for it in (results.best, *results.ranked, *tested) if it in tested]
    kinds = pd.Series({model: (results.family(model).description, study.weather_of(model)) for model in order})
    models = list(islice(kinds.drop_duplicates().index, MAPPED_MODELS))
    totals = tested[models[0]]
    years = sorted(totals.nlargest(MAPPED_YEARS, "rmse")["year"])
    errors: dict[str, pd.Series] = {}
    for model, rows in results.by_model("predictions", models).items():
        missed = (rows["observed"] - rows["predicted"]).set_axis(rows["region"])
        errors |= {f"{model}, {year}": missed[rows["year"].to_numpy() == year] for year in years}
    worst = f"the {len(years)} years that `{models[0]}` missed most"
    caption = f"Errors in {worst if len(years) < len(totals) else 'each held-out year'}. Grey regions have no yield."
    label = f"Observed less predicted yield ({results.unit})"
    yield Figure("residual-maps", caption, maps(results.map, errors, label, most_columns=max(len(years), 2)))


def _diagnostics(results: Results) -> Iterator[Block]:
    columns: dict[str, tuple[str, str]] = {}
    rows = []
    for model in results.models:
        own = dict(results.family(model).diagnostics)
        if results.terms(model).threshold == "search":
            own |= {"threshold": ("Heat threshold (°C)", "g"), "threshold_interval": ("Its interval", "")}
        columns |= own
        rows.append({"model": model} | {name: results.facts(model).get(name) for name in own})
    found = pd.DataFrame(rows)
    if len(found := found.dropna(subset=list(columns), how="all")):
        caption = "What each fit to all years chose, and its diagnostics."
        yield TableBlock("diagnostics", caption, found, labels("model") | columns)
    warned = [(model, it.rstrip(".")) for model in results.models for it in results.facts(model)["warnings"]]
    for warning in dict.fromkeys(it for _, it in warned):
        yield Note("Warning", f"For {wording.named(model for model, it in warned if it == warning)}: {warning}.")
