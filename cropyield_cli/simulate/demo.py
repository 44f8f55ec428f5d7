"""The demo: a small simulated study in METDATA's layout, and its truth beside what the pipeline estimates."""

import os
import tempfile
from pathlib import Path

from cropyield_cli.errors import UserError
from cropyield_cli.progress import log
from cropyield_cli.store.draft import read_table
from cropyield_cli.store.job import Job

BOX = (-97.0, 37.0, -85.0, 44.0)
YEARS = range(1981, 2021)
REGIONS, STEP, SEED = 80, 1 / 3, 0
WEATHER_FILES = [f"simulated/metdata/{code}_{year}.nc" for year in YEARS for code in ("tmmn", "tmmx", "pr")]
FILES = ["simulated/regions.geojson", "simulated/yields.csv", *WEATHER_FILES, "study.yaml"]
MARK = ".cropyield-demo"
STUDY = """\
# Everything in this study is simulated. Change it freely: `cropyield demo` never overwrites it.
title: Simulated maize under simulated weather
simulated: true
years: [{first}, {last}]

regions: {{path: simulated/regions.geojson, id: region, group: group}}

yields:
  dataset: table
  path: simulated/yields.csv
  units: {{yield: t/ha, area: ha}}

weather:
  observed: {{dataset: metdata, path: simulated/metdata}}

exposure:
  season: {{start: {start}, end: {end}}}
  thresholds: {thresholds}
  bins: [0, 42]

models:
  no-weather: {{family: trend}}
  m1: {{family: ols}}  # the form that the yields were simulated from
  default: {{family: default}}

validation: {{folds: 5}}

scenarios:
{scenarios}
# What the yields were simulated from.
{truth}"""


def write_demo(folder: Path) -> Path:
    """Writes those of the demo's files that are absent, and returns the study's path."""
    absent = [name for name in FILES if not os.path.lexists(folder / name)]
    if not (folder / MARK).exists() and (taken := [name for name in FILES if name not in absent]):
        raise UserError(f"{folder / taken[-1]} exists, and the demo did not write it. Give another folder.")
    if absent:
        log.info("demo: simulating %d regions and %d years of daily weather in %s", REGIONS, len(YEARS), folder)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / MARK).touch()
        with tempfile.TemporaryDirectory(prefix=".simulating-", dir=folder) as draft:
            _simulate(Path(draft))
            for name in absent:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                Path(draft, name).rename(folder / name)
    return folder / "study.yaml"


def _simulate(folder: Path) -> None:
    import yaml

    from cropyield_cli.simulate.field import Field
    from cropyield_cli.simulate.grid import regional_totals, write_grid
    from cropyield_cli.simulate.regions import simulate_regions, write_regions
    from cropyield_cli.simulate.yields import SEASON, THRESHOLDS, WARMING, simulate_yields

    field, regions = Field.covering(BOX, STEP, SEED), simulate_regions(REGIONS, BOX, SEED, groups=4)
    write_regions(folder / "simulated/regions.geojson", regions)
    write_grid(folder / "simulated/metdata", field, YEARS)
    harvests = simulate_yields(regions, YEARS, regional_totals(field, regions, YEARS), SEED)
    harvests.table.to_csv(folder / "simulated/yields.csv", index=False)
    study = STUDY.format(
        first=YEARS[0],
        last=YEARS[-1],
        thresholds=list(THRESHOLDS),
        scenarios="".join(f"  {name}: {{warming: {degrees}}}\n" for name, degrees in WARMING.items()),
        truth=yaml.safe_dump({"truth": harvests.truth}, sort_keys=False),
        **SEASON,
    )
    (folder / "study.yaml").write_text(study, encoding="utf-8")


def truth_beside_estimates(job: Job) -> str:
    """Coefficients are compared for the models that have the true terms, and warming effects for all."""
    import pandas as pd

    from cropyield_cli.artifacts.fits import SavedFit
    from cropyield_cli.artifacts.projections import SUMMARY

    truth, rows = job.study.truth, []
    if truth is None:
        return "The study states no `truth` to compare with."
    for model in job.study.models:
        fitted = SavedFit(job.store, model).table("coefficients")
        if set(fitted["term"]) == set(truth.coefficients):
            for term, *estimated in fitted[["term", "estimate", "lower", "upper"]].itertuples(index=False):
                rows.append(_row(model, term, "{:.3g}", truth.coefficients[term], *estimated))
    summary = read_table(job.store.path(SUMMARY))
    columns = ["model", "scenario", "change_pct", "lower_pct", "upper_pct"]
    for model, scenario, *estimated in summary[columns].sort_values(columns[:2]).itertuples(index=False):
        if scenario in truth.change_pct:
            rows.append(_row(model, scenario, "{:+.1f}%", truth.change_pct[scenario], *estimated))
    table = pd.DataFrame(rows, columns=["model", "quantity", "truth", "estimate", "95% interval", "holds truth"])
    return f"\nThe simulated truth beside the estimates\n{table.to_string(index=False)}"


def _row(model: str, quantity: str, style: str, true: float, estimate: float, lower: float, upper: float) -> list[str]:
    interval = f"{style.format(lower)} to {style.format(upper)}"
    holds = "yes" if lower <= true <= upper else "no"
    return [model, quantity, style.format(true), style.format(estimate), interval, holds]
