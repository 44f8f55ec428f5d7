"""What each service is asked for, and that ingest reads what comes."""

import hashlib
import json
import shutil
import time
import traceback

import numpy as np
import pandas as pd
import pyogrio.raw
import pytest
import shapely

from cropyield_cli.datasets.grids.calendars import days_of
from cropyield_cli.errors import UserError
from cropyield_cli.fetch import nass
from cropyield_cli.fetch.command import fetch_study
from cropyield_cli.simulate.field import Field
from cropyield_cli.study.load import load_study
from cropyield_cli.templates import write_template
from tests.fetch.services import KEY, PRISM_LIMIT
from tests.records import read_daily
from tests.running import run_study
from tests.simulate.grid_layouts import write_maca, write_metdata, write_nex_gddp
from tests.simulate.prism_layout import write_prism
from tests.simulate.station_layouts import simulate_stations, write_ghcn
from tests.simulate.yield_layouts import nass_rows

FIELD = Field.covering((-94, 41, -92, 43), 0.5)
COUNTIES = {"path": "data/cb_2018_us_county_20m.zip", "id": "GEOID"}
YIELDS = pd.DataFrame(
    [(county, year, 100.0 + year % 10, 1500.0) for county in ("17001", "19001") for year in (2000, 2001, 2002)],
    columns=["region", "year", "yield", "area"],
)


@pytest.fixture(scope="module")
def counties(tmp_path_factory):
    folder = tmp_path_factory.mktemp("census") / "counties"
    folder.mkdir()
    shapes = shapely.to_wkb([shapely.box(west, 41.9, west + 0.2, 42.2) for west in (-93.4, -93.2, -93.0)])
    ids = [np.array([f"{state}{county}" for state in (17, 18, 19)], object) for county in ("001", "")]
    pyogrio.raw.write(folder / "c.shp", shapes, ids, ["GEOID", "STATEFP"], geometry_type="Polygon", crs="EPSG:4269")
    shutil.make_archive(folder, "zip", folder)
    return folder.with_suffix(".zip").read_bytes()


@pytest.fixture(autouse=True)
def _serve(services, counties):
    services.files["/census/GENZ2018/shp/cb_2018_us_county_20m.zip"] = counties
    services.nass_rows = nass_rows(YIELDS).assign(state_alpha=lambda it: it["state_ansi"].map({"17": "IL", "19": "IA"}))


def catalogue(study):
    return json.loads((run_study(study, "ingest") / "ingest/weather/w.json").read_text())["files"]


def corn(path="nass"):
    return {"years": [2000, 2002], "regions": COUNTIES, "yields": {"dataset": "nass", "path": path, "crop": "corn"}}


@pytest.mark.parametrize("path", ["nass", "corn.json", "corn.csv"])
def test_nass_queries_are_split_at_the_row_limit(fetch, services, monkeypatch, path):
    services.nass_limit = 3
    monkeypatch.setattr(nass, "ROW_LIMIT", 3)
    out = run_study(fetch(**corn(path)), "ingest")
    assert pd.read_parquet(out / "ingest/yields.parquet")[list(YIELDS)].values.tolist() == YIELDS.values.tolist()
    assert services.gets().count("/nass/api_GET/") == 6
    assert not any(KEY.encode() in it.read_bytes() for it in out.parent.rglob("*") if it.is_file())


def test_one_nass_file_follows_the_studys_years_and_a_year_without_rows_is_no_fault(fetch, tmp_path):
    for last, rows in {2000: 4, 2003: 12}.items():
        fetch(**corn("corn.json") | {"years": [2000, last]})
        assert len(json.loads((tmp_path / "corn.json").read_text())["data"]) == rows
    fetch(**corn() | {"years": [2000, 2003]})
    assert len(list(tmp_path.glob("nass/*.json"))) == 3
    with pytest.raises(UserError, match="no county rows"):
        fetch(**corn("none") | {"years": [1990, 1991]})


@pytest.mark.parametrize(
    "reply",
    [
        (401, f"no such key {KEY}".encode(), {}),
        (200, f"<p>Cannot serve /api_GET/?key={KEY}&year=2000</p>".encode(), {}),
        (500, KEY.encode(), {}),
        (200, b"{", {"Content-Length": 99}),
        (302, b"", {"Location": f"/nass/api_GET/?key={KEY}"}),
    ],
)
def test_the_nass_key_stays_out_of_errors_and_logs(fetch, services, caplog, reply):
    services.faults["/nass/api_GET/"] = [reply] * 200
    with pytest.raises(UserError, match="yields: ") as raised:
        fetch(**corn())
    assert KEY not in "".join(traceback.format_exception(raised.value)) + caplog.text


@pytest.mark.parametrize("status", [400, 404])
def test_a_nass_year_that_fails_is_not_taken_for_unpublished(fetch, services, tmp_path, status):
    services.faults["/nass/get_counts/"] = [(status, b'{"error": ["bad request - invalid query"]}', {})]
    with pytest.raises(UserError, match=f"1 of 3 files were not downloaded.*HTTP {status}"):
        fetch(**corn())
    assert len(list(tmp_path.glob("nass/*.json"))) == 2


def test_throttling_by_nass_is_waited_out_and_slows_what_follows(fetch, services, monkeypatch, tmp_path):
    waits, settings = [], services.settings() | {"pause": 0.5}
    monkeypatch.setattr(time, "sleep", waits.append)
    monkeypatch.setattr(services, "settings", lambda: settings)
    services.faults["/nass/api_GET/"] = [(403, b"Forbidden", {})] * 3
    fetch(**corn())
    assert [it for it in waits if it] == [0.5, 0.5, 30, 60, 120, 3, 3, 3, 3]
    assert len(list(tmp_path.glob("nass/*.json"))) == 3


def test_nass_is_not_asked_for_a_column_that_it_does_not_know(fetch, services):
    study = corn()
    study["yields"]["keep"] = {"county_nam": "ADAIR"}
    with pytest.raises(UserError, match="Did you mean 'county_name'"):
        fetch(**study)
    assert not any("nass" in route for route in services.gets())


def test_the_census_file_of_2010_has_a_folder_of_its_own_and_a_refusal_has_a_remedy(fetch, services):
    services.faults["/census/TIGER2010/COUNTY/2010/tl_2010_us_county10.zip"] = [(403, b"", {})]
    with pytest.raises(UserError, match="in a browser"):
        fetch(regions={"path": "tl_2010_us_county10.zip", "id": "GEOID10"})


def test_without_a_nass_key_the_rest_is_still_downloaded(fetch, monkeypatch, tmp_path):
    monkeypatch.delenv("NASS_API_KEY")
    with pytest.raises(UserError, match="Set NASS_API_KEY"):
        fetch(**corn(), weather={"w": {"dataset": "nasa-power", "path": "power"}})
    assert len(list(tmp_path.glob("power/*.csv"))) == 1


def prism(start, end, **exposure):
    weather = {"w": {"dataset": "prism", "path": "prism"}}
    return {"weather": weather, "exposure": {"season": {"start": start, "end": end}} | exposure}


def test_prism_is_fetched_for_a_season_across_new_year_and_old_names_count(fetch, services, tmp_path):
    days = [day for day in days_of([2000, 2001]) if 20001230 <= day <= 20010102]
    for path in write_prism(tmp_path / "served", FIELD, days, "geotiff"):
        _, code, _, _, day = path.stem.split("_")
        services.files[f"/prism/us/4km/{code}/{day}"] = path.read_bytes()
    write_prism(tmp_path / "prism", FIELD, days[:1], "bil")
    files = catalogue(fetch(regions=COUNTIES, **prism("12-30", "01-02")))
    assert sorted(day for it in files if it["variable"] == "tmax" for day in it["dates"]) == days
    assert [method for method, route in services.asked if "prism" in route] == ["GET"] * 9


def test_a_water_balance_needs_the_days_that_spin_it_up(fetch, capsys):
    fetch(dry_run=True, **prism("04-01", "10-31", water_balance=True))
    assert f"{3 * (180 + 214):,} files" in capsys.readouterr().out


def test_earlier_sowing_needs_the_days_before_the_season(fetch, capsys):
    fetch(dry_run=True, scenarios={"early": {"shift_days": -14}}, **prism("04-01", "04-30"))
    assert f"{3 * (14 + 30)} files" in capsys.readouterr().out


@pytest.mark.parametrize("status", [200, 429])
def test_prisms_limit_is_never_tried_again(fetch, services, tmp_path, status):
    services.faults["/prism/us/4km/tmin/20010401"] = [(status, PRISM_LIMIT, {})] * 3
    with pytest.raises(UserError, match="PRISM's download limit"):
        fetch(**prism("04-01", "04-30"))
    assert len(services.asked) == 1
    assert list((tmp_path / "prism").iterdir()) == []


def climate_model(dataset, model, experiment, years):
    return {
        "regions": COUNTIES,
        "weather": {"w": {"dataset": dataset, "path": "runs", "members": model}},
        "scenarios": {"late": {"weather": "w", "experiment": experiment, "years": years}},
    }


def runs(files):
    return {(it["experiment"], it["dates"][0] // 10_000, it["dates"][-1] // 10_000) for it in files}


def test_maca_blocks_cover_the_scenario_and_the_historical_run(fetch, services, tmp_path):
    for experiment, years in {"historical": [2005], "rcp85": range(2096, 2100)}.items():
        for path in write_maca(tmp_path, FIELD, years, "CCSM4", experiment):
            services.files[f"/maca/CCSM4/{path.name}"] = path.read_bytes()
    study = fetch(years=[2005, 2005], **climate_model("maca", "CCSM4", "rcp85", [2097, 2098]))
    assert runs(catalogue(study)) == {("historical", 2005, 2005), ("rcp85", 2096, 2099)}
    with pytest.raises(UserError, match="Did you mean 'CCSM4'"):
        fetch(**climate_model("maca", "CCSM", "rcp85", [2097, 2098]))


def publish_nex(services, index, files, member="ACCESS-CM2"):
    """Serves files by name, and adds them to an index."""
    for name, content in files.items():
        route = f"NEX-GDDP-CMIP6/{member}/run/r1i1p1f1/it/{name}"
        line = f"{hashlib.md5(content).hexdigest()}  {route}\n".encode()
        services.files[f"/nex-gddp/{index}"] = services.files.get(f"/nex-gddp/{index}", b"") + line
        services.files[f"/nex-gddp/{route}"] = content


@pytest.fixture(scope="module")
def nex(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nex")
    paths = write_nex_gddp(folder, FIELD, [2001], experiment="historical") + write_nex_gddp(folder, FIELD, [2050, 2051])
    return {path.name: path.read_bytes() for path in paths}


def renamed(files, old, new):
    return {name.replace(old, new): content for name, content in files.items()}


def test_nex_gddp_takes_the_latest_revision_in_its_indexes(fetch, services, nex, tmp_path):
    publish_nex(services, "index_md5.txt", nex)
    publish_nex(services, "index_v1.2_md5.txt", renamed({it: nex[it] for it in nex if "pr_" in it}, ".nc", "_v1.2.nc"))
    files = catalogue(fetch(**climate_model("nex-gddp", "ACCESS-CM2", "ssp585", [2050, 2050])))
    assert runs(files) == {("historical", 2001, 2001), ("ssp585", 2050, 2050)}
    assert [it.name[-12:] for it in tmp_path.glob("runs/pr_*ssp*")] == ["2050_v1.2.nc"]
    with pytest.raises(UserError, match=r"lacks .* tasmin of ACCESS-CM2 under ssp126"):
        fetch(**climate_model("nex-gddp", "ACCESS-CM2", "ssp126", [2050, 2050]))


@pytest.mark.parametrize("begun", [False, True])
def test_a_nex_gddp_member_comes_from_one_release_and_one_grid(fetch, services, nex, tmp_path, begun):
    publish_nex(services, "index_md5.txt", nex)
    publish_nex(services, "index_v2.0_md5.txt", renamed(nex, ".nc", "_v2.0.nc"))
    publish_nex(
        services, "index_v2.0_md5.txt", renamed(renamed(nex, "_gn_", "_gr2_"), ".nc", "_v2.0.nc"), "ACCESS-CM2_gr2"
    )
    (tmp_path / "runs").mkdir()
    for name in [it for it in nex if begun and "historical" in it]:
        (tmp_path / "runs" / name).write_bytes(nex[name])
    fetch(**climate_model("nex-gddp", "ACCESS-CM2", "ssp585", [2050, 2050]))
    assert [("_gn_" in it.name, "v2.0" in it.name) for it in tmp_path.glob("runs/*.nc")] == [(True, not begun)] * 6
    fetch(**climate_model("nex-gddp", "ACCESS-CM2_gr2", "ssp585", [2050, 2050]))
    assert len(list(tmp_path.glob("runs/*_gr2_*.nc"))) == 6


def test_a_nex_gddp_file_must_have_its_published_checksum(fetch, services, nex, tmp_path):
    publish_nex(services, "index_md5.txt", nex)
    first, second = [it for it in services.files if "pr_day" in it][:2]
    services.files[first] = services.files[second]
    with pytest.raises(UserError, match="another checksum"):
        fetch(**climate_model("nex-gddp", "ACCESS-CM2", "ssp585", [2050, 2050]))
    assert len(list(tmp_path.glob("runs/*.nc"))) == 5


def test_a_warming_level_gets_each_members_own_years_and_its_history(fetch, services, tmp_path):
    (tmp_path / "levels.csv").write_text("model_run,2_rcp85\nCanESM2_r1i1p1,2025\nMIROC5_r1i1p1,2050\n")
    study = climate_model("maca", ["CanESM2", "MIROC5"], "rcp85", None)
    study["scenarios"]["late"]["warming_level"] = {"path": "levels.csv", "column": "2_rcp85"}
    content, answer = write_maca(tmp_path, FIELD, [2005], "CCSM4", "historical")[0].read_bytes(), services.answer
    services.answer = lambda *asked: (200, content, {}) if asked[1].startswith("/maca") else answer(*asked)
    fetch(**study)
    for model, firsts in {"CanESM2": [2000, 2016, 2021, 2026, 2031], "MIROC5": [2000, 2041, 2046, 2051, 2056]}.items():
        assert sorted(int(it.name.split("_")[5]) for it in tmp_path.glob(f"runs/*_pr_{model}_*")) == firsts


@pytest.mark.parametrize("path", ["ghcn", "ghcn/*.dly", "ghcn/US0000NEAR1.dly"])
def test_ghcn_stations_are_those_near_the_regions_in_the_studys_years(fetch, services, tmp_path, path):
    stations = {
        "US0000NEAR1": (-93.0, 42.5, 2020),
        "US00CLOSED1": (-93.1, 42.1, 1950),
        "US00000FAR1": (-80.0, 35.0, 2020),
    }
    daily = simulate_stations({name: it[:2] for name, it in stations.items()}, [2001])
    for file in write_ghcn(tmp_path / "served", daily):
        services.files[f"/ghcn/{'all/' * (file.suffix == '.dly')}{file.name}"] = file.read_bytes()
    inventory = (f"{name} {lat:8.4f} {lon:9.4f} TMAX 1900 {last}\n" for name, (lon, lat, last) in stations.items())
    services.files["/ghcn/ghcnd-inventory.txt"] = "".join(inventory).encode()
    study = fetch(regions=COUNTIES, weather={"w": {"dataset": "ghcn", "path": path}})
    assert [it.name for it in tmp_path.glob("ghcn/*.dly")] == ["US0000NEAR1.dly"]
    weather = read_daily(run_study(study, "ingest") / "ingest/weather/w.nc")
    np.testing.assert_allclose(weather.values["tmax"][:, 0], daily["tmax"][:365], atol=1e-5)


def test_power_is_asked_for_each_point_and_passes_through(fetch, tmp_path):
    (tmp_path / "towns.csv").write_text("id,lon,lat\nTamale,-0.86,9.56\nYendi,0.02,9.45\n")
    study = fetch(regions={"path": "towns.csv", "id": "id"}, weather={"w": {"dataset": "nasa-power", "path": "power"}})
    weather = read_daily(run_study(study, "ingest") / "ingest/weather/w.nc")
    np.testing.assert_allclose(
        weather.values["precip"][:, 1], simulate_stations({"": (0.02, 9.45)}, [2001])["precip"], atol=1e-5
    )


def test_a_dry_run_says_that_stations_wait_on_the_boundaries(fetch, capsys):
    fetch(dry_run=True, regions=COUNTIES, weather={"w": {"dataset": "ghcn", "path": "ghcn"}})
    assert "weather.w: size not known" in capsys.readouterr().out


def test_a_template_fetches_all_that_its_seasons_need(services, tmp_path):
    served = write_metdata(tmp_path / "served", FIELD, range(1999, 2004))
    services.files |= {f"/metdata/{path.name}": path.read_bytes() for path in served}
    study = write_template("metdata", tmp_path)
    changes = ["years=[2001, 2002]", "exposure.water_balance=true", f"fetch={json.dumps(services.settings())}"]
    settings = load_study(study, changes)
    assert settings.fetch.addresses == services.settings()["addresses"]
    fetch_study(settings, tmp_path, dry_run=False)
    assert sorted(it.name for it in tmp_path.glob("data/metdata/pr_*")) == ["pr_2000.nc", "pr_2001.nc", "pr_2002.nc"]
    exposure = pd.read_parquet(run_study(study, "exposure", assignments=changes) / "exposure/metdata.parquet")
    assert exposure["soil_water"].count() == 3 * 2 * 7
