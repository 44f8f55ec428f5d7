"""The fit stage."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from cropyield_cli.errors import UserError
from cropyield_cli.fit.driver import Fitting
from cropyield_cli.fit.inputs import Sources
from cropyield_cli.fit.outlook import make_outlook
from cropyield_cli.fit.scores import write_scores
from cropyield_cli.fit.workers import Workers
from cropyield_cli.progress import log
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import Step

MODELS_AHEAD = 2
"""So many are begun beyond the one that is being written, so that no worker waits."""
Refusals = dict[str, UserError]


def run(job: Job) -> None:
    """One model's refusal stops the run only when the others have their fits and outlooks."""
    sources = Sources(job)
    refusals: Refusals = {}
    with Workers(job) as workers:
        models = _begun(job, sources, workers, refusals)
        begun = deque(islice(models, MODELS_AHEAD))
        while begun:
            begun.extend(islice(models, 1))
            step, content, fitting = begun.popleft()
            with _noting_refusal(refusals, step), job.store.writing(step, content) as draft:
                fitting.write(draft)
    for step in job.of_kind("scores") if not refusals else ():  # after one, the pipeline asks for them
        with job.store.writing(step) as draft:
            write_scores(job, [it.model for it in job.store.gathered(step)], sources.records.unit, draft)
    for step in job.of_kind("outlook"):
        if step.model not in refusals:
            with _noting_refusal(refusals, step), job.store.writing(step) as draft:
                make_outlook(sources, step.model, draft)
    for model in job.study.models:
        if model in refusals:
            raise UserError(f"{job.study_file}: models.{model}: {refusals[model]}") from refusals[model]


def _begun(job: Job, sources: Sources, workers: Workers, refusals: Refusals) -> Iterator[tuple[Step, str, Fitting]]:
    """Each model that has to be fitted, with the digest of its data."""
    for step in job.of_kind("model"):
        with _noting_refusal(refusals, step):
            inputs = sources.inputs(step.model)
            content = inputs.digest(job.study, step.model)
            if not job.force and job.store.renewed(step, content):
                log.info("fit: %s: the data that it learns from are unchanged, so it is kept", step.model)
            else:
                yield step, content, Fitting(job, step.model, inputs, workers)


@contextmanager
def _noting_refusal(refusals: Refusals, step: Step) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        refusals[step.model] = error
