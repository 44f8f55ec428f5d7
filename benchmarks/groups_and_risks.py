"""On simulated harvests: how often the groups' intervals hold their truths, and how well the risks match.

Its argument is the number of runs.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import cropyield_cli as cy
from cropyield_cli.simulate.yields import WARMING, simulate_shocks, simulate_yields
from cropyield_cli.study.base import span
from tests.simulate.table_study import write_places_and_weather, write_table_study

REGIONS, YEARS, SCENARIO = 24, (1991, 2020), "plus-2c"
MODELS = {"ols": {"family": "ols", "draws": 400}, "default": {"family": "default", "draws": 400}}
RUNS_IN_ONE_WEATHER = 10
REPEATS = 500
"""Of each year's weather, for the simulator's own frequencies."""


def measure(folder: Path, seed: int, runs: int, models: dict) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The groups and the risks of some harvests in one weather, each beside its truth."""
    scenarios = {SCENARIO: {"warming": WARMING[SCENARIO]}}
    study = write_table_study(folder, REGIONS, YEARS, seed, models=models, scenarios=scenarios, validation={"folds": 2})
    places, totals = write_places_and_weather(folder, REGIONS, YEARS, seed)
    groups, risks = [], []
    for run in range(runs):
        harvests = simulate_yields(places, span(YEARS), totals, 1000 * seed + run)
        harvests.table.to_csv(folder / "yields.csv", index=False)
        results = cy.run(study, output=folder / "out", until="project", workers=1, quiet=True)
        before, after = harvests.production[:, 0], harvests.production[:, 1 + list(WARMING).index(SCENARIO)]
        tonnes = (
            pd.DataFrame({"before": before.mean(axis=0), "after": after.mean(axis=0)})
            .groupby(np.array(places.groups))
            .sum()
        )
        truth = {
            "true_pct": 100 * (tonnes["after"] / tonnes["before"] - 1),
            "true_tonnes": tonnes["after"] - tonnes["before"],
        }
        shocks = np.exp(simulate_shocks(places, REPEATS * len(before), np.random.default_rng(run)))
        years = [(shocks * np.tile(it, (REPEATS, 1))).sum(axis=1) for it in (before, after)]
        for model in models:
            groups.append(
                results[f"project/{SCENARIO}/{model}/groups"].join(pd.DataFrame(truth), on="group").assign(model=model)
            )
            risk = results[f"project/{SCENARIO}/{model}/risk"]
            limits = years[0].mean() * (1 - risk["loss_pct"].to_numpy() / 100)
            baseline, scenario = ((it[:, None] < limits).mean(axis=0) for it in years)
            risks.append(risk.assign(model=model, true_baseline=baseline, true_scenario=scenario))
    held = pd.concat(groups).assign(
        percent_held=lambda it: it["true_pct"].between(it["lower_pct"], it["upper_pct"]),
        tonnes_held=lambda it: it["true_tonnes"].between(it["production_lower"], it["production_upper"]),
    )
    return held, pd.concat(risks)


def main(runs: int) -> None:
    parts = []
    for seed in range(-(-runs // RUNS_IN_ONE_WEATHER)):
        with tempfile.TemporaryDirectory() as folder:
            parts.append(measure(Path(folder), seed, min(runs, RUNS_IN_ONE_WEATHER), MODELS))
    groups, risks = (pd.concat(tables) for tables in zip(*parts, strict=True))
    print(f"Simulated data, {SCENARIO}, {runs} runs. Share of the groups' 95% intervals that hold the truth:")
    print(groups.groupby("model")[["percent_held", "tonnes_held"]].mean().round(3))
    print("Mean chance of a loss, beside the simulator's frequency:")
    print(risks.groupby(["model", "loss_pct"]).mean().round(3))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 30)
