"""The runs that a study's sources hold: the observed one, or one for each climate model."""

import json
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from cropyield_cli.artifacts import ingested
from cropyield_cli.artifacts.exposure import OBSERVED
from cropyield_cli.artifacts.zips import Zips
from cropyield_cli.datasets.grids.catalogue import HISTORICAL, Catalogue, GridFile
from cropyield_cli.datasets.grids.cells import matching_cells
from cropyield_cli.errors import UserError, listing, suggestion
from cropyield_cli.exposure.read.sources import NO_DAYS, Feed, Run, Series, read_sites, without_padding
from cropyield_cli.exposure.weights import Weights
from cropyield_cli.progress import log
from cropyield_cli.store.job import Job
from cropyield_cli.study.weather import GridWeather
from cropyield_cli.variables import CORE, RAIN, TEMPERATURES, VARIABLES


@dataclass(frozen=True)
class Runs:
    job: Job
    weights: Weights
    _known: dict[tuple[str, str | None], dict[str, Run]] = field(default_factory=dict)

    def observed(self, source: str) -> Run:
        runs = self.members(source, None)
        if len(runs) > 1:
            raise UserError(
                f"weather.{source} holds several climate models ({listing(runs)}), so it cannot stand for the "
                "observed years. Choose one with `members`, or use the source in a scenario only."
            )
        return next(iter(runs.values()))

    def members(self, source: str, experiment: str | None) -> dict[str, Run]:
        """Each member's historical run, carried on by the experiment."""
        if (source, experiment) not in self._known:
            self._known[source, experiment] = self._members(source, experiment)
        return self._known[source, experiment]

    def _members(self, source: str, experiment: str | None) -> dict[str, Run]:
        precip_from = self.job.study.weather[source].precip_from
        others = self._feeds_of(precip_from, experiment) if precip_from else {}
        return {
            member: self._run(source, member, feed, _rain_for(source, member, others) if precip_from else None)
            for member, feed in self._feeds_of(source, experiment).items()
        }

    def _run(self, source: str, member: str, feed: Feed, rain: Feed | None) -> Run:
        """Rain is read apart where it comes from another source, `rain`, or lies on other cells."""
        where = f"weather.{source}" + (f" ({member})" if member != OBSERVED else "")
        absent = [variable for variable in TEMPERATURES if not feed.series.get(variable, NO_DAYS).files]
        if len(absent) == 1 or (absent and (rain or not feed.files)):
            raise UserError(f"{where} holds no {' or '.join(absent)}. Check `path`.")
        if absent and not self.job.study.models:  # ingest has checked what models need
            log.warning("%s holds no temperatures, so its degree days are missing", where)
        feed = replace(feed, series=feed.series | dict.fromkeys(absent, NO_DAYS))
        if rain := rain or (None if absent or _rain_is_on_the_same_cells(feed) else feed):
            rain = replace(rain, series={RAIN: rain.series[RAIN]})
            feed = replace(feed, series={name: it for name, it in feed.series.items() if name != RAIN})
        return Run(source, feed.files[0].calendar, feed, rain, *_span(feed, rain))

    def _feeds_of(self, source: str, experiment: str | None) -> dict[str, Feed]:
        is_grid = isinstance(self.job.study.weather[source], GridWeather)
        return self._grids(source, experiment) if is_grid else self._sites(source, experiment)

    def _sites(self, source: str, experiment: str | None) -> dict[str, Feed]:
        from cropyield_cli.artifacts.daily import daily_files  # which loads the NetCDF library

        if experiment and any(it.weather == source for it in self.job.study.scenarios.values()):
            raise UserError(
                f"weather.{source} is not a grid, and has no `experiment` '{experiment}'. Choose rows with `keep`."
            )
        feeds = {}
        for member, path in daily_files(self.job.store.path, source).items():
            series, shares = read_sites(path, self.job.folder, self.weights.regions)
            feeds[member or OBSERVED] = Feed(self.job.folder, series, {}, {0: self.weights.of_sites(shares)})
        return feeds

    def _grids(self, source: str, experiment: str | None) -> dict[str, Feed]:
        catalogue = Catalogue.from_json(json.loads(self.job.store.path(ingested.catalogue(source)).read_bytes()))
        files = self._unzipped(source, _of_experiment(source, catalogue.files, experiment))
        grids = {number: catalogue.grids[number] for number in sorted({file.grid for file in files})}
        weights = {number: self.weights.of_grid(grid, catalogue.cell_size, source) for number, grid in grids.items()}
        order = list(VARIABLES)
        grouped: dict[str, dict[str, list[GridFile]]] = {}
        for file in sorted(files, key=lambda it: (it.member, order.index(it.variable), it.experiment != HISTORICAL)):
            grouped.setdefault(file.member or OBSERVED, {}).setdefault(file.variable, []).append(file)
        feeds = {}
        for member, variables in grouped.items():
            series = {variable: Series.of(own) for variable, own in variables.items()}
            if member == OBSERVED:
                series = {variable: without_padding(self.job.folder, it, grids) for variable, it in series.items()}
            feeds[member] = Feed(self.job.folder, series, grids, weights)
        return feeds

    def _unzipped(self, source: str, files: list[GridFile]) -> list[GridFile]:
        """Ingest has unpacked the zips, but a cache may be lost."""
        copies = cache(Zips(self.job.folder, self.job.store.cache, source).unpacked)
        return [replace(it, copy=copies(it.path, it.fingerprint)[it.zipped]) if it.zipped else it for it in files]


def _span(own: Feed, rain: Feed | None) -> tuple[int, int]:
    """The first and last dates on which temperatures and rain, as far as there are any, all have data."""
    series = own.series | (rain.series if rain else {})
    held = [it.dates for name, it in series.items() if name in CORE and it.files] or [np.array(own.files[0].dates)]
    return max(int(dates[0]) for dates in held), min(int(dates[-1]) for dates in held)


def _rain_for(source: str, member: str, others: dict[str, Feed]) -> Feed:
    feed = next(iter(others.values())) if len(others) == 1 and member == OBSERVED else others.get(member)
    if feed is None or not feed.series.get(RAIN, NO_DAYS).files:
        raise UserError(f"weather.{source}.precip_from: that source has no rain for '{member}'. Check its `path`.")
    return feed


def _of_experiment(source: str, files: list[GridFile], experiment: str | None) -> list[GridFile]:
    futures = sorted({file.experiment for file in files} - {HISTORICAL, ""})
    if experiment is None:
        if len(futures) > 1:
            raise UserError(
                f"weather.{source} holds the experiments {listing(futures)}. Name one as the scenario's `experiment`, "
                "or narrow `path`."
            )
        return files
    chosen = [name for name in futures if name.casefold() == experiment.casefold()]
    if not chosen:
        raise UserError(f"weather.{source} holds no experiment '{experiment}'. {suggestion(experiment, futures)}")
    members = {file.member for file in files if file.experiment in chosen}
    return [file for file in files if file.member in members and file.experiment in (HISTORICAL, "", *chosen)]


def _rain_is_on_the_same_cells(feed: Feed) -> bool:
    """True also where there is no rain."""
    rain = {file.grid for file in feed.files if file.variable == RAIN}
    others = rain - {file.grid for file in feed.files if file.variable != RAIN}
    return all(it.min() >= 0 for other in others for it in matching_cells(feed.grids[feed.grid], feed.grids[other]))
