"""Runs the studies on real data, and prints their results beside the papers'.

Its argument is a folder with `studies/` and the `data/` that they name.
"""

import json
import shutil
import sys
from pathlib import Path

import pandas as pd

from benchmarks.harness import CROPYIELD, measure, print_table, scratch

STUDIES = {
    "corn-belt": ("corn-belt",),
    "corn-belt-selection": ("corn-belt-selection",),
    "corn-belt-stations": ("corn-belt-stations",),
    "corn-belt-default": ("corn-belt-default",),
    "corn-belt-hottest": ("corn-belt-default", "--set", "validation={hottest: 3}", "--until", "fit"),
    "eastern-us": ("eastern-us",),
    "eastern-us-default": ("eastern-us-default",),
    "ghana": ("ghana",),
}
# The papers' own figures: RMSE of log yield in one, and in the other RMSE in bu/acre and the changes in per cent.
MONTHLY_HEAT = {
    "m1": 0.1527,
    "m2": 0.1555,
    "m3": 0.1501,
    "m4": 0.1411,
    "bvs-as-published": 0.1262,
    "bma-as-published": 0.1265,
}
SPATIAL = {"county-as-published": (21.2, -23.7, -76.4), "picar-bic": (24.9, -18.9, -65.8)}


def read(study: str, artifact: str) -> pd.DataFrame:
    return pd.read_parquet(scratch("reproduce") / study / f"{artifact}.parquet")


def results(*studies: str) -> pd.DataFrame:
    """A row for each model, with its scores and the change under each scenario."""
    scores = pd.concat(read(study, "fit/scores") for study in studies).drop_duplicates("model").set_index("model")
    for row in pd.concat(read(study, "project/summary") for study in studies).itertuples():
        scores.loc[row.model, row.scenario] = f"{row.change_pct:+.1f} ({row.lower_pct:+.1f}, {row.upper_pct:+.1f})"
    scores["held"] = [f"{it.coverage:.1%}, {it.totals_covered} of {it.totals}" for it in scores.itertuples()]
    return scores.astype(object).fillna("")


def monthly_heat() -> None:
    print("Corn Belt, ten folds of years. The paper has PRISM grids and other folds; here the weather is interpolated")
    print("from stations to county centres, and every selection is redone inside each fold.\n")
    rows = results("corn-belt", "corn-belt-selection", "corn-belt-default")
    print_table(
        [
            "Model",
            "RMSE (log)",
            "The paper's",
            "CRPS (bu/acre)",
            "In interval: yields, years",
            "+1 °C (%)",
            "+2 °C (%)",
        ],
        (
            [
                model,
                f"{it.rmse_log:.4f}",
                MONTHLY_HEAT.get(model, ""),
                f"{it.crps:.2f}",
                it.held,
                it["plus-1c"],
                it["plus-2c"],
            ]
            for model, it in rows.iterrows()
        ),
    )
    stations = read("corn-belt-stations", "fit/scores").set_index("model")
    print(f"From the raw station records, m1's RMSE is {stations.loc['m1', 'rmse_log']:.4f}.\n")
    print("With the three hottest years held out together: predicted over observed mean yield, in logs.\n")
    totals = {model: read("corn-belt-hottest", f"fit/{model}/totals") for model in ("no-weather", "m1", "default")}
    print_table(
        ["Model", *totals["m1"]["year"]],
        ([model, *(f"{it:+.3f}" for it in table.eval("log(predicted / observed)"))] for model, table in totals.items()),
    )


def spatial() -> None:
    print("Eastern US, 2015 to 2018 held out. The paper has METDATA grids and 18 downscaled daily models, and its")
    print(
        "percentages seem to be of 1980 yields, unfloored. Here the weather comes from stations, the future is 28 raw"
    )
    print("models' national monthly changes, and percentages are of 2018 yields. `default` has a fixed season.\n")
    rows = []
    for model, it in results("eastern-us", "eastern-us-default").iterrows():
        rmse, near, far = SPATIAL.get(model, ("", "", ""))
        rows.append([model, f"{it.rmse:.2f}", rmse, it.held, it["near-future"], near, it["end-of-century"], far])
    papers = "The paper's"
    print_table(
        ["Model", "RMSE (bu/acre)", papers, "In interval: yields, years", "2020-49 (%)", papers, "2069-98 (%)", papers],
        rows,
    )


def ghana() -> None:
    print(
        "Ghana, one year ahead from 2000. The paper has seven stations and the northern regions' production, and gives"
    )
    print("an MAE of 0.0429 on scaled data without saying what was held out. Here it is Tamale and national sorghum.\n")
    rows = read("ghana", "fit/network/comparisons").query("years == 'all'")
    print_table(
        ["Forecast", "RMSE (t/ha)", "MAE (t/ha)"],
        ([it.method, f"{it.rmse:.3f}", f"{it.mae:.3f}"] for it in rows.itertuples()),
    )
    print(json.loads((scratch("reproduce") / "ghana/fit/network/fit.json").read_bytes())["finding"], "\n")


def main(folder: Path) -> None:
    costs = {}
    for name, (study, *options) in STUDIES.items():
        print(f"running {name}", file=sys.stderr)
        output = scratch("reproduce") / name
        shutil.rmtree(output, ignore_errors=True)
        costs[name] = measure([*CROPYIELD, "run", folder / f"studies/{study}.yaml", "--output", output, *options])
    monthly_heat()
    spatial()
    ghana()
    print_table(
        ["Study, from nothing", "Wall (s)", "CPU (s)", "Peak (MB)"],
        ([name, f"{it.wall:.1f}", f"{it.cpu:.1f}", f"{it.megabytes:.0f}"] for name, it in costs.items()),
    )
    print(f"The reports are in {scratch('reproduce')}.", file=sys.stderr)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
