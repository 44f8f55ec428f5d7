"""The network through the pipeline, on a simulated panel whose yields answer to rain and to last year's heat."""

import json

import numpy as np
import pandas as pd
import pytest

from cropyield_cli.errors import UserError
from cropyield_cli.simulate.field import Field
from tests.running import run_study, write_study
from tests.simulate.grid_layouts import write_nex_gddp

REGIONS, YEARS = ["a", "b", "c"], np.arange(1981, 2021)
PER_MM, PER_DEGREE, PER_HUMIDITY = 0.004, -0.3, 0.04
NETWORK = {"family": "dbn", "response": "level", "variables": ["precip", "temperature", "humidity"], "resamples": 100}


def simulate(folder, **sections):
    """Each season is June, and all its days are alike. Humidity follows rain; 2020 has no yields yet."""
    rng = np.random.default_rng(3)
    rain, heat, damp, noise = rng.normal(size=(4, len(REGIONS), len(YEARS)))
    precip, temperature, humidity = 300 + 60 * rain, 25 + heat, 60 + 3 * rain + 3 * damp
    effect = PER_MM * 60 * rain + PER_DEGREE * np.roll(heat, 1, axis=1) + PER_HUMIDITY * (humidity - 60)
    seasons = pd.MultiIndex.from_product([REGIONS, YEARS], names=["region", "year"]).to_frame(index=False)
    harvests = seasons.assign(area=np.repeat([100, 200, 400], len(YEARS)))
    harvests["yield"] = (4 + 0.02 * (YEARS - 2019) + effect + 0.05 * noise).ravel()
    values = {"tmin": temperature - 5, "tmax": temperature + 5, "precip": precip / 30, "humidity": humidity}
    days = seasons.assign(**{name: it.ravel() for name, it in values.items()})
    days = days.merge(pd.DataFrame({"day": range(1, 31)}), how="cross")
    days["date"] = pd.to_datetime(days[["year", "day"]].assign(month=6))
    folder.mkdir(exist_ok=True)
    pd.DataFrame({"region": REGIONS, "lon": [0, 1, 2], "lat": 9}).to_csv(folder / "regions.csv", index=False)
    harvests[harvests.year < 2020].to_csv(folder / "yields.csv", index=False)
    days.drop(columns=["year", "day"]).to_csv(folder / "weather.csv", index=False)
    weather = {"dataset": "table", "path": "weather.csv", "columns": {"humidity": "humidity"}}
    study = {
        "years": [1981, 2020],
        "regions": {"path": "regions.csv", "id": "region"},
        "yields": {"dataset": "table", "path": "yields.csv", "units": {"yield": "t/ha", "area": "ha"}},
        "weather": {"observed": weather | {"units": {"temperature": "C", "precip": "mm", "humidity": "percent"}}},
        "exposure": {"season": {"start": "06-01", "end": "06-30"}},
        "models": {"net": NETWORK},
        "validation": {"rolling": {"from": 2016}},
    }
    return write_study(folder, **study | sections)


def table(output, name):
    return pd.read_parquet(output / f"{name}.parquet")


def edit(path, change):
    change(pd.read_csv(path)).to_csv(path, index=False)


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    scenarios = {
        "warm": {"warming": 1},
        "dry": {"values": {"precip": 240}},
        "dry alone": {"values": {"precip": 240, "humidity": 60}},
        "after heat": {"values": {"temperature_lag1": 45}},
    }
    return run_study(simulate(tmp_path_factory.mktemp("network"), scenarios=scenarios), "project")


def test_arcs_come_back_in_real_units(output):
    arcs = table(output, "fit/net/arcs").query("target == 'yield'").set_index(["source", "lag"])
    truth = {("precip", 0): PER_MM, ("humidity", 0): PER_HUMIDITY, ("temperature", 1): PER_DEGREE}
    assert arcs["coefficient"].to_dict() == pytest.approx(truth, rel=0.1)
    assert arcs.loc[[("precip", 0), ("temperature", 1)], "supported"].all()
    assert "The data support" in json.loads((output / "fit/net/fit.json").read_text())["finding"]


def test_the_table_of_links_covers_every_other_node(output):
    links = table(output, "fit/net/links").set_index(["source", "lag"])
    assert len(links) == 7
    assert links.notna().all().all()
    assert links.loc[("precip", 0), "odds_ratio"] < 1 < links.loc[("temperature", 1), "odds_ratio"]


def test_knowing_more_predicts_better(output):
    rmse = table(output, "fit/net/comparisons").query("years == 'all'").set_index("method")["rmse"]
    assert rmse["given weather"] < 0.08 < rmse["year ahead"] < rmse["trend"]
    forecasts, yields = table(output, "fit/net/forecasts"), table(output, "ingest/yields")
    before = forecasts.merge(yields.assign(year=yields.year + 1), on=["region", "year"])
    assert before["last_year"].tolist() == pytest.approx(before["yield"].tolist())
    assert table(output, "fit/net/outlook")["year"].tolist() == [2020] * 3


def test_scenarios_recover_the_truth(output):
    change = table(output, "project/summary").set_index("scenario")["change_pct"] / 100 * 4
    assert change["warm"] == pytest.approx(PER_DEGREE, rel=0.15)
    assert change["dry alone"] == pytest.approx(-60 * PER_MM, abs=0.08)
    assert change["dry"] == pytest.approx(-60 * PER_MM - 3 * PER_HUMIDITY, abs=0.08)
    floored = table(output, "project/after heat/net/regions")
    assert floored[["projected", "extrapolated"]].to_numpy().tolist() == [[0, 1]] * 3


def test_change_factors_and_climate_runs_without_humidity(tmp_path):
    changes = {"path": "monthly.csv", "baseline": [1981, 2010], "units": {"temperature": "C", "precip": "mm"}}
    scenarios = {
        "run": {"weather": "model", "years": [2061, 2062], "adjust": "none"},
        "deltas": {"changes": changes, "years": [2061, 2080]},
    }
    study = simulate(tmp_path, scenarios=scenarios, validation={"holdout": [2018, 2019]})
    write_nex_gddp(tmp_path / "runs", Field.covering((-1, 8, 3, 10), 1.0), [2061, 2062])
    months = pd.MultiIndex.from_product([range(1981, 2091), range(1, 13)], names=["year", "month"]).to_frame(
        index=False
    )
    months = months.assign(member="m", temperature=25 + 2 * (months.year > 2030), precip=100)
    months.to_csv(tmp_path / "monthly.csv", index=False)
    output = run_study(study, "project", assignments=["weather.model={dataset: nex-gddp, path: runs}"])

    effects = table(output, "fit/net/coefficients").set_index("term")["estimate"]
    observed = table(output, "exposure/observed").groupby("region")[effects.index].mean()
    future = table(output, "exposure/scenarios/run/model").groupby("region").mean(numeric_only=True)
    # Change factors are set against the very years that they act on, so only their two degrees remain.
    shifts = {
        "run": (future - observed)[effects.index].fillna(0) @ effects,
        "deltas": pd.Series([2 * effects["temperature"]] * 3),
    }
    for scenario, shift in shifts.items():
        regions = table(output, f"project/{scenario}/net/regions")
        assert (regions["projected"] - regions["baseline"]).tolist() == pytest.approx(shift.tolist(), abs=1e-4)
        assert shift.abs().min() > 0.1


def test_forecasts_do_not_see_the_held_out_years(tmp_path):
    study = simulate(tmp_path, validation={"holdout": [2016, 2019]})
    forecasts, predictions = (table(run_study(study, "fit"), f"fit/net/{it}") for it in ("forecasts", "predictions"))
    assert forecasts["horizon"].tolist() == [1, 2, 3, 4] * 3
    width = (forecasts["upper"] - forecasts["lower"]).groupby(forecasts["horizon"]).mean()
    assert width[2] > 1.1 * width[1]  # the heat of 2016 is no longer known

    edit(tmp_path / "yields.csv", lambda it: it.assign(**{"yield": it["yield"] + (it.year > 2015)}))
    assert table(run_study(study, "fit"), "fit/net/predictions")["predicted"].equals(predictions["predicted"])
    edit(tmp_path / "weather.csv", lambda it: it.assign(precip=it.precip * np.where(it.date > "2016", 2, 1)))
    columns = ["predicted", "lower", "upper", "last_year", "trend"]
    assert table(run_study(study, "fit"), "fit/net/forecasts")[columns].equals(forecasts[columns])


@pytest.mark.parametrize("validation", [{"folds": 5}, {"hottest": 3}])
def test_gaps_are_counted_and_bridged_under_any_scheme(tmp_path, validation):
    study = simulate(tmp_path, validation=validation, models={"net": NETWORK | {"response": "log"}})
    edit(tmp_path / "yields.csv", lambda it: it[it.year != 1990])
    edit(tmp_path / "weather.csv", lambda it: it.assign(humidity=it.humidity.mask(it.date.str[:4] == "2000")))
    output = run_study(study, "fit")
    assert json.loads((output / "fit/net/fit.json").read_text())["folded_rows"] == 3 * (38 - 4)
    assert table(output, "fit/net/excluded")["reason"].tolist() == ["a period of the season lacks humidity"] * 3
    forecasts = table(output, "fit/net/forecasts")
    assert forecasts.notna().all().all()
    assert (forecasts["predicted"] - forecasts["trend"])[forecasts["year"] == 1981].abs().le(0.05).all()
    assert table(output, "fit/scores").set_index("model").loc["net", "skill"] > 0.7


def test_workers_change_no_number(output, tmp_path):
    again = run_study(output.parent / "study.yaml", "fit", tmp_path, workers=2)
    for name in ("strengths", "coefficients", "predictions"):
        pd.testing.assert_frame_equal(table(again, f"fit/net/{name}"), table(output, f"fit/net/{name}"))


def test_production_is_fitted_in_its_own_units_and_scored_as_yield(tmp_path):
    arcs = [{"source": "precip", "target": "production"}, {"source": "humidity", "target": "production"}]
    arcs.append({"source": "temperature", "target": "production", "lag": 1})
    study = simulate(tmp_path, models={"net": NETWORK | {"outcome": "production", "structure": arcs}})

    def same_production(rows):
        spread = 1 + rows.year % 2
        return rows.assign(area=200 * spread, **{"yield": rows["yield"] / spread})

    edit(tmp_path / "yields.csv", same_production)
    output = run_study(study, "fit")
    assert table(output, "fit/net/arcs")["coefficient"][0] == pytest.approx(200 * PER_MM, rel=0.1)
    assert table(output, "fit/scores").set_index("model").loc["net", "rmse"] < 0.08


def test_yearly_series_are_nodes_that_scenarios_can_state(tmp_path):
    models = {"net": NETWORK | {"covariates": ["fertiliser"], "variables": [*NETWORK["variables"], "dd_45"]}}
    study = simulate(tmp_path, models=models, scenarios={"fed": {"values": {"fertiliser": 70}}, "warm": {"warming": 1}})
    applied = np.random.default_rng(0).normal(50, 10, 117)
    edit(
        tmp_path / "yields.csv",
        lambda it: it.assign(fertiliser=applied, **{"yield": it["yield"] + 0.03 * (applied - 50)}),
    )
    output = run_study(study, "project")

    arcs = table(output, "fit/net/arcs").query("source == 'fertiliser'").set_index("target")
    assert arcs.loc["yield", "coefficient"] == pytest.approx(0.03, rel=0.1)
    assert arcs.loc["yield", "supported"]
    assert set(table(output, "fit/net/strengths").query("source == 'fertiliser'")["target"]) == {"yield", "fertiliser"}
    assert json.loads((output / "fit/net/fit.json").read_text())["left_out_terms"] == {"dd_45": "constant"}
    change = table(output, "project/summary").set_index("scenario")["change_pct"] / 100 * 4
    assert change.to_dict() == pytest.approx({"fed": 0.6, "warm": PER_DEGREE}, rel=0.25)


def test_the_order_in_which_variables_are_listed_changes_no_table(output, tmp_path):
    listed = ["models.net.variables=[humidity, temperature, precip]"]
    again = run_study(output.parent / "study.yaml", "project", tmp_path, listed)
    for name in ("fit/net/strengths", "fit/net/arcs", "fit/net/predictions", "project/summary"):
        pd.testing.assert_frame_equal(table(again, name), table(output, name))


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"models": {"net": NETWORK | {"variables": ["humidty"]}}}, "Did you mean 'humidity'"),
        ({"models": {"net": NETWORK | {"variables": ["precip_07"]}}}, r"one of its periods \(06\)"),
        ({"validation": {"folds": 2}}, "too few years for the variables"),
        ({"scenarios": {"wet": {"values": {"yield": 3}}}}, "'yield' is not a weather node"),
    ],
)
def test_mistakes_are_named(tmp_path, sections, message):
    with pytest.raises(UserError, match=message):
        run_study(simulate(tmp_path, **sections), "project")
