"""Scores of held-out predictions."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cropyield_cli.models.panel import Floats, Response

KEY = ["region", "year"]


def score(rows: pd.DataFrame, benchmark: pd.DataFrame | None, response: Response, by_fold: bool) -> dict[str, float]:
    """Means over folds, or one score of the pooled rows. Skill is taken on the rows that the benchmark has too."""
    other = (rows[:0] if benchmark is None else benchmark)[[*KEY, "predicted"]]
    rows = rows.merge(other.rename(columns={"predicted": "benchmark"}), on=KEY, how="left")
    columns = np.array([rows[name] for name in ("observed", "predicted", "benchmark", "crps")] + [covered(rows)], float)
    folds = rows["fold"].to_numpy()
    parts = [columns[:, folds == fold] for fold in np.unique(folds)] if by_fold and len(rows) else [columns]
    return {**pd.DataFrame([_score(part[:3], part[3], part[4], response) for part in parts]).mean(), "rows": len(rows)}


def on_shared_rows(predictions: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Each model's predictions, cut to the regions and years that all the models have."""
    counts = pd.concat([rows[KEY] for rows in predictions.values()]).value_counts()
    shared = counts.index[counts == len(predictions)].to_frame(index=False)
    return {model: rows.merge(shared, on=KEY) for model, rows in predictions.items()}


def _score(levels: Floats, crps: Floats, in_interval: Floats, response: Response) -> dict[str, float]:
    """`levels` are (3, row): observed, predicted, and the benchmark's prediction."""
    logs = np.log(np.where(levels > 0, levels, np.nan))
    error, log_error = levels[1] - levels[0], logs[1] - logs[0]
    observed, predicted, benchmark = logs if response == "log" else levels
    both = np.isfinite(observed + predicted + benchmark)
    return {
        "rmse_log": _mean(log_error**2) ** 0.5,
        "mape_log": _mean(np.abs(_ratio(log_error, logs[0]))),
        "bias_log": _mean(log_error),
        "rmse": _mean(error**2) ** 0.5,
        "mae": _mean(np.abs(error)),
        "mape": _mean(np.abs(_ratio(error, levels[0]))),
        "bias": _mean(error),
        "crps": _mean(crps),
        "correlation": _correlation(observed, predicted),
        "skill": 1 - float(_ratio(*(np.array(((it - observed)[both] ** 2).sum()) for it in (predicted, benchmark)))),
        "coverage": _mean(in_interval),
    }


def covered(rows: pd.DataFrame) -> pd.Series:
    return rows["observed"].between(rows["lower"], rows["upper"])


def _mean(values: Floats) -> float:
    """Over the rows where the score is defined: a zero has no logarithm, and no percentage error."""
    defined = values[np.isfinite(values)]
    return float(defined.mean()) if len(defined) else np.nan


def _ratio(above: Floats, below: Floats) -> Floats:
    return above / np.where(below != 0, below, np.nan)


def _correlation(first: Floats, second: Floats) -> float:
    both = np.isfinite(first + second)
    if both.sum() < 3 or not (np.ptp(first[both]) and np.ptp(second[both])):
        return np.nan
    return float(np.corrcoef(first[both], second[both])[0, 1])
