"""The exposure stage: daily weather to monthly measures by region."""

import shutil
from collections.abc import Collection
from pathlib import Path

from cropyield_cli.errors import listing
from cropyield_cli.exposure import cache
from cropyield_cli.exposure.runs import Runs
from cropyield_cli.exposure.tables import Table, Tables, holds_season, pieces_folder
from cropyield_cli.exposure.weights import Weights
from cropyield_cli.exposure.work import fill_cache, is_cached
from cropyield_cli.exposure.writing import Findings, write_histogram, write_table
from cropyield_cli.progress import log
from cropyield_cli.store.draft import Draft
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import Step


def run(job: Job) -> None:
    runs = Runs(job, Weights(job))
    _tidy_cache(job, runs.weights)
    for later in (False, True):
        steps = [step for step in job.steps if holds_season(job, step) == later]
        makers = [Tables(job, runs, step) for step in steps]
        planned = [maker.scenario() if maker.step.scenario else [maker.observed()] for maker in makers]
        # All steps ask at once, so that the observed and the warmed weather share one pass over the files.
        fill_cache((request for tables in planned for table in tables for request in table.requests), job)
        for maker, tables in zip(makers, planned, strict=True):
            with job.store.writing(maker.step) as draft:
                findings = [_write(job, draft, table, runs) for table in tables]
                if not maker.step.scenario:
                    write_histogram(draft, tables[0], findings[0])
                    tables += _write_outlook(job, draft, maker, tables[0], findings[0])
            _drop_superseded(job, maker.step, tables)


def _write(job: Job, draft: Draft, table: Table, runs: Runs) -> Findings:
    found = write_table(job, draft, table, runs.weights.regions)
    if any(found.counts().values()):
        log.info("%s: %s", table.name, found)
    empty = [region for place, region in enumerate(runs.weights.regions) if place not in found.with_data]
    if empty and "" in table.members:
        log.info("%s: no month is complete in %s", table.name, listing(empty))
    return found


def _write_outlook(job: Job, draft: Draft, maker: Tables, observed: Table, findings: Findings) -> list[Table]:
    outlook = maker.outlook(observed, findings.unfinished)
    if outlook is None:
        return []
    fill_cache(outlook.requests, job)
    write_table(job, draft, outlook, maker.runs.weights.regions)
    return [outlook]


def _drop_superseded(job: Job, step: Step, tables: list[Table]) -> None:
    requests = [request for table in tables for request in table.requests if is_cached(request, job)]
    cache.keep_only(pieces_folder(job, step.name), {path for request in requests for path in request.paths})


def _tidy_cache(job: Job, weights: Weights) -> None:
    """Removes the pieces of steps that the study no longer has or that are forced, and weights of other regions."""
    study = job.study
    names = {f"exposure/{source}" for source in study.observed_weather()}
    names |= {f"exposure/scenarios/{label}/{it}" for label in study.scenarios for it in study.scenario_weather(label)}
    names -= {step.name for step in job.steps if job.force}
    _keep_folders(pieces_folder(job, "").parent, {pieces_folder(job, name) for name in names})
    _keep_folders(weights.folder.parent, {weights.folder})


def _keep_folders(parent: Path, kept: Collection[Path]) -> None:
    for folder in parent.glob("*"):
        if folder not in kept:
            shutil.rmtree(folder)
