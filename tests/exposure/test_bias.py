"""Pseudo climate models with a known signal: simulated observations, 2 °C warmer in the future, and then spoilt."""

import numpy as np
import pandas as pd
import pytest

from cropyield_cli.datasets.grids.calendars import days_of
from cropyield_cli.errors import UserError
from cropyield_cli.pipeline import Limits, make_job, run_stages
from cropyield_cli.simulate.field import Field
from cropyield_cli.store.draft import read_stamp
from tests.exposure.studies import GROWING, exposure, numbers, random_weather, study, write_grid, write_table
from tests.simulate.grid_layouts import write_nex_gddp

PAST, FUTURE = (1993, 2004), (2053, 2064)
DATES, LATER = (pd.date_range(f"{first}-01-01", f"{last}-12-31") for first, last in (PAST, FUTURE))
REGIONS = {"a": (-94, 41, -93, 42), "b": (-93, 41, -92, 42)}
LON, LAT = [-93.75, -93.25, -92.75, -92.25], [41.25, 41.75]
SUMMER = np.cos(2 * np.pi * (DATES.day_of_year.to_numpy() - 200) / 365)[:, None, None]
WEATHER = random_weather(DATES, (2, 4))
WEATHER["precip"] *= WEATHER["precip"] > 1
COLUMNS = ["dd_10", "dd_29", "precip"]


def warmed(weather, by):
    return weather | {name: weather[name] + by for name in ("tmin", "tmax")}


def narrowed(weather):
    usual = {name: pd.DataFrame(weather[name].reshape(len(DATES), -1)) for name in ("tmin", "tmax")}
    usual = {name: it.groupby(DATES.month).transform("mean").to_numpy().reshape(-1, 2, 4) for name, it in usual.items()}
    return weather | {name: it + 0.75 * (weather[name] - it) for name, it in usual.items()}


BIASES = {
    "cold": lambda it: warmed(it, -3),
    "hot": lambda it: warmed(it, 3),
    "by season": lambda it: warmed(it, 1 + 3 * SUMMER),
    "by cell": lambda it: warmed(it, np.array([1, 2, -2, -3])),
    "too steady": narrowed,
    "drizzle": lambda it: it | {"precip": 0.8 * it["precip"] + 0.7},
    "too few wet days": lambda it: it | {"precip": it["precip"] * (it["precip"] > 6)},
}


def save(folder, layout, weather, dates):
    if layout == "grid":
        return write_grid(folder, LON, LAT, weather, numbers(dates)) | {"path": f"{folder.name}/*.nc"}
    by_region = {name: values[:, 0, ::2] for name, values in weather.items()}
    return write_table(folder / str(dates[0].year), dates, by_region, list(REGIONS)) | {"path": f"{folder.name}/*/*"}


def with_model(folder, layout, history, future, past=DATES, **scenario):
    """A study whose scenario `truth` is 2 °C of warming, and whose scenario `s` is a model's run."""
    sources = {"observed": save(folder / "observed", layout, WEATHER, DATES)}
    sources["model"] = save(folder / "model", layout, future, LATER)
    if history:
        save(folder / "model", layout, {name: it[DATES.isin(past)] for name, it in history.items()}, past)
    scenarios = {"truth": {"warming": 2}, "s": {"weather": "model", "years": list(FUTURE)} | scenario}
    return study(folder, sources, REGIONS, GROWING, PAST, scenarios=scenarios)


def seasonal(file, name):
    return exposure(file, name).groupby(["region", "year"])[COLUMNS].sum().groupby("region").mean().to_numpy()


@pytest.mark.parametrize("layout", ["table", "grid"])
@pytest.mark.parametrize("bias", BIASES)
def test_a_biased_model_gives_the_exposure_of_an_unbiased_one(tmp_path, layout, bias):
    file = with_model(tmp_path, layout, BIASES[bias](WEATHER), warmed(BIASES[bias](WEATHER), 2))
    assert seasonal(file, "scenarios/s/model") == pytest.approx(seasonal(file, "scenarios/truth/observed"), rel=0.03)
    assert seasonal(file, "scenarios/s/model.historical") == pytest.approx(seasonal(file, "observed"), rel=0.03)


def test_the_table_of_biases_agrees_with_the_exposure(tmp_path):
    history = warmed(BIASES["drizzle"](WEATHER), -3)
    file = with_model(tmp_path, "table", history, history)
    biases = exposure(file, "scenarios/s/model.bias").set_index("variable")
    assert (biases["raw"] - biases["observed"])[["tmin", "tmax"]].tolist() == pytest.approx([-3, -3], abs=1e-3)
    assert biases["adjusted"].tolist() == pytest.approx(biases["observed"].tolist(), rel=0.01)
    rain = [seasonal(file, name)[:, 2].mean() for name in ("observed", "scenarios/s/model.historical")]
    assert biases.loc["precip", ["observed", "adjusted"]].tolist() == pytest.approx(rain, rel=0.005)
    assert biases.loc["precip", "raw"] == pytest.approx(0.8 * rain[0] + 0.7 * 214, rel=1e-3)
    baseline = read_stamp(tmp_path / "out/exposure/scenarios/s/model.parquet")["baseline"]
    assert baseline["text"] == "the climate model's own history of 1993 to 2004, adjusted to the observations"


def test_a_coarse_model_of_360_days_takes_the_heat_of_the_observed_cells(tmp_path):
    file = with_model(tmp_path, "grid", None, WEATHER)
    for path in (tmp_path / "model").iterdir():
        path.unlink()
    coarse = {name: it.reshape(-1, 2, 2, 2).mean(axis=(1, 3))[:, None] for name, it in WEATHER.items()}
    for (first, last), change in ((PAST, -3), (FUTURE, -1)):
        dates = days_of(range(first, last + 1), "360_day")
        days = np.linspace(0, len(DATES) - 1, len(dates)).round().astype(int)
        run = warmed({name: it[days] for name, it in coarse.items()}, change)
        write_grid(tmp_path / "model", [-93.5, -92.5], [41, 42], run, dates, "360_day")
    assert seasonal(file, "scenarios/s/model") == pytest.approx(seasonal(file, "scenarios/truth/observed"), rel=0.05)
    assert exposure(file, "scenarios/s/model").groupby(["region", "year"])["days"].sum().eq(214).all()


def test_a_history_is_used_for_the_years_that_it_has(tmp_path, caplog):
    file = with_model(tmp_path, "table", warmed(WEATHER, -3), warmed(WEATHER, -1), DATES[DATES.year > 1994])
    assert exposure(file, "scenarios/s/model.historical")["year"].min() == 1995
    assert seasonal(file, "scenarios/s/model") == pytest.approx(seasonal(file, "scenarios/truth/observed"), rel=0.005)
    assert "years that the history lacks" in caplog.text


def test_a_run_without_a_history_is_refused_unless_it_is_said_to_fit(tmp_path):
    with pytest.raises(UserError, match=r"no history within 1993 to 2004.*`adjust: none`"):
        exposure(with_model(tmp_path, "table", None, warmed(WEATHER, 2)))
    file = with_model(tmp_path, "table", None, warmed(WEATHER, 2), adjust="none", precip_pct=-10)
    expected = seasonal(file, "scenarios/truth/observed") * [1, 1, 0.9]
    assert seasonal(file, "scenarios/s/model") == pytest.approx(expected, rel=1e-5)
    assert read_stamp(tmp_path / "out/exposure/scenarios/s/model.parquet")["baseline"]["kind"] == "observed"


def test_a_history_that_belies_adjust_none_is_warned_of(tmp_path, caplog):
    file = with_model(tmp_path, "table", warmed(WEATHER, -3), warmed(WEATHER, -1), adjust="none")
    biases = exposure(file, "scenarios/s/model.bias")
    assert biases["adjusted"].equals(biases["raw"])
    assert "a history far from the observed climate: tmin" in caplog.text


def test_weather_of_the_studys_own_years_is_compared_with_what_was_observed(tmp_path):
    file = with_model(tmp_path, "table", warmed(WEATHER, -1), WEATHER, years=list(PAST))
    cooler = exposure(file, "scenarios/s/model")["temperature"] - exposure(file)["temperature"]
    assert cooler.to_numpy() == pytest.approx(-1, abs=1e-4)
    baseline = read_stamp(tmp_path / "out/exposure/scenarios/s/model.parquet")["baseline"]
    assert (baseline["kind"], baseline["paired"], baseline["table"]) == ("observed", True, None)


def test_members_of_a_table_are_adjusted_apart_and_take_their_own_years_at_a_warming_level(tmp_path):
    dates = pd.date_range("1993-01-01", "2064-12-31")
    days = {name: np.tile(it[:, 0, :1], (6, 1)) for name, it in WEATHER.items()}
    later, runs = 2 * np.c_[dates.year > 2004], []
    for member, bias in (("A", -3), ("B", 3), ("C", 0)):
        write_table(tmp_path, dates, warmed(days, bias + later))
        runs.append(pd.read_parquet(tmp_path / "daily.parquet").assign(gcm=member))
    pd.concat(runs).to_parquet(tmp_path / "runs.parquet")
    (tmp_path / "levels.csv").write_text("model_run,2_ssp585\nA_r1i1p1f1,2030\nB_r1i1p1f2,2042\nC_r1i1p1f1,NA\n")
    observed = write_table(tmp_path, dates, days)
    scenario = {"weather": "runs", "warming_level": {"path": "levels.csv", "column": "2_ssp585"}}
    sources = {"observed": observed, "runs": observed | {"path": "runs.parquet"}}
    file = study(tmp_path, sources, {"a": REGIONS["a"]}, years=PAST, scenarios={"s": scenario})
    table, july = exposure(file, "scenarios/s/runs"), exposure(file)["temperature"].to_numpy()
    assert table.groupby("member")["year"].agg(["min", "max"]).to_numpy().tolist() == [[2021, 2040], [2033, 2052]]
    assert table["temperature"].to_numpy() == pytest.approx(july[(table["year"] - 1993) % 12] + 2, abs=0.02)
    assert exposure(file, "scenarios/s/runs.excluded")["item"].tolist() == ["C"]


def test_a_cluster_gives_the_same_adjustment_and_trends(tmp_path):
    distributed = pytest.importorskip("distributed")
    file = with_model(tmp_path, "grid", BIASES["too few wet days"](WEATHER), warmed(WEATHER, 2))
    file.write_text(file.read_text().replace("warming: 2", "detrend: {}"))
    names = ["scenarios/s/model", "scenarios/s/model.bias", "scenarios/truth/observed"]
    local, output = [exposure(file, name) for name in names], tmp_path / "other"
    options = {"processes": False, "host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, local_directory=tmp_path, **options) as cluster:
        job = make_job(file, output, (), workers=1, scheduler=cluster.scheduler_address)
        run_stages(job, ["ingest", "exposure"], Limits())
    for name, expected in zip(names, local, strict=True):
        pd.testing.assert_frame_equal(pd.read_parquet(output / f"exposure/{name}.parquet"), expected, check_exact=True)


def test_borrowed_rain_and_humidity_are_adjusted_too(tmp_path):
    humidity = np.random.default_rng(0).uniform(40, 90, (len(DATES), 1, 4))
    history = warmed(BIASES["drizzle"](WEATHER), -3) | {"humidity": humidity + 8}
    observed = save(tmp_path / "observed", "table", WEATHER | {"humidity": humidity}, DATES)
    for dates in (DATES, LATER):
        model = save(tmp_path / "model", "table", history, dates)
        rain = save(tmp_path / "rain", "grid", {"precip": history["precip"]}, dates)
    humid = {"columns": {"humidity": "humidity"}, "units": observed["units"] | {"humidity": "percent"}}
    sources = {"observed": observed | humid, "model": model | humid | {"precip_from": "rain"}, "rain": rain}
    file = study(
        tmp_path, sources, REGIONS, GROWING, PAST, scenarios={"s": {"weather": "model", "years": list(FUTURE)}}
    )
    found, expected = (exposure(file, it)[["precip", "humidity"]].mean() for it in ("scenarios/s/model", "observed"))
    assert found.tolist() == pytest.approx(expected.tolist(), rel=0.01)


def test_an_experiment_of_the_historical_years_is_compared_with_the_history(tmp_path):
    plain, dates = Field.covering(REGIONS["a"], 0.5), DATES[DATES.year == 2001]
    for experiment, warming in (("historical", -3), ("hist-nat", -4)):
        write_nex_gddp(tmp_path / "runs", Field(plain.lon, plain.lat, warming=warming), [2001], "CanESM5", experiment)
    observed = write_table(tmp_path, dates, random_weather(dates, (1,)))
    scenarios = {"s": {"weather": "runs", "years": [2001, 2001]}}
    sources = {"observed": observed, "runs": {"dataset": "nex-gddp", "path": "runs/*.nc"}}
    file = study(tmp_path, sources, {"a": REGIONS["a"]}, scenarios=scenarios)
    change = exposure(file, "scenarios/s/runs")["temperature"] - exposure(file)["temperature"]
    assert change.item() == pytest.approx(-1, abs=0.1)
    for path in (tmp_path / "runs").glob("*hist-nat*"):
        path.unlink()
    with pytest.raises(UserError, match="nothing would change"):
        exposure(file)
