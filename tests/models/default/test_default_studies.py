"""The default family through the whole pipeline."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import yaml

from cropyield_cli.artifacts.draws import read_posterior
from tests.running import run_study
from tests.simulate.table_study import write_table_study

HOLDOUT = {"holdout": [2017, 2020]}


def scores(output):
    return pd.read_parquet(output / "fit/scores.parquet").set_index("model")


def test_a_study_without_models_recovers_the_simulated_change_and_can_pin_its_recipe(tmp_path):
    study = write_table_study(tmp_path, regions=12, models={}, validation=HOLDOUT)
    output = run_study(study, "project")
    truth = yaml.safe_load(study.read_text())["truth"]["change_pct"]["plus-2c"]
    summary = pd.read_parquet(output / "project/summary.parquet").set_index("scenario").loc["plus-2c"]
    assert summary["change_pct"] == pytest.approx(truth, abs=4)
    assert scores(output).loc["default", "skill"] > 0.3

    before, recipe = scores(output), json.loads((output / "fit/default/fit.json").read_text())["recipe"]
    pinned = run_study(study, "fit", tmp_path / "pinned", [f"models.default.recipe={recipe}"], workers=2)
    pd.testing.assert_frame_equal(scores(pinned), before)


@pytest.mark.parametrize("season", [{"start": "11-01", "end": "08-31"}, {"onset": 10, "window": 21, "days": 150}])
def test_seasons_across_new_year_and_from_an_onset_beat_the_baseline(tmp_path, season):
    models = {"default": {"response": "level", "weights": "area", "draws": 100}}
    study = write_table_study(tmp_path, regions=12, models=models, validation={"folds": 2}, exposure={"season": season})
    output = run_study(study, "project")
    assert scores(output).loc["default", "skill"] > 0.3
    assert (pd.read_parquet(output / "project/summary.parquet")["change_pct"] < 0).all()


@pytest.mark.parametrize(
    ("periods", "labels"),
    [({"parts": 4}, [1, 2, 3, 4]), ({"early": ["05-01", "06-30"], "late": ["07-01", "09-15"]}, ["early", "late"])],
)
def test_parts_and_phases_have_sensitivities(tmp_path, periods, labels):
    exposure = {"season": {"start": "05-01", "end": "09-15"}, "periods": periods}
    study = write_table_study(tmp_path, regions=6, models={}, validation=HOLDOUT, exposure=exposure)
    table = pd.read_parquet(run_study(study, "fit") / "fit/default/sensitivity.parquet")
    assert list(table.query("cause == 'drought'")["period"]) == labels


def test_a_region_that_has_done_well_lately_keeps_that_in_the_saved_fit(tmp_path):
    study = write_table_study(tmp_path, regions=12, models={}, validation=HOLDOUT)
    yields = pd.read_csv(tmp_path / "yields.csv")
    phase = pd.factorize(yields["region"])[0]
    yields["yield"] *= np.exp(0.2 * np.cos((yields["year"] - 2020) / 2 + phase))
    yields.to_csv(tmp_path / "yields.csv", index=False)
    posterior = read_posterior(run_study(study, "fit") / "fit/default/draws.nc")
    plain = posterior.estimate.technology(replace(posterior.timeline, local=None), 2020)
    swing = (posterior.estimate.technology(posterior.timeline, 2020) - plain)[0]
    assert swing[0] > 0.03 > -0.03 > swing[3]


def test_the_corn_belts_hottest_years_are_missed_by_less_than_m1_misses_them(reference, tmp_path):
    output = run_study(reference / "studies/corn-belt-default.yaml", "fit", tmp_path, ["validation={hottest: 3}"])
    totals = {it: pd.read_parquet(output / f"fit/{it}/totals.parquet") for it in ("default", "m1")}
    missed = {model: (it["predicted"] - it["observed"]).abs().mean() for model, it in totals.items()}
    assert missed["default"] < 0.6 * missed["m1"]
