"""Predictions of held-out years, with intervals, by region and in total."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from cropyield_cli.models.panel import Floats, Integers, Panel, Places, Response, Weather, as_yield
from cropyield_cli.models.posterior import Fit
from cropyield_cli.models.totals import WHOLE, Total
from cropyield_cli.models.uncertainty import interval_and_crps

PREDICTIVE_DRAWS = 1000
MORAN_NEIGHBOURS = 6
Columns = dict[str, Any]
"""Each an array, or one value for all rows."""


@dataclass(frozen=True)
class PredictedYear:
    """Kept as arrays, since a data frame for each year would cost more than its predictions."""

    places: Places
    rows: Columns
    """`region` is an index into the places."""
    totals: Columns


@dataclass(frozen=True)
class Predictions:
    rows: pd.DataFrame
    totals: pd.DataFrame

    @classmethod
    def join(cls, parts: Iterable[PredictedYear]) -> Self:
        years = list(parts)
        rows, totals = _stacked([it.rows for it in years]), _stacked([it.totals for it in years])
        ids = years[0].places.ids
        by_region = np.lexsort((rows["year"], np.argsort(np.argsort(ids))[rows["region"]]))
        rows["region"] = pd.Index(ids).take(rows["region"])
        ordered = (rows, by_region), (totals, np.argsort(totals["year"], kind="stable"))
        return cls(*(pd.DataFrame({name: it[order] for name, it in table.items()}) for table, order in ordered))


def _stacked(parts: Sequence[Columns]) -> Columns:
    sizes = [len(part["observed"]) for part in parts]
    return {
        name: np.concatenate([it[name] for it in parts])
        if np.ndim(first)
        else np.repeat([it[name] for it in parts], sizes)
        for name, first in parts[0].items()
    }


def predict_held_out(fit: Fit, test: Panel, response: Response, rng: np.random.Generator) -> list[PredictedYear]:
    """One for each year. A region of which the model can say nothing has no row."""
    expected = fit.expected(test.weather)
    known, years = np.isfinite(expected), []
    for year in np.unique(test.weather.year[known]):
        rows = test.take(in_year := known & (test.weather.year == year))
        drawn = fit.simulate(rng, PREDICTIVE_DRAWS, rows.weather)
        years.append(_one_year(rows, *(as_yield(it, response) for it in (expected[in_year], drawn, rows.response))))
    return years


def _one_year(panel: Panel, predicted: Floats, draws: Floats, observed: Floats) -> PredictedYear:
    """From (row,) predictions and (draw, row) draws, in yield units."""
    places, region, year = panel.places, panel.weather.region, int(panel.years[0])
    total = Total.of(places, panel.area if panel.area.any() else np.ones(len(panel)), region)
    filled, errors = filled_share(panel.weather), observed - predicted
    rows = {"region": region, "year": year} | scored(predicted, draws, observed)
    whole = {"year": year} | scored(*(total.mean(it)[..., WHOLE] for it in (predicted, draws, observed)))
    whole |= {
        "filled_share": total.mean(filled)[WHOLE],
        "regions": len(panel),
        "rmse": np.sqrt(np.mean(errors**2)),
        "morans_i": morans_i(errors, places, region),
    }
    return PredictedYear(places, rows | {"filled_share": filled}, whole)


def scored(predicted: Floats, draws: Floats, observed: Floats) -> Columns:
    """The columns of a prediction beside its outcome."""
    lower, upper, crps = interval_and_crps(draws, observed)
    return {"observed": observed, "predicted": predicted, "lower": lower, "upper": upper, "crps": crps.astype(float)}


def filled_share(weather: Weather) -> Floats:
    """(row,) the share of the season's days that were filled in."""
    return weather.by_period["filled_days"].sum(axis=1, dtype=float) / weather.by_period["days"].sum(axis=1)


def morans_i(values: Floats, places: Places, region: Integers) -> float:
    """Spatial autocorrelation, with equal weights on each place's nearest neighbours."""
    centred = values - values.mean()
    if len(values) <= 2 * MORAN_NEIGHBOURS or not centred.any():
        return np.nan
    around = places.nearest(region, MORAN_NEIGHBOURS + 1)[region, 1:]
    return float(centred @ np.bincount(region, centred)[around].mean(axis=1) / (centred @ centred))
