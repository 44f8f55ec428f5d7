"""Finished work is neither redone without cause nor lost."""

import logging
import os
import shutil
import time

import pandas as pd
import pytest

import cropyield_cli as cy
from cropyield_cli.pipeline import Limits, make_job, run_stages, stages_until, status
from cropyield_cli.store.store import Store
from cropyield_cli.study import files
from tests.simulate.table_study import write_table_study


def run(study, *changes, output=None, until="project", force=False):
    """The stages that had work to do."""
    job = make_job(study, output, changes, force=force)
    return run_stages(job, stages_until(job.study, until), Limits())


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    models = {"slow": {"family": "ols"}}
    study = write_table_study(tmp_path_factory.mktemp("kept"), regions=6, years=(2001, 2014), models=models)
    run(study)
    return study


@pytest.fixture
def study(finished, tmp_path):
    """A copy as `cp -r` makes it, with new times."""
    return shutil.copytree(finished.parent, tmp_path / "copy", copy_function=shutil.copy) / finished.name


def output(study):
    return study.parent / "out" / study.stem


def test_a_copy_redoes_nothing_and_is_read_only_once(study, monkeypatch):
    time.sleep(0.05)  # past the tick of the file system's clock
    assert run(study) == []
    monkeypatch.setattr(files, "read_fingerprint", lambda path: pytest.fail(f"{path} was read again"))
    assert run(study) == []


def test_new_contents_under_the_old_size_and_time_are_seen(study):
    time.sleep(0.05)
    run(study)
    yields = study.with_name("yields.csv")
    before, text = yields.stat(), yields.read_text()
    place = text.rindex(".") + 1
    yields.write_text(f"{text[:place]}{9 - int(text[place])}{text[place + 1 :]}")
    os.utime(yields, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run(study) == ["ingest", "fit", "project"]


def test_a_forced_stage_with_the_same_result_outdates_nothing(study):
    assert run(study, until="fit", force=True) == ["ingest", "exposure", "fit"]
    assert run(study) == []


def test_a_model_that_leaves_for_a_trial_is_set_aside_and_comes_back_unfitted(study, caplog):
    caplog.set_level(logging.INFO, "cropyield")
    draws, summary = output(study) / "fit/slow/draws.nc", cy.load(output(study)).summary
    written = draws.stat().st_mtime_ns
    run(study, "models={quick: {family: ols}}", "scenarios=null")
    (warning,) = [it.getMessage() for it in caplog.records if "no longer in the study" in it.getMessage()]
    assert "fit/slow" in warning
    assert "fit/slow/coefficients" in cy.load(warning.rpartition("kept in ")[2])
    assert not draws.exists()
    run(study)
    assert draws.stat().st_mtime_ns == written
    pd.testing.assert_frame_equal(cy.load(output(study)).summary, summary)


def test_a_study_that_loses_its_yields_lists_its_fits_and_sets_them_aside(study):
    changes = ("yields=null", "models=null")
    assert status(make_job(study, None, changes), Limits())["fit/slow"] == "no longer in the study"
    run(study, *changes, until=None)
    assert not (output(study) / "fit").exists()
    assert list(output(study).glob("set-aside/*/fit/slow/draws.nc"))


def test_a_folder_that_lost_its_records_is_redone_with_the_old_files_kept(study):
    shutil.rmtree(output(study) / ".cropyield")
    (output(study) / "fit/notes.txt").write_text("mine")
    run(study, "models={quick: {family: ols}}")
    assert not (output(study) / "fit/slow").exists()
    assert (output(study) / "fit/notes.txt").exists()
    assert list(output(study).glob("set-aside/*/fit/slow/draws.nc"))


@pytest.mark.parametrize(("path", "inside"), [("w", "w/out"), ("w", "w"), ("w/**/*.parquet", "w/out")])
def test_an_output_folder_among_the_inputs_is_no_input(study, path, inside):
    (study.parent / "w").mkdir()
    study.with_name("weather.parquet").rename(study.parent / "w/weather.parquet")
    runs = [run(study, f"weather.observed.path={path}", output=study.parent / inside, until="ingest") for _ in "12"]
    assert runs == [["ingest"], []]


def test_names_of_the_greatest_length_work_in_any_script(study):
    model, scenario = "मॉडल" * 16, "потепление на два градуса при обычных осадках и прежнем севе ржи"
    assert (len(model), len(scenario)) == (64, 64)
    run(study, ("models", {model: {"family": "ols"}}), ("scenarios", {scenario: {"warming": 2}}))
    assert cy.load(output(study)).summary[["model", "scenario"]].to_numpy().tolist() == [[model, scenario]]
    assert not status(make_job(study, None, [f"models={{{model}: {{family: ols}}}}"]), Limits())[f"fit/{model}"]


def test_a_refusal_midway_leaves_no_score_of_a_fit_that_is_out_of_date(study, monkeypatch):
    writing = Store.writing

    def refusing(store, step, *content, **named):
        if step.name == "fit/slow":
            raise cy.UserError("refused")
        return writing(store, step, *content, **named)

    monkeypatch.setattr(Store, "writing", refusing)
    with pytest.raises(cy.UserError, match="refused"):
        run(study, "seed=1")
    assert cy.load(output(study)).scores["model"].tolist() == ["no-weather"]
