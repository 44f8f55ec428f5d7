"""The project stage."""

from collections import defaultdict

import pandas as pd

from cropyield_cli import progress
from cropyield_cli.artifacts.records import Records, read_records
from cropyield_cli.artifacts.seasons import OBSERVED, ExposureTable
from cropyield_cli.errors import UserError, listing, suggestion
from cropyield_cli.project.changes import in_turn
from cropyield_cli.project.outputs import PERCENT, Member, write_projection
from cropyield_cli.project.projector import Projector
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import Step
from cropyield_cli.threads import in_order

SUMMARY_TYPES = {"scenario": str, "model": str} | dict.fromkeys((*PERCENT, "log_change", "floored_share"), float)


def run(job: Job) -> None:
    records = read_records(job.store)
    sharing_weather = defaultdict(list)
    for step in job.of_kind("projection"):
        sharing_weather[step.scenario, step.weather].append(step)
    for replaced, ((_, weather), steps) in enumerate(sharing_weather.items()):
        try:
            (_project if weather else _project_stated_values)(job, steps, records)
        except UserError:
            if replaced:  # or the summary would speak of projections that are gone
                _rebuild_summary(job)
            raise
    _rebuild_summary(job)


def _project_stated_values(job: Job, steps: list[Step], records: Records) -> None:
    from cropyield_cli.project.network import project_network

    for step in steps:
        with job.store.writing(step) as draft:
            project_network(job, step, records, draft)


def _project(job: Job, steps: list[Step], records: Records) -> None:
    """Each member's exposure is read once, for all the models."""
    study, scenario = job.study, steps[0].scenario
    bins = any(study.needs_of(step.model).bins for step in steps)

    def table(name: str) -> ExposureTable:
        return ExposureTable(job.store.path(f"exposure/{name}.parquet"), records.places, study, bins=bins)

    name = f"scenarios/{scenario}/{steps[0].weather}"
    future = table(name)
    past = table(f"{name}.historical") if job.store.path(f"exposure/{name}.historical.parquet").exists() else None
    weights = _member_weights(job, scenario, future.members)
    projectors = [Projector.of(job, step, records, len(weights)) for step in steps]
    held = past if past and OBSERVED in past.members else None
    observed = [(held or table(study.weather_of(step.model))).read() for step in steps]
    shared = [projector.baseline(it, own=False) for projector, it in zip(projectors, observed, strict=True)]

    def project(member: str) -> list[Member]:
        baselines, seasons = shared, future.read(member)
        if past and member != OBSERVED and member in past.members:
            history = past.read(member)
            baselines = [projector.baseline(history, own=True) for projector in projectors]
        elif study.scenarios[scenario].changes:
            # Against any other years, the luck of those that the factors act on would pass for a change.
            unchanged = in_turn(observed[0], future.weather_years[member])
            baselines = [projector.baseline(unchanged, own=False) for projector in projectors]
        pairs = zip(projectors, baselines, strict=True)
        return [projector.project(member, weights[member], baseline, seasons) for projector, baseline in pairs]

    results = []
    with progress.bar(f"project {scenario}", len(weights)) as advance:
        for result in in_order(project, weights, job.workers):
            results.append(result)
            advance(1)
    for projector, members in zip(projectors, zip(*results, strict=True), strict=True):
        step, response = projector.step, projector.predictor.response
        with job.store.writing(step) as draft:
            write_projection(draft, step.name, members, records, response, projector.technology_year)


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


def _rebuild_summary(job: Job) -> None:
    for step in job.of_kind("summary"):
        _write_summary(job, step)


def _write_summary(job: Job, step: Step) -> None:
    rows = [
        {"scenario": it.scenario, "model": it.model} | row
        for it in job.store.gathered(step)
        for row in pd.read_parquet(job.store.path(f"{it.name}/summary.parquet")).to_dict("records")
    ]
    with job.store.writing(step) as draft:
        table = pd.DataFrame(rows, columns=None if rows else list(SUMMARY_TYPES)).astype(SUMMARY_TYPES)
        draft.table("project/summary.parquet", table, PERCENT)
