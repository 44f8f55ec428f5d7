"""`run` and `load`, as a notebook uses them."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from threadpoolctl import threadpool_info, threadpool_limits

import cropyield_cli as cy
from cropyield_cli.fit import stage
from cropyield_cli.threads import THREAD_VARIABLES
from tests.simulate.table_study import write_table_study

RELEASES = sorted(Path(__file__).with_name("released").glob("*.tar.xz"))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = write_table_study(tmp_path_factory.mktemp("api"), regions=6, years=(2001, 2014), validation={"folds": 3})
    cy.run(study, until="project")
    return study


@pytest.fixture
def study(finished, tmp_path):
    return shutil.copytree(finished.parent, tmp_path / "copy") / finished.name


@pytest.fixture(params=RELEASES, ids=lambda it: it.name)
def released(request, tmp_path):
    """A simulated study with the output folder that a release made of it."""
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "study.yaml"


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_python_gives_the_commands_numbers_whatever_the_callers_threads(cli, study, tmp_path):
    cli("run", study, "--until", "project", "--output", tmp_path / "command", "--set", "models.m1.family=default")
    script = (
        "import sys, numpy, cropyield_cli as cy\n"
        "cy.run(*sys.argv[1:], until='project', set={'models.m1.family': 'default'}, workers=3)"
    )
    threaded = os.environ | dict.fromkeys(THREAD_VARIABLES, "4")
    subprocess.run([sys.executable, "-c", script, study, tmp_path / "python"], env=threaded, check=True)
    by_command, by_python = cy.load(tmp_path / "command"), cy.load(tmp_path / "python")
    for name in ("fit/scores", "fit/m1/predictions", "project/summary"):
        pd.testing.assert_frame_equal(by_command[name], by_python[name], check_exact=True)


def test_blas_is_held_to_one_thread_only_while_a_stage_runs(study, monkeypatch):
    def threads():
        return {it["num_threads"] for it in threadpool_info() if it["user_api"] == "blas"}

    during, fit = [], stage.run
    monkeypatch.setattr(stage, "run", lambda job: (during.append(threads()), fit(job)))
    with threadpool_limits(2):
        cy.run(study, until="fit", set={"seed": np.int64(1)})
        assert (during, threads()) == ([{1}], {2})


def test_artifacts_come_as_frames_arrays_and_dictionaries(finished):
    results = cy.load(finished.parent / "out/study")
    assert results.scores["model"].tolist() == ["no-weather", "m1"]
    assert results["ingest/yields"].attrs["units"]["yield"] == "t/ha"
    assert results["fit/m1/coefficients"].equals(results["fit/m1/coefficients.parquet"])
    assert "draw" in results["fit/m1/draws"]["posterior"].dims
    assert isinstance(results["ingest/weather/observed"], xr.Dataset)
    assert results["fit/m1/fit"]["cropyield"]["step"] == "fit/m1"
    with pytest.raises(KeyError, match="Did you mean 'fit/m1/coefficients'"):
        results["fit/m1/coeficients"]


def test_a_run_that_stops_early_returns_nothing_that_is_out_of_date(study, caplog):
    results = cy.run(study, until="fit", set={"models.m1.trend": "linear"})
    assert "fit/m1/coefficients" in results
    assert not [name for name in results if name.startswith("project")]
    cy.load(results.folder)
    assert "project/plus-2c/m1" in caplog.text


def test_results_are_never_taken_for_those_of_a_later_run(study):
    first, second = (cy.run(study, until="project", set={"scenarios.plus-2c.warming": it}) for it in (2, 3))
    assert second.summary["change_pct"].min() < first.summary["change_pct"].min()
    with pytest.raises(cy.UserError, match="has changed since"):
        first["project/plus-2c/m1/regions"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"until": "fits"}, "Did you mean 'fit'"),
        ({"set": {"sead": 1}}, "Did you mean 'seed'"),
        ({"models": "m2"}, "no such model"),
        ({"workers": 0}, "workers"),
    ],
)
def test_a_bad_argument_is_named(finished, options, message):
    with pytest.raises(cy.UserError, match=message):
        cy.run(finished, **options)


def test_a_folder_without_results_is_refused(finished):
    with pytest.raises(cy.UserError, match="holds no results"):
        cy.load(finished.parent)


def test_a_released_output_folder_opens_whole_without_its_inputs_or_records(released, tmp_path_factory):
    output = shutil.move(released.parent / "out/study", tmp_path_factory.mktemp("alone") / "out")
    before = contents(output)
    opened = dict(cy.load(output))
    data = {it.with_suffix("").as_posix() for it in before if it.suffix in (".parquet", ".nc", ".json", ".csv")}
    assert set(opened) == {name for name in data if not name.startswith(".cropyield")}
    assert opened["fit/scores"]["model"].tolist() == ["no-weather", "m1", "network"]
    assert opened["fit/m1/draws"]["posterior"].sizes["draw"] == 25  # in each of four chains
    assert opened["exposure/observed.bins"]["hours"].dims == ("region", "year", "month", "bin")
    assert contents(output) == before
    shutil.rmtree(output / ".cropyield")
    assert set(cy.load(output)) == set(opened)


def test_a_released_study_runs_and_its_old_results_are_kept(released, caplog):
    output = released.parent / "out/study"
    before = {name: content for name, content in contents(output).items() if name.parts[0] != ".cropyield"}
    old = cy.load(output)["fit/m1/coefficients"]
    results = cy.run(released, until="project", set={"models.network": None})
    np.testing.assert_allclose(results["fit/m1/coefficients"]["estimate"], old["estimate"], rtol=1e-4)
    assert "made by version 0.1.0" in caplog.text
    (kept,) = output.glob("set-aside/*")
    assert before.items() <= (contents(output) | contents(kept)).items()


def test_the_documented_notebook_runs(finished, tmp_path, monkeypatch):
    page = (Path(__file__).parent.parent / "docs/python.md").read_text()
    for name in ("study.yaml", "regions.geojson", "weather.parquet"):
        shutil.copy(finished.with_name(name), tmp_path)
    yields = pd.read_csv(finished.with_name("yields.csv"))
    crops = [yields.assign(crop="maize"), yields.assign(crop="sorghum", **{"yield": np.sqrt(yields["yield"])})]
    pd.concat(crops).to_csv(tmp_path / "yields.csv", index=False)
    monkeypatch.chdir(tmp_path)
    notebook = {}
    exec(re.search(r"## Two crops.*?```python\n(.*?)```", page, re.DOTALL)[1], notebook)
    change = notebook["table"].loc["plus-2c", "m1"]["change_pct"]
    assert change["maize"] < change["sorghum"] < 0


def test_a_replay_is_the_same_from_the_option_the_key_and_python(cli, study):
    cli("ingest", study, "--as-of", "2013-07-15")
    cli("run", study, "--as-of", "2013-07-15", "--until", "fit")
    replayed = cy.load(study.parent / "out/study")["fit/m1/outlook_totals"]
    assert replayed["year"].tolist() == [2013]
    assert 0 < replayed["observed_share"].item() < 1
    for options in (
        {"as_of": date(2013, 7, 15)},
        {"as_of": pd.Timestamp(2013, 7, 15)},
        {"set": {"as_of": "2013-07-15"}},
    ):
        results = cy.run(study, study.parent / "python", until="fit", **options)
        pd.testing.assert_frame_equal(results["fit/m1/outlook_totals"], replayed)
    assert "%Y-%m-%d" in cli("status", study, "--as-of", "07/08/2013", status=2).stderr
