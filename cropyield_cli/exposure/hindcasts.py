"""A seasonal forecast's members, adjusted by how its forecasts of earlier years differed from what was observed."""

from calendar import month_name
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from cropyield_cli.datasets.grids.calendars import month_of
from cropyield_cli.errors import listing
from cropyield_cli.exposure.bias import HISTORY, Adjustment, DailySample, PooledSample, Training, series_of, train_all
from cropyield_cli.exposure.completion import ForecastMember
from cropyield_cli.exposure.kernels import Indices
from cropyield_cli.exposure.pieces import PieceSpec
from cropyield_cli.exposure.read.sources import Run
from cropyield_cli.progress import log
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import digest
from cropyield_cli.variables import CORE

LEAST_YEARS = 10
"""With fewer, the weather of those years would pass for bias."""


@dataclass(frozen=True)
class SeasonalForecast:
    members: dict[str, ForecastMember]
    hindcast_years: list[int]
    """Those that it was adjusted by, if any."""

    @classmethod
    def of(cls, runs: Mapping[str, Run], observed: Mapping[int, PieceSpec], year: int, job: Job) -> Self:
        """For the season of `year`. The runs' days in the `observed` seasons before it are the hindcasts."""
        now, past = observed[year], {it: spec for it, spec in observed.items() if it < year and spec.has_days}
        dates = _hindcast_dates(runs, past, now.regions)
        years = [it for it, spec in past.items() if np.isin(spec.window.dates[spec.window.lead :], dates).any()]
        if len(years) < LEAST_YEARS:
            return cls({name: ForecastMember(run) for name, run in runs.items()}, [])
        _warn_of_months_without(dates, next(iter(runs.values())), now)
        folder = job.store.cache.resolve() / "hindcasts" / digest(now.run.source)
        trainings = [Training(seen, (foretold,), folder) for seen, foretold in _samples(runs, now, dates)]
        train_all(trainings, folder, job)

        def adjustment(run: Run) -> Adjustment:
            paths = {it.observed.variable: it.path for it in trainings if it.observed.variable in series_of(run)}
            return Adjustment(paths, HISTORY)

        return cls({name: ForecastMember(run, adjustment(run)) for name, run in runs.items()}, years)


def _hindcast_dates(runs: Mapping[str, Run], past: Mapping[int, PieceSpec], regions: int) -> Indices:
    """Those of the first member that has any. Not every member of a forecast need have hindcasts."""
    wanted = np.unique([day for it in past.values() for day in it.window.crop_dates.tolist()]).astype(np.int64)
    for run in runs.values():
        name, series = next(iter(series_of(run).items()))
        held = np.intersect1d(wanted, series.dates)
        if len(held) and len(dates := DailySample.of(run, name, held, regions).dates_with_data()):
            return dates
    return wanted[:0]


def _samples(
    runs: Mapping[str, Run], observed: PieceSpec, dates: Indices
) -> Iterator[tuple[DailySample, PooledSample]]:
    """For each variable, the observations and all members together, on the days that both have."""
    seen, regions = series_of(observed.run), observed.regions
    for name in (it for it in CORE if it in seen):
        shared = np.intersect1d(dates, seen[name].dates)
        holding = [it for it in runs.values() if name in (own := series_of(it)) and own[name].only(shared).files]
        if samples := tuple(DailySample.of(it, name, shared, regions, as_means=True) for it in holding):
            yield DailySample.of(observed.run, name, shared, regions), PooledSample(samples)


def _warn_of_months_without(hindcast_dates: Indices, forecast: Run, observed: PieceSpec) -> None:
    dates = observed.window.dates
    foretold = dates[(dates > observed.run.last) & (dates <= forecast.last)]
    if len(months := np.setdiff1d(month_of(foretold), month_of(hindcast_dates))):
        named = listing([month_name[it + 1] for it in months])
        log.warning("weather.%s has no hindcasts of %s, so past years supply those days", forecast.source, named)
