"""The outlook's track record on real data, beside NASS's own forecasts and CY-Bench's best.

Name `corn-belt`, `spain`, `cy-bench` or `speed` to run only that part.
"""

import shutil
import sys

import numpy as np
import pandas as pd

import cropyield_cli as cy
from benchmarks.harness import CROPYIELD, REPEATS, Cost, Median, measure, print_table, reference_folder, scratch

ILLINOIS = "17"
NASS_FORECASTS = {"08-01": "YEAR - AUG FORECAST", "09-01": "YEAR - SEP FORECAST"}
# By panel: its country's folder and code, mid-season, and CY-Bench's best learner and best method of any kind.
CY_BENCH = {
    "netherlands-wheat": ("NL", "05-08", 5.50, 4.75),
    "netherlands-maize": ("NL", "07-19", 13.33, 13.33),
    "spain-wheat": ("ES", "03-01", np.nan, 28.95),
    "spain-maize": ("ES", "07-08", np.nan, 14.01),
}


def fitted(study: str, **settings):
    path = reference_folder() / f"studies/{study}.yaml"
    return cy.run(path, scratch("forecasts") / study, until="fit", set=settings, quiet=True)


def error_pct(predicted: pd.Series, observed: pd.Series) -> float:
    return 100 * np.sqrt(((predicted / observed - 1) ** 2).mean())


def print_record(results, models: list[str]) -> None:
    rows = [
        [
            model,
            as_of,
            f"{error_pct(years['predicted'], years['observed']):.2f}",
            f"{(50 * (years['upper'] - years['lower']) / years['predicted']).mean():.1f}",
            f"{years['observed'].between(years['lower'], years['upper']).sum()} of {len(years)}",
        ]
        for model in models
        for as_of, years in results[f"fit/{model}/backtest_totals"].groupby("as_of")
    ]
    print_table(["Model", "Forecast on", "RMSE of the total (%)", "Interval (± %)", "Held"], rows)


def corn_belt() -> None:
    results = fitted("corn-belt-forecast")
    print_record(results, ["no-weather", "default"])
    nass = pd.read_csv(reference_folder() / "data/formats/nass/nass_qs_1902_to_2025.csv", dtype=str)
    nass = nass[(nass["Data Item"] == "CORN, GRAIN - YIELD, MEASURED IN BU / ACRE") & (nass["Program"] == "SURVEY")]
    nass = (
        nass[nass["State ANSI"] == ILLINOIS]
        .astype({"Year": int, "Value": float})
        .pivot_table("Value", "Year", "Period")
    )
    ours = results["fit/default/backtest_groups"].query("group == @ILLINOIS").pivot_table("predicted", "year", "as_of")
    both = ours.join(nass).dropna(subset=["YEAR", *NASS_FORECASTS.values()])
    rows = (
        [as_of, len(both), *(f"{error_pct(both[it], both['YEAR']):.1f}" for it in (as_of, period))]
        for as_of, period in NASS_FORECASTS.items()
    )
    print_table(["Illinois, against NASS's final yield", "Years", "default (%)", "NASS's forecast (%)"], rows)


def spain() -> None:
    print_record(fitted("spain-wheat-forecast"), ["no-weather", "weather", "satellite"])


def cy_bench() -> None:
    """Its measure is the median, over years left out one at a time, of the regions' RMSE over their mean yield."""
    rows = []
    for panel, (code, mid_season, *best) in CY_BENCH.items():
        country, crop = panel.split("-")
        predictors = {
            name: {
                "path": f"../data/world/{country}/{name}_{crop}_{code}.parquet",
                "columns": {"region": "adm_id", "value": name},
            }
            for name in ("fpar", "ndvi")
        }
        # CY-Bench takes a composite as known from its date, which is its first day.
        early = {f"{name}-early": it | {"days": 1} for name, it in predictors.items()}
        sets = {"satellite": predictors, "early": early}
        models = {"default": {}} | {name: {"terms": {"predictors": list(it)}} for name, it in sets.items()}
        settings = {"predictors": predictors | early, "models": models, "scenarios": {}, "validation.as_of": mid_season}
        results = fitted(panel, **settings)
        scores = []
        for model in ("no-weather", *models):
            years = results[f"fit/{model}/backtest"].assign(square=lambda it: (it["predicted"] - it["observed"]) ** 2)
            means = years.groupby("year")[["square", "observed"]].mean()
            scores.append(100 * (means["square"] ** 0.5 / means["observed"]).median())
        rows.append([panel, *(f"{it:.2f}".replace("nan", "") for it in (*scores, *best))])
    ours = ["No weather", "default", "With FPAR and NDVI", "Those, dated as CY-Bench does"]
    print_table(["Panel", *ours, "Its best learner", "Its best"], rows)


def speed() -> None:
    """On the Corn Belt in 2024: what the backtest adds to the fit, and a run after one more week of weather."""
    folder, data = scratch("forecasts") / "weekly", reference_folder() / "data/us"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    pd.read_parquet(data / "yields/nass_county_corn.parquet").query("year < 2024").to_parquet(folder / "yields.parquet")
    weather = pd.concat(pd.read_parquet(data / f"weather/county_daily/{state}.parquet") for state in ("IA", "IL", "IN"))
    dates = pd.to_datetime(weather["date"])
    weather[dates.dt.year < 2024].to_parquet(folder / "weather-past.parquet")

    def run(command: str, *options: str, today: str | None = None, repeats: int = 1) -> Cost:
        if today:
            weather[dates.between("2024-01-01", today)].to_parquet(folder / "weather-2024.parquet")
        paths = (
            f"--set=yields.path={folder}/yields.parquet",
            f"--set=weather.observed.path={folder}/weather-*.parquet",
        )
        study = reference_folder() / "studies/corn-belt-forecast.yaml"
        return measure([*CROPYIELD, command, study, "--output", folder / "out", "--quiet", *paths, *options], repeats)

    run("run", "--until=fit", today="2024-08-05")
    rows = []
    for name, options in (("no backtest", ["--set=validation.as_of=[]"]), ("four dates", [])):
        for stage in ("exposure", "fit"):
            cost = run(stage, "--force", *options, repeats=REPEATS)
            rows.append([f"{stage}, {name}", f"{cost.wall:.1f}", f"{cost.cpu:.1f}"])
    weeks = [
        run("run", "--until=fit", today=f"{it:%F}") for it in pd.date_range("2024-08-12", periods=REPEATS, freq="7D")
    ]
    rows.append(
        ["A week later, to the outlook", *(f"{Median(vars(it)[kind] for it in weeks):.1f}" for kind in ("wall", "cpu"))]
    )
    print_table(["Run", "Wall (s)", "CPU (s)"], rows)


PARTS = {"corn-belt": corn_belt, "spain": spain, "cy-bench": cy_bench, "speed": speed}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
