"""Bias adjustment of climate models and forecasts: the passes that train it, the transform, and the table of biases.

Training reads one variable of one member at a time, so memory does not grow with the members. It keeps only the
mappings, which are small, in the cache that workers share.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cropyield_cli import __version__
from cropyield_cli.datasets.grids.calendars import month_of
from cropyield_cli.errors import UserError
from cropyield_cli.exposure import cache, quantile_mapping
from cropyield_cli.exposure.engine import Pass, tiles_of
from cropyield_cli.exposure.kernels import Days, Indices, Reals
from cropyield_cli.exposure.measures import Measures
from cropyield_cli.exposure.quantile_mapping import BINS, Floats
from cropyield_cli.exposure.read.reader import TileReader
from cropyield_cli.exposure.read.sources import Run, Series
from cropyield_cli.exposure.schedule import on_cluster
from cropyield_cli.exposure.tile_sums import batches_of
from cropyield_cli.progress import bar
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import digest
from cropyield_cli.threads import in_order
from cropyield_cli.variables import RAIN, TEMPERATURES, TMAX, TMIN, VARIABLES

if TYPE_CHECKING:
    import pandas as pd

HISTORY = 0
"""The number of the history among a member's periods."""
MEANS = ("observed", "raw", "adjusted")


def series_of(run: Run) -> dict[str, Series]:
    """Every variable that has days, wherever it lies."""
    return {name: it for feed in (run.feed, run.separate_rain) if feed for name, it in feed.series.items() if it.files}


def _bins(variable: str) -> tuple[float, float]:
    """Where a variable's bins start, and their width. Values beyond them still count in full, in the outer bins."""
    low, high = (-40, 56) if VARIABLES[variable].quantity == "temperature" else VARIABLES[variable].limits
    return float(low), 0.0 if variable == RAIN else (high - low) / BINS


@dataclass(frozen=True)
class DailySample:
    """The days of one variable from which a distribution is taken."""

    run: Run
    variable: str
    dates: Indices
    regions: int
    as_means: bool
    """Whether its values reach the kernels as their regions' means, and not cell by cell."""

    @classmethod
    def of(cls, run: Run, variable: str, dates: Indices, regions: int, as_means: bool = False) -> Self:
        """Holding no more of the run than it reads: small enough to send to a worker."""
        rain = run.separate_rain if variable == RAIN else None
        feed = replace(rain or run.feed, series={variable: series_of(run)[variable].only(dates)})
        return cls(replace(run, feed=feed, separate_rain=None), variable, dates, regions, as_means or bool(rain))

    @cached_property
    def key(self) -> str:
        days = hashlib.sha256(self.run.feed.series[self.variable].dates.tobytes()).hexdigest()
        return digest([__version__, self.variable, self.regions, self.as_means, days, self.run.fingerprints()])

    def histograms(self) -> Reals:
        """(month, region, bin, 2), of the values that the kernels would be given."""
        feed, name, month = self.run.feed, self.variable, month_of(self.dates)
        counted = (*_bins(name), np.zeros((12, self.regions, BINS, 2), np.float32))
        if self.as_means:
            regions, ones = np.arange(self.regions), np.ones(self.regions, np.float32)
            for dates, means in self._region_means():
                quantile_mapping.count(means, month_of(dates), regions, ones, *counted)
            return counted[-1]
        locations = feed.series[name].locations(self.dates)
        for tile in tiles_of(feed):
            reader, regions = TileReader(feed, tile.shares), tile.regions[tile.slot]
            for batch in batches_of(tile, 0, len(month)):
                quantile_mapping.count(
                    reader.read(name, locations, batch), month[batch], regions, tile.shares.weight, *counted
                )
        return counted[-1]

    def dates_with_data(self) -> Indices:
        return np.concatenate([dates[np.isfinite(means).any(axis=1)] for dates, means in self._region_means()])

    def _region_means(self) -> Iterator[tuple[Indices, Reals]]:
        """About a year of dates at a time, with their (day, region) means."""
        reading = Pass(self.run, Measures(), self.regions, 1)
        for dates in np.array_split(self.dates, len(self.dates) // 366 + 1):
            yield dates, reading.region_means(self.run.feed, dates)[self.variable][1]


@dataclass(frozen=True)
class PooledSample:
    """The days of several members that share one climate, as those of an ensemble forecast do."""

    samples: tuple[DailySample, ...]

    @property
    def key(self) -> str:
        return digest([it.key for it in self.samples])

    def histograms(self) -> Reals:
        return reduce(np.add, (it.histograms() for it in self.samples))


@dataclass(frozen=True)
class Training:
    """One variable of one member: what its mappings are made from, and where they are kept."""

    observed: DailySample
    periods: tuple[DailySample | PooledSample, ...]
    """The history, then each part of the future."""
    folder: Path

    @property
    def observed_path(self) -> Path:
        return self.folder / f"{self.observed.key}.npz"

    @property
    def path(self) -> Path:
        return self.folder / f"{digest([it.key for it in (self.observed, *self.periods)])}.npz"


def train_all(trainings: Sequence[Training], folder: Path, job: Job) -> None:
    """Makes the mappings that the cache lacks. The observations are read once for all members."""
    cache.keep_only(folder, () if job.force else {it.path for it in trainings})
    wanted = {it.path: it for it in trainings if cache.load(it.path) is None}
    observed = {it.observed_path: it for it in wanted.values()}
    run_tasks(job, "observed climate", _count_observed, observed.values())
    run_tasks(job, "bias adjustment", _train, wanted.values())
    for path in observed:
        path.unlink()


def run_tasks(job: Job, label: str, work: Callable[[Any], Any], tasks: Iterable[Any]) -> list[Any]:
    """Each task's result, in no particular order, from this machine or the cluster."""
    tasks, results = list(tasks), []
    if tasks:
        on_dask = job.scheduler and on_cluster(job.scheduler, work, [(it,) for it in tasks])
        with bar(label, len(tasks)) as advance:
            for result in on_dask or in_order(work, tasks, job.workers):
                results.append(result)
                advance(1)
    return results


def _count_observed(training: Training) -> None:
    cache.save(training.observed_path, {"histograms": training.observed.histograms()})


def _train(training: Training) -> None:
    width, observed = _bins(training.observed.variable)[1], _load(training.observed_path)["histograms"]
    history = training.periods[HISTORY].histograms()
    mappings = [quantile_mapping.train(observed, history, history, width)]
    mappings += [quantile_mapping.train(observed, history, it.histograms(), width) for it in training.periods[1:]]
    seen, past = (np.ones(BINS, np.float32) @ it for it in (observed, history))
    adjusted = quantile_mapping.adjusted_sums(history, mappings[HISTORY], width)
    with np.errstate(invalid="ignore"):
        means = np.stack([seen[..., 1] / seen[..., 0], past[..., 1] / past[..., 0], adjusted / past[..., 0]])
    cache.save(training.path, {"mappings": np.stack(mappings), "means": means})


def _load(path: Path) -> dict[str, Any]:
    arrays = cache.load(path)
    if arrays is None:
        raise UserError(f"{path} cannot be read. Every worker must see the output folder under that same path.")
    return arrays


@lru_cache(maxsize=12)
def _mappings(path: Path) -> Reals:
    """(period, month, region, node)"""
    return _load(path)["mappings"]


@dataclass(frozen=True)
class Adjustment:
    """The transform that fits one period of a member's run to the observations."""

    paths: Mapping[str, Path]
    """By variable."""
    period: int

    @property
    def key(self) -> str:
        return digest([self.period, [it.name for it in self.paths.values()]])

    def apply(self, weather: Days, dates: Indices, region: Indices) -> Days:
        month, adjusted = month_of(dates), dict(weather)
        for name, path in self.paths.items():
            mappings, values = _mappings(path)[self.period], np.empty_like(weather[name])
            if name == RAIN:
                quantile_mapping.scale_rain(weather[name], month, dates, region, mappings, values)
            else:
                quantile_mapping.shift(weather[name], month, region, mappings, values)
            if name not in (RAIN, *TEMPERATURES):
                np.clip(values, *VARIABLES[name].limits, out=values)
            adjusted[name] = values
        if TMIN in self.paths:
            quantile_mapping.put_in_order(adjusted[TMIN], adjusted[TMAX])
        return adjusted


def bias_table(trainings: Mapping[str, Sequence[Training]], season_days: Floats, is_adjusted: bool) -> "pd.DataFrame":
    """Each member's seasonal means, or totals for rain, averaged over regions. `season_days` is (month, region)."""
    import pandas as pd

    rows = []
    for member, own in trainings.items():
        for training in own:
            name, means = training.observed.variable, _load(training.path)["means"]
            days = season_days * np.isfinite(means).all(axis=0)
            if not (held := days.any(axis=0)).any():
                continue
            daily = np.nansum(means * days, axis=1)[:, held] / days.sum(axis=0)[held]
            observed, raw, adjusted = (daily * (season_days.sum(axis=0)[held] if name == RAIN else 1)).mean(axis=1)
            rows.append((member, name, VARIABLES[name].unit, observed, raw, adjusted if is_adjusted else raw))
    return pd.DataFrame(rows, columns=["member", "variable", "unit", *MEANS])
