"""The promises made to cron and make, through the real command."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from cropyield_cli import __version__
from cropyield_cli.errors import UserError
from cropyield_cli.store.store import Store
from tests.running import run_study
from tests.simulate.table_study import write_table_study

MODELS = {"m1": {"family": "ols"}, "m2": {"family": "ols", "terms": {"interactions": True}}}
COMMAND = [sys.executable, "-m", "cropyield_cli"]
UNTIL = ("--until", "project")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("études et données [1]")
    study = write_table_study(folder, regions=8, years=(2001, 2016), models=MODELS, validation={"folds": 3})
    run_study(study, "project", folder / "out" / "study")
    return folder


@pytest.fixture
def study(finished, tmp_path):
    """A private copy of a study that has been run as far as `project`."""
    return shutil.copytree(finished, tmp_path / finished.name) / "study.yaml"


def output(study):
    return study.parent / "out" / "study"


def snapshot(study):
    files = (path for path in output(study).rglob("*") if path.is_file() and ".cropyield" not in path.parts)
    times = {path.relative_to(output(study)).as_posix(): path.stat().st_mtime_ns for path in files}
    return {name: time for name, time in times.items() if not name.startswith("set-aside")}


def stale(cli, study, *options):
    lines = (line.split(maxsplit=1) for line in cli("status", study, *options).stdout.splitlines())
    return {name: state for name, state in lines if state != "current" and name != "report"}


def same_results(first, second):
    for artifact in ("fit/scores.parquet", "fit/m2/predictions.parquet", "project/summary.parquet"):
        pd.testing.assert_frame_equal(
            pd.read_parquet(first / artifact), pd.read_parquet(second / artifact), check_exact=True
        )


def test_a_second_run_does_nothing_and_loads_no_array_library(study):
    before = snapshot(study)
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "run", study, *UNTIL], capture_output=True, text=True
    )
    assert (result.returncode, result.stdout, snapshot(study)) == (0, "", before)
    assert "Nothing to do" in result.stderr
    assert "numpy" not in result.stderr


def test_a_changed_setting_redoes_only_what_depends_on_it(cli, study):
    change, before = ("--set", "models.m2.trend=linear"), snapshot(study)
    reasons = stale(cli, study, *change)
    assert reasons["fit/m2"] == "out of date: setting changed: models.m2.trend"
    assert set(reasons) == {
        "fit/m2",
        "fit/m2/outlook",
        "fit/scores.parquet",
        "project/plus-1c/m2",
        "project/plus-2c/m2",
        "project/summary.parquet",
    }
    result = cli("run", study, *UNTIL, *change)
    redone = {name for name, time in snapshot(study).items() if before[name] != time}
    assert "fit/m2/draws.nc" in redone
    assert all("/m2/" in name or name.endswith(("scores.parquet", "project/summary.parquet")) for name in redone)
    assert "rmse_log" in result.stdout
    assert "\x1b" not in result.stdout + result.stderr


def test_new_yields_leave_the_exposure_alone(cli, study):
    yields = study.with_name("yields.csv")
    yields.write_text("".join(yields.read_text().splitlines(keepends=True)[:-1]))
    reasons = stale(cli, study)
    assert reasons["ingest/yields"] == "out of date: input changed: yields.csv"
    assert "fit/m1" in reasons
    assert not any(name.startswith("exposure") for name in reasons)
    assert f"cropyield ingest {study}" in cli("fit", study, status=2).stderr


def test_a_run_limited_to_one_model_keeps_current_rows_and_drops_stale_ones(cli, study):
    cli(
        "run",
        study,
        *UNTIL,
        "--model",
        "m1",
        "--scenario",
        "plus-1c",
        "--set",
        "models.m1.trend=linear",
        "--set",
        "scenarios.plus-1c.technology_year=2010",
    )
    assert pd.read_parquet(output(study) / "fit/scores.parquet")["model"].tolist() == ["no-weather", "m1", "m2"]
    summary = pd.read_parquet(output(study) / "project/summary.parquet")
    assert summary[["scenario", "model"]].to_numpy().tolist() == [["plus-1c", "m1"], ["plus-2c", "m2"]]
    assert "Did you mean 'm1'" in cli("fit", study, "--model", "M1", status=2).stderr


def test_a_run_limited_to_one_model_still_scores_it_against_the_benchmark(cli, study):
    cli("fit", study, "--model", "m2", "--set", "seed=1")
    skill = pd.read_parquet(output(study) / "fit/scores.parquet").set_index("model")["skill"]
    assert skill.notna().to_dict() == {"no-weather": True, "m2": True}


def test_a_model_that_left_the_study_leaves_the_output_but_not_the_users_files(study):
    (output(study) / "fit/m2/notes.txt").write_text("mine")
    run_study(study, "project", output(study), ["models.m2=null"])
    assert [name for name in snapshot(study) if "m2" in name] == ["fit/m2/notes.txt"]


def test_a_second_run_is_refused_while_the_first_holds_the_output(cli, study):
    with Store(output(study)).locked():
        assert "Another run" in cli("run", study, status=75).stderr
        assert stale(cli, study) == {}


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("yields.path=absent.csv", "absent.csv"),
        ("yields.columns.yield=harvest", "harvest"),
        ("weather.observed.units.temperature=K", "weather.parquet"),
        ("years=[2001, 2003]", "too few years"),
        ("validation={holdout: [2003, 2016]}", "too few years"),
        ("models.m2.trend=cubic", "models.m2"),
    ],
)
def test_bad_input_leaves_earlier_results_intact(study, assignment, message):
    before = snapshot(study)
    with pytest.raises(UserError, match=message):
        run_study(study, "project", output(study), [assignment])
    assert snapshot(study) == before


def test_a_truncated_artifact_is_noticed_and_made_again(cli, study, finished):
    exposure = output(study) / "exposure/observed.parquet"
    exposure.write_bytes(exposure.read_bytes()[:500])
    assert "cropyield exposure" in cli("project", study, status=2).stderr
    run_study(study, "project", output(study), assignments=[])
    assert stale(cli, study) == {}
    assert len(pd.read_parquet(exposure)) == len(pd.read_parquet(finished / "out/study/exposure/observed.parquet"))


def test_an_input_that_changes_during_a_run_is_not_taken_for_current(cli, study, monkeypatch):
    from cropyield_cli.ingest import stage

    yields, ingest = study.with_name("yields.csv"), stage.run
    yields.write_text(before := yields.read_text() + "\n")
    monkeypatch.setattr(stage, "run", lambda job: (ingest(job), yields.write_text(yields.read_text() + "\n")))
    with pytest.raises(UserError, match=r"yields\.csv changed during the run"):
        run_study(study, "project", output(study))
    yields.write_text(before)
    assert "ingest/yields" in stale(cli, study)


def test_runs_killed_in_each_stage_are_carried_on_to_the_same_numbers(cli, study, finished):
    shutil.rmtree(output(study))
    delays = random.Random(0)
    for stage in ("ingest", "exposure", "fit", "project"):
        with subprocess.Popen(
            [*COMMAND, "run", study, *UNTIL], stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True
        ) as run:
            next((line for line in run.stderr if line.startswith(f"{stage}:")), None)
            time.sleep(delays.uniform(0.05, 0.7))
            run.kill()
        for table in output(study).glob("[!.]*/**/*.parquet"):
            assert len(pd.read_parquet(table).columns)
    cli("run", study, *UNTIL, "--workers", 3)
    same_results(output(study), finished / "out/study")


@pytest.mark.parametrize(
    ("stage", "room"), [("ingest", 30_000), ("exposure", 10_000), ("fit", 2_000), ("fit", 40_000), ("project", 30_000)]
)
def test_a_disk_without_room_is_a_clear_error_that_loses_nothing(cli, study, stage, room):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}  # Python would keep its cut-off bytecode
    refusal = cli(stage, study, "--force", status=2, preexec_fn=little_room, env=environment).stderr
    assert "free space" in refusal
    assert "Traceback" not in refusal
    assert stale(cli, study) == {}


def test_under_cron_with_read_only_inputs_a_quiet_run_says_nothing(cli, study, tmp_path):
    inputs = {path: path.stat().st_mtime_ns for path in study.parent.iterdir()}
    study.parent.chmod(0o555)
    result = cli(
        "run",
        study,
        "--quiet",
        "--output",
        tmp_path / "résultats 1",
        env={"PATH": "/usr/bin:/bin", "LC_ALL": "C"}
        | {it: os.getenv(it, "") for it in ("PYTHONPATH", "NUMBA_CACHE_DIR")},
        cwd="/",
    )
    assert (result.stdout, result.stderr) == ("", "")
    assert (tmp_path / "résultats 1/report/index.html").exists()
    assert {path: path.stat().st_mtime_ns for path in study.parent.iterdir()} == inputs
    study.parent.chmod(0o755)


@pytest.mark.parametrize("loading", ["typer", "pydantic", "numpy"])
def test_an_interrupt_while_a_library_loads_prints_no_traceback(study, loading):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "run", study, "--force"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=_default_interrupt) as run:
        next(line for line in run.stderr if loading in line)
        run.send_signal(signal.SIGINT)
        assert "Traceback" not in run.stderr.read()
    assert run.returncode == 130


def _default_interrupt():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_our_own_missing_file_is_not_blamed_on_the_user(study):
    faulty = "import cropyield_cli.pipeline as p, cropyield_cli.cli as c; p.plan = lambda *_: open('absent'); c.main()"
    result = subprocess.run([sys.executable, "-c", faulty, "run", study], capture_output=True, text=True)
    assert (result.returncode, "Traceback" in result.stderr) == (1, True)


def test_a_refusal_shows_its_traceback_on_request(cli, tmp_path):
    asked = os.environ | {"CROPYIELD_TRACEBACK": "1"}
    assert "Traceback" in cli("run", tmp_path / "absent.yaml", status=2, env=asked).stderr


def test_make_runs_a_stage_of_a_study(study, tmp_path):
    environment = Path(sys.prefix)
    make = ["make", "--old-file", f"{environment}/.installed", "status", f"VENV={environment}", f"STUDY={study}"]
    result = subprocess.run(make, cwd=Path(__file__).parent.parent, capture_output=True, text=True, check=True)
    assert ["fit/m1", "current"] in [line.split() for line in result.stdout.splitlines()]


def test_version_and_shell_completion(cli):
    assert cli("--version").stdout == f"cropyield {__version__}\n"
    completing = {"_CROPYIELD_COMPLETE": "complete_bash", "COMP_WORDS": "cropyield exp", "COMP_CWORD": "1"}
    assert cli(env=os.environ | completing).stdout.split() == ["exposure"]


def test_init_writes_a_study_once(cli, tmp_path):
    assert cli("init", "metdata", tmp_path).stdout.strip() == str(tmp_path / "study.yaml")
    assert "exists already" in cli("init", "prism", tmp_path, status=2).stderr
    assert "metdata" in cli("init", "nonsense", tmp_path, status=2).stderr
