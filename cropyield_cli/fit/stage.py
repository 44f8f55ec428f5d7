"""The fit stage."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, pairwise

from cropyield_cli.errors import UserError
from cropyield_cli.fit.driver import Fitting, Mapper
from cropyield_cli.fit.inputs import Sources
from cropyield_cli.fit.outlook import make_outlook
from cropyield_cli.fit.scores import write_scores
from cropyield_cli.progress import log
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import Step

Refusals = dict[str, UserError]


def run(job: Job) -> None:
    """One model's refusal stops the run only when the others have their fits and outlooks."""
    sources = Sources(job)
    refusals: Refusals = {}
    with _mapper(job.workers) as each:
        # The next model is begun before this one is written, so that no worker waits.
        for begun, _ in pairwise(chain(_begun(job, sources, each, refusals), [None])):
            assert begun
            step, content, fitting = begun
            with _kept(refusals, step), job.store.writing(step, content) as draft:
                fitting.write(draft)
    for step in job.of_kind("scores") if not refusals else ():  # after one, the pipeline asks for them
        with job.store.writing(step) as draft:
            write_scores(job, [it.model for it in job.store.gathered(step)], sources.records.unit, draft)
    for step in job.of_kind("outlook"):
        if step.model not in refusals:
            with _kept(refusals, step), job.store.writing(step) as draft:
                make_outlook(sources, step.model, draft)
    for model in job.study.models:
        if model in refusals:
            raise UserError(f"{job.study_file}: models.{model}: {refusals[model]}") from refusals[model]


def _begun(job: Job, sources: Sources, each: Mapper, refusals: Refusals) -> Iterator[tuple[Step, str, Fitting]]:
    """Each model that has to be fitted, with the digest of its data."""
    for step in job.of_kind("model"):
        with _kept(refusals, step):
            inputs = sources.inputs(step.model)
            content = inputs.digest(job.study, step.model)
            if not job.force and job.store.renewed(step, content):
                log.info("fit: %s: the data that it learns from are unchanged, so it is kept", step.model)
            else:
                yield step, content, Fitting(job, step.model, inputs, each)


@contextmanager
def _mapper(workers: int) -> Iterator[Mapper]:
    pool = ThreadPoolExecutor(workers)
    try:
        yield pool.map if workers > 1 else map
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _kept(refusals: Refusals, step: Step) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        refusals[step.model] = error
