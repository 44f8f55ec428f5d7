import json

import numpy as np
import pandas as pd
import xarray as xr

from tests.running import run_study
from tests.simulate.table_study import write_table_study

MODELS = {
    "county": {"family": "county-intercepts", "year_zero": 2000, "errors": "independent", "ess": 100},
    "picar": {"family": "picar", "select": "aic", "weights": "area", "terms": {"threshold": "search"}, "ess": 100},
}


def test_a_study_runs_to_projections_and_the_workers_change_no_number(tmp_path):
    study = write_table_study(tmp_path, regions=16, years=(2001, 2016), models=MODELS, validation={"folds": 2})
    one, two = (run_study(study, "project", tmp_path / f"out{count}", workers=count) for count in (1, 2))
    summary = pd.read_parquet(one / "project/summary.parquet")
    pd.testing.assert_frame_equal(summary, pd.read_parquet(two / "project/summary.parquet"), check_exact=True)
    assert set(summary["model"]) >= set(MODELS)
    assert np.isfinite(summary["change_pct"]).all()

    facts = json.loads((one / "fit/picar/fit.json").read_text())
    search = pd.read_parquet(one / "fit/picar/mesh_search.parquet").query("chosen")
    assert search[["mesh", "rank"]].to_numpy().tolist() == [[facts["mesh"], facts["rank"]]]
    assert all(fold["combinations"] == facts["combinations"] for fold in facts["folds"])
    with xr.open_dataset(one / "fit/county/draws.nc", group="posterior") as draws:
        assert {"sigma", "tau", "intercept"} < set(draws.data_vars)
