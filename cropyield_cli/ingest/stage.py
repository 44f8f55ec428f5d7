"""Checks the user's files, and brings them to one convention."""

from contextlib import ExitStack
from pathlib import Path

import pandas as pd

from cropyield_cli.artifacts import ingested
from cropyield_cli.datasets.regions import RegionSet
from cropyield_cli.findings import COLUMNS, announce
from cropyield_cli.regions import read_regions
from cropyield_cli.store.draft import Draft, read_table
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import Step
from cropyield_cli.study.study import required
from cropyield_cli.study.weather import StationWeather, TableWeather

SETTINGS = {"calendar": "exposure.season", "area": "outlook.area"}


def run(job: Job) -> None:
    """Nothing is published until every input has been read, so that bad input leaves earlier results as they were."""
    if steps := [step for step in job.steps if step.kind != "excluded"]:
        regions, about_regions = read_regions(required(job.study.regions, "regions"), job.folder)
        with ExitStack() as drafts:
            yields = job.store.path(ingested.YIELDS)
            for step in steps:
                draft = drafts.enter_context(job.store.writing(step))
                yields = draft.path(ingested.YIELDS) if step.kind == "yields" else yields
                if step.kind == "regions":
                    draft.table(ingested.REGIONS, regions.table, {"lon": "degrees_east", "lat": "degrees_north"})
                findings = about_regions if step.kind == "regions" else _ingest(job, step, regions, yields, draft)
                announce(_setting_of(step), findings)
                draft.table(ingested.findings(step), findings)
    for step in job.of_kind("excluded"):
        with job.store.writing(step) as draft:
            draft.table(ingested.EXCLUDED, _excluded(job, step))


def _ingest(job: Job, step: Step, regions: RegionSet, yields: Path, draft: Draft) -> pd.DataFrame:
    """Writes a step's artifact and returns its findings. Each reader's libraries are loaded only if it is needed."""
    if step.kind == "yields":
        from cropyield_cli.ingest.yields.step import ingest_yields

        return ingest_yields(job, step, regions, draft)
    if step.kind == "changes":
        from cropyield_cli.ingest.changes import ingest_changes

        return ingest_changes(job, step, regions, draft)
    if step.kind in ("calendar", "predictor", "area"):
        from cropyield_cli.ingest.regional import ingest_regional

        return ingest_regional(job, step, _setting_of(step), regions, yields, draft)
    source = job.study.weather[step.weather]
    if isinstance(source, TableWeather):
        from cropyield_cli.ingest.table import ingest_table

        return ingest_table(job, step, regions, draft)
    if isinstance(source, StationWeather):
        from cropyield_cli.ingest.stations import ingest_stations

        return ingest_stations(job, step, regions.table, draft)
    from cropyield_cli.ingest.grids import ingest_grids

    return ingest_grids(job, step, regions.table, draft)


def _setting_of(step: Step) -> str:
    """The key of the study that a step reads."""
    if step.scenario:
        return f"scenarios.{step.scenario}.changes"
    return SETTINGS.get(step.kind) or step.name.removeprefix("ingest/").replace("/", ".")


def _excluded(job: Job, step: Step) -> pd.DataFrame:
    parts = []
    for earlier in job.store.gathered(step):
        findings = read_table(job.store.path(ingested.findings(earlier)))
        findings.insert(0, "source", earlier.weather or earlier.scenario or earlier.name.rpartition("/")[2])
        parts.append(findings.astype({"source": "string"} | COLUMNS))
    return pd.concat(parts, ignore_index=True)
