"""Every stage on every dataset and family, at a usual size and at ten times that. All data are simulated."""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from benchmarks.harness import CROPYIELD, ROOT, Cost, measure, print_table, scratch
from cropyield_cli.datasets.grids.calendars import days_of
from cropyield_cli.simulate.field import Field
from cropyield_cli.simulate.regions import simulate_regions, write_regions
from tests.simulate import grid_layouts, station_layouts, yield_layouts
from tests.simulate.grid_layouts import write_metdata
from tests.simulate.prism_layout import write_prism
from tests.simulate.table_study import write_table_study

REGIONS = (100, 1000)
YEARS = (2, 20)
STATE = (-95.0, 41.0, -91.0, 43.5)
MONTHLY = {"by": "month", "interactions": True}
FAMILIES = {
    "no-weather": {"family": "trend"},
    "default": {"family": "default"},
    "ols": {"family": "ols", "terms": MONTHLY},
    "lasso": {"family": "lasso", "terms": MONTHLY},
    "bvs": {"family": "bvs", "terms": MONTHLY},
    "bma": {"family": "bma", "terms": MONTHLY},
    "county-intercepts": {"family": "county-intercepts"},
    "picar": {"family": "picar"},
    "dbn": {"family": "dbn"},
}
YIELD_WRITERS = {
    "table": yield_layouts.write_ministry_table,
    "nass": yield_layouts.write_nass_web,
    "faostat": yield_layouts.write_faostat,
}


def cell(cost: Cost) -> str:
    return f"{cost.wall:.2f} s, {cost.megabytes:,.0f} MB"


def made_once(folder: Path, write: Callable[[], object]) -> Path:
    if not (folder / "written").exists():
        write()
        (folder / "written").touch()
    shutil.rmtree(folder / "out", ignore_errors=True)
    return folder / "study.yaml"


def time_stages(regions: int) -> dict[str, Cost]:
    folder = scratch(f"stages/{regions}-regions")
    study = made_once(folder, lambda: write_table_study(folder, regions, models=FAMILIES))
    commands: dict[str, list[object]] = {"ingest": ["ingest"], "exposure": ["exposure"]}
    commands |= {f"fit, {name}": ["fit", "--model", name] for name in FAMILIES}
    commands |= {
        "project, all families": ["project"],
        "report": ["report"],
        "run, with nothing to do": ["run"],
        "status": ["status"],
    }
    costs = {name: measure([*CROPYIELD, *command, study]) for name, command in commands.items()}
    make = ["make", "-C", ROOT, "--old-file", f"{sys.prefix}/.installed", f"VENV={sys.prefix}", f"STUDY={study}"]
    costs |= {"make run, with nothing to do": measure([*make, "run"]), "--help": measure([*CROPYIELD, "--help"])}
    yields = pd.read_csv(folder / "yields.csv", dtype={"region": str})
    for dataset, write in YIELD_WRITERS.items():
        write(folder / f"{dataset}.csv", yields)
        only_yields = ["--set", f"yields={{dataset: {dataset}, path: {dataset}.csv}}", "--set", "weather=null"]
        costs[f"ingest, yields alone: {dataset}"] = measure(
            [*CROPYIELD, "ingest", study, *only_yields, "--output", folder / "out" / dataset]
        )
    return costs


def write_weather(folder: Path, years: range) -> None:
    field, regions = Field.covering(STATE, 1 / 24), simulate_regions(60, STATE)
    write_regions(folder / "regions.geojson", regions)
    write_metdata(folder / "metdata", field, years)
    grid_layouts.write_topowx(folder / "topowx", field, years)
    grid_layouts.write_maca(folder / "maca", field, years, experiment="historical")
    grid_layouts.write_nex_gddp(folder / "nex-gddp", field, years, experiment="historical")
    grid_layouts.write_cf(folder / "cf", field, years)
    write_prism(folder / "prism", field, [date for date in days_of(years) if 401 <= date % 10_000 <= 1031])
    places = np.random.default_rng(0).uniform(STATE[:2], STATE[2:], (50, 2)).round(3)
    daily = station_layouts.simulate_stations(
        {f"USC{at:08}": (lon, lat) for at, (lon, lat) in enumerate(places)}, years
    )
    (folder / "stations").mkdir(exist_ok=True)
    daily.to_csv(folder / "stations/daily.csv", index=False)
    station_layouts.write_gmet(folder / "ghana-stations", daily)
    station_layouts.write_ghcn(folder / "ghcn", daily)
    station_layouts.write_power(folder / "nasa-power", daily)


def time_datasets(count: int) -> dict[str, Cost]:
    folder, years = scratch(f"stages/{count}-years"), range(2005 - count, 2005)
    study = made_once(folder, lambda: write_weather(folder, years))
    further: dict[str, dict[str, Any]] = {
        "topowx": {"precip_from": "rain"},
        "stations": {"units": {"temperature": "C", "precip": "mm"}},
        "ghcn": {"path": "ghcn/*.dly"},
    }
    costs = {}
    for dataset in (
        "metdata",
        "topowx",
        "prism",
        "maca",
        "nex-gddp",
        "cf",
        "stations",
        "ghana-stations",
        "ghcn",
        "nasa-power",
    ):
        weather = {"observed": {"dataset": dataset, "path": dataset} | further.get(dataset, {})}
        weather |= {"rain": {"dataset": "metdata", "path": "metdata/pr_*"}} if dataset == "topowx" else {}
        sections = {
            "years": [years[0], years[-1]],
            "regions": {"path": "regions.geojson", "id": "region"},
            "weather": weather,
        }
        study.write_text(yaml.safe_dump(sections | {"exposure": {"season": {"start": "04-01", "end": "10-31"}}}))
        for stage in ("ingest", "exposure"):
            costs[f"{stage}, {dataset}"] = measure([*CROPYIELD, stage, study, "--output", folder / "out" / dataset])
    return costs


def print_costs(sizes: list[str], costs: list[dict[str, Cost]]) -> None:
    print_table(["Command", *sizes], ([name, *(cell(it[name]) for it in costs)] for name in costs[0]))


def main() -> None:
    folder = scratch("stages/warm-up")  # compiles the kernels
    study = made_once(folder, lambda: write_table_study(folder, 9, models=FAMILIES, validation={"folds": 5}))
    measure([*CROPYIELD, "run", study, "--until", "fit"])
    print("30 years of table weather, ten folds and two warming scenarios; ols, lasso, bvs and bma have 56 terms.\n")
    print_costs([f"{count:,} regions" for count in REGIONS], [time_stages(count) for count in REGIONS])
    time_datasets(YEARS[0])
    print("60 regions under 5,760 cells or 50 stations, April to October; exposure includes building the weights.\n")
    print_costs([f"{count} years" for count in YEARS], [time_datasets(count) for count in YEARS])


if __name__ == "__main__":
    main()
