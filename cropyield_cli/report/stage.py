"""The report stage."""

import logging

import matplotlib.style

from cropyield_cli.report.figures.style import STYLE
from cropyield_cli.report.page import Page
from cropyield_cli.report.results import Results
from cropyield_cli.report.sections import (
    data,
    findings,
    network,
    outlook,
    projections,
    provenance,
    responses,
    validation,
)
from cropyield_cli.store.job import Job

SECTIONS = {
    "Findings": findings,
    "Data": data,
    "Validation": validation,
    "Outlook": outlook,
    "Responses to weather": responses,
    "Network": network,
    "Projections": projections,
    "Settings and provenance": provenance,
}


def run(job: Job) -> None:
    (step,) = job.steps
    results = Results(job, step)
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # cron would mail its notes about font caches
    with job.store.writing(step) as draft, matplotlib.style.context(STYLE, after_reset=True):
        page = Page(draft, job.study.title or job.study_file.stem, job.study.simulated)
        for heading, section in SECTIONS.items():
            page.add(heading, section.blocks(results))
        page.write()
