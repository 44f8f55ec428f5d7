"""Arguments in, messages out. A stage is imported only when it runs."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cropyield_cli import __version__, progress
from cropyield_cli.errors import UserError

if TYPE_CHECKING:
    from cropyield_cli.store.job import Job


class Stage(StrEnum):
    ingest = "ingest"
    exposure = "exposure"
    fit = "fit"
    project = "project"
    report = "report"


STAGE_HELP = {
    Stage.ingest: "Check the inputs and restate them in one convention.",
    Stage.exposure: "Turn daily weather into monthly exposure by region.",
    Stage.fit: "Fit each model and score it on held-out years.",
    Stage.project: "Estimate the change in yield under each scenario.",
    Stage.report: "Write the report, with its figures and tables.",
}

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's YAML file.")]
Output = Annotated[Path | None, typer.Option(metavar="DIR", help="Default: out/<study name> beside the study.")]
Assignments = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a study key.")]
Models = Annotated[list[str] | None, typer.Option("--model", metavar="NAME", help="Only this model; repeatable.")]
Scenarios = Annotated[
    list[str] | None, typer.Option("--scenario", metavar="NAME", help="Only this scenario; repeatable.")
]
Force = Annotated[bool, typer.Option("--force", help="Redo the work even if it is current.")]
Quiet = Annotated[bool, typer.Option("--quiet", help="Print only warnings and errors.")]
Workers = Annotated[int | None, typer.Option(min=1, max=1024, metavar="N", help="Threads. Default: one a core.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Compute exposure on this Dask cluster.")]

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"cropyield {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """From daily weather and yield records to estimates of what warming does to crops."""


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="DIR")] = Path("demo"),
    output: Output = None,
    assignments: Assignments = None,
    force: Force = False,
    quiet: Quiet = False,
    workers: Workers = None,
) -> None:
    """Simulate a small study and run every stage on it. Needs no network."""
    from cropyield_cli.simulate.demo import truth_beside_estimates, write_demo

    progress.configure(quiet=quiet)
    study = write_demo(folder)
    run(study, output=output, assignments=assignments, force=force, quiet=quiet, workers=workers)
    if not quiet:
        print(truth_beside_estimates(_job(study, output, assignments)))


@app.command()
def init(
    template: Annotated[str, typer.Argument(help="A name that is not known lists the templates.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR")] = Path(),
) -> None:
    """Write a commented study file to start from."""
    from cropyield_cli.templates import write_template

    print(write_template(template, folder))


@app.command()
def fetch(
    study: StudyFile,
    assignments: Assignments = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be downloaded, and its size.")] = False,
    quiet: Quiet = False,
) -> None:
    """Download what the study names and the disk lacks."""
    from cropyield_cli.fetch.command import fetch_study

    progress.configure(quiet=quiet)
    job = _job(study, None, assignments)
    fetch_study(job.study, job.folder, dry_run=dry_run)


def _stage_command(stage: Stage) -> Callable[..., None]:
    def command(
        study: StudyFile,
        output: Output = None,
        assignments: Assignments = None,
        models: Models = None,
        scenarios: Scenarios = None,
        force: Force = False,
        quiet: Quiet = False,
        workers: Workers = None,
        scheduler: Scheduler = None,
    ) -> None:
        _work(_job(study, output, assignments, workers, scheduler, force), [stage], models, scenarios, quiet)

    return command


for _stage in Stage:
    app.command(_stage.value, help=STAGE_HELP[_stage])(_stage_command(_stage))


@app.command()
def run(
    study: StudyFile,
    until: Annotated[Stage | None, typer.Option(help="Stop after this stage.")] = None,
    output: Output = None,
    assignments: Assignments = None,
    models: Models = None,
    scenarios: Scenarios = None,
    force: Force = False,
    quiet: Quiet = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Run every stage that is out of date."""
    from cropyield_cli.plan import last_stage

    job = _job(study, output, assignments, workers, scheduler, force)
    stages = list(Stage)
    _work(job, stages[: stages.index(until or Stage(last_stage(job.study))) + 1], models, scenarios, quiet)


@app.command()
def status(
    study: StudyFile,
    output: Output = None,
    assignments: Assignments = None,
    models: Models = None,
    scenarios: Scenarios = None,
) -> None:
    """Say what is current, what is not, and why."""
    from cropyield_cli import pipeline
    from cropyield_cli.plan import last_stage

    job = _job(study, output, assignments)
    reasons = pipeline.status(job, last_stage(job.study), pipeline.Limits(models or (), scenarios or ()))
    width = max(map(len, reasons))
    for name, reason in reasons.items():
        print(f"{name:{width}}  {f'out of date: {reason}' if reason else 'current'}")


@app.command()
def schema() -> None:
    """Print the study file's JSON Schema, for editors."""
    import json

    from cropyield_cli.study.json_schema import json_schema

    print(json.dumps(json_schema(), indent=1))


def _job(
    study_file: Path,
    output: Path | None,
    assignments: list[str] | None,
    workers: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> "Job":
    from cropyield_cli.store.job import Job
    from cropyield_cli.store.store import Store
    from cropyield_cli.study.files import resolve
    from cropyield_cli.study.load import load_study

    study = load_study(study_file, assignments or ())
    root = output or resolve(study_file.parent, study.output or f"out/{study_file.stem}")
    # A batch system may grant fewer cores than the machine has.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return Job(study, study_file, Store(root), workers=workers or cores, scheduler=scheduler, force=force)


def _work(job: "Job", stages: list[Stage], models: list[str] | None, scenarios: list[str] | None, quiet: bool) -> None:
    from cropyield_cli import pipeline

    progress.configure(quiet=quiet)
    worked = pipeline.run_stages(job, [stage.value for stage in stages], pipeline.Limits(models or (), scenarios or ()))
    if not worked:
        progress.log.info("Nothing to do: %s is current.", job.store.root)
    elif not quiet:
        from cropyield_cli.results import print_results

        print_results(job.store, worked)


def main() -> None:
    # Our own threads do the parallel work; a threaded BLAS would fight them and make sums depend on the core count.
    for library in ("OPENBLAS", "OMP", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    # Imports and figures make millions of lasting objects, which the usual threshold would rescan again and again.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # nor need they be scanned once more on the way out
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"  # looking for them reads every installed package's metadata
    try:
        app(prog_name="cropyield")
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.status)
    except OSError as error:
        print(f"error: {error}. Check the path, its permissions and the free space, then run again.", file=sys.stderr)
        sys.exit(UserError.status)
