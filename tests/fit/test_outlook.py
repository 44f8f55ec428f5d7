"""The outlook and its backtest, on one small simulated study."""

import shutil

import numpy as np
import pandas as pd
import pytest

from cropyield_cli.errors import UserError
from cropyield_cli.store.draft import read_stamp
from tests.running import run_study
from tests.simulate.table_study import write_table_study

TODAY = "2014-08-14"
MODELS = {"m": {"family": "ols", "draws": 100, "trend": "linear"}}
SATELLITE = {
    "family": "ols",
    "draws": 100,
    "trend": "linear",
    "terms": {"only": ["edd", "green_07"], "predictors": ["green"]},
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outlook")
    write_table_study(folder, 6, (2001, 2014), models=MODELS, scenarios={}, validation={"rolling": {"from": 2012}})
    yields = pd.read_csv(folder / "yields.csv", dtype={"region": str})
    days = yields.merge(pd.DataFrame({"day": range(5, 365, 10)}), how="cross")
    noise = np.random.default_rng(0).normal(0, 0.01, len(days))
    dates = pd.to_datetime(days["year"].astype(str)) + pd.to_timedelta(days["day"], "D")
    green = days[["region"]].assign(date=dates, value=np.log(days["yield"]) / 4 + noise)
    green.to_parquet(folder / "green.parquet")
    return folder


class Study:
    def __init__(self, folder):
        self.folder = folder
        self.yields = pd.read_csv(folder / "yields.csv", dtype={"region": str})
        self.weather, self.green = (
            pd.read_parquet(folder / f"{name}.parquet").astype({"date": "datetime64[s]"})
            for name in ("weather", "green")
        )
        self.ids = sorted(set(self.yields["region"]))

    def save(self, **tables):
        for name, table in tables.items():
            if name == "yields":
                table.to_csv(self.folder / "yields.csv", index=False)
            else:
                table.to_parquet(self.folder / f"{name}.parquet")

    def run(self, *assignments, **tables):
        self.save(**tables)
        self.output = run_study(self.folder / "study.yaml", "fit", assignments=assignments)
        return self

    def table(self, name, model="m"):
        return pd.read_parquet(self.output / f"fit/{model}/{name}.parquet")


@pytest.fixture
def whole(original, tmp_path):
    return Study(shutil.copytree(original, tmp_path / "study"))


@pytest.fixture
def live(whole):
    """The last season is under way."""
    whole.save(yields=whole.yields.query("year < 2014"), weather=whole.weather[whole.weather["date"] <= TODAY])
    return Study(whole.folder)


def test_regions_whose_weather_lags_or_has_a_gap_stay_in_the_total(live):
    first = live.run().table("outlook_totals").iloc[0]
    weather = live.weather
    lost = (weather["date"] > "2014-08-08") | weather["date"].between("2014-07-01", "2014-07-04")
    second = live.run(weather=weather[~lost | (weather["region"] == live.ids[0])]).table("outlook_totals").iloc[0]
    assert (second["regions"], second["used_share"]) == (6, 1)
    assert second["predicted"] == pytest.approx(first["predicted"], rel=0.03)
    assert second["observed_share"] < first["observed_share"] == pytest.approx(136 / 214)


def test_a_reported_yield_is_known_and_the_totals_add_up(live):
    early = pd.DataFrame({"region": live.ids[:1], "year": 2014, "yield": 9.0, "area": 5e4})
    (live.folder / "area.csv").write_text(f"region,area\n{live.ids[1]},20000\n")
    live.run("outlook.area=area.csv", yields=pd.concat([live.yields, early]))
    rows, groups, total = (live.table(it) for it in ("outlook", "outlook_groups", "outlook_totals"))
    assert rows.loc[0, ["predicted", "lower", "upper", "production"]].tolist() == [9, 9, 9, 450_000]
    assert rows["area"][1] == 20_000
    assert (rows["lower"] < rows["upper"])[1:].all()
    assert groups["production"].sum() == pytest.approx(total["production"].item())
    assert total["predicted"].item() == pytest.approx(np.average(rows["predicted"], weights=rows["area"]))
    assert total["reported_share"].item() == pytest.approx(5e4 / rows["area"].sum())
    by_year = live.yields.pivot_table("yield", "region", "year")
    for column, years in {"from_last_year_pct": [2013], "from_five_year_mean_pct": range(2009, 2014)}.items():
        before = by_year[list(years)].mean(axis=1).to_numpy() @ rows["area"]
        assert total[column].item() == pytest.approx(100 * (rows["production"].sum() / before - 1))


def test_this_years_covariate_is_used(whole, caplog):
    yields = whole.yields.assign(vigour=np.log(whole.yields["yield"]))
    this_year = yields["year"] == 2014
    yields.loc[this_year, ["yield", "vigour"]] = np.nan, np.log(4)
    model = "models.m={family: trend, draws: 100, terms: {covariates: [vigour]}}"
    assert whole.run(model, yields=yields).table("outlook")["predicted"].tolist() == pytest.approx([4] * 6)
    whole.run(model, yields=yields[~this_year])
    assert "have no vigour for 2014" in caplog.text


def test_an_outlook_says_how_much_of_the_area_it_covers_or_stops(whole, caplog):
    """The season is long over, so nothing completes it."""
    yields, weather = whole.yields.query("year < 2013").assign(area=100), whole.weather

    def without(regions):
        return weather[~(weather["region"].isin(regions) & (weather["date"].dt.year == 2013))]

    total = whole.run(yields=yields, weather=without(whole.ids[:2])).table("outlook_totals")
    assert total["used_share"].tolist() == pytest.approx([4 / 6, 1])
    assert "the outlook for 2013 rests on 66% of the harvested area" in caplog.text
    with pytest.raises(UserError, match="the outlook for 2013 would rest on only 33%"):
        whole.run(weather=without(whole.ids[:4]))


def test_regions_that_are_withheld_every_year_are_not_awaited(whole):
    yields = whole.yields.assign(area=100)
    turn = yields["region"].map(whole.ids.index) == yields["year"] % 6
    withheld = turn & (yields["year"] != 2011)
    assert whole.run(yields=yields[~withheld]).table("outlook").empty
    assert whole.run(yields=yields[~turn | (yields["year"] < 2014)]).table("outlook")["reported_share"].sum() == 5


def test_a_weekly_run_refits_nothing(live, whole):
    before = live.run().table("outlook_totals")
    fitted = read_stamp(live.output / "fit/m/predictions.parquet")
    live.run(weather=whole.weather[whole.weather["date"] <= "2014-08-21"])
    assert read_stamp(live.output / "fit/m/predictions.parquet") == fitted
    assert live.table("outlook_totals")["observed_share"].item() == pytest.approx(
        before["observed_share"].item() + 7 / 214
    )
    assert live.table("outlook_dates")["as_of"].dt.strftime("%m-%d").tolist()[-3:] == ["07-01", "08-01", "08-21"]

    revised = live.weather.assign(tmax=live.weather["tmax"] + (live.weather["date"] == "2005-07-10"))
    assert read_stamp(live.run(weather=revised).output / "fit/m/predictions.parquet") != fitted


BACKTEST = ("validation.as_of=[07-10]", "predictors.green=green.parquet", f"models.s={SATELLITE}")
FORECAST = ["predicted", "lower", "upper"]


def forecasts_of_2012(study, name):
    return pd.concat(study.table(name, model).query("year == 2012")[FORECAST] for model in ("no-weather", "m", "s"))


def test_nothing_dated_later_moves_a_forecast(whole):
    whole.run(*BACKTEST)
    before = [forecasts_of_2012(whole, it) for it in ("backtest", "backtest_totals", "predictions")]
    weather, green, yields = whole.weather.copy(), whole.green.copy(), whole.yields.copy()
    weather.loc[weather["date"] > "2012-07-10", ["tmin", "tmax", "precip"]] *= np.float32(1.1)
    green.loc[green["date"] > "2012-07-01", "value"] *= 0.5  # that of 4 July stands for the days to the 13th
    later = yields["year"] >= 2012
    yields.loc[later, ["yield", "area"]] *= np.random.default_rng(0).uniform(0.7, 1, (later.sum(), 2))
    whole.run(*BACKTEST, weather=weather, green=green, yields=yields)
    pd.testing.assert_frame_equal(forecasts_of_2012(whole, "backtest"), before[0])
    pd.testing.assert_frame_equal(forecasts_of_2012(whole, "backtest_totals"), before[1])
    assert not np.allclose(forecasts_of_2012(whole, "predictions"), before[2], rtol=0.02)


def test_replaying_a_day_gives_the_backtests_numbers(whole):
    whole.run(*BACKTEST)
    rows, totals = (forecasts_of_2012(whole, it).to_numpy() for it in ("backtest", "backtest_totals"))
    errors = {it: whole.table("backtest", it).eval("abs(predicted / observed - 1)").mean() for it in ("m", "s")}
    assert errors["s"] < errors["m"] * 2 / 3  # this greenness knows the harvest
    whole.run(*BACKTEST, "as_of=2012-07-10", "validation.rolling.from=2010")
    for name, expected in {"outlook": rows, "outlook_totals": totals}.items():
        replayed = forecasts_of_2012(whole, name).to_numpy()
        np.testing.assert_allclose(replayed[:, 0], expected[:, 0], rtol=1e-6)
        # The ends differ by the draws of the parameters, of which a fold has its own.
        assert (np.abs(replayed - expected).max(axis=1) < 0.15 * (expected[:, 2] - expected[:, 1])).all()


def test_this_years_areas_serve_yields_that_have_none(live, caplog):
    pd.DataFrame({"region": live.ids, "area": [100, 200, 300, 400, 500, 500]}).to_csv(
        live.folder / "area.csv", index=False
    )
    yields = live.yields[live.yields["region"] != live.ids[-1]].drop(columns="area")
    live.run("outlook.area={path: area.csv, units: {area: ha}}", "yields.units={yield: t/ha}", yields=yields)
    assert live.table("outlook_totals")["production"].item() == pytest.approx(
        live.table("outlook")["predicted"] @ np.arange(100, 600, 100)
    )
    assert read_stamp(live.output / "fit/m/outlook_totals.parquet")["units"]["production"] == "t"
    assert f"leave out {live.ids[-1]}, with 25% of this year's area" in caplog.text


def test_one_models_refusal_leaves_the_others_their_outlooks(live):
    models = {"first": MODELS["m"], "short": {"family": "ols", "years": [2010, 2013]}, **MODELS}
    with pytest.raises(UserError, match=r"models\.short: too few years"):
        live.run(f"models={models}")
    outlooks = {path.parent.name: len(pd.read_parquet(path)) for path in live.folder.rglob("outlook.parquet")}
    assert outlooks == {"no-weather": 6, "first": 6, "m": 6}
