"""Scores of held-out predictions, each beside the benchmark's and that of each region's plain mean."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from cropyield_cli.artifacts.fits import SavedFit
from cropyield_cli.artifacts.records import KEY
from cropyield_cli.artifacts.scores import NOT_VALIDATED, Scores
from cropyield_cli.models.panel import Floats, Integers, Mask, Response
from cropyield_cli.models.totals import ratio
from cropyield_cli.store.draft import Draft
from cropyield_cli.store.job import Job
from cropyield_cli.study.families import family_of

NO_PREDICTIONS = pd.DataFrame(
    {"region": pd.Series(dtype=str), "year": pd.Series(dtype=int), "fold": pd.Series(dtype=int)}
    | {name: pd.Series(dtype=float) for name in ("observed", "predicted", "lower", "upper", "crps", "region_mean")}
)


def write_scores(job: Job, models: list[str], unit: str, draft: Draft) -> None:
    study, benchmark = job.study, job.study.benchmark()
    fits, by_fold = {model: SavedFit(job.store, model) for model in models}, study.validation.folds is not None
    tested = [model for model in models if family_of(study.models[model]).validated]
    predictions = {model: fits[model].table("predictions") for model in tested}

    def scored(tables: Mapping[str, pd.DataFrame]) -> Scores:
        base = tables.get(benchmark)
        rows = [
            {"model": model}
            | score(tables.get(model, NO_PREDICTIONS), base, study.models[model].response, by_fold)
            | {"used_share": fits[model].facts.get("used_share"), "note": None if model in tested else NOT_VALIDATED}
            for model in models
        ]
        plain = {} if base is None else _region_mean_scores(base, study.models[benchmark].response, by_fold)
        return Scores(pd.DataFrame(rows).astype({"note": "string", "used_share": float}), plain)

    scores, shared = scored(predictions), on_shared_rows(predictions)
    (scores if shared is predictions else scored(shared)).write(draft, unit, benchmark, shared=True)
    totals = pd.DataFrame([_totals_held(fit.table("totals")) for fit in fits.values()])
    replace(scores, models=scores.models.join(totals)).write(draft, unit, benchmark)


def _totals_held(totals: pd.DataFrame) -> dict[str, object]:
    return {"totals": len(totals), "totals_covered": covered(totals).sum() if len(totals) else 0}


def _region_mean_scores(benchmark: pd.DataFrame, response: Response, by_fold: bool) -> dict[str, float]:
    """A plain mean has no interval, so it has neither CRPS nor coverage."""
    scores = score(benchmark.assign(predicted=benchmark["region_mean"]), benchmark, response, by_fold)
    return {name: it for name, it in scores.items() if np.isfinite(it) and name not in ("crps", "coverage")}


def on_shared_rows(predictions: Mapping[str, pd.DataFrame]) -> Mapping[str, pd.DataFrame]:
    """Each model's predictions, cut to the regions and years that all the models have."""
    if all(_same_rows(*pair) for pair in pairwise(predictions.values())):
        return predictions
    counts = pd.concat([rows[KEY] for rows in (NO_PREDICTIONS, *predictions.values())]).value_counts()
    shared = counts.index[counts == len(predictions)].to_frame(index=False)
    return {model: rows.merge(shared, on=KEY) for model, rows in predictions.items()}


def score(rows: pd.DataFrame, benchmark: pd.DataFrame | None, response: Response, by_fold: bool) -> dict[str, float]:
    """With `by_fold`, the papers' errors are means over folds. Ratios are always pooled: a fold's can be anything."""
    if benchmark is not None and not _same_rows(rows, benchmark):
        benchmark = rows[KEY].merge(benchmark, on=KEY, how="left")
    observed, predicted, crps = (rows[name].to_numpy(float) for name in ("observed", "predicted", "crps"))
    unknown = np.full(len(rows), np.nan)
    rivals = unknown if benchmark is None else benchmark["predicted"], rows.get("region_mean", unknown)
    errors = _errors(observed, predicted, crps, covered(rows) * 1.0, rows["fold"].to_numpy() * by_fold, response)
    return {**errors, **_pooled(observed, predicted, *np.array(rivals, float), response=response), "rows": len(rows)}


def covered(rows: pd.DataFrame) -> Mask:
    observed, lower, upper = (rows[name].to_numpy() for name in ("observed", "lower", "upper"))
    return (lower <= observed) & (observed <= upper)


def _same_rows(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    return all(first[name].equals(second[name]) for name in KEY)


def _errors(
    observed: Floats, predicted: Floats, crps: Floats, held: Floats, fold: Integers, response: Response
) -> dict[str, float]:
    """Each is a mean over the folds."""

    def mean(values: Floats) -> Floats:
        """(fold,) over the rows where the score is defined."""
        defined = np.isfinite(values)
        return ratio(np.bincount(fold, np.where(defined, values, 0)), np.bincount(fold, defined))

    error, log_error = predicted - observed, _log(predicted) - _log(observed)
    pair = np.array([_log(it) if response == "log" else it for it in (observed, predicted)])
    by_fold = {
        "rmse_log": np.sqrt(mean(log_error**2)),
        "mape_log": mean(ratio(np.abs(log_error), np.abs(_log(observed)))),
        "bias_log": mean(log_error),
        "rmse": np.sqrt(mean(error**2)),
        "mae": mean(np.abs(error)),
        "mape": mean(ratio(np.abs(error), observed)),
        "bias": mean(error),
        "crps": mean(crps),
        "correlation": np.array([_correlation(*pair[:, fold == it]) for it in np.unique(fold)]),
        "coverage": mean(held),
    }
    return {name: _mean(values) for name, values in by_fold.items()}


def _pooled(
    observed: Floats, predicted: Floats, benchmark: Floats, region_mean: Floats, *, response: Response
) -> dict[str, float]:
    rmse, mean = _root_mean_square(predicted - observed), _mean(observed)
    truth, own, *rivals = (
        _log(it) if response == "log" else it for it in (observed, predicted, benchmark, region_mean)
    )
    return {
        "rmse_log_pooled": _root_mean_square(_log(predicted) - _log(observed)),
        "rmse_pooled": rmse,
        "nrmse": rmse / mean if mean else np.nan,
        "r2": _skill(observed, predicted, np.full_like(observed, mean)),
        "skill": _skill(truth, own, rivals[0]),
        "rmse_region_mean": _root_mean_square(region_mean - observed),
        "skill_region_mean": _skill(truth, own, rivals[1]),
    }


def _skill(observed: Floats, predicted: Floats, rival: Floats) -> float:
    """1 − Σ (predicted − observed)² / Σ (rival − observed)², over the rows that both have."""
    both = np.isfinite(observed + predicted + rival)
    own, other = (((it - observed)[both] ** 2).sum() for it in (predicted, rival))
    return float(1 - own / other) if other else np.nan


def _mean(values: Floats) -> float:
    """Over the rows where the score is defined: a zero has no logarithm, and no percentage error."""
    defined = values[np.isfinite(values)]
    return float(defined.mean()) if len(defined) else np.nan


def _root_mean_square(errors: Floats) -> float:
    return _mean(errors**2) ** 0.5


def _log(yields: Floats) -> Floats:
    return np.log(np.where(yields > 0, yields, np.nan))


def _correlation(first: Floats, second: Floats) -> float:
    both = np.isfinite(first + second)
    if both.sum() < 3 or not (np.ptp(first[both]) and np.ptp(second[both])):
        return np.nan
    first, second = (it[both] - it[both].mean() for it in (first, second))
    return float(first @ second / np.sqrt((first @ first) * (second @ second)))
