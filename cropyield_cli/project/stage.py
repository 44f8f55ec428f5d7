"""The project stage."""

from collections.abc import Sequence
from functools import cache, lru_cache, partial
from itertools import chain

import numpy as np

from cropyield_cli import progress
from cropyield_cli.artifacts import exposure
from cropyield_cli.artifacts.exposure import ExposureTable
from cropyield_cli.artifacts.fits import SavedFit
from cropyield_cli.artifacts.forecaster import read_fit
from cropyield_cli.artifacts.projections import Projection, write_projection, write_summary
from cropyield_cli.artifacts.records import Records, read_records
from cropyield_cli.errors import UserError, listing, suggestion
from cropyield_cli.models.panel import Weather
from cropyield_cli.models.posterior import Fit
from cropyield_cli.project.changes import Member
from cropyield_cli.project.projector import Projector, Reference
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import Step
from cropyield_cli.study.families import family_of
from cropyield_cli.threads import NETCDF_LOCK, in_order


def run(job: Job) -> None:
    inputs, steps = _SharedInputs(job, read_records(job.store)), job.of_kind("projection")
    for step in steps:
        if not step.weather:
            with job.store.writing(step) as draft:
                family_of(job.study.models[step.model]).load("stated_values")(job, step, inputs.records, draft)
    by_source: dict[tuple[str, str], list[Step]] = {}
    for step in filter(lambda step: step.weather, steps):
        by_source.setdefault((step.scenario, step.weather), []).append(step)
    scenarios = (_Scenario(inputs, it) for it in by_source.values())
    # An ensemble's members fill the cores, and two ensembles at once would only take more memory.
    one_by_one = any(job.study.scenarios[name].is_ensemble for name, _ in by_source)
    projected = map(_Scenario.project, scenarios) if one_by_one else in_order(_Scenario.project, scenarios, job.workers)
    for step, projection in chain.from_iterable(projected):
        for note in projection.notes:
            progress.log.warning("scenarios.%s: %s: %s", step.scenario, step.model, note)
        with job.store.writing(step) as draft:
            write_projection(draft, step, projection, inputs.records)
    for step in job.of_kind("summary"):
        _name_forecast_models(job)
        with job.store.writing(step) as draft:
            write_summary(draft, job.store, job.store.gathered(step))


class _SharedInputs:
    """What scenarios share, each read once."""

    def __init__(self, job: Job, records: Records) -> None:
        self.job, self.records = job, records
        self.fit, self.observed = cache(self._fit), lru_cache(maxsize=4)(self._observed)

    def table(self, artifact: str, bins: bool) -> ExposureTable:
        return ExposureTable(self.job.store.path(artifact), self.records.places, self.job.study, bins=bins, single=True)

    def _observed(self, artifact: str, bins: bool) -> Weather:
        table = self.table(artifact, bins)
        return table.read(columns=table.measures)

    def _fit(self, model: str) -> Fit:
        saved, family = SavedFit(self.job.store, model), family_of(self.job.study.models[model])
        with NETCDF_LOCK:
            return read_fit(saved) if family.validated else Fit(saved.posterior(), None)


class _Scenario:
    """One scenario in the models that share a source, for which each member's exposure is read once."""

    def __init__(self, inputs: _SharedInputs, steps: list[Step]) -> None:
        job, self._name, self._workers = inputs.job, steps[0].scenario, inputs.job.workers
        bins = any(job.study.needs_of(step.model).bins for step in steps)
        self._future = inputs.table(exposure.scenario(self._name, steps[0].weather), bins)
        baseline, self._weights = self._future.baseline, _member_weights(job, self._name, self._future.members)
        self._projectors = [
            Projector.of(job, it, inputs.records, inputs.fit(it.model), baseline, len(self._weights)) for it in steps
        ]
        # The baseline's seasons are each member's own history, or else observed ones that all members share.
        self._history = inputs.table(baseline.table, bins) if baseline.table and baseline.kind == "history" else None
        tables = (baseline.table or exposure.observed(job.study.weather_of(it.model)) for it in steps)
        self._observed = [] if self._history else [inputs.observed(it, bins) for it in tables]

    def project(self) -> list[tuple[Step, Projection]]:
        shared = list(in_order(self._shared_references, range(len(self._projectors)), self._workers))
        results = []
        with progress.bar(f"project {self._name}", len(self._weights), shown=len(self._weights) > 1) as advance:
            for result in in_order(partial(self._project_member, shared), self._weights, self._workers):
                results.append(result)
                advance(1)
        by_model = zip(self._projectors, zip(*results, strict=True), strict=True)
        return list(in_order(lambda it: (it[0].step, it[0].pooled(it[1])), by_model, self._workers))

    def _shared_references(self, model: int) -> dict[str, Reference]:
        """Each member's, if one pass over the observed seasons gives them all."""
        projector = self._projectors[model]
        if self._history or projector.baseline.paired:
            return {}
        observed = self._observed[model]
        if projector.baseline.kind == "observed":
            return dict.fromkeys(self._weights, *projector.references(observed))
        picks = [self._future.weather_years[member] for member in self._weights]
        return dict(zip(self._weights, projector.references(observed, picks), strict=True))

    def _project_member(self, shared: list[dict[str, Reference]], member: str) -> list[Member]:
        seasons, years = self._future.read(member, self._future.measures), len(self._future.weather_years[member])
        baselines, members = self._observed, []
        if self._history:
            baselines = [self._history.read(member, self._history.measures)] * len(shared)
        for projector, baseline, references in zip(self._projectors, baselines, shared, strict=True):
            paired = projector.baseline.paired
            before, after = _paired(baseline, seasons, projector.design.features) if paired else (baseline, seasons)
            reference = references.pop(member, None) or projector.references(before)[0]  # popped to free its memory
            members.append(projector.project(member, self._weights[member], reference, after, years))
        return members


def _paired(baseline: Weather, scenario: Weather, features: Sequence[str]) -> tuple[Weather, Weather]:
    """Both weathers, in the seasons that both have."""
    baseline, scenario = baseline.complete(features), scenario.complete(features)
    first, second = (weather.region * 10_000 + weather.year for weather in (baseline, scenario))
    _, before, after = np.intersect1d(first, second, return_indices=True)
    return baseline.take(before), scenario.take(after)


def _name_forecast_models(job: Job) -> None:
    for model in job.study.models if job.study.scenarios else ():
        if predictors := job.study.needs_of(model).predictors:
            message = "project: %s forecasts and does not project: weather acts through %s, which no scenario moves"
            progress.log.warning(message, model, listing(predictors))


def _member_weights(job: Job, scenario: str, members: list[str]) -> dict[str, float]:
    """Members with a weight of zero are left out."""
    given, key = job.study.scenarios[scenario].member_weights, f"{job.study_file}: scenarios.{scenario}.member_weights"
    if given is None:
        return dict.fromkeys(members, 1.0)
    for name in given:
        if name not in members:
            raise UserError(f"{key}: there is no member '{name}'. {suggestion(name, members)}")
    if not any(given.values()):
        raise UserError(f"{key}: every weight is zero. Give at least one member a positive weight.")
    if unnamed := [name for name in members if name not in given]:
        progress.log.warning("%s does not name %s, so they are left out", key, listing(unnamed))
    return {name: given[name] for name in members if given.get(name)}
