import numpy as np
import pandas as pd
import pytest

from cropyield_cli.artifacts.scores import terminal_text
from cropyield_cli.errors import UserError
from cropyield_cli.store.store import Store
from cropyield_cli.study.load import load_study
from tests.running import run_study
from tests.simulate.table_study import write_table_study


def test_each_yield_that_a_model_cannot_use_is_listed_with_its_reason(tmp_path):
    models = {"default": {"family": "default", "draws": 100}}
    study = write_table_study(tmp_path, 4, (2001, 2012), models=models, validation={"folds": 2})
    weather, yields = (
        pd.read_parquet(tmp_path / "weather.parquet"),
        pd.read_csv(tmp_path / "yields.csv", dtype={"region": str}),
    )
    region, dates = yields["region"][0], weather["date"].astype(str)
    for variable, first, last in (
        ("tmax", "2003-07-01", "2003-07-04"),
        ("tmax", "2005-07-01", "2005-07-03"),
        ("precip", "2005-07-11", "2005-07-13"),
    ):
        weather.loc[(weather["region"] == region) & dates.between(first, last), variable] = np.nan
    weather.to_parquet(tmp_path / "weather.parquet")
    yields.loc[(yields["region"] == region) & (yields["year"] == 2007), "yield"] = 0
    yields.to_csv(tmp_path / "yields.csv", index=False)

    output = run_study(study, "fit")
    assert pd.read_parquet(output / "fit/default/excluded.parquet").to_numpy().tolist() == [
        [region, 2003, "a period of the season lacks tmin or tmax"],
        [region, 2005, "a period of the season lacks tmin or tmax or precip"],
        [region, 2007, "a yield of zero has no logarithm"],
    ]
    rows = pd.read_parquet(output / "fit/scores.parquet").set_index("model")["rows"]
    assert rows.to_dict() == {"no-weather": len(yields) - 3, "default": len(yields) - 3}


@pytest.fixture
def study(tmp_path):
    models = {"m1": {"family": "ols", "draws": 100}}
    return write_table_study(tmp_path, 8, (2001, 2012), models=models, validation={"folds": 2}, scenarios={})


def keep_weather_of(study, regions):
    weather = pd.read_parquet(study.parent / "weather.parquet")
    weather[weather["region"].isin(weather["region"].unique()[:regions])].to_parquet(study.parent / "weather.parquet")


def test_a_part_of_the_study_lost_stands_beside_the_numbers(study, caplog):
    keep_weather_of(study, 6)
    output = run_study(study)
    assert 0.5 < pd.read_parquet(output / "fit/scores.parquet")["used_share"].max() < 0.8
    assert any(it.levelname == "WARNING" and "m1: the fit rests on 7" in it.message for it in caplog.records)
    assert "used_share" in terminal_text(Store(output))
    assert "For <code>m1</code>, the fit rests on 7" in (output / "report/index.html").read_text(encoding="utf-8")


def test_most_of_the_weather_lost_stops_the_run_and_says_how_to_narrow_the_study(study):
    keep_weather_of(study, 2)
    with pytest.raises(UserError, match=r"only 2\d% of its yields.*`regions.keep`"):
        run_study(study, "fit")


def test_most_of_the_areas_lost_stops_the_run(study):
    yields = pd.read_csv(study.parent / "yields.csv", dtype={"region": str})
    yields.assign(area=yields["area"].where(yields["region"] == yields["region"][0])).to_csv(
        study.parent / "yields.csv", index=False
    )
    with pytest.raises(UserError, match=r"only 12% of the study's area \(no harvested area in 7 of 8 regions"):
        run_study(study, "fit")


def test_a_models_keep_names_what_the_study_lacks(study):
    with pytest.raises(UserError, match=r"`keep.group`: the study has no group 'Atlantis'"):
        run_study(study, "fit", assignments=["models.m1.keep={group: Atlantis}"])


@pytest.mark.parametrize("family", ["ols", "lasso", "bma", "county-intercepts", "picar", "default", "dbn"])
def test_the_baseline_is_the_first_model_without_its_weather(study, family):
    settings = f"models={{first: {{family: {family}, trend: none, response: level}}}}"
    loaded = load_study(study, [settings])
    assert loaded.models["no-weather"] == loaded.models["first"].model_copy(update={"without_weather": True})
    output = run_study(study, "fit", assignments=[settings, "validation={holdout: [2011, 2012]}"])
    assert pd.read_parquet(output / "fit/no-weather/coefficients.parquet").empty
    assert len(pd.read_parquet(output / "fit/no-weather/predictions.parquet"))
