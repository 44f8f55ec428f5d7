import json

import numpy as np
import pandas as pd
import pytest

from cropyield_cli.errors import UserError
from cropyield_cli.store.draft import read_stamp
from tests.running import run_study
from tests.simulate.table_study import write_table_study


def small_study(folder, **sections):
    settings = {"models": {"m": {"family": "ols", "draws": 100}}, "validation": {"folds": 2}} | sections
    return write_table_study(folder, 6, (2001, 2014), **settings)


@pytest.mark.filterwarnings("error")
def test_a_far_technology_year_gives_numbers_or_a_refusal(tmp_path):
    models = {"m": {"family": "ols", "draws": 100}, "level": {"family": "ols", "response": "level", "trend": "linear"}}
    study = small_study(tmp_path, models=models, scenarios={"a": {"warming": 1}, "b": {"warming": 2}})
    output = run_study(study, "project", assignments=["scenarios.b.technology_year=2200"])
    for model in models:
        assert pd.read_parquet(output / f"project/b/{model}/variance.parquet")["share"].sum() == pytest.approx(1)

    with pytest.raises(UserError, match="'level' leaves no yield in 1850"):
        run_study(study, "project", assignments=["scenarios.a.warming=0", "scenarios.b.technology_year=1850"])
    summary = pd.read_parquet(output / "project/summary.parquet")
    assert summary[["scenario", "change_pct"]].to_numpy().tolist() == [["a", 0], ["a", 0]]


def test_a_fit_says_only_what_holds_of_one_threshold_and_of_regions_without_areas(tmp_path):
    study = small_study(tmp_path, models={"m": {"family": "county-intercepts", "ess": 100, "draws": 100}})
    yields = pd.read_csv(tmp_path / "yields.csv", dtype={"region": str})
    first, second = yields["region"].unique()[:2]
    yields.loc[yields["region"] == first, "area"] = np.nan
    yields[yields["region"].isin([first, second])].to_csv(tmp_path / "yields.csv", index=False)
    folder = run_study(study, "fit", assignments=["exposure.thresholds=[29]"]) / "fit/m"
    assert set(pd.read_parquet(folder / "marginal_effects.parquet")["term"]) == {"edd"}
    assert "no weight for the 1 of 2" in read_stamp(folder / "totals.parquet")["weighting"]
    assert sum("too few regions" in it for it in json.loads((folder / "fit.json").read_text())["warnings"]) == 1


def test_the_trend_of_a_group_that_reported_briefly_is_not_carried_on(tmp_path):
    study = small_study(tmp_path)
    yields = pd.read_csv(tmp_path / "yields.csv", dtype={"region": str})
    brief = yields["region"].str.startswith("10")
    yields.loc[brief & (yields["year"] == 2002), "yield"] *= 0.7  # the parabola through three years then soars
    yields[(yields["year"] < 2014) & (~brief | (yields["year"] <= 2003))].to_csv(tmp_path / "yields.csv", index=False)
    output = run_study(study, "project")
    low, high = yields["yield"].agg(["min", "max"])
    assert pd.read_parquet(output / "project/plus-2c/m/regions.parquet")["baseline"].between(low, high).all()
    assert pd.read_parquet(output / "fit/m/outlook.parquet")["predicted"].between(low, high).all()


def test_change_factors_are_compared_with_the_years_that_they_act_on(tmp_path):
    rows = pd.MultiIndex.from_product([["same", "warm"], range(1990, 2071), range(1, 13)])
    series = rows.to_frame(index=False, name=["member", "year", "month"])
    added = 2 * ((series["member"] == "warm") & (series["year"] > 2020))
    series.assign(tmin=5 + added, tmax=15 + added, precip=50).to_csv(tmp_path / "series.csv", index=False)
    changes = {"path": "series.csv", "units": {"temperature": "C", "precip": "mm"}}
    study = small_study(tmp_path, scenarios={"s": {"changes": changes, "years": [2050, 2066]}})
    same, warm = pd.read_parquet(run_study(study, "project") / "project/s/m/members.parquet")["change_pct"]
    assert same == pytest.approx(0, abs=1e-3)
    assert warm < -10
    assert "changes are applied" in pd.read_parquet(tmp_path / "out/project/summary.parquet")["baseline"].item()
    trends = pd.read_parquet(tmp_path / "out/project/s/m/trends.parquet").groupby("fitted")["year"].max()
    assert trends.to_dict() == {True: 2014, False: 2100}


def test_groups_add_up_and_each_result_names_what_it_holds_fixed(tmp_path, caplog):
    models = {"m": {"family": "ols", "draws": 100}, "v": {"family": "ols", "terms": {"vary": {"edd": ["climate"]}}}}
    scenarios = {"none": {"warming": 0}, "hot": {"warming": 2}, "adapted": {"warming": 2, "adapt": True}}
    output = run_study(small_study(tmp_path, models=models, scenarios=scenarios), "project")
    summary = pd.read_parquet(output / "project/summary.parquet").set_index(["scenario", "model"])
    hot, folder = summary.loc["hot", "m"], output / "project/hot/m"
    regions, groups = (pd.read_parquet(folder / f"{name}.parquet") for name in ("regions", "groups"))
    area = pd.read_csv(tmp_path / "yields.csv").groupby("region")["area"].last().to_numpy()
    tonnes = area @ (regions["projected"] - regions["baseline"])
    assert [groups["production_change"].sum(), hot["production_change"]] == pytest.approx([tonnes] * 2, rel=1e-5)
    assert read_stamp(folder / "groups.parquet")["units"]["production_change"] == "t"
    assert hot["log_lower"] < hot["log_change"] < hot["log_upper"] < 0
    assert hot["baseline"] == "the observed weather of 2001 to 2014"
    assert hot["held_fixed"] == "technology of 2014, harvested areas, CO₂, varieties and practices, rain"

    same, worse = (pd.read_parquet(output / f"project/{it}/m/risk.parquet") for it in ("none", "hot"))
    assert same["scenario"].tolist() == same["baseline"].tolist() == worse["baseline"].tolist()
    assert (worse["scenario"] > worse["baseline"]).all()

    assert summary.loc[("adapted", "m"), "change_pct"] == hot["change_pct"]
    assert "scenarios.adapted: m: no slope" in caplog.text
    assert summary.loc[("adapted", "v"), "change_pct"] != summary.loc[("hot", "v"), "change_pct"]
    assert not summary.loc[("adapted", "v"), "notes"]


def test_a_run_that_covers_part_of_the_study_says_so_or_stops(tmp_path, caplog):
    study = small_study(tmp_path, scenarios={"s": {"weather": "run", "years": [2051, 2064], "adjust": "none"}})
    yields, weather = pd.read_csv(tmp_path / "yields.csv"), pd.read_parquet(tmp_path / "weather.parquet")
    yields.assign(area=100).to_csv(tmp_path / "yields.csv", index=False)
    weather["date"] = pd.to_datetime(weather["date"]) + pd.Timedelta(days=18_262)
    source = ["weather.run={dataset: table, path: run.parquet, units: {temperature: C, precip: mm}}"]
    ids = sorted(set(weather["region"]))

    weather[weather["region"].isin(ids[:4])].to_parquet(tmp_path / "run.parquet")
    summary = pd.read_parquet(run_study(study, "project", assignments=source) / "project/summary.parquet")
    assert summary["used_share"].item() == pytest.approx(4 / 6)
    assert "rests on 66% of the harvested area" in summary["notes"].item()
    assert summary["notes"].item() in caplog.text
    weather[weather["region"].isin(ids[:2])].to_parquet(tmp_path / "run.parquet")
    with pytest.raises(UserError, match="would rest on only 33% of the harvested area"):
        run_study(study, "project", assignments=source)


def test_an_effect_that_was_not_estimated_is_not_zero(tmp_path):
    study = small_study(tmp_path, models={"m": {"family": "ols", "terms": {"only": ["dd_55", "precip"]}}})
    summary = pd.read_parquet(run_study(study, "project") / "project/summary.parquet")
    assert summary[["change_pct", "lower_pct", "production_change"]].isna().all().all()
    assert summary["notes"].str.contains("dd_55 could not be estimated").all()

    assignments = ["models.m.terms.only=[dd_55, edd]", "scenarios={same: {warming: 0}}"]
    summary = pd.read_parquet(run_study(study, "project", assignments=assignments) / "project/summary.parquet")
    assert summary["change_pct"].item() == 0
    assert summary["held_fixed"].item().endswith("dd_55 (not estimated)")


def test_a_covariate_that_sounds_like_weather_is_warned_of(tmp_path, caplog):
    names = ["JulyVPD", "grain_price", "rainfed_share"]
    study = small_study(tmp_path, models={"m": {"family": "ols", "draws": 100, "terms": {"covariates": names}}})
    yields = pd.read_csv(tmp_path / "yields.csv")
    yields[names] = np.random.default_rng(0).normal(size=(len(yields), 3))
    yields.to_csv(tmp_path / "yields.csv", index=False)
    summary = pd.read_parquet(run_study(study, "project") / "project/summary.parquet")
    assert [f"{name} is a covariate" in caplog.text for name in names] == [True, False, False]
    assert summary["held_fixed"].str.endswith(", ".join(names)).all()
