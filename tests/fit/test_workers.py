"""Folds give the same numbers, and the same refusals, wherever they run."""

import subprocess
import sys

import pandas as pd

from tests.running import run_study
from tests.simulate.table_study import write_table_study

ALWAYS_FORKING = """
from cropyield_cli import cli
from cropyield_cli.fit import workers

workers.WORTH_FORKING = 0
cli.main()
"""
MODELS = {"default": {"draws": 100}, "m": {"family": "ols", "draws": 100}}


def forking(study, *options):
    command = [sys.executable, "-c", ALWAYS_FORKING, "run", study, "--until", "fit", "--workers", "2", *options]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_copies_of_the_process_predict_as_the_process_does(tmp_path):
    validation = {"rolling": {"from": 2012}, "as_of": ["07-01"]}
    study = write_table_study(tmp_path, 4, (2001, 2014), models=MODELS, scenarios={}, validation=validation)
    assert forking(study, "--output", tmp_path / "forked").returncode == 0
    output = run_study(study, "fit")
    for table in ("default/predictions", "default/backtest", "m/totals"):
        pd.testing.assert_frame_equal(
            *(pd.read_parquet(it / f"fit/{table}.parquet") for it in (output, tmp_path / "forked"))
        )


def test_a_folds_refusal_reaches_the_user(tmp_path):
    models = {"m": {"family": "ols", "draws": 100}}
    study = write_table_study(tmp_path, 1, (2001, 2014), models=models, scenarios={}, validation={"folds": 2})
    result = forking(study)
    assert "held out for `validation`" in result.stderr
    assert result.returncode and "Traceback" not in result.stderr
