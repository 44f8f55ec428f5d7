"""Each feature as a whole study, through the command and through Python, at a usual size and at ten times that.

All data are simulated. Arguments choose the features whose names hold them. The times are of single runs, since this
looks for gaps of a factor or more; `studies` gives medians.
"""

import logging
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

import cropyield_cli as cy
from benchmarks.harness import CROPYIELD, measure, print_table, scratch
from tests.simulate.table_study import write_table_study

REGIONS, YEARS, FUTURE = (100, 1000), (1991, 2020), (2051, 2070)
UNITS = {"temperature": "C", "precip": "mm"}
DEFAULT, WARMING = {"default": {"family": "default"}}, {"plus-2c": {"warming": 2}}
OBSERVED = {"dataset": "table", "path": "weather.parquet", "units": UNITS}
CHANGES = {"changes": {"path": "changes.csv", "units": UNITS | {"precip": "mm/day"}}, "years": list(FUTURE)}
RUNS, CHANGE_MEMBERS = 3, 10
BACKTEST = {"rolling": {"from": 2011}, "as_of": ["06-01", "07-01", "08-01", "09-01"]}
FEATURES: dict[str, dict[str, Any]] = {
    "warming, with groups and risks": {},
    "three daily climate-model runs": {
        "weather": {"observed": OBSERVED, "runs": OBSERVED | {"path": "runs/*.parquet"}},
        "scenarios": {"later": {"weather": "runs", "years": list(FUTURE)}},
    },
    "ten models' monthly changes": {"scenarios": {"later": CHANGES}},
    "the same, weighted and adapted": {
        "scenarios": {
            "later": CHANGES | {"adapt": True, "member_weights": {f"m{at}": 1 + at for at in range(CHANGE_MEMBERS)}}
        }
    },
    "detrending, less rain, earlier sowing": {
        "scenarios": {"a": {"detrend": {"since": YEARS[0]}}, "b": {"precip_pct": -10}, "c": {"shift_days": -14}}
    },
    "calendars in eight parts": {"exposure": {"season": {"path": "calendar.csv"}, "periods": {"parts": 8}}},
    "rain onset": {"exposure": {"season": {"rain": 20, "after": "03-15", "days": 150}}},
    "predictors": {
        "predictors": {"ndvi": {"path": "ndvi.csv"}},
        "models": {"default": {"family": "default", "terms": {"predictors": ["ndvi"]}}},
        "scenarios": {},
    },
    "backtest from four dates": {"validation": BACKTEST, "scenarios": {}},
    "outlook": {"as_of": f"{YEARS[1]}-08-01", "scenarios": {}},
    "five robustness models": {
        "models": {
            "clustered": {"family": "ols", "errors": {"cluster": "group"}},
            "conley": {"family": "ols", "errors": {"conley": {"km": 300}}},
            "group-years": {"family": "ols", "trend": "none", "year_effects": "group", "weights": "mean-area"},
            "varying": {"family": "ols", "terms": {"vary": {"edd": ["climate", "year"]}}},
            "long": {"family": "long-differences", "periods": [[1991, 1995], [2016, 2020]]},
        }
    },
}
"""Each replaces sections of a study of the default model under 2 °C of warming."""


def write_inputs(folder: Path, regions: int) -> None:
    write_table_study(folder, regions, YEARS, models=DEFAULT, scenarios=WARMING, truth=None)
    weather, rng = pd.read_parquet(folder / "weather.parquet"), np.random.default_rng(0)
    weather = weather.astype({"region": "category", "date": "datetime64[s]"})
    ids, years = weather["region"].cat.categories, weather["date"].dt.year
    start = rng.integers(80, 140, len(ids))
    pd.DataFrame({"region": ids, "start": start, "end": start + 170}).to_csv(folder / "calendar.csv", index=False)
    dekads = weather.loc[weather["date"].dt.day.isin([1, 11, 21]), ["region", "date"]]
    dekads.assign(value=rng.uniform(0.2, 0.8, len(dekads)).round(3)).to_csv(folder / "ndvi.csv", index=False)
    later = weather[years <= YEARS[0] + FUTURE[1] - FUTURE[0]]
    later = later.assign(date=later["date"] + (pd.Timestamp(FUTURE[0], 1, 1) - pd.Timestamp(YEARS[0], 1, 1)))
    (folder / "runs").mkdir(exist_ok=True)
    for run in range(RUNS):
        for name, days, shift in (("history", weather, run - 1), ("future", later, run + 1)):
            days = days.assign(member=pd.Categorical([f"m{run}"]).repeat(len(days)))
            days.assign(tmin=days["tmin"] + shift, tmax=days["tmax"] + shift).to_parquet(
                folder / f"runs/{name}{run}.parquet"
            )
    months = [(year, month) for year in range(YEARS[0], FUTURE[1] + 11) for month in range(1, 13)]
    rows = [
        (f"m{at}", *it, 15 + (it[0] - YEARS[0]) * (2 + at) / 200, 3) for at in range(CHANGE_MEMBERS) for it in months
    ]
    pd.DataFrame(rows, columns=["member", "year", "month", *UNITS]).to_csv(folder / "changes.csv", index=False)


def study_of(regions: int, sections: dict[str, Any]) -> Path:
    """With an empty output folder."""
    folder = scratch(f"commands/{regions}-regions")
    if not (folder / "changes.csv").exists():
        write_inputs(folder, regions)
    (study := folder / "feature.yaml").write_text(
        yaml.safe_dump(yaml.safe_load((folder / "study.yaml").read_text()) | sections)
    )
    shutil.rmtree(folder / "out", ignore_errors=True)
    return study


class StageTimes(logging.Handler):
    """Seconds by stage, from the messages of a run in this process."""

    def __init__(self) -> None:
        super().__init__()
        self.seconds: dict[str, float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if "done in" in str(record.msg):
            stage, self.seconds[stage] = record.args


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def time_feature(regions: int, sections: dict[str, Any], stages: StageTimes) -> list[str]:
    command = measure([*CROPYIELD, "run", study_of(regions, sections)])
    study = study_of(regions, sections)
    python = seconds(lambda: cy.run(study))
    by_stage = " + ".join(f"{it:.1f}" for it in stages.seconds.values())
    return [f"{command.wall:.1f} s, {command.megabytes:,.0f} MB", f"{python:.1f} s = {by_stage}"]


def time_reruns(regions: int) -> dict[str, list[str]]:
    """What is done again and again on one output folder."""
    study = study_of(regions, FEATURES["outlook"])
    output, weeks = cy.run(study).folder, (f"{YEARS[1]}-08-08", f"{YEARS[1]}-08-15")
    load = f"import cropyield_cli as cy; list(cy.load({str(output)!r}).values())"
    ways = {
        "next week's outlook": ([*CROPYIELD, "run", study, "--as-of", weeks[0]], lambda: cy.run(study, as_of=weeks[1])),
        "nothing to do": ([*CROPYIELD, "run", study, "--as-of", weeks[1]], lambda: cy.run(study, as_of=weeks[1])),
        "load, and read every result": ([sys.executable, "-c", load], lambda: list(cy.load(output).values())),
    }
    costs = {name: (measure(command), seconds(call)) for name, (command, call) in ways.items()}
    return {name: [f"{it.wall:.1f} s, {it.megabytes:,.0f} MB", f"{own:.2f} s"] for name, (it, own) in costs.items()}


def main(words: list[str]) -> None:
    logging.root.addHandler(stages := StageTimes())
    chosen = {name: it for name, it in FEATURES.items() if not words or any(word in name for word in words)}
    for sections in chosen.values():  # compiles the kernels, and loads the libraries as a notebook has them
        cy.run(study_of(12, sections))
    rows = {name: [cell for it in REGIONS for cell in time_feature(it, chosen[name], stages)] for name in chosen}
    if "outlook" in chosen:
        usual, large = map(time_reruns, REGIONS)
        rows |= {name: usual[name] + large[name] for name in usual}
    print("Thirty years of table weather. Python's time is split into the five stages, from ingest to report.\n")
    headings = [f"{way}, {count:,} regions" for count in REGIONS for way in ("Command", "Python")]
    print_table(["Feature", *headings], ([name, *cells] for name, cells in rows.items()))


if __name__ == "__main__":
    main(sys.argv[1:])
