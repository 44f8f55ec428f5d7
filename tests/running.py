"""Runs stages inside the test's own process, which spares the imports of a new one."""

import yaml

from cropyield_cli.pipeline import Limits, run_stages
from cropyield_cli.plan import STAGES
from cropyield_cli.store.job import Job
from cropyield_cli.store.store import Store
from cropyield_cli.study.load import load_study


def write_study(folder, **sections):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "study.yaml"
    path.write_text(yaml.safe_dump(sections, sort_keys=False))
    return path


def run_study(study_file, until="report", output=None, assignments=(), workers=1):
    """Returns the output folder."""
    output = output or study_file.parent / "out"
    job = Job(load_study(study_file, assignments), study_file, Store(output), workers=workers)
    run_stages(job, STAGES[: STAGES.index(until) + 1], Limits())
    return output
