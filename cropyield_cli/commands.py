"""The commands: arguments in, messages out. Each imports what it needs only when it runs."""

import inspect
from collections.abc import Callable
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cropyield_cli import __version__, progress
from cropyield_cli.threads import usable_cores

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
    Stage.exposure: "Turn daily weather into exposure by region and period.",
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
AsOf = Annotated[
    datetime | None,
    typer.Option("--as-of", formats=["%Y-%m-%d"], metavar="DATE", help="See nothing dated after this day, YYYY-MM-DD."),
]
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
    _run(study, output=output, assignments=assignments, force=force, quiet=quiet, workers=workers)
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


def _run(
    study: StudyFile,
    until: Annotated[Stage | None, typer.Option(help="Stop after this stage.")] = None,
    output: Output = None,
    assignments: Assignments = None,
    as_of: AsOf = None,
    models: Models = None,
    scenarios: Scenarios = None,
    force: Force = False,
    quiet: Quiet = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    only: Stage | None = None,
) -> None:
    """Runs the stages as far as `until`, or `only` one."""
    from cropyield_cli import pipeline

    progress.configure(quiet=quiet)
    options = {"workers": workers or usable_cores(), "scheduler": scheduler, "force": force, "may_fork": True}
    job = _job(study, output, assignments, as_of, **options)
    stages = [only.value] if only else pipeline.stages_until(job.study, until)
    worked = pipeline.run_stages(job, stages, pipeline.Limits(models or (), scenarios or ()))
    if not worked:
        progress.log.info("Nothing to do: %s is current.", job.store.root)
    elif not quiet and {"fit", "project", "report"} & set(worked):
        from cropyield_cli.results import print_results

        print_results(job, worked)


def _running_command(**fixed: Stage | None) -> Callable[..., None]:
    """`_run` as a command, with some of its arguments fixed and the others as options."""

    def command(**options: Any) -> None:
        _run(**options, **fixed)  # type: ignore[arg-type]

    parameters = [it for name, it in inspect.signature(_run).parameters.items() if name not in fixed]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return command


for _stage in Stage:
    app.command(_stage.value, help=STAGE_HELP[_stage])(_running_command(only=_stage, until=None))
app.command("run", help="Run every stage that is out of date.")(_running_command(only=None))


@app.command()
def status(
    study: StudyFile,
    output: Output = None,
    assignments: Assignments = None,
    as_of: AsOf = None,
    models: Models = None,
    scenarios: Scenarios = None,
) -> None:
    """Say what is current, what is not, and why."""
    from cropyield_cli import pipeline

    reasons = pipeline.status(_job(study, output, assignments, as_of), pipeline.Limits(models or (), scenarios or ()))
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
    study: Path, output: Path | None, assignments: list[str] | None, as_of: datetime | None = None, **options: Any
) -> "Job":
    from cropyield_cli.pipeline import make_job

    return make_job(study, output, assignments or (), as_of, **options)
