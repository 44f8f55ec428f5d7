"""Model search against BMS, and the year bootstrap against pyfixest, on the Corn Belt panel with M4's 56 terms.

Each runs on one thread and is timed in CPU seconds, without imports, reading or compilation. MC3 is untempered, and
each side proposes one model a step. Ours is charged for its convergence check and its search for the top models, and
its bootstrap is the whole `ols` fit, from the rows. pyfixest refits 50 resamples, and its time is scaled up.
"""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from benchmarks.harness import measure, print_table, python_peer, r_peer, reference_folder, scratch
from cropyield_cli.models.least_squares import fit_ols
from cropyield_cli.models.panel import Panel
from cropyield_cli.models.regression import Regression
from cropyield_cli.models.selection.family import fit_bma
from cropyield_cli.study.families.least_squares import OlsModel
from cropyield_cli.study.families.selection import BmaModel
from cropyield_cli.study.families.terms import Terms
from tests.panels import corn_belt_panel, request

PEER = Path(__file__).with_name("selection_peer.py")
M4 = Terms(by="month", interactions=True)
DRAWS = 1000
PEER_RESAMPLES = 50
PEER_STEPS = 110_000
Result = TypeVar("Result")


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    started = time.process_time()
    return work(), time.process_time() - started


def write_rows(panel: Panel, path: Path) -> None:
    regression = Regression.for_terms(panel, OlsModel(family="ols", terms=M4), request())
    region, powers = panel.weather.region, regression.moments.timeline.powers(panel.weather.year)
    groups = np.eye(len(panel.places.groups))[panel.places.group[region]]
    trends = pd.DataFrame((groups[:, :, None] * powers[:, None]).reshape(len(panel), -1)).add_prefix("t")
    rows = pd.DataFrame(regression.terms).add_prefix("x").join(trends)
    rows.assign(y=panel.response, region=region, year=panel.weather.year).to_csv(path, index=False)


def own_search(panel: Panel) -> None:
    settings = BmaModel(family="bma", terms=M4, errors="independent")
    fit_bma(panel, settings, request(draws=100, final=False))
    first, seconds = timed(lambda: fit_bma(panel, settings, request(1, draws=100)))
    second = fit_bma(panel, settings, request(2, draws=100))
    print(first.facts["steps"], seconds, np.abs(first.by_term["inclusion"] - second.by_term["inclusion"]).max())


def own_bootstrap(panel: Panel) -> None:
    settings = OlsModel(family="ols", terms=M4)
    print(np.median([timed(lambda: fit_ols(panel, settings, request(draws=DRAWS)))[1] for _ in range(5)]))


def printed(*command: object) -> list[float]:
    return [float(word) for word in measure(command).stdout.splitlines()[-1].split()]


def main() -> None:
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", NUMBA_NUM_THREADS="1", RAYON_NUM_THREADS="1")
    rows, own = scratch("selection") / "rows.csv", (sys.executable, "-m", "benchmarks.selection")
    write_rows(corn_belt_panel(reference_folder()), rows)

    bms = printed(r_peer("bms", "r-base", "r-bms"), PEER.with_suffix(".R"), rows, PEER_STEPS)
    print_table(
        ["MC3", "Steps", "CPU s", "Steps per CPU s", "Times BMS", "Largest gap in inclusion between two runs"],
        [
            [
                name,
                f"{steps:,.0f}",
                f"{cpu:.1f}",
                f"{steps / cpu:,.0f}",
                round(steps / cpu * bms[1] / bms[0]),
                f"{gap:.3f}",
            ]
            for name, (steps, cpu, gap) in {"BMS": bms, "cropyield": printed(*own, "search")}.items()
        ],
    )

    peer = printed(python_peer("pyfixest", "pyfixest"), PEER, rows, PEER_RESAMPLES)[0] * DRAWS / PEER_RESAMPLES
    (seconds,) = printed(*own, "bootstrap")
    print_table(
        [f"{DRAWS:,} resamples of the years", "CPU s", "Times pyfixest"],
        [["pyfixest", f"{peer:.1f}", 1], ["cropyield", f"{seconds:.2f}", round(peer / seconds)]],
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        {"search": own_search, "bootstrap": own_bootstrap}[sys.argv[1]](corn_belt_panel(reference_folder()))
    else:
        main()
