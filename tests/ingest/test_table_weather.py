import numpy as np
import pandas as pd
import pytest
import xarray as xr

from cropyield_cli.artifacts.daily import daily_files
from cropyield_cli.errors import UserError
from cropyield_cli.ingest import table_days
from tests.records import ingest, read_daily, reasons
from tests.running import run_study

DAYS = pd.date_range("2000-12-01", "2002-01-31")
UNITS = {"temperature": "C", "precip": "mm"}


@pytest.fixture
def table():
    rows = pd.MultiIndex.from_product([["01001", "01003"], DAYS], names=["fips", "date"]).to_frame(index=False)
    wobble = np.random.default_rng(0).integers(0, 80, len(rows)) / 10
    return rows.assign(tmin=12 + wobble, tmax=25 + wobble, precip=wobble)


def run(folder, *tables, **settings):
    for number, table in enumerate(tables):
        table.to_csv(folder / f"weather{number}.csv", index=False)
    source = {"dataset": "table", "path": [f"weather{it}.csv" for it in range(len(tables))], "units": UNITS} | settings
    return ingest(folder, years=[2001, 2001], weather={"observed": source})


def assert_holds(output, table):
    weather = read_daily(output / "weather/observed.nc")
    assert (str(weather.dates[0]), str(weather.dates[-1])) == ("2000-12-01", "2001-12-31")
    for variable in table.columns[2:]:
        wide = table.pivot(index="date", columns="fips", values=variable)
        expected = wide.reindex(index=weather.dates, columns=weather.region)
        np.testing.assert_allclose(weather.values[variable], expected, atol=1e-4)


def in_parts(table):
    parts = {"Year": table["date"].dt.year, "Month": table["date"].dt.strftime("%b"), "Day": table["date"].dt.day}
    return table.drop(columns="date").assign(**parts)


RESTATED = {
    "shuffled": (lambda it: [it.sample(frac=1, random_state=0)], {}),
    "split by rows": (lambda it: [it[500:], it[:500]], {}),
    "split by variable": (lambda it: [it.drop(columns="precip"), it.drop(columns=["tmin", "tmax"])], {}),
    "lost zeros": (lambda it: [it.astype({"fips": int})], {}),
    "day first": (lambda it: [it.assign(date=it["date"].dt.strftime("%d/%m/%Y"))], {}),
    "date in parts": (lambda it: [in_parts(it)], {}),
    "day of year": (lambda it: [it.assign(year=it["date"].dt.year, doy=it.pop("date").dt.day_of_year)], {}),
    "kelvin": (
        lambda it: [it.assign(tmin=it["tmin"] + 273.15, tmax=it["tmax"] + 273.15, precip=it["precip"] / 86400)],
        {"units": {"temperature": "K", "precip": "kg m-2 s-1"}},
    ),
    "a unit named twice": (lambda it: [it.rename(columns={"precip": "prcp_mm (mm)"})], {}),
    "units in headings": (
        lambda it: [
            it.assign(tmin=it["tmin"] * 1.8 + 32).set_axis(["id", "Date", "Tmin (°F)", "tmax_c", "rain [mm]"], axis=1)
        ],
        {"units": {}},
    ),
}


@pytest.mark.parametrize("way", RESTATED)
def test_the_same_weather_in_another_convention(tmp_path, table, way):
    restate, settings = RESTATED[way]
    assert_holds(run(tmp_path, *restate(table.copy()), **settings), table)


@pytest.mark.parametrize(
    ("unit", "restate", "stored"),
    [
        ("C", lambda it: it.round(1), "int16"),
        ("K", lambda it: (it + 273.15).round(2), "int16"),
        ("F", lambda it: (it * 1.8 + 32).round(1), "int16"),
        ("C", lambda it: it.round(1).mask(it.index == 300, 20.00001), "float32"),
    ],
)
def test_rounded_values_take_half_the_space_and_none_is_changed(tmp_path, table, unit, restate, stored):
    table = table[table["date"] < "2002"].assign(tmin=restate(table["tmin"]), tmax=restate(table["tmax"]))
    table.loc[7, "tmin"] = np.nan
    table.loc[9, "precip"] = 400.01  # too many hundredths for 16 bits
    path = run(tmp_path, table, units=UNITS | {"temperature": unit}) / "weather/observed.nc"
    with xr.open_dataset(path) as file:
        assert [file[it].encoding["dtype"] for it in ("tmin", "precip")] == [stored, "float32"]
    given = table.pivot(index="date", columns="fips", values="tmin").to_numpy()
    celsius = {"C": given, "K": given - 273.15, "F": (given - 32) / 1.8}[unit]
    np.testing.assert_array_equal(read_daily(path).values["tmin"][:, :2], celsius.astype(np.float32))


def test_gaps_stay_gaps_and_everything_unused_is_counted(tmp_path, table):
    table.loc[40, ["tmin", "tmax"]] = 34, 20
    given = pd.concat([table.drop(index=50), table[:3].assign(fips="99999")]).assign(rh=55.0)
    given.loc[60, "precip"] = -99.9
    output = run(tmp_path, given, columns={"humidity": "rh"}, units=UNITS | {"humidity": "%"})
    table.loc[60, "precip"] = np.nan
    assert_holds(output, table.drop(index=50).assign(humidity=55.0))
    expected = {"a code for no value": 1, "no region has this id": 3, "no weather": 2, "outside the study's years": 62}
    assert reasons(output, "observed") == expected


@pytest.mark.parametrize(
    ("spoil", "settings", "message"),
    [
        (lambda it: [pd.concat([it, it[45:46]])], {}, "01001 on 2001-01-15 is given more than once"),
        (lambda it: [it, it[45:46]], {}, "01001 on 2001-01-15 is given more than once"),
        (lambda it: [it.assign(tmax=293.15)], {}, "cannot be in the unit 'C'.*01001 on 2000-12-01"),
        (lambda it: [it], {"units": {"temperature": "F", "precip": "mm"}}, "no day would be warmer"),
        (lambda it: [it], {"units": {"temperature": "C", "precip": "in"}}, "an average day would have"),
        (lambda it: [it], {"units": {"precip": "mm"}}, "tmin has no unit"),
        (lambda it: [it], {"columns": {"tmin": "tmax", "tmax": "tmin"}}, "tmin is above tmax.*01001 on 2000-12-01"),
        (lambda it: [it.drop(columns="tmax")], {}, "no column for tmax"),
        (lambda it: [it], {"columns": {"tmax": "tmaxx"}}, "Did you mean 'tmax'"),
        (lambda it: [it.assign(fips="x")], {}, "no row belongs"),
        (lambda it: [it[:20]], {}, "no day from 2001 to 2001"),
        (lambda it: [it[it["date"].dt.day == 1]], {}, "one day in"),
    ],
)
def test_bad_weather_is_refused_by_cause(tmp_path, table, spoil, settings, message):
    with pytest.raises(UserError, match=message):
        run(tmp_path, *spoil(table), **settings)


def test_day_and_month_are_never_guessed(tmp_path, table):
    early = table[31:36].assign(date=table["date"].dt.strftime("%d/%m/%Y"))
    with pytest.raises(UserError, match="'02/01/2001' may be 2001-01-02 or 2001-02-01"):
        run(tmp_path, early)
    weather = read_daily(run(tmp_path, early, date_format="DD/MM/YYYY") / "weather/observed.nc")
    np.testing.assert_allclose(weather.values["tmin"][:5, 0], early["tmin"], atol=1e-4)


def test_a_table_of_future_years_alone_serves_a_scenario(tmp_path, table):
    table.to_csv(tmp_path / "past.csv")
    table.assign(date=table["date"] + pd.DateOffset(years=50), precip=2.0).to_csv(tmp_path / "future.csv")
    output = ingest(
        tmp_path,
        {"regions.csv": "fips,lon,lat\n01001,-86.6,32.5\n"},
        years=[2001, 2001],
        weather={it: {"dataset": "table", "path": f"{it}.csv", "units": UNITS} for it in ("past", "future")},
        exposure={"season": {"start": "06-01", "end": "06-30"}},
        scenarios={"later": {"weather": "future", "years": [2051, 2051], "adjust": "none"}},
    )
    run_study(tmp_path / "study.yaml", until="exposure")
    found = pd.read_parquet(output.parent / "exposure/scenarios/later/future.parquet")
    assert found[["year", "precip"]].to_numpy().tolist() == [[2051, 60]]


def test_a_flux_declared_as_millimetres_is_refused_in_one_season(tmp_path, table):
    season = table[table["date"].between("2001-04-01", "2001-10-31")]
    dry = read_daily(run(tmp_path, season.assign(precip=season["precip"] / 100)) / "weather/observed.nc")
    assert np.nanmax(dry.values["precip"]) == pytest.approx(0.079)
    with pytest.raises(UserError, match="precip cannot be in the unit 'mm': the wettest day"):
        run(tmp_path, season.assign(precip=season["precip"] / 86400))


def test_rain_is_required_only_by_a_study_with_models(tmp_path, table):
    heat = table.drop(columns="precip")
    assert_holds(run(tmp_path, heat), heat)
    weather = {"other": {"dataset": "table", "path": "weather0.csv", "units": UNITS}}
    with pytest.raises(UserError, match="no column for precip"):
        ingest(tmp_path, years=[2001, 2001], weather=weather, models={"m": {"family": "ols"}})


def test_memory_follows_the_years_that_have_rows(tmp_path, table, monkeypatch):
    far_apart = pd.concat([table[31:34].assign(date=pd.date_range(f"{it}-07-01", periods=3)) for it in (2200, 1800)])
    far_apart.to_csv(tmp_path / "weather.csv", index=False)
    sections = {"years": [1700, 2300], "weather": {"w": {"dataset": "table", "path": "weather.csv", "units": UNITS}}}
    weather = read_daily(ingest(tmp_path, **sections) / "weather/w.nc")
    assert len(weather.dates) == 2 * 365
    assert list(weather.dates[~np.isnan(weather.values["tmin"][:, 0])].astype(str)[::3]) == ["1800-07-01", "2200-07-01"]
    monkeypatch.setattr(table_days, "MOST_VALUES", 1000)
    with pytest.raises(UserError, match="more than the limit of 1,000 values"):
        ingest(tmp_path, **sections | {"years": [1701, 2300]})


def model_runs(folder, table, runs):
    table.to_csv(folder / "past.csv", index=False)
    for number, run in enumerate(runs):
        run.to_csv(folder / f"model{number}.csv", index=False)
    weather = {it: {"dataset": "table", "path": f"{it}*.csv", "units": UNITS} for it in ("past", "model")}
    scenarios = {"later": {"weather": "model", "years": [2051, 2052]}}
    output = ingest(folder, years=[2001, 2001], weather=weather, scenarios=scenarios)
    return {member: read_daily(path) for member, path in daily_files(output.parent.joinpath, "model").items()}


@pytest.mark.parametrize("room", [0, 1e9])
def test_a_table_holds_several_members_in_any_order(tmp_path, table, monkeypatch, room):
    monkeypatch.setattr(table_days, "MEMBERS_BYTES", room)
    later = table.assign(date=table["date"] + pd.DateOffset(years=50))
    runs = [later.assign(GCM="a/1"), later.assign(GCM="b", tmax=40.0), table.assign(GCM="A/1"), table.assign(GCM="b")]
    members = model_runs(tmp_path, table, runs)
    assert list(members) == ["a/1", "b"]
    for weather in members.values():
        np.testing.assert_allclose(weather.values["tmax"][: len(DAYS), 0], table["tmax"][: len(DAYS)], atol=1e-4)
    assert [it.values["tmax"][-1, 0] == 40 for it in members.values()] == [False, True]


@pytest.mark.parametrize("spelling", ["date", "parts", "day of year"])
def test_a_table_of_360_day_years_gets_every_day(tmp_path, table, spelling):
    run = pd.MultiIndex.from_product([[2051, 2052], range(1, 13), range(1, 31)], names=["year", "month", "day"])
    run = run.to_frame(index=False).assign(fips="01001", tmax=30.0, precip=1.0)
    run["tmin"] = run["month"] * 1.0
    if spelling == "date":
        run["date"] = [
            f"{y}-{m:02}-{d:02}" for y, m, d in zip(run.pop("year"), run.pop("month"), run.pop("day"), strict=True)
        ]
    elif spelling == "day of year":
        run["doy"] = (run.pop("month") - 1) * 30 + run.pop("day")
    weather = model_runs(tmp_path, table, [run])[""]
    months = weather.dates.astype("datetime64[M]").astype(int) % 12 + 1
    assert weather.values["precip"][:, 0].sum() == 731
    assert np.mean(weather.values["tmin"][:, 0] == months) > 0.97


def test_stuck_seasons_and_rainless_years_are_left_out_and_warned_of(tmp_path, table, caplog):
    first = table["fips"] == "01001"
    table.loc[first & table["date"].between("2001-06-01", "2001-08-31"), ["tmin", "tmax"]] = 0
    table.loc[~first & table["date"].between("2001-03-01", "2001-06-30"), "precip"] = 0
    wet_again = table[~first & (table["date"].dt.year == 2001)].assign(precip=table["tmin"] - 11)
    table = pd.concat(
        [table[table["date"] < "2002"], wet_again.assign(date=wet_again["date"] + pd.DateOffset(years=1))]
    )
    table.to_csv(tmp_path / "weather.csv", index=False)
    source = {"dataset": "table", "path": "weather.csv", "units": UNITS}
    output = ingest(tmp_path, years=[2001, 2002], weather={"w": source})
    assert reasons(output, "w")["a run of 0 too long to be weather; left out"] == 2 * 92 + 122
    assert np.isnan(read_daily(output / "weather/w.nc").values["precip"][:, 1]).sum() == 122
    assert "01001 tmin, 2001-06-01 to 2001-08-31" in caplog.text
    output = ingest(tmp_path, years=[2001, 2002], weather={"w": source | {"accept": ["tmin", "tmax", "precip"]}})
    assert list(reasons(output, "w")) == ["no weather"]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_day_of_the_year_beyond_any_integer_is_refused(tmp_path, table):
    rows = table.assign(year=table["date"].dt.year, doy=table["date"].dt.day_of_year * 1e300).drop(columns="date")
    with pytest.raises(UserError, match="has no day"):
        run(tmp_path, rows)


def test_a_second_worker_changes_no_value(tmp_path, table):
    run(tmp_path, table[:300], table[300:])
    assert_holds(run_study(tmp_path / "study.yaml", "ingest", tmp_path / "two", workers=2) / "ingest", table)


def test_files_joined_end_to_end_must_repeat_the_same_header(tmp_path, table, caplog):
    def joined(second):
        (tmp_path / "joined.csv").write_text(table[:300].to_csv(index=False) + second.to_csv(index=False))
        return run(tmp_path, path="joined.csv")

    assert_holds(joined(table[300:]), table)
    assert "WARNING" not in caplog.text
    with pytest.raises(UserError, match=r"second header, with 'precip \(in\)' below 'precip'"):
        joined(table[300:].rename(columns={"precip": "precip (in)"}))


def test_dates_as_integers(tmp_path, table):
    numbered = table.assign(date=table["date"].dt.strftime("%Y%m%d").astype(int))
    for rows in (numbered, table.assign(date=(table["date"] - pd.Timestamp("1899-12-30")).dt.days)):
        rows.to_parquet(tmp_path / "weather.parquet")
        assert_holds(run(tmp_path, path="weather.parquet"), table)
    numbered.replace(20010228, 20010229).to_parquet(tmp_path / "weather.parquet")
    with pytest.raises(UserError, match="'20010229' is not a date"):
        run(tmp_path, path="weather.parquet")
