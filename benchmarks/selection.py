"""Model search against BMS, and the year bootstrap against pyfixest, on the Corn Belt panel with M4's 56 terms.

Each runs on one thread and is timed in CPU seconds, without imports, reading or compilation. MC3 is untempered, and
each side proposes one model a step. Ours is charged for its convergence check and its search for the top models, and
its bootstrap is the whole `ols` fit, from the rows. pyfixest refits 50 resamples, and its time is scaled up.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import (
    REPEATS,
    Median,
    cpu_seconds,
    measure,
    print_table,
    python_peer,
    r_peer,
    reference_folder,
    scratch,
)
from cropyield_cli.models.least_squares import fit_ols
from cropyield_cli.models.panel import Panel
from cropyield_cli.models.regression import Regression
from cropyield_cli.models.selection.family import fit_subset_model
from cropyield_cli.study.families.least_squares import OlsModel
from cropyield_cli.study.families.selection import BmaModel
from cropyield_cli.study.families.terms import Terms
from tests.panels import corn_belt_panel, fit_options

PEER = Path(__file__).with_name("selection_peer.py")
OWN = (sys.executable, "-m", "benchmarks.selection")
RUNS = max(REPEATS, 2)
"""Of each search: it takes two to show how far they agree."""
M4 = Terms(by="month", interactions=True)
DRAWS = 1000
PEER_RESAMPLES = 50
PEER_STEPS = 110_000


def write_rows(panel: Panel, path: Path) -> None:
    regression = Regression.for_terms(panel, OlsModel(family="ols", terms=M4), fit_options())
    region, powers = panel.weather.region, regression.moments.timeline.powers(panel.weather.year)
    groups = np.eye(len(panel.places.groups))[panel.places.group[region]]
    trends = pd.DataFrame((groups[:, :, None] * powers[:, None]).reshape(len(panel), -1)).add_prefix("t")
    rows = pd.DataFrame(regression.terms).add_prefix("x").join(trends)
    rows.assign(y=panel.response, region=region, year=panel.weather.year).to_csv(path, index=False)


def own_search(panel: Panel) -> None:
    settings = BmaModel(family="bma", terms=M4, errors="independent")
    fit_subset_model(panel, settings, fit_options(draws=100, final=False))
    for seed in range(1, RUNS + 1):
        started = time.process_time()
        fit = fit_subset_model(panel, settings, fit_options(seed, draws=100))
        print(fit.facts["steps"], time.process_time() - started, *fit.by_term["inclusion"])


def own_bootstrap(panel: Panel) -> None:
    settings = OlsModel(family="ols", terms=M4)
    print(*cpu_seconds(lambda: fit_ols(panel, settings, fit_options(draws=DRAWS))).values)


def printed(*command: object) -> np.ndarray:
    """(line, number)"""
    return np.loadtxt(measure(command).stdout.splitlines(), ndmin=2)


def searches(rows: Path) -> None:
    """Each prints a line for each run: its steps, its CPU seconds, and every term's inclusion probability."""
    runs = {
        "BMS": printed(r_peer("bms", "r-base", "r-bms"), PEER.with_suffix(".R"), rows, PEER_STEPS, RUNS),
        "cropyield": printed(*OWN, "search"),
    }
    speeds = {name: Median(it[:, 0] / it[:, 1]) for name, it in runs.items()}
    print_table(
        ["MC3", "Steps", "CPU s", "Steps per CPU s", "Times BMS", "Largest gap in inclusion between runs"],
        [
            [
                name,
                f"{np.median(it[:, 0]):,.0f}",
                f"{Median(it[:, 1]):.1f}",
                f"{speeds[name]:,.0f}",
                round(speeds[name] / speeds["BMS"]),
                f"{np.ptp(it[:, 2:], axis=0).max():.3f}",
            ]
            for name, it in runs.items()
        ],
    )


def bootstraps(rows: Path) -> None:
    peer = printed(python_peer("pyfixest", "pyfixest"), PEER, rows, PEER_RESAMPLES, REPEATS)
    times = {"pyfixest": Median(peer[0] * DRAWS / PEER_RESAMPLES), "cropyield": Median(printed(*OWN, "bootstrap")[0])}
    print_table(
        [f"{DRAWS:,} resamples of the years", "CPU s", "Times pyfixest"],
        [[name, f"{it:.2f}", round(times["pyfixest"] / it)] for name, it in times.items()],
    )


def main() -> None:
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", NUMBA_NUM_THREADS="1", RAYON_NUM_THREADS="1")
    rows = scratch("selection") / "rows.csv"
    write_rows(corn_belt_panel(reference_folder()), rows)
    searches(rows)
    bootstraps(rows)


if __name__ == "__main__":
    if sys.argv[1:]:
        {"search": own_search, "bootstrap": own_bootstrap}[sys.argv[1]](corn_belt_panel(reference_folder()))
    else:
        main()
