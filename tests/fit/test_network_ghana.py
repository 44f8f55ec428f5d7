"""The paper's study: its template on simulated sheets and tables, and the nearest real data."""

import json

import numpy as np
import pandas as pd
import shapely

from cropyield_cli.simulate.regions import SimulatedRegions, write_regions
from tests.running import run_study
from tests.simulate.station_layouts import simulate_stations, write_gmet

STATIONS = {
    "Bawku": (-0.24, 11.06),
    "Bole": (-2.48, 9.03),
    "Salaga": (-0.52, 8.55),
    "Tamale": (-0.86, 9.56),
    "Wa": (-2.5, 10.06),
    "Walewale": (-0.8, 10.35),
    "Yendi": (-0.02, 9.45),
}


def simulate_the_north(folder):
    """Only maize answers to the season's rain."""
    years, rng = np.arange(1992, 2023), np.random.default_rng(0)
    daily = simulate_stations(STATIONS, years)
    write_gmet(folder / "gmet", daily)
    write_regions(
        folder / "regions.geojson", SimulatedRegions(["North"], np.array([shapely.box(-2.8, 8, 0.4, 11.1)])), "REGION"
    )
    rain = daily[daily.date.dt.month.between(5, 10)].groupby(daily.date.dt.year).precip.mean().to_numpy()
    crops = []
    for crop, effect in {"Maize": 0.25, "Rice": 0, "Sorghum": 0}.items():
        yields = 1.5 + 0.02 * (years - 2000) + effect * (rain - rain.mean()) / rain.std() + rng.normal(0, 0.05, 31)
        rows = {"REGION": "North", "YEAR": years, "CROP": crop, "AREA (Ha)": 1e5, "PRODUCTION (Mt)": 1e5 * yields}
        crops.append(pd.DataFrame(rows))
    pd.concat(crops).to_csv(folder / "yields.csv", index=False)


def test_the_template_finds_the_one_crop_that_answers_to_rain(cli, tmp_path):
    cli("init", "ghana-network", tmp_path)
    simulate_the_north(tmp_path / "data")
    quick = ["models.network.resamples=200", "models.as-published=null", "validation.rolling.from=2020"]
    for crop, expected in {"Maize": ["precip"], "Rice": [], "Sorghum": []}.items():
        output = run_study(tmp_path / "study.yaml", "fit", assignments=[*quick, f"yields.crop={crop}"])
        strengths = pd.read_parquet(output / "fit/network/strengths.parquet")
        assert strengths[strengths.supported].source.tolist() == expected


def test_the_papers_finding_does_not_appear_at_tamale(reference, tmp_path):
    output = run_study(reference / "studies/ghana.yaml", "fit", tmp_path, ["models.network.resamples=1000"])
    assert "does not appear in these data" in json.loads((output / "fit/network/fit.json").read_text())["finding"]
    strengths = pd.read_parquet(output / "fit/network/strengths.parquet").query("target == 'yield' and stable")
    assert strengths[["source", "lag"]].to_numpy().tolist() == [["yield", 1]]
    rows = pd.read_parquet(output / "fit/network/comparisons.parquet").groupby("years")["rows"].first()
    assert rows.to_dict() == {"all": 17, "without mostly filled": 13}
