"""The pipeline: runs the stages in order, doing only what is out of date."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from importlib import import_module
from pathlib import Path
from typing import Any

from cropyield_cli.errors import UserError, listing, suggestion
from cropyield_cli.plan import STAGES, Plan, last_stage, plan
from cropyield_cli.progress import log
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import Step, digest
from cropyield_cli.store.store import Origin, Store
from cropyield_cli.study.base import span
from cropyield_cli.study.document import Override
from cropyield_cli.study.files import ABSENT, resolve
from cropyield_cli.study.load import load_study
from cropyield_cli.study.study import Study
from cropyield_cli.study.validation import FEWEST_YEARS
from cropyield_cli.threads import single_threaded_libraries


@dataclass(frozen=True)
class Limits:
    """The models and scenarios that the work is limited to; none named means all."""

    models: Sequence[str] = ()
    scenarios: Sequence[str] = ()

    def check(self, study: Study) -> None:
        for option, names, valid in (
            ("model", self.models, study.models),
            ("scenario", self.scenarios, study.scenarios),
        ):
            for name in names:
                if name not in valid:
                    raise UserError(f"--{option} {name}: the study has no such {option}. {suggestion(name, valid)}")

    def admit(self, step: Step) -> bool:
        pairs = ((step.model, self.models), (step.scenario, self.scenarios))
        return all(not name or not chosen or name in chosen for name, chosen in pairs)


def make_job(
    study_file: Path,
    output: Path | None,
    overrides: Sequence[Override],
    as_of: date | str | None = None,
    **options: Any,
) -> Job:
    """A study as it is to be run, with its output folder. `options` are further fields of `Job`."""
    # One replay supersedes another, or a weekly `--as-of` would set results aside without end.
    changes = digest([[str(it) for it in overrides], as_of is None]) if overrides or as_of else ""
    if as_of is not None:
        overrides = [*overrides, ("as_of", f"{as_of:%Y-%m-%d}" if isinstance(as_of, date) else as_of)]
    study = load_study(study_file, overrides)
    root = output or resolve(study_file.parent, study.output or f"out/{study_file.stem}")
    origin = Origin(os.path.relpath(study_file.resolve(), root.resolve()), changes)
    return Job(study, study_file, Store(root, origin), **options)


def stages_until(study: Study, until: str | None) -> Sequence[str]:
    """The stages of a run: by default, as far as the study's sections go."""
    if until is not None and until not in STAGES:
        raise UserError(f"until: there is no stage '{until}'. {suggestion(until, STAGES)}")
    return STAGES[: STAGES.index(until or last_stage(study)) + 1]


def run_stages(job: Job, stages: Sequence[str], limits: Limits) -> list[str]:
    """Brings consecutive stages up to date. Returns those that had work to do."""
    limits.check(job.study)
    if "fit" in stages and len(span(job.study.years)) <= FEWEST_YEARS:
        raise UserError(
            f"{job.study_file}: years: {list(job.study.years)} is too few years to fit and test a model; at least "
            f"{FEWEST_YEARS + 1} are needed. Widen `years`, or stop earlier with `--until exposure`."
        )
    is_new = not job.store.exists()
    with job.store.locked(force=job.force):
        steps = plan(job.study, job.folder, stages[-1])
        if is_new:
            _note_overlap(job)
        # A score means little without its benchmark, so that is kept current whatever the limits.
        benchmark = steps.get(f"fit/{job.study.benchmark()}") if job.study.models else None
        wanted = [step for step in steps.values() if limits.admit(step) or step is benchmark]
        _check_earlier_stages(job, wanted, stages[0])
        worked = []
        for stage in stages:
            own = [step for step in wanted if step.stage == stage]
            if _update(job, stage, own, forced=[step for step in own if job.force and limits.admit(step)]):
                _check_inputs_held_still(job, steps, stage)
                _update(job, stage, own, forced=[])  # a new result may have outdated others of the same stage
                worked.append(stage)
            job.store.set_aside_strays(stage, steps.values())
        if stages[-1] == last_stage(job.study):
            for stage in STAGES[STAGES.index(stages[-1]) + 1 :]:
                job.store.set_aside_strays(stage, [])
    return worked


def status(job: Job, limits: Limits) -> dict[str, str | None]:
    """Each step, with the reason why a run would redo it or set it aside, or None."""
    limits.check(job.study)
    reasons: dict[str, str | None] = {}
    with job.store.remembering():
        steps = plan(job.study, job.folder, last_stage(job.study)).values()
        for step in filter(limits.admit, steps):
            waiting = (f"waits for {it.name}" for it in step.gathers if reasons.get(it.name))
            reason = job.store.why_stale(step) or next(waiting, None)
            if reason and set(step.inputs.values()) == {ABSENT}:
                reason = f"no file matches {listing(step.inputs)}"
            reasons[step.name] = reason
    return reasons | dict.fromkeys(job.store.strays("", steps), "no longer in the study")


def outdated_steps(job: Job) -> list[str]:
    """The steps whose files, if any, do not answer to the study as it now is."""
    with job.store.remembering():
        steps = plan(job.study, job.folder, last_stage(job.study)).values()
        return [*(step.name for step in steps if job.store.why_stale(step)), *job.store.strays("", steps)]


def _update(job: Job, stage: str, steps: list[Step], forced: list[Step]) -> bool:
    """Redoes or restores those of a stage's steps that are out of date. Returns whether there were any."""
    to_do: list[Step] = []
    restored: list[Step] = []
    for step in steps:
        if step in forced or any(earlier in to_do for earlier in step.gathers):
            to_do.append(step)
        elif job.store.why_stale(step):
            (restored if job.store.restored(step) else to_do).append(step)
    if restored:
        log.info("%s: restored from set-aside: %s", stage, _names(restored))
    if to_do:
        started = time.perf_counter()
        log.info("%s: %s", stage, _names(to_do))
        _run_stage(replace(job, steps=tuple(to_do)), stage)
        log.info("%s: done in %.1f s", stage, time.perf_counter() - started)
    return bool(to_do or restored)


def _run_stage(job: Job, stage: str) -> None:
    """After a refusal the tables across steps are still rebuilt, or they would speak of results that are gone."""
    run = import_module(f"cropyield_cli.{stage}.stage").run
    with single_threaded_libraries():
        try:
            run(job)
        except UserError:
            tables = tuple(step for step in job.steps if any(it in job.steps for it in job.store.gathered(step)))
            if tables:
                run(replace(job, steps=tables))
            raise


def _names(steps: list[Step]) -> str:
    return listing((step.name.partition("/")[2] or "page" for step in steps), most=12)


def _note_overlap(job: Job) -> None:
    """Says so, once, if the output folder lies in a folder of weather files."""
    root = job.store.root.resolve()
    for name, source in job.study.weather.items():
        for folder in (resolve(job.folder, path) for path in source.path):
            if folder != job.folder and root.is_relative_to(folder):
                log.warning(
                    "The output folder %s is inside %s, an input of weather.%s. Its results are not read as inputs.",
                    *(job.store.root, folder, name),
                )


def _check_earlier_stages(job: Job, wanted: list[Step], stage: str) -> None:
    own = [step for step in wanted if step.stage == stage]
    used = [it for step in own for it in (*step.lineage().values(), *step.gathers)]
    for step in wanted:
        if STAGES.index(step.stage) < STAGES.index(stage) and step in used and (reason := job.store.why_stale(step)):
            raise UserError(
                f"{stage} needs {step.name}, which is out of date ({reason}). Run `cropyield {step.stage} "
                f"{job.study_file}` first, with the same options, or `cropyield run` for every stage."
            )


def _check_inputs_held_still(job: Job, steps: Plan, stage: str) -> None:
    """What a stage made while an input changed may hold either version, so it is redone even if the old one returns."""
    now = plan(job.study, job.folder, stage)
    changed = {path for name, step in now.items() for path, _ in step.inputs.items() ^ steps[name].inputs.items()}
    if changed:
        for step in (steps[name] for name in now if now[name].stage == stage and now[name].key != steps[name].key):
            job.store.distrust(step)
        raise UserError(f"{listing(sorted(changed), most=3)} changed during the run. Run again once it is complete.")
