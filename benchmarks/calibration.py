"""How often the 95% interval for the change in yield under warming holds the truth, on simulated studies."""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
import yaml
from typer.testing import CliRunner

from benchmarks.harness import print_table
from cropyield_cli.cli import app
from cropyield_cli.simulate.table_study import write_table_study

MODELS = {"default": {"family": "default"}, "m1": {"family": "ols"}}
YEARS = (1991, 2020)


def one_run(seed: int) -> pd.DataFrame:
    """Each run has its own regions, weather and yields. The command runs in this process, to spare its imports."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        study = write_table_study(folder, 30, YEARS, seed, models=MODELS, validation={"holdout": [YEARS[1]] * 2})
        result = CliRunner().invoke(app, ["run", str(study), "--until", "project", "--output", str(folder / "out")])
        if result.exit_code:
            raise RuntimeError(f"run {seed} failed:\n{result.output}") from result.exception
        truth = yaml.safe_load(study.read_text(encoding="utf-8"))["truth"]["change_pct"]
        summary = pd.read_parquet(folder / "out/project/summary.parquet")
    return summary.assign(truth=summary["scenario"].map(truth))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    runs = pd.concat(one_run(seed) for seed in range(parser.parse_args().runs))
    print("Simulated: 30 regions and 30 years, with shared year shocks. The true response has m1's terms.\n")
    print_table(
        ["Scenario", "Model", "Intervals that hold the truth", "Mean truth, %", "Mean error", "Mean width"],
        (
            [
                scenario,
                model,
                f"{it['truth'].between(it['lower_pct'], it['upper_pct']).sum()} of {len(it)}",
                f"{it['truth'].mean():.1f}",
                f"{(it['change_pct'] - it['truth']).mean():+.2f}",
                f"{(it['upper_pct'] - it['lower_pct']).mean():.1f}",
            ]
            for (scenario, model), it in runs.groupby(["scenario", "model"])
        ),
    )


if __name__ == "__main__":
    main()
