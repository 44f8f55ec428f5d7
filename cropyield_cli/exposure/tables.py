"""The tables that each step of the stage makes, and the pieces that they are made of."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow.parquet as pq

from cropyield_cli.datasets.grids.calendars import text
from cropyield_cli.datasets.grids.catalogue import HISTORICAL
from cropyield_cli.errors import UserError, listing
from cropyield_cli.exposure.factors import offsets_of, read_factors
from cropyield_cli.exposure.measures import measures_of
from cropyield_cli.exposure.pieces import Request, uniform_change
from cropyield_cli.exposure.runs import OBSERVED, Runs
from cropyield_cli.exposure.seasons import Held, Timing, timing_of
from cropyield_cli.exposure.sources import Run
from cropyield_cli.progress import log
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import Step, digest
from cropyield_cli.study.base import span
from cropyield_cli.study.study import required

MOST_PAST_YEARS = 30
Years = dict[int, Request]
"""By the year that the table shows."""


@dataclass(frozen=True)
class Table:
    name: str
    """The artifact, without its ending."""
    members: dict[str, Years]
    """The observed table has one, without a name."""
    past: Years = field(default_factory=dict)
    """For an outlook, the observed years."""

    @property
    def requests(self) -> list[Request]:
        return [request for years in self.members.values() for request in years.values()]


def pieces_folder(job: Job, step_name: str) -> Path:
    return job.store.cache.resolve() / "exposure" / digest(step_name)


def holds_season(job: Job, step: Step) -> bool:
    """Such a step needs the observed table first."""
    is_onset = required(job.study.exposure, "exposure").season.onset is not None
    return is_onset and bool(step.scenario) and job.study.scenarios[step.scenario].season == "historical"


@dataclass(frozen=True)
class Tables:
    """Of one step."""

    job: Job
    runs: Runs
    step: Step

    def observed(self) -> Table:
        years = self._years(self.runs.observed(self.step.weather), self._timing(), span(self.job.study.years))
        probed = {year: replace(request, probed=not request.measures.edges) for year, request in years.items()}
        return Table(self.step.name, {"": probed})

    def outlook(self, observed: Table, unfinished: set[int]) -> Table | None:
        """The year in which the data end, if its season is unfinished, completed by each of the latest whole years."""
        years = observed.members[""]
        year = max((it for it in unfinished if _has_begun(years[it])), default=0)
        past = [it for it in _within_data(years) if it < year][-MOST_PAST_YEARS:]
        members = {str(it): {year: replace(years[year], years_back=year - it, probed=False)} for it in past}
        return Table(f"{self.step.name}.outlook", members, years) if members else None

    def scenario(self) -> list[Table]:
        study, name = self.job.study, self.step.name
        scenario, timing = study.scenarios[self.step.scenario], self._timing()
        observed_source = study.observed_weather()[:1] if scenario.weather else [self.step.weather]
        if held := holds_season(self.job, self.step):
            timing = self._held(observed_source)
        baseline: dict[str, Years] = {}
        if scenario.weather:
            future, baseline = self._climate_models(timing)
        else:
            observed = self._years(self.runs.observed(self.step.weather), timing, span(study.years))
            warmed = uniform_change(scenario.warming or 0.0)
            future = {OBSERVED: {year: replace(it, change=warmed) for year, it in observed.items()}}
            future = self._changed(observed) if scenario.changes else future
        if held and not baseline:
            baseline = {OBSERVED: self._years(self.runs.observed(observed_source[0]), timing, span(study.years))}
        return [Table(name, future), *([Table(f"{name}.historical", baseline)] if baseline else [])]

    def _timing(self) -> Timing:
        return timing_of(required(self.job.study.exposure, "exposure").season)

    def _years(self, run: Run, timing: Timing, years: Iterable[int]) -> Years:
        rest = (measures_of(self.job.study, run.further), len(self.runs.weights.regions), uniform_change())
        folder = pieces_folder(self.job, self.step.name)
        return {year: Request(run, year, timing, *rest, folder) for year in years}

    def _held(self, sources: list[str]) -> Held:
        """Each region's mean start in the observed years."""
        if not sources:
            raise UserError(
                f"scenarios.{self.step.scenario}: `season: historical` needs observed weather, and the study has none. "
                "Add a source, or say `season: shifting`."
            )
        with pq.ParquetFile(self.job.store.path(f"exposure/{sources[0]}.parquet")) as file:
            months = file.read(["region", "year", "start_day"])
        seasons = months.group_by(months.column_names, use_threads=False).aggregate([]).to_pydict()
        starts: dict[str, list[float]] = {region: [] for region in self.runs.weights.regions}
        for region, day in zip(seasons["region"], seasons["start_day"], strict=True):
            starts[region] += [day] if day > 0 else []
        means = tuple(round(sum(days) / len(days)) if days else 0 for days in starts.values())
        return Held(means, required(self.job.study.exposure, "exposure").season.days)

    def _climate_models(self, timing: Timing) -> tuple[dict[str, Years], dict[str, Years]]:
        study, label = self.job.study, self.step.scenario
        future, baseline = {}, {}
        for member, run in self.runs.members(self.step.weather, study.scenarios[label].experiment).items():
            future[member] = self._years(run, timing, span(required(study.scenarios[label].years, "years")))
            if absent := [year for year, request in future[member].items() if not _has_days(request)]:
                raise UserError(
                    f"scenarios.{label}.years: '{member}' in weather.{run.source} has no data for {listing(absent)}; "
                    f"its files run from {text(run.first)} to {text(run.last)}. Add the files, or change `years`."
                )
            past = {year: it for year, it in self._years(run, timing, span(study.years)).items() if _has_days(it)}
            if past and (study.years[0] in past or any(file.experiment == HISTORICAL for file in run.feed.files)):
                baseline[member] = past
        if baseline and (lacking := [member for member in future if member not in baseline]):
            raise UserError(
                f"weather.{self.step.weather}: {listing(lacking)} have no historical run within `years`, while the "
                "others do, so their changes would not be comparable. Add the files, or leave them out of `members`."
            )
        if any(len(past) < len(span(study.years)) for past in baseline.values()):
            log.warning("scenarios.%s: the historical runs cover only part of `years`, which is the baseline", label)
        return future, baseline

    def _changed(self, observed: Years) -> dict[str, Years]:
        """Each future year takes an observed one in turn, from an offset that differs by member."""
        past = _within_data(observed)
        if not past:
            raise UserError(f"weather.{self.step.weather} has no whole season in `years` for change factors to act on.")
        path = self.job.store.path(f"ingest/changes/{self.step.scenario}.parquet")
        factors = read_factors(path, self.runs.weights.regions)
        offsets = offsets_of(list(factors), len(past))
        future = span(required(self.job.study.scenarios[self.step.scenario].years, "years"))
        return {
            member: {
                year: replace(observed[past[(year + offsets[member]) % len(past)]], change=change)
                for year, change in years.items()
                if year in future
            }
            for member, years in factors.items()
        }


def _has_days(request: Request) -> bool:
    window = request.window()
    return bool(request.run.feed.series["tmin"].only(window.dates[window.lead :]).files)


def _has_begun(request: Request) -> bool:
    window = request.window()
    return bool(request.run.last >= min(request.year * 10_000 + 101, window.dates[window.lead]))


def _within_data(years: Years) -> list[int]:
    def is_within(request: Request) -> bool:
        window = request.window()
        return request.run.first <= window.dates[window.lead] and window.dates[-1] <= request.run.last

    return [year for year, request in years.items() if is_within(request) and _has_days(request)]
