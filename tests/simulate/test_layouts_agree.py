"""One simulated field, written in each producer's layout, gives the same exposure."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely

from cropyield_cli.datasets.grids.calendars import days_of
from cropyield_cli.simulate.field import Field
from cropyield_cli.simulate.grid import regional_totals
from cropyield_cli.simulate.regions import simulate_regions, write_regions
from cropyield_cli.simulate.yields import SEASON, in_season
from tests.running import run_study, write_study
from tests.simulate.grid_layouts import write_cf, write_maca, write_metdata, write_nex_gddp, write_topowx
from tests.simulate.prism_layout import write_prism

BOX = (-96, 37, -92, 40)
LAND = Field.covering(BOX, 0.25)
FIELD = replace(LAND, land=shapely.box(-95.5, 30, -80, 50))
REGIONS = simulate_regions(6, BOX)
DATES = in_season(days_of([2004]))
MEASURES = ["dd_10", "dd_29", "precip"]
# A month's sum may be off by three steps of the packing: 0.1 in METDATA, 0.01 in TopoWx and 0.001 in PRISM.
LAYOUTS = {
    "metdata": ("metdata", lambda folder: write_metdata(folder, FIELD, [2004]), 0.3),
    "topowx": ("topowx", lambda folder: write_topowx(folder, FIELD, [2004]), 0.03),
    "maca": ("maca", lambda folder: write_maca(folder, FIELD, [2004], experiment="historical"), 3e-3),
    "nex-gddp": ("nex-gddp", lambda folder: write_nex_gddp(folder, FIELD, [2004]), 3e-3),
    "nex-noleap": ("nex-gddp", lambda folder: write_nex_gddp(folder, FIELD, [2004], calendar="365_day"), 3e-3),
    "nex-360": ("nex-gddp", lambda folder: write_nex_gddp(folder, FIELD, [2004], calendar="360_day"), 3e-3),
    "prism-bil": ("prism", lambda folder: write_prism(folder, FIELD, DATES), 3e-3),
    "prism-geotiff": ("prism", lambda folder: write_prism(folder, FIELD, DATES, "geotiff"), 3e-3),
}


def exposure(folder, **weather):
    write_regions(folder / "regions.geojson", REGIONS)
    regions = {"path": "regions.geojson", "id": "region"}
    study = write_study(folder, years=[2004, 2004], regions=regions, weather=weather, exposure={"season": SEASON})
    return pd.read_parquet(run_study(study, "exposure") / "exposure/main.parquet")


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cf")
    write_cf(folder / "cf", FIELD, [2004])
    return exposure(folder, main={"dataset": "cf", "path": "cf"})


@pytest.mark.parametrize("layout", LAYOUTS)
def test_same_exposure_within_packing_precision(tmp_path, plain, layout):
    dataset, write, tolerance = LAYOUTS[layout]
    write(tmp_path / "grids")
    weather = {"main": {"dataset": dataset, "path": "grids"}}
    if dataset == "topowx":
        write_cf(tmp_path / "cf", FIELD, [2004])
        weather = {"main": weather["main"] | {"precip_from": "rain"}, "rain": {"dataset": "cf", "path": "cf/pr.nc"}}
    table = exposure(tmp_path, **weather)
    pd.testing.assert_frame_equal(table[["region", "year", "month"]], plain[["region", "year", "month"]])
    compared = table["month"].isin([4, 6, 9] if layout == "nex-360" else range(13))  # the months of 30 days
    assert plain["coverage"].min() < 0.95 and plain[MEASURES].notna().all(axis=None)
    np.testing.assert_allclose(table["coverage"], plain["coverage"], atol=1e-5)
    np.testing.assert_allclose(table.loc[compared, MEASURES], plain.loc[compared, MEASURES], rtol=0, atol=tolerance)


def test_exposure_finds_the_totals_that_yields_are_simulated_from(tmp_path):
    write_cf(tmp_path / "cf", LAND, [2004])
    low, high, precip = (
        exposure(tmp_path, main={"dataset": "cf", "path": "cf"}).groupby("region")[MEASURES].sum().T.values
    )
    truth = regional_totals(LAND, REGIONS, range(2004, 2005))[0, 0]
    np.testing.assert_allclose(np.column_stack([low - high, high, precip]), truth, rtol=1e-4)
