"""How well each model predicts years that it has not seen."""

from collections.abc import Iterator
from itertools import islice

import pandas as pd

from cropyield_cli.report import wording
from cropyield_cli.report.blocks import Block, Figure, Table
from cropyield_cli.report.figures import validation as figures
from cropyield_cli.report.figures.maps import maps
from cropyield_cli.report.results import MOST_PANELS, Results, stacked

MAPPED_YEARS = 4
MAPPED_MODELS = 2


def blocks(results: Results) -> Iterator[Block]:
    study, unit = results.study, results.unit
    yield (
        f"Models are tested on years that they have not seen: {wording.validation(study.validation)}. All that is "
        f"learnt from yields is learnt again in each fold. Skill is the share of {study.benchmark()}'s squared error "
        "that a model removes. CRPS scores the whole predictive distribution, and less is better. Bias is the "
        "prediction less the observation."
    )
    models = pd.DataFrame({"model": results.models, "what": [wording.model(study.models[it]) for it in results.models]})
    yield Table("models", "The study's models.", models, {"model": ("Model", ""), "what": ("What it is", "")})
    pooling = "Means over folds." if study.validation.folds else "All held-out rows pooled."
    yield Table("scores", f"Held-out scores. {pooling}", _with_totals(results.scores), _score_columns(unit))
    if results.scores["rows"].nunique() > 1 or len({study.weather_of(model) for model in results.models}) > 1:
        shared = results.shared_scores.reset_index().assign(weather=[study.weather_of(it) for it in results.models])
        yield Table(
            "shared-scores", "The same scores on only the rows that all models share.", shared, _score_columns(unit)
        )

    totals, drawn = results.by_model("totals"), results.models[:MOST_PANELS]
    weighting = results.stamp(f"fit/{results.best}/totals")["weighting"]
    yield Figure(
        "held-out-years",
        f"The mean yield of each held-out year against its prediction. Regions are weighted {weighting}.",
        figures.predicted_totals({model: totals[model] for model in drawn}, unit),
    )
    by_year = {
        "model": ("Model", ""),
        "year": ("Year", "d"),
        "rmse": (f"RMSE ({unit})", ".3g"),
        "morans_i": ("Moran's I", ".2f"),
    }
    caption = "The error in each held-out year, and its spatial autocorrelation."
    yield Table("errors-by-year", caption, stacked(totals), by_year, folded=True)
    if len(results.regions) > 1:
        predictions = results.by_model("predictions", drawn)
        yield Figure(
            "errors",
            "The distribution of held-out errors.",
            figures.error_distributions(predictions, unit, results.palette),
        )
        yield from _residual_maps(results)
    yield from _diagnostics(results)


def _score_columns(unit: str) -> dict[str, tuple[str, str]]:
    return {
        "model": ("Model", ""),
        "weather": ("Weather", ""),
        "rmse_log": ("RMSE (log)", ".4f"),
        "mape_log": ("MAPE (log)", ".4f"),
        "bias_log": ("Bias (log)", "+.3f"),
        "rmse": (f"RMSE ({unit})", "#.4g"),
        "crps": (f"CRPS ({unit})", "#.4g"),
        "correlation": ("Correlation", ".3f"),
        "skill": ("Skill", ".3f"),
        "coverage": ("Yields in interval", ".1%"),
        "years_covered": ("Years in interval", "s"),
    }


def _with_totals(scores: pd.DataFrame) -> pd.DataFrame:
    return scores.assign(
        years_covered=[f"{it.totals_covered} of {it.totals}" for it in scores.itertuples()]
    ).reset_index()


def _residual_maps(results: Results) -> Iterator[Block]:
    """For the best model and the best of another family or source, in the years that the best one missed most."""
    study = results.study
    kinds = pd.Series({model: (study.models[model].family, study.weather_of(model)) for model in results.ranked})
    models = list(islice(kinds.drop_duplicates().index, MAPPED_MODELS))
    totals = results.table(f"fit/{results.best}/totals")
    years = sorted(totals.nlargest(MAPPED_YEARS, "rmse")["year"])
    errors = {
        f"{model}, {year}": rows[rows["year"] == year].set_index("region").eval("observed - predicted")
        for model, rows in results.by_model("predictions", models).items()
        for year in years
    }
    which = (
        "each held-out year" if len(years) == len(totals) else f"the {len(years)} years that {results.best} missed most"
    )
    drawing = maps(
        results.map, errors, f"Observed less predicted yield ({results.unit})", most_columns=max(len(years), 2)
    )
    yield Figure("residual-maps", f"Errors in {which}. Grey regions have no yield.", drawing)


def _diagnostics(results: Results) -> Iterator[Block]:
    facts = {model: results.facts(model) for model in results.models if results.study.models[model].family != "dbn"}
    columns = {
        "waic": ("WAIC", ",.0f"),
        "ess_min": ("Least ESS", ",.0f"),
        "rhat_max": ("Largest R-hat", ".3f"),
        "mesh": ("Mesh vertices", ",.0f"),
        "rank": ("Rank", ".0f"),
        "tempering": ("Tempering", ".3g"),
        "penalty": ("Penalty", ".3g"),
        "converged": ("Converged", ""),
        "threshold": ("Heat threshold (°C)", "g"),
        "threshold_interval": ("Its interval", ""),
        "recipe": ("Recipe", ".0f"),
    }
    found = pd.DataFrame([it | {"model": model} for model, it in facts.items()], columns=["model", *columns])
    if len(found := found.dropna(subset=list(columns), how="all")):
        yield Table(
            "diagnostics",
            "What each fit to all years chose, and its diagnostics.",
            found,
            {"model": ("Model", "")} | columns,
        )
    for model in results.models:
        if warnings := results.facts(model)["warnings"]:
            yield f"Warnings for {model}: {'; '.join(it.rstrip('.') for it in warnings)}."
