"""The outlook's track record: each held-out year forecast from each date of `validation.as_of`."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from cropyield_cli.artifacts import exposure
from cropyield_cli.artifacts.shares import regions_of
from cropyield_cli.fit.forecast import CompletedSeason, Forecast, Harvest
from cropyield_cli.fit.inputs import Inputs, Split
from cropyield_cli.fit.outlook import completions, forecast_generator
from cropyield_cli.fit.predictions import Columns, PredictedYear, scored
from cropyield_cli.fit.predictors import read_predictors
from cropyield_cli.models.panel import Panel, as_yield
from cropyield_cli.models.posterior import Fit
from cropyield_cli.models.totals import Total
from cropyield_cli.store.job import Job


class Backtest:
    """Its forecasts know, of a held-out year, only the weather and predictors up to the date."""

    def __init__(self, job: Job, model: str, inputs: Inputs) -> None:
        self._job, self._model, self._inputs = job, model, inputs
        study, records = job.study, inputs.records
        artifacts = {as_of: exposure.backtest(study.weather_of(model), as_of) for as_of in study.validation.as_of}
        tables = {as_of: completions(job, model, records, it) for as_of, it in artifacts.items()}
        self._tables = {as_of: table for as_of, table in tables.items() if table}
        self._predictors = read_predictors(job, model, records.places, inputs.weather) if self._tables else []

    def of_fold(self, split: Split, fit: Fit) -> Iterator[PredictedYear]:
        if not self._tables:
            return
        job, inputs, tables = self._job, self._inputs, self._tables
        settings, needs = job.study.models[self._model], job.study.needs_of(self._model)
        known, history = (
            inputs.records.in_years(split.train),
            inputs.weather.take(np.isin(inputs.weather.year, split.train)),
        )
        for year in split.test.tolist():
            area = known.area_in(year) * regions_of(inputs.records, settings)
            harvest = Harvest(year, fit, settings.response, needs, known, area, history, self._predictors)
            outcome = inputs.panel.in_years(np.array([year]))
            dates = [as_of for as_of, table in tables.items() if year in table.dates]
            # A model that reads no weather says the same on every date.
            for alike in [[it] for it in dates] if fit.posterior.design.features or not dates else [dates]:
                season = CompletedSeason.read(tables[alike[0]], year, replayed=True)
                forecast = harvest.forecast(season, forecast_generator(job, year))
                if (forecast.regions & (area > 0))[outcome.weather.region].any():
                    rows, totals = _scored(harvest, forecast, outcome)
                    for labels in ({"year": year, "fold": split.fold, "as_of": as_of} for as_of in alike):
                        yield PredictedYear(outcome.places, _labelled(rows, labels), _labelled(totals, labels))


def _labelled(columns: Columns, labels: Columns) -> Columns:
    """The labels follow the first column, which names the place."""
    return dict(islice(columns.items(), 1)) | labels | columns


def _scored(harvest: Harvest, forecast: Forecast, outcome: Panel) -> tuple[Columns, Columns]:
    """By region, and by group and for the whole, which has no `group`.

    Each total is the one that would have been published, over all regions and by the areas known then. It is set
    beside the mean of the yields that were later reported, by their own areas.
    """
    places, known = outcome.places, forecast.regions[outcome.weather.region]
    region, observed = outcome.weather.region[known], as_yield(outcome.response[known], harvest.response)
    predicted, filled = forecast.predicted[region], forecast.shares["filled_share"]
    rows = {"region": region, **scored(predicted, forecast.draws[:, region], observed)}
    total = Total.of(places, harvest.area * forecast.regions)
    actual, each = Total.of(places, outcome.area[known], region), Total.of(places, np.ones(len(region)), region)
    totals = {
        "group": np.array([*places.groups, None]),
        **scored(total.mean(forecast.predicted), total.mean(forecast.draws), actual.mean(observed)),
        "filled_share": total.mean(filled),
        "regions": each.area.astype(int),
        "rmse": np.sqrt(each.mean((observed - predicted) ** 2)),
    }
    both = np.isfinite(totals["observed"] + totals["predicted"])
    return rows | {"filled_share": filled[region]}, {name: values[both] for name, values in totals.items()}
