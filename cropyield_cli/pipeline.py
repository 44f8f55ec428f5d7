"""Runs the stages in order, doing only what is out of date."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module

from cropyield_cli.errors import UserError, listing, suggestion
from cropyield_cli.plan import STAGES, Plan, plan
from cropyield_cli.progress import log
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import Step
from cropyield_cli.study.base import span
from cropyield_cli.study.study import Study
from cropyield_cli.study.validation import FEWEST_YEARS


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


def run_stages(job: Job, stages: Sequence[str], limits: Limits) -> list[str]:
    """Returns the stages that had work to do."""
    limits.check(job.study)
    steps = plan(job.study, job.folder, stages[-1])
    if "fit" in stages and len(span(job.study.years)) <= FEWEST_YEARS:
        raise UserError(
            f"{job.study_file}: years: {list(job.study.years)} is too few years to fit and test a model; at least "
            f"{FEWEST_YEARS + 1} are needed. Widen `years`, or stop earlier with `--until exposure`."
        )
    # A score means little without its benchmark, so that is kept current whatever the limits.
    benchmark = steps.get(f"fit/{job.study.benchmark()}") if job.study.models else None
    wanted = [step for step in steps.values() if limits.admit(step) or step is benchmark]
    worked = []
    with job.store.locked():
        _check_earlier_stages(job, wanted, stages[0])
        for stage in stages:
            if to_do := _out_of_date(job, [step for step in wanted if step.stage == stage], limits):
                started = time.perf_counter()
                log.info("%s: %s", stage, listing((step.name.partition("/")[2] or "page" for step in to_do), most=12))
                import_module(f"cropyield_cli.{stage}.stage").run(replace(job, steps=to_do))
                _check_inputs_held_still(job, steps, stages[-1])
                log.info("%s: done in %.1f s", stage, time.perf_counter() - started)
                worked.append(stage)
            job.store.forget_others(stage, steps.values())
    return worked


def status(job: Job, until: str, limits: Limits) -> dict[str, str | None]:
    """Each step, with the reason why a run would redo it, or None."""
    limits.check(job.study)
    reasons: dict[str, str | None] = {}
    for step in filter(limits.admit, plan(job.study, job.folder, until).values()):
        absent = [f"no file matches {name}" for name, mark in step.inputs.items() if mark == "absent"]
        waiting = [f"waits for {it.name}" for it in step.gathers if reasons.get(it.name)]
        reasons[step.name] = next(filter(None, [*absent, job.store.why_stale(step), *waiting]), None)
    return reasons


def _out_of_date(job: Job, steps: list[Step], limits: Limits) -> tuple[Step, ...]:
    to_do: list[Step] = []
    for step in steps:
        forced = job.force and limits.admit(step)
        if forced or any(earlier in to_do for earlier in step.gathers) or job.store.why_stale(step):
            to_do.append(step)
    return tuple(to_do)


def _check_earlier_stages(job: Job, wanted: list[Step], stage: str) -> None:
    own = [step for step in wanted if step.stage == stage]
    used = [it for step in own for it in (*step.lineage().values(), *step.gathers)]
    for step in wanted:
        if STAGES.index(step.stage) < STAGES.index(stage) and step in used and (reason := job.store.why_stale(step)):
            raise UserError(
                f"{stage} needs {step.name}, which is out of date ({reason}). Run `cropyield {step.stage} "
                f"{job.study_file}` first, with the same options, or `cropyield run` for every stage."
            )


def _check_inputs_held_still(job: Job, steps: Plan, until: str) -> None:
    for name, now in plan(job.study, job.folder, until).items():
        if changed := sorted({path for path, _ in now.inputs.items() ^ steps[name].inputs.items()}):
            raise UserError(f"{listing(changed, most=3)} changed during the run. Run again once it is complete.")
