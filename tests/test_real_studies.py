"""The study files on real data, against figures from plain least squares and the targets that each model must meet."""

from functools import cache

import pandas as pd
import pytest

from tests.running import run_study


@pytest.fixture(scope="module")
def table(reference, tmp_path_factory):
    @cache
    def output(study, until):
        return run_study(reference / f"studies/{study}.yaml", until, tmp_path_factory.mktemp(study), workers=2)

    return lambda study, artifact, until="project": pd.read_parquet(output(study, until) / f"{artifact}.parquet")


def test_corn_belt_scores(table):
    scores = table("corn-belt", "fit/scores").set_index("model")
    expected = {"no-weather": 0.20259, "m1": 0.15129, "m2": 0.15578, "m3": 0.15217, "m4": 0.14337}
    assert scores["rmse_log"].to_dict() == pytest.approx(expected, abs=1e-4)
    assert set(scores["rows"]) == {10_638}
    assert 0.92 <= scores.loc["m1", "coverage"] <= 0.98
    assert scores.loc["m1", "totals_covered"] >= 32


def test_corn_belt_coefficients(table):
    estimates = table("corn-belt", "fit/m1/coefficients").set_index("term")["estimate"].to_dict()
    expected = {"gdd": 4.32339e-4, "edd": -8.12095e-3, "precip": 8.07600e-4, "precip^2": -6.89988e-7}
    assert estimates == pytest.approx(expected, rel=1e-4)


def test_corn_belt_warming(table):
    changes = table("corn-belt", "project/summary").groupby("scenario")["log_change"].agg(list)
    assert changes["plus-1c"] == pytest.approx([-0.07820, -0.07909, -0.07053, -0.06147], abs=1e-3)
    assert changes["plus-2c"] == pytest.approx([-0.20914, -0.21116, -0.17883, -0.14542], abs=1e-3)
