"""Each template, as `init` writes it, runs on small simulated files in the producers' layouts."""

import re
from dataclasses import replace

import pandas as pd
import pytest

from cropyield_cli.datasets.grids.calendars import days_of
from cropyield_cli.simulate.field import Field
from cropyield_cli.simulate.grid import regional_totals
from cropyield_cli.simulate.regions import SimulatedRegions, simulate_regions, write_regions
from cropyield_cli.simulate.yields import simulate_yields
from cropyield_cli.study.load import load_study
from cropyield_cli.templates import templates, write_template
from tests.fetch.world import write_agera5, write_chirps
from tests.running import run_study
from tests.simulate.grid_layouts import write_maca, write_metdata, write_topowx
from tests.simulate.prism_layout import write_prism
from tests.simulate.station_layouts import simulate_stations, write_gmet
from tests.simulate.table_study import write_table_study
from tests.simulate.yield_layouts import write_ministry_table, write_nass_web

CORN_BELT, GHANA = (-96, 37, -86, 43), (-2.8, 8.5, 0.4, 11)
US_YEARS, GHANA_YEARS = range(2005, 2017), range(1992, 2023)
TROPICAL = 0.2  # the full response of temperate maize would swing these yields fourfold
STATIONS = {
    "Bawku": (-0.2, 11.0),
    "Bole": (-2.5, 9.0),
    "Salaga": (-0.5, 8.6),
    "Tamale": (-0.9, 9.5),
    "Wa": (-2.5, 10.1),
    "Walewale": (-0.8, 10.4),
    "Yendi": (0.0, 9.4),
}
US = ["years=[2005, 2016]", "regions.path=data/counties.geojson"]
FOLDS = ["validation.folds=3"]
PRISM = [*US, *FOLDS, "exposure.season={start: 06-25, end: 07-05}"]
REPORTED = ("spatial-corn", "ghana-network")  # drawing is slow, and the demo has a report like the others'
SHRUNK = {
    "metdata": [*US, *FOLDS],
    "topowx": [*US, *FOLDS, "models.default=null"],
    "prism": [*PRISM, "models.default=null"],
    "monthly-heat": [*PRISM, "scenarios.plus-2c=null"],
    "spatial-corn": [
        *US,
        "regions.keep=null",
        "weather.maca.members=[CanESM2, MIROC5]",
        "validation.holdout=[2015, 2016]",
        "scenarios.near-future=null",
        "scenarios.end-of-century.years=[2097, 2098]",
    ],
    "table": [*FOLDS, "years=[2005, 2016]", "weather.observed.path=data/weather.parquet", "models.default=null"],
    "anywhere": [*FOLDS, "years=[2005, 2016]", "exposure.season={start: 07-01, end: 07-05}", "models.default=null"],
    "ghana-stations": [*FOLDS, "yields.path=data/districts.csv"],
    "ghana-network": [
        "yields.crop=sorghum",
        "validation.rolling.from=2020",
        "models.network.resamples=100",
        "models.as-published.resamples=100",
    ],
}


def write_us(data):
    field, shapes = Field.covering(CORN_BELT, 1.0), simulate_regions(24, CORN_BELT).shapes
    counties = SimulatedRegions([f"{17 + number // 8}{2 * number + 1:03}" for number in range(24)], shapes)
    write_regions(data / "counties.geojson", counties, "GEOID", "STATEFP")
    yields = simulate_yields(counties, US_YEARS, regional_totals(field, counties, US_YEARS), 0).table
    (data / "nass").mkdir()
    write_nass_web(data / "nass/corn.csv", yields.assign(**{"yield": 16 * yields["yield"]}))
    write_metdata(data / "metdata", field, US_YEARS)
    write_topowx(data / "topowx", Field.covering(CORN_BELT, 0.5), US_YEARS)
    write_prism(data / "prism", field, [date for date in days_of(US_YEARS) if 625 <= date % 10_000 <= 705])
    for seed, model in enumerate(["CanESM2", "MIROC5"], 1):
        write_maca(data / "maca", replace(field, seed=seed), [2005], model, "historical")
        write_maca(data / "maca", replace(field, seed=seed, warming=5), [2097, 2098], model, "rcp85")


def write_ghana(data):
    write_gmet(data / "gmet", simulate_stations(STATIONS, GHANA_YEARS))
    for name, column, count in (("districts", "DISTRICT", 6), ("regions", "REGION", 1)):
        regions = simulate_regions(count, GHANA)
        write_regions(data / f"{name}.geojson", regions, column, "REGION" if count > 1 else "ZONE")
        totals = TROPICAL * regional_totals(Field.covering(GHANA, 0.5), regions, GHANA_YEARS)
        crops = []
        for seed, crop in enumerate(["Maize", "Rice", "Sorghum"]):
            write_ministry_table(data / "crop.csv", simulate_yields(regions, GHANA_YEARS, totals, seed).table, crop)
            crops.append(pd.read_csv(data / "crop.csv").rename(columns={"DISTRICT": column}))
        pd.concat(crops).to_csv(data / ("districts.csv" if count > 1 else "yields.csv"), index=False)


def write_anywhere(data):
    field, regions = Field.covering(GHANA, 0.5), simulate_regions(6, GHANA)
    write_regions(data / "regions.geojson", regions)
    harvests = simulate_yields(regions, US_YEARS, TROPICAL * regional_totals(field, regions, US_YEARS), 0)
    harvests.table.to_csv(data / "yields.csv", index=False)
    for year in US_YEARS:
        days = [year * 10_000 + day for day in range(701, 706)]
        write_chirps(data / "chirps", field, days)
        for variable in ("tmin", "tmax"):
            write_agera5(data / f"agera5/{variable}_{year}.zip", field, variable, days)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folders = {name: tmp_path_factory.mktemp(name) for name in ("us", "ghana", "table", "anywhere")}
    write_anywhere(folders["anywhere"])
    write_us(folders["us"])
    write_ghana(folders["ghana"])
    write_table_study(folders["table"], 9, (2005, 2016))
    return folders


@pytest.mark.parametrize("name", templates())
def test_template_runs(tmp_path, data, name):
    study, settings = write_template(name, tmp_path), [*SHRUNK[name], "simulated=true"]
    (tmp_path / "data").symlink_to(data.get(name.partition("-")[0], data["us"]))
    output = run_study(study, "report" if name in REPORTED else "project", assignments=settings)
    loaded = load_study(study, settings)
    scores, changes = (pd.read_parquet(output / it) for it in ("fit/scores.parquet", "project/summary.parquet"))
    assert set(scores["model"]) >= set(loaded.models) and (scores["rmse"] > 0).all()
    assert set(changes["scenario"]) == set(loaded.scenarios) and changes["change_pct"].notna().all()
    assert name not in REPORTED or loaded.title in (output / "report/index.html").read_text()


@pytest.mark.parametrize("name", templates())
def test_the_settings_that_a_template_offers_in_comments_are_valid(tmp_path, name):
    study = write_template(name, tmp_path)
    offered = r"(?m)^( +)# (?=(?:maca|cmip6|mid-century|weights|group|fill|shift_days): )"
    study.write_text(re.sub(offered, r"\1", text := study.read_text()))
    assert ("mid-century" in load_study(study).scenarios) == ("mid-century" in text)
    for season in re.findall(r"# season: (.*)", text):
        assert load_study(study, [f"exposure.season={season}"]).exposure.season.start is None
