"""Hourly files against days worked out with pandas, and what ERA5's steps may and may not be taken for."""

import shutil
import zipfile

import netCDF4
import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from pytest import approx
from zarr.codecs import BloscCodec, BytesCodec

from cropyield_cli.errors import UserError
from cropyield_cli.exposure import tile_sums
from cropyield_cli.exposure.read import hours, reader, storage, zarr
from tests.exposure.studies import exposure, study
from tests.gridded import sine_day

HOURS = pd.date_range("2001-06-28", "2001-08-03 23:00", freq="h")
LON, LAT = np.arange(-100, 141, 40.0), [40.25, 40.0]
PLACES = {"utc-7": (-100, 0), "utc+1": (20, 3), "utc+9": (140, 6)}
POINTS = {name: shapely.Point(lon, 40) for name, (lon, _) in PLACES.items()}


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(hours, "BLOCK_VALUES", 500)
    monkeypatch.setattr(storage, "SLAB_VALUES", 700)
    monkeypatch.setattr(storage, "DIRECT_VALUES", 700)


@pytest.fixture(scope="module")
def truth():
    """Each hour's temperature in K, and the rain in m of the hour that ends at its stamp."""
    rng, shape, axes = np.random.default_rng(0), (len(HOURS), 2, len(LON)), ("valid_time", "latitude", "longitude")
    data = {
        "t2m": (axes, rng.normal(295, 4, shape).astype("f4"), {"units": "K", "GRIB_stepType": "instant"}),
        "tp": (axes, rng.gamma(0.3, 0.001, shape).astype("f4"), {"units": "m", "GRIB_stepType": "accum"}),
    }
    return xr.Dataset(data, {"valid_time": HOURS, "latitude": LAT, "longitude": LON})


def as_land(data):
    totals = data.tp.groupby((data.valid_time - pd.Timedelta("1h")).dt.floor("D").rename("day")).cumsum()
    return data.assign(tp=data.tp.copy(data=totals.values))


def by_hand(data, place, zone=None, rain_lag="30min"):
    cell = data.isel(latitude=1, longitude=PLACES[place][1]).to_dataframe()
    local = cell.set_axis(cell.index + pd.Timedelta(hours=int(place[3:]) if zone is None else zone))
    days = local.t2m.resample("D").agg(["min", "max"]).loc["2001-07"] - 273.15
    rain = local.tp.shift(-1, rain_lag).loc["2001-07"].sum() * 1000
    return [*sine_day(days["min"].to_numpy(), days["max"].to_numpy(), 29), rain]


def july(folder, dataset="era5", path="data", workers=1, **settings):
    file = study(folder, {"dataset": dataset, "path": path} | settings, POINTS)
    table = exposure(file, workers=workers).set_index("region")
    assert not table.filled_days.any()
    return {place: table.loc[place, ["temperature", "dd_29", "precip"]].tolist() for place in PLACES}


def assert_right(found, truth, tolerance=1e-3, **options):
    for place in PLACES:
        assert found[place] == approx(by_hand(truth, place, **options), abs=tolerance)


def save(data, folder, name="a.nc", **options):
    (folder / "data").mkdir(parents=True, exist_ok=True)
    time = next(it for it in data.dims if "time" in it)
    encoding = {time: {"units": "seconds since 1970-01-01", "dtype": "f8"}} | options.pop("encoding", {})
    data.to_netcdf(folder / "data" / name, encoding=encoding, **options)
    return folder / "data" / name


def save_months(data, folder, **options):
    return [save(it, folder, f"{month}.nc", **options) for month, it in data.groupby("valid_time.month")]


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("dataset", ["era5", "era5-land"])
def test_local_days_reach_across_files(tmp_path, truth, dataset, workers):
    chunked = {it: {"zlib": True, "chunksizes": (50, 1, 4)} for it in truth}
    save_months(as_land(truth) if dataset == "era5-land" else truth, tmp_path, encoding=chunked)
    assert_right(july(tmp_path, dataset, workers=workers), truth)


@pytest.mark.parametrize("zone", [0, 5.5, -12])
def test_one_stated_day_for_all_cells(tmp_path, truth, zone):
    save(truth, tmp_path)
    assert_right(july(tmp_path, utc_offset=zone), truth, zone=zone)


def test_the_older_layout_is_packed_file_by_file_and_split_by_expver(tmp_path, truth):
    for month, data in truth.groupby("valid_time.month"):
        data = data.drop_attrs().rename(valid_time="time")
        data.t2m.attrs["units"], data.tp.attrs["units"] = "K", "m"
        if month == 7:
            final = data.time.dt.day < 20
            data = xr.concat([data.where(final), data.where(~final)], pd.Index([1, 5], name="expver", dtype="i4"))
        packed = {"dtype": "i2", "_FillValue": -32767}
        encoding = {
            "t2m": packed | {"scale_factor": month * 1e-4, "add_offset": 289.0 + month},
            "tp": packed | {"scale_factor": month * 5e-8, "add_offset": 0.0},
        }
        save(data.transpose("time", ...), tmp_path, f"{month}.nc", format="NETCDF3_64BIT", encoding=encoding)
    assert_right(july(tmp_path), truth, 0.01)


def test_a_zip_as_it_comes_even_if_its_unpacked_copy_is_lost(tmp_path, truth):
    with zipfile.ZipFile(tmp_path / "download.nc", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, kind in (("t2m", "instant"), ("tp", "accum")):
            archive.write(save(truth[[name]], tmp_path), f"data_stream-oper_stepType-{kind}.nc")
    assert_right(july(tmp_path, path="download.nc"), truth)
    shutil.rmtree(tmp_path / "out/.cropyield/cache")
    assert_right(july(tmp_path, path="download.nc", fill="climatology"), truth)


@pytest.mark.parametrize("version", [2, 3])
def test_zarr_whose_time_axis_runs_on_without_values(tmp_path, truth, version):
    padded = truth.reindex(valid_time=pd.date_range("2001-06-20", "2001-08-12", freq="h"))
    encoding = {it: {"chunks": (100, 2, 3)} for it in truth}
    padded.to_zarr(tmp_path / "data/era5.zarr", zarr_format=version, encoding=encoding, consolidated=False)
    assert_right(july(tmp_path), truth)
    absent = pd.read_parquet(tmp_path / "out/ingest/excluded.parquet").item
    assert "tmax 2001-08-03 to 2001-12-31" in absent.tolist()


@pytest.mark.parametrize(
    "encoding",
    [
        {"chunks": (2, 3, 500)},
        {"chunks": (1, 2, 100), "compressors": [BloscCodec()]},
        {"chunks": (1, 2, 50), "shards": (2, 4, 100)},
        {"chunks": (2, 3, 500), "serializer": BytesCodec(endian="big")},
    ],
)
def test_zarr_with_time_last_in_large_chunks(tmp_path, truth, monkeypatch, encoding):
    monkeypatch.setattr(hours, "LARGE_CHUNK", 1000)
    monkeypatch.setattr(hours, "LARGE_CHUNK_DAYS", 1)
    monkeypatch.setattr(hours, "ROWS_IN_A_BAND", 1)
    monkeypatch.setattr(zarr, "STREAMED_BYTES", 1000)
    monkeypatch.setattr(reader, "LEAST_TILE_SIDE", 1)
    monkeypatch.setattr(tile_sums, "BATCH_VALUES", 4)
    store, encodings = tmp_path / "data/era5.zarr", dict.fromkeys(truth, encoding)
    truth.transpose(..., "valid_time").to_zarr(store, encoding=encodings, consolidated=False)
    assert_right(july(tmp_path, workers=4), truth)
    across = {"both rows": (19, 39.875, 21, 40.375)}
    found = exposure(study(tmp_path, {"dataset": "era5", "path": "data"}, across))
    save(truth, tmp_path / "plain")
    pd.testing.assert_frame_equal(
        found, exposure(study(tmp_path / "plain", {"dataset": "era5", "path": "data"}, across))
    )


def test_downloads_that_share_a_day_and_forecast_extremes_beside_the_hours(tmp_path, truth):
    both = truth.assign(mx2t=truth.t2m.copy(data=truth.t2m.values + 5), mn2t=truth.t2m.copy(data=truth.t2m.values - 5))
    save(both.sel(valid_time=slice("2001-07-15")), tmp_path)
    save(both.sel(valid_time=slice("2001-07-15", None)), tmp_path, "b.nc")
    assert_right(july(tmp_path), truth)


def test_any_cf_hours_with_rain_as_a_rate(tmp_path, truth):
    thinned = truth.isel(valid_time=slice(None, None, 3))
    data = thinned.drop_attrs().rename(t2m="tas", tp="pr")
    data["pr"] = data.pr * 1000 / 10_800
    data.tas.attrs["units"], data.pr.attrs["units"] = "K", "kg m-2 s-1"
    save(data, tmp_path)
    assert_right(july(tmp_path, "cf"), thinned, rain_lag="0min")


def test_a_missing_hour_makes_its_day_missing(tmp_path, truth):
    save(truth.drop_sel(valid_time="2001-07-10 12:00"), tmp_path)
    file = study(tmp_path, {"dataset": "era5", "path": "data"}, {"a": POINTS["utc+1"]})
    assert exposure(file).filled_days.tolist() == [1]


def test_a_download_of_just_the_season_has_a_day_filled_at_one_end(tmp_path, truth):
    save(truth.sel(valid_time="2001-07"), tmp_path)
    table = exposure(study(tmp_path, {"dataset": "era5", "path": "data"}, POINTS)).set_index("region")
    assert table.filled_days.to_dict() == dict.fromkeys(POINTS, 1)
    assert table.precip["utc-7"] == approx(by_hand(truth, "utc-7")[2], rel=0.05)


def test_radiation_adds_up_and_the_dew_point_is_averaged(tmp_path, truth):
    def steady(value, **attributes):
        return xr.full_like(truth.t2m, value).drop_attrs().assign_attrs(attributes)

    data = truth.assign(t2m=steady(298.15, units="K"), d2m=steady(288.15, units="K"), ssrd=steady(1e6, units="J m**-2"))
    save(data, tmp_path)
    source = {"dataset": "era5", "path": "data", "variables": {"radiation": "ssrd"}}
    (tmp_path / "yields.csv").write_text("region,year,yield\nutc+1,2001,3\n")
    sections = {
        "yields": {"path": "yields.csv", "units": {"yield": "t/ha"}},
        "models": {"m": {"family": "ols", "terms": {"only": ["vpd", "radiation"]}}},
    }
    row = exposure(study(tmp_path, source, POINTS, **sections)).iloc[0]
    assert [row.radiation, row.vpd] == approx([24, 3.168 - 1.705], abs=2e-3)  # FAO paper 56, table 2.3


def daily(data, how, history=True):
    reduced = getattr(data.resample(valid_time="D"), how)(keep_attrs=True)
    return reduced.assign_attrs(
        {"history": f"earthkit.transforms.temporal.daily_reduce(x, how={how})"} if history else {}
    )


def save_days(data, folder, name):
    return save(data, folder, name, encoding={"valid_time": {"units": "days since 2001-01-01"}})


@pytest.mark.parametrize("variables", [{}, {"tmax": "t2m"}, {"tmin": "t2m", "tmax": "t2m"}])
@pytest.mark.parametrize(("dataset", "how"), [("era5", "sum"), ("cf", "mean")])
def test_daily_statistics_are_told_apart_by_their_history(tmp_path, truth, dataset, how, variables):
    for name, (variable, statistic) in enumerate([("t2m", "min"), ("t2m", "max"), ("t2m", "mean"), ("tp", how)]):
        save_days(daily(truth[[variable]], statistic), tmp_path, f"{name}.nc")
    assert_right(july(tmp_path, dataset, variables=variables), truth, zone=0, rain_lag="0min")


def test_era5_lands_midnight_totals_belong_to_the_day_before(tmp_path, truth):
    save(truth[["t2m"]], tmp_path)
    save(as_land(truth)[["tp"]].isel(valid_time=slice(None, None, 24)), tmp_path, "rain.nc")
    assert_right(july(tmp_path, "era5-land", utc_offset=0), truth, zone=0)


def test_the_study_may_say_that_values_are_daily_totals(tmp_path, truth):
    save(truth[["t2m"]], tmp_path)
    save_days(daily(truth[["tp"]], "sum", history=False), tmp_path, "rain.nc")
    with pytest.raises(UserError, match=r"does not say that it is the sum.*precip: m/day"):
        july(tmp_path, "cf")
    assert_right(july(tmp_path, "cf", units={"precip": "m/day"}, utc_offset=0), truth, zone=0, rain_lag="0min")


def every(count, first=0):
    return lambda data: data.isel(valid_time=slice(first, None, count))


@pytest.mark.parametrize(
    ("dataset", "change", "cause"),
    [
        ("cf", lambda it: it, "Set `dataset: era5` or `dataset: era5-land`"),
        ("era5", as_land, "it is a running total"),
        ("era5-land", lambda it: it, "no running total"),
        ("era5", lambda it: every(3)(it[["tp"]]), "steps of 3 hours, which leave hours"),
        ("era5", lambda it: every(6)(it[["t2m"]]), "steps of 6 hours, which miss"),
        ("era5", lambda it: every(24)(it[["tp"]]), "only the step at 00:00"),
        ("era5-land", lambda it: every(24, 12)(as_land(it)[["tp"]]), "only the step at 12:00"),
        ("era5-land", lambda it: daily(as_land(it)[["tp"]], "sum"), "running totals, whose sum"),
        ("cf", lambda it: every(24, 12)(it[["t2m"]].rename(t2m="mx2t")), "more than one hour"),
        ("era5", lambda it: it.sel(valid_time=it.valid_time.dt.hour < 18), "no local day has all of its hours"),
    ],
)
def test_what_is_no_day_is_refused_by_cause(tmp_path, truth, dataset, change, cause):
    save(change(truth), tmp_path)
    with pytest.raises(UserError, match=cause):
        july(tmp_path, dataset)


def test_an_offset_in_the_units_moves_hours_to_utc(tmp_path, truth):
    with netCDF4.Dataset(save(truth, tmp_path), "a") as file:
        file["valid_time"].units = "seconds since 1970-01-01 10:00:00 +10:00"
    assert_right(july(tmp_path), truth)
