import numpy as np
import pandas as pd
import pytest
import shapely

from cropyield_cli.errors import UserError
from tests.records import read_daily
from tests.running import run_study, write_study
from tests.simulate.station_layouts import simulate_stations, write_ghcn, write_gmet, write_power

PLACES = {"GH000000001": (-0.9, 9.5), "GH000000002": (-0.3, 9.9), "GH000000003": (0.2, 9.2)}
UNITS = {"temperature": "C", "precip": "mm", "sunshine": "h", "humidity": "percent", "wind": "m/s"}


@pytest.fixture
def daily():
    return simulate_stations(PLACES, [2000, 2001])


def ingest(folder, daily=None, regions="id,lon,lat\nA,-0.5,9.5\n", years=(2000, 2001), workers=1, **source):
    """The daily weather, and what was left out."""
    folder.mkdir(exist_ok=True)
    if daily is not None:
        daily.to_csv(folder / "daily.csv", index=False)
        source = {"dataset": "stations", "path": "daily.csv", "units": UNITS} | source
    name = "regions.geojson" if regions.startswith("{") else "regions.csv"
    (folder / name).write_text(regions)
    study = write_study(folder, years=list(years), regions={"path": name, "id": "id"}, weather={"w": source})
    out = run_study(study, "ingest", workers=workers)
    return read_daily(out / "ingest/weather/w.nc"), pd.read_parquet(out / "ingest/excluded.parquet")


def polygon(*box):
    return f'{{"type": "Feature", "properties": {{"id": "A"}}, "geometry": {shapely.to_geojson(shapely.box(*box))}}}'


@pytest.mark.parametrize(
    ("dataset", "write", "variables"),
    [("ghana-stations", write_gmet, 6), ("ghcn", write_ghcn, 6), ("nasa-power", write_power, 5)],
)
def test_every_layout_gives_the_same_weather(tmp_path, daily, dataset, write, variables):
    expected, _ = ingest(tmp_path / "table", daily)
    write(tmp_path / "data", daily)
    found, excluded = ingest(tmp_path, dataset=dataset, path="data")
    assert len(found.values) == variables
    assert excluded.empty
    for variable, values in found.values.items():
        np.testing.assert_allclose(values, expected.values[variable], atol=0.01)


def test_row_order_letter_case_and_workers_change_nothing(tmp_path, daily):
    expected, _ = ingest(tmp_path / "a", daily, polygon(-1, 9, 0.5, 10))
    shuffled = daily.sample(frac=1, random_state=0).drop(columns=["lon", "lat"])
    lines = [f"{name.lower()};{lat};{lon}".replace(".", ",") for name, (lon, lat) in PLACES.items()]
    (tmp_path / "places.csv").write_text("\n".join(["Stations", "ID;Latitude;Longitude", *lines]))
    found, _ = ingest(tmp_path, shuffled, polygon(-1, 9, 0.5, 10), workers=3, locations="places.csv")
    for variable, values in expected.values.items():
        np.testing.assert_array_equal(found.values[variable], values)


def test_a_large_region_keeps_its_level_and_its_hot_end_when_a_station_closes(tmp_path):
    dates = pd.date_range("2000-01-01", "2001-12-31")
    west = pd.DataFrame({"station": "west", "date": dates, "lon": 0.0, "tmin": 25.0, "tmax": 25.0})
    east = west.assign(station="east", lon=4.0, tmin=33.0, tmax=33.0)
    daily = pd.concat([west, east[:-1]]).assign(lat=0.0, precip=1.0)
    weather, excluded = ingest(tmp_path, daily, polygon(0, -0.2, 4, 0.2))
    assert weather.values["tmax"] @ weather.weight == pytest.approx(np.full(731, 29), abs=0.01)
    assert np.maximum(weather.values["tmax"][-1] - 29, 0) @ weather.weight > 1.3  # the mean would give none
    assert excluded["reason"].str.contains("part of the region is over 150 km").all()


def test_a_region_far_from_every_station_is_named_and_left_missing(tmp_path, daily, caplog):
    weather, excluded = ingest(tmp_path, daily, "id,lon,lat\nA,-0.5,9.5\nCoast,-0.2,5.6\n")
    assert list(np.isnan(weather.values["tmax"]).mean(axis=0)) == [0, 1]
    assert set(excluded["region"]) == {"Coast"}
    assert "Coast" in caplog.text
    weather, _ = ingest(tmp_path, daily, "id,lon,lat\nCoast,-0.2,5.6\n", max_distance_km=500)
    assert not np.isnan(weather.values["tmax"]).any()


def test_faults_are_left_out_and_listed(tmp_path, daily):
    daily = daily[:731].copy()
    daily.loc[10, "precip"], daily.loc[11, "tmax"], daily.loc[31:59, "sunshine"] = -99.9, 321, 0
    daily.loc[12, ["tmin", "tmax"]] = 34, 20
    nowhere = daily[:1].assign(station="Lost", lon=np.nan, lat=np.nan)
    weather, excluded = ingest(tmp_path, pd.concat([daily, daily[100:102], nowhere]))
    missing = {variable: list(np.flatnonzero(np.isnan(it))) for variable, it in weather.values.items()}
    assert missing == {it: [] for it in missing} | {"precip": [10], "tmax": [11], "sunshine": list(range(31, 60))}
    assert (weather.values["tmin"][12], weather.values["tmax"][12]) == (20, 34)
    listed = set(excluded[["reason", "item", "count"]].itertuples(index=False, name=None))
    assert listed >= {
        ("a code for a missing value", "GH000000001, precip, 2000-01-11", 1),
        ("impossible value 321; left out", "GH000000001, tmax, 2000-01-12", 1),
        ("tmin above tmax; swapped", "GH000000001, temperature, 2000-01-13", 1),
        ("a run of 0 too long to be weather; left out", "GH000000001, sunshine, 2000-02-01 to 2000-02-29", 29),
        ("given more than once with the same value; used once", "wind", 2),
        ("station has no location; left out", "Lost", 1),
    }


def one_in_fahrenheit(daily):
    return daily.assign(tmax=daily["tmax"].where(daily["station"] != "GH000000002", daily["tmax"] * 1.8 + 32))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (one_in_fahrenheit, "station GH000000002: .* cannot be in the unit 'C'"),
        (lambda it: it.rename(columns={"tmin": "tmax", "tmax": "tmin"}), "exchanged"),
        (lambda it: pd.concat([it, it[5:6].assign(precip=77.0)]), "two values of precip for 2000-01-06"),
        (lambda it: it.assign(lon=it["lat"], lat=it["lon"]), r"the nearest, GH\d+, is 1,\d+ km away"),
        (lambda it: it.assign(lat=120.0), "not exchanged"),
        (lambda it: it.assign(station="all"), "distant places for 'all'"),
        (lambda it: it.drop(columns="lon"), "no location is known for 'GH000000001'"),
        (lambda it: it.drop(columns="tmax"), "has tmax"),
        (lambda it: it.assign(date=it["date"] - pd.DateOffset(years=20)), "no weather .* for 2000 to 2001"),
    ],
)
def test_bad_input_is_refused_by_cause(tmp_path, daily, spoil, cause):
    with pytest.raises(UserError, match=cause):
        ingest(tmp_path, spoil(daily))


def test_a_scenarios_stations_are_read_over_its_own_years(tmp_path, daily):
    daily.to_csv(tmp_path / "past.csv", index=False)
    simulate_stations(PLACES, [2050]).to_csv(tmp_path / "future.csv", index=False)
    (tmp_path / "regions.csv").write_text("id,lon,lat\nA,-0.5,9.5\n")
    weather = {it: {"dataset": "stations", "path": f"{it}.csv", "units": UNITS} for it in ("past", "future")}
    scenarios = {"late": {"weather": "future", "years": [2050, 2050]}}
    study = write_study(
        tmp_path, years=[2000, 2001], regions={"path": "regions.csv"}, weather=weather, scenarios=scenarios
    )
    dates = read_daily(run_study(study, "ingest") / "ingest/weather/future.nc").dates
    assert list(dates[[0, -1]].astype(str)) == ["2050-01-01", "2050-12-31"]


def test_leaving_stations_out_is_recorded(tmp_path, daily):
    ingest(tmp_path, daily)
    scores = pd.read_parquet(tmp_path / "out/ingest/weather/w.leave_out.parquet").set_index("variable")
    assert len(scores) == 6
    assert (scores["days"] == 3 * 731).all()
    assert (scores["rmse"] < scores["nearest_station_rmse"]).all()


def test_tamale_passes_through_without_its_months_of_zero_sunshine(reference, tmp_path):
    out = run_study(reference / "studies/ghana.yaml", "ingest", tmp_path)
    weather = read_daily(out / "ingest/weather/observed.nc")
    raw = pd.read_csv(reference / "data/ghana/tamale_daily_1944_2016.csv", index_col="date").loc[
        weather.dates.astype(str)
    ]
    for variable, column in {"precip": "rainfall", "humidity": "rh_15_00", "wind": "windspeed"}.items():
        np.testing.assert_array_equal(weather.values[variable][:, 0], raw[column].astype(np.float32))
    sunless = raw.groupby(raw.index.str[:7])["sunshine_hours"].transform("max") == 0
    assert sunless.sum() > 200
    np.testing.assert_array_equal(
        weather.values["sunshine"][:, 0], raw["sunshine_hours"].mask(sunless).astype(np.float32)
    )


def test_a_study_without_models_needs_no_rain(tmp_path, daily):
    expected, _ = ingest(tmp_path / "all", daily)
    found, _ = ingest(tmp_path / "heat", daily.drop(columns="precip"))
    assert "precip" not in found.values
    np.testing.assert_array_equal(found.values["tmax"], expected.values["tmax"])


def ghcn_july(folder, *rows):
    """July's rain, from a station that reads 1 mm on every day without a row of its own."""
    days = {row[0] for row in rows}
    rows = [*rows, *((day, "PRCP", 10) for day in range(1, 32) if day not in days)]
    lines = [f"GH000000001,200007{day:02},{element},{value},,,7," for day, element, value in rows if element]
    lines += [f"GH000000001,20000701,{element},250,,,7," for element in ("TMIN", "TMAX")]
    (folder / "long.csv").write_text("\n".join(lines))
    (folder / "places.csv").write_text("station,lon,lat\nGH000000001,-0.5,9.5\n")
    weather, excluded = ingest(folder, dataset="ghcn", path="long.csv", locations="places.csv")
    return weather.values["precip"][weather.dates.astype("datetime64[M]") == np.datetime64("2000-07"), 0], excluded


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([(10, "", 0), (11, "", 0), (12, "MDPR", 600), (12, "DAPR", 3)], [20, 20, 20]),
        ([(10, "", 0), (11, "", 0), (12, "MDPR", 600)], [20, 20, 20]),
        ([(10, "", 0), (11, "", 0), (12, "MDPR", 600), (12, "DAPR", 2)], [np.nan, 30, 30]),
        ([(10, "PRCP", 0), (11, "PRCP", 100), (12, "MDPR", 600), (12, "DAPR", 3)], [25, 10, 25]),
        ([(12, "MDPR", 600), (12, "DAPR", 60)], [1, 1, np.nan]),
    ],
)
def test_ghcn_rain_over_several_days_is_spread_over_them(tmp_path, rows, expected):
    rain, excluded = ghcn_july(tmp_path, *rows)
    np.testing.assert_allclose(rain[8:13], [1, *expected, 1])
    assert excluded["reason"].str.startswith("a total of").sum() == 1


def test_a_table_of_several_stations_without_their_column_is_told_so(tmp_path, daily):
    for dropped in (["station"], ["station", "lon", "lat"]):
        with pytest.raises(UserError, match="several stations, and has no column that names them"):
            ingest(tmp_path, daily.drop(columns=dropped))


def test_one_station_in_inches_is_named(tmp_path, daily):
    daily.loc[daily["station"] == "GH000000002", "precip"] /= 25.4
    with pytest.raises(UserError, match="rain of GH000000002 seems to be in inches"):
        ingest(tmp_path, daily)
    assert ingest(tmp_path, daily, accept="precip")[1].empty


def test_only_years_with_readings_are_kept(tmp_path, daily):
    weather, _ = ingest(tmp_path, daily, years=(1700, 2300))
    assert len(weather.dates) == 731
