"""The report stage: which sections the page has, in which order."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from cropyield_cli.report.blocks import Block
from cropyield_cli.report.page import Page
from cropyield_cli.report.results import Results
from cropyield_cli.report.sections import (
    climate_models,
    data,
    findings,
    outlook,
    projections,
    provenance,
    regions,
    regressions,
    responses,
    track_record,
    validation,
)
from cropyield_cli.store.job import Job
from cropyield_cli.study.families import load

Section = list[Callable[[Results], Iterable[Block]]]


def run(job: Job) -> None:
    (step,) = job.steps
    with job.store.writing(step) as draft, ThreadPoolExecutor(job.workers) as pool:
        results, page = Results(job, step, pool), Page(draft, pool, job.study.simulated)
        for heading, parts in _sections(results).items():
            page.add(heading, (block for part in parts for block in part(results)))
        page.write(findings.title(results), findings.subtitle(results))


def _sections(results: Results) -> dict[str, Section]:
    own = (results.family(model).report for model in results.weather_models)
    sections: dict[str, Section] = {
        "Findings": [findings.blocks],
        "Regions": [regions.blocks],
        "Outlook": [outlook.blocks, track_record.blocks],
        "Projections": [projections.blocks, climate_models.blocks],
        "Responses to weather": [responses.blocks, regressions.blocks],
        **{heading: [load(blocks)] for heading, blocks in filter(None, own)},
        "Validation": [validation.blocks],
        "Data": [data.blocks],
        "Settings and provenance": [provenance.blocks],
    }
    first = "Outlook" if results.season_under_way else "Findings"
    return {first: [findings.failure, *sections.pop(first)], **sections}
