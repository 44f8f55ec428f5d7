import subprocess
import sys
from dataclasses import fields
from pathlib import Path
from shutil import copytree, ignore_patterns

import pandas as pd
import pytest

import cropyield_cli
from cropyield_cli.study.families import FAMILIES, load
from tests.simulate.table_study import write_table_study

HALVED = """
from dataclasses import replace
from cropyield_cli.models.least_squares import fit_ols

def fit(panel, settings, options):
    found = fit_ols(panel, settings, options)
    estimate = replace(found.posterior.estimate, slopes=found.posterior.estimate.slopes / 2)
    return replace(found, posterior=replace(found.posterior, estimate=estimate))
"""


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_all_the_code_that_a_record_names_exists(family):
    values = [
        *(getattr(family, it.name) for it in fields(family) if it.name != "description"),
        *(family.report or ())[1:],
    ]
    named = [it for it in values if isinstance(it, str)]
    assert len(named) >= 3
    assert all(callable(load(it)) for it in named)


def test_a_new_family_is_one_file_and_one_line(tmp_path):
    package = copytree(
        Path(cropyield_cli.__file__).parent, tmp_path / "cropyield_cli", ignore=ignore_patterns("__pycache__")
    )
    (package / "models/halved.py").write_text(HALVED)
    registry = package / "study/families/__init__.py"
    line = 'FAMILIES = {\n    "halved": Family(PanelModel, "Half of least squares", "models.halved:fit"),'
    registry.write_text(registry.read_text(encoding="utf-8").replace("FAMILIES = {", line), encoding="utf-8")
    models = {"half": {"family": "halved", "draws": 100}, "whole": {"family": "ols", "draws": 100}}
    study = write_table_study(tmp_path / "study", 1, (2001, 2020), models=models, validation={"folds": 2})
    command = [sys.executable, "-m", "cropyield_cli", "run", study, "--output", tmp_path / "out", "--workers", "1"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    half, whole = (pd.read_parquet(tmp_path / f"out/fit/{it}/coefficients.parquet")["estimate"] for it in models)
    assert list(half) == pytest.approx(list(whole / 2))
    assert "Half of least squares" in (tmp_path / "out/report/index.html").read_text(encoding="utf-8")
